"""NET1 without torch: the same layers on (rows, channels) arrays, with batch norm folded in."""

from collections.abc import Mapping

import numpy as np

from gyronet_ros.displacement.linear_path import linear_displacement
from gyronet_ros.imu.compiled import vectorised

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
        self._weights = weights
        self._layers = {
            name.removesuffix(".0.weight"): _folded(weights, name.removesuffix(".0.weight"))
            for name in weights
            if name.endswith(".0.weight")
        }
        for head in ("displacement", "log_sigma"):
            for name in (f"{head}.first", f"{head}.second", f"{head}.last"):
                matrix = np.ascontiguousarray(weights[f"{name}.weight"].T[None], np.float32)
                self._layers[name] = matrix, weights[f"{name}.bias"].astype(np.float32)

    def predict(self, window: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Displacement and log sigma for one (rows, channels) window."""
        features = ((window - self._mean) / self._scale).astype(np.float32)
        features = _max_pool(self._run("stem", features, 2, True))
        for index in range(2 * GROUPS):
            block = f"blocks.{index}"
            stride = 2 if f"{block}.shortcut" in self._layers else 1
            inner = self._run(f"{block}.first", features, stride, True)
            if stride > 1:
                features = self._run(f"{block}.shortcut", features, stride, False)
            features = np.maximum(self._run(f"{block}.second", inner, 1, False) + features, _ZERO)
        residual = self._head("displacement", features)
        linear = linear_displacement(self._weights, window)
        gate = 0.5 + 0.5 * np.tanh(residual[3])
        return residual[:3] + gate * linear, self._head("log_sigma", features)

    def _head(self, head: str, features: np.ndarray) -> np.ndarray:
        hidden = self._run(f"{head}.reduce", features, 1, False).reshape(1, -1)
        hidden = self._run(f"{head}.second", self._run(f"{head}.first", hidden, 1, True), 1, True)
        return self._run(f"{head}.last", hidden, 1, False)[0].astype(np.float64)

    def _run(self, layer: str, features: np.ndarray, stride: int, relu: bool) -> np.ndarray:
        weights, bias = self._layers[layer]
        if features.shape[1] != weights.shape[1] or len(bias) != weights.shape[2]:
            raise ValueError(f"the layer {layer} doesn't fit its input")
        return _convolve(features, weights, bias, stride, relu)


def _folded(weights: Mapping[str, np.ndarray], layer: str) -> Layer:
    gain = weights[f"{layer}.1.weight"] / np.sqrt(
        weights[f"{layer}.1.running_var"] + _BATCH_NORM_EPSILON
    )
    bias = weights[f"{layer}.1.bias"] - gain * weights[f"{layer}.1.running_mean"]
    kernel = weights[f"{layer}.0.weight"].transpose(2, 1, 0) * gain
    return np.ascontiguousarray(kernel, np.float32), bias.astype(np.float32)


@vectorised
def _convolve(
    features: np.ndarray, weights: np.ndarray, bias: np.ndarray, stride: int, relu: bool
) -> np.ndarray:
    taps, inputs, outputs = weights.shape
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
