"""NET1 without torch: the same layers on (rows, channels) arrays, with batch norm folded in."""

from collections.abc import Mapping

import numpy as np

from gyronet_ros.displacement.linear_path import linear_displacement
from gyronet_ros.imu.compiled import compiled, vectorised

GROUPS = 4
_BATCH_NORM_EPSILON = 1e-5
_ZERO = np.float32(0.0)

Layer = tuple[np.ndarray, np.ndarray]  # (taps, inputs, outputs) weights, and the bias


def feature_length(rows: int) -> int:
    """What five halvings leave."""
    return -(-rows // 32)


class CompiledResNet:
    name = "compiled"

    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self._mean, self._scale = weights["input_mean"], weights["input_scale"]
        law = (weights[name] for name in ("linear_slopes", "linear_arms", "linear_offsets"))
        self._weights, self._has_law = weights, any(each.any() for each in law)
        layers = [_folded(weights, "stem")]
        for block in range(2 * GROUPS):
            parts = ("first", "shortcut", "second") if _halves(block) else ("first", "second")
            layers += [_folded(weights, f"blocks.{block}.{part}") for part in parts]
        for head in ("displacement", "log_sigma"):
            layers.append(_folded(weights, f"{head}.reduce"))
            for name in (f"{head}.first", f"{head}.second", f"{head}.last"):
                layers.append((weights[f"{name}.weight"].T[None], weights[f"{name}.bias"]))
        if any(bias.shape != kernel.shape[2:] for kernel, bias in layers):
            raise ValueError("a layer's bias doesn't fit its weights")
        packed = [np.concatenate((kernel.ravel(), bias)) for kernel, bias in layers]
        starts = np.cumsum([0, *map(len, packed[:-1])])
        self._packed = np.concatenate(packed).astype(np.float32)
        self._layers = np.column_stack([starts, [kernel.shape for kernel, _ in layers]])

    def predict(self, window: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Displacement and log sigma for one (rows, channels) window."""
        features = ((window - self._mean) / self._scale).astype(np.float32, order="C")
        residual, log_sigma = _forward(features, self._packed, self._layers)
        if not self._has_law:
            return residual[:3], log_sigma
        gate = 0.5 + 0.5 * np.tanh(residual[3])
        return residual[:3] + gate * linear_displacement(self._weights, window), log_sigma


def _folded(weights: Mapping[str, np.ndarray], layer: str) -> Layer:
    gain = weights[f"{layer}.1.weight"] / np.sqrt(
        weights[f"{layer}.1.running_var"] + _BATCH_NORM_EPSILON
    )
    bias = weights[f"{layer}.1.bias"] - gain * weights[f"{layer}.1.running_mean"]
    kernel = weights[f"{layer}.0.weight"].transpose(2, 1, 0) * gain
    return np.ascontiguousarray(kernel, np.float32), bias.astype(np.float32)


@compiled
def _halves(block: int) -> bool:
    return block > 0 and block % 2 == 0


@vectorised
def _forward(
    features: np.ndarray, packed: np.ndarray, layers: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`layers` has a row for each, in order: where it starts in `packed`, and its shape."""
    features, at = _max_pool(_convolve(features, packed, layers[0], 2, True)), 1
    for block in range(2 * GROUPS):
        inner = _convolve(features, packed, layers[at], 1 + _halves(block), True)
        if _halves(block):
            at += 1
            features = _convolve(features, packed, layers[at], 2, False)
        inner = _convolve(inner, packed, layers[at + 1], 1, False)
        if inner.shape != features.shape:
            raise ValueError("a shortcut doesn't fit its block")
        for row in range(len(inner)):
            for channel in range(inner.shape[1]):
                features[row, channel] = max(features[row, channel] + inner[row, channel], _ZERO)
        at += 2
    return _head(features, packed, layers[at : at + 4]), _head(features, packed, layers[at + 4 :])


@compiled
def _head(features: np.ndarray, packed: np.ndarray, layers: np.ndarray) -> np.ndarray:
    hidden = _convolve(features, packed, layers[0], 1, False).reshape((1, -1))
    for index in range(1, 4):
        hidden = _convolve(hidden, packed, layers[index], 1, index < 3)
    return hidden[0].astype(np.float64)


@vectorised
def _convolve(
    features: np.ndarray, packed: np.ndarray, layer: np.ndarray, stride: int, relu: bool
) -> np.ndarray:
    start, taps, inputs, outputs = layer[0], layer[1], layer[2], layer[3]
    if features.shape[1] != inputs:
        raise ValueError("a layer doesn't fit its input")
    end = start + taps * inputs * outputs
    weights, bias = packed[start:end].reshape((taps, inputs, outputs)), packed[end:]
    result = np.empty(((len(features) - 1) // stride + 1, outputs), dtype=np.float32)
    for row in range(len(result)):
        sums = result[row]
        for output in range(outputs):
            sums[output] = bias[output]
        for tap in range(taps):
            source = row * stride + tap - taps // 2
            if 0 <= source < len(features):
                for channel in range(inputs):
                    value, factors = features[source, channel], weights[tap, channel]
                    if value != _ZERO:  # After a ReLU, half of them are.
                        for output in range(outputs):
                            sums[output] += value * factors[output]
        if relu:
            for output in range(outputs):
                sums[output] = max(sums[output], _ZERO)
    return result


@vectorised
def _max_pool(features: np.ndarray) -> np.ndarray:
    result = np.zeros(((len(features) + 1) // 2, features.shape[1]), dtype=np.float32)
    for row in range(len(result)):
        for source in range(max(0, 2 * row - 1), min(len(features), 2 * row + 2)):
            for channel in range(features.shape[1]):
                result[row, channel] = max(result[row, channel], features[source, channel])
    return result
