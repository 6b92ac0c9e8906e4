"""One step of Gyro-Net as compiled loops, with every layer's recent inputs cached in rings."""

from collections.abc import Mapping

import numpy as np

from gyronet_ros.gyro import architecture
from gyronet_ros.gyro.architecture import (
    ATTENTION_WIDTH,
    IFC_KERNEL,
    LINKS,
    LONG_KERNEL,
    SHORT_KERNEL,
)
from gyronet_ros.imu.compiled import vectorised

_CHANNELS = architecture.IFES_CHANNELS
_IFES_DILATIONS = architecture.IFES_DILATIONS
_LINK_DILATIONS = tuple(link.dilation for link in LINKS)
_TRANSITION_KERNELS = tuple(link.transition_kernel for link in LINKS)
_TRANSITION_RELU = tuple(link.transition_relu for link in LINKS)
_STAGES = len(LINKS)
_WIDEST = max(_CHANNELS)
_ZERO, _HALF = np.float32(0.0), np.float32(0.5)
# Powers of two, so that a mask finds a row. One length serves the three rings of a stage.
_RING_ROWS = tuple(
    1 << max((LONG_KERNEL - 1) * ifes, (IFC_KERNEL - 1) * link).bit_length()
    for ifes, link in zip(_IFES_DILATIONS, (*_LINK_DILATIONS, 0), strict=True)
)
CACHE_SIZE = sum((3 * rows + 1) * width for rows, width in zip(_RING_ROWS, _CHANNELS, strict=True))


class CompiledGyroNet:
    name = "compiled"

    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self._weights, self._far = _pack(weights), bool(weights["far"])
        self._cache = np.zeros(CACHE_SIZE, dtype=np.float32)
        self._output = np.zeros(3)

    def step(self, sample: np.ndarray, gain: float, count: int) -> np.ndarray:
        if gain == 1.0:  # Rounding would leave a trace of the last run in the pooled features.
            self._cache[:] = 0.0
        _step(self._weights, self._far, self._cache, count, sample, gain, self._output)
        return self._output


def _pack(weights: Mapping[str, np.ndarray]) -> np.ndarray:
    """The weights in the order in which `_step` reads them."""
    parts = [weights["input_mean"], 1 / weights["input_scale"]]
    for name in architecture.weight_shapes():
        layer, _, kind = name.rpartition(".")
        if kind != "weight":
            continue
        weight, bias = weights[name], weights[f"{layer}.bias"]
        if layer == "head":
            scale = architecture.OUTPUT_SCALE
            weight, bias = scale * weight, scale * bias + weights["offset"]
        # Depthwise as (tap, channel); dense as (output, tap, input).
        parts += [bias, weight[:, 0].T if layer.endswith("branch") else weight.transpose(0, 2, 1)]
    return np.concatenate([part.ravel() for part in parts]).astype(np.float32)


@vectorised
def _step(
    weights: np.ndarray,
    far: bool,
    cache: np.ndarray,
    count: int,
    sample: np.ndarray,
    gain: float,
    output: np.ndarray,
) -> None:
    """`count` is the number of samples since the windows restarted; at 0 they are padded."""
    work = np.zeros((7 + LONG_KERNEL, _WIDEST), dtype=np.float32)
    features, selected, first, second, taps = work[0], work[1], work[2], work[3], work[7:].ravel()
    # Where both connections start; and what the last stage's bring, with zeros beyond its width.
    own, skipped, carried = work[4], work[5], work[6]
    for channel in range(6):
        features[channel] = (sample[channel] - weights[channel]) * weights[6 + channel]
        own[channel] = features[channel]
    weights = weights[12:]

    for stage in range(_STAGES + 1):
        channels, size = _CHANNELS[stage], _RING_ROWS[stage] * _CHANNELS[stage]
        inputs, selections, owns = cache[:size], cache[size : 2 * size], cache[2 * size : 3 * size]
        pooled, cache = cache[3 * size : 3 * size + channels], cache[3 * size + channels :]

        _remember(inputs, features[:channels], count)
        _gather(inputs, channels, count, LONG_KERNEL, _IFES_DILATIONS[stage], taps)
        newest = taps[(LONG_KERNEL - SHORT_KERNEL) * channels :]
        weights = _depthwise(weights, newest, SHORT_KERNEL, first[:channels])
        weights = _depthwise(weights, taps, LONG_KERNEL, second[:channels])
        for channel in range(channels):
            first[channel] = max(first[channel], _ZERO) + max(second[channel], _ZERO)
            pooled[channel] += np.float32(gain) * (first[channel] - pooled[channel])
        weights = _attention(weights, pooled, taps[:ATTENTION_WIDTH], second[:channels])
        for channel in range(channels):
            selected[channel] = second[channel] * first[channel]
            selected[channel] += skipped[channel] if far else own[channel]
            skipped[channel] = own[channel]
        if stage == _STAGES:
            break

        outputs, dilation = _CHANNELS[stage + 1], _LINK_DILATIONS[stage]
        _remember(selections, selected[:channels], count)
        _gather(selections, channels, count, IFC_KERNEL, dilation, taps)
        weights = _dense(weights, taps[: IFC_KERNEL * channels], first[:outputs])
        _remember(owns, own[:channels], count)
        _gather(owns, channels, count, _TRANSITION_KERNELS[stage], dilation, taps)
        weights = _dense(weights, taps[: _TRANSITION_KERNELS[stage] * channels], second[:outputs])
        _gelu(first[:outputs])
        if _TRANSITION_RELU[stage]:
            _relu(second[:outputs])
        else:
            _gelu(second[:outputs])
        for channel in range(outputs):
            features[channel] = first[channel] + (carried[channel] if far else second[channel])
            own[channel] = first[channel] if far else features[channel]
            carried[channel] = second[channel]

    for channel in range(_WIDEST * far):
        selected[channel] += own[channel] + carried[channel]
    _dense(weights, selected, first[:3])
    for axis in range(3):
        output[axis] = first[axis]


@vectorised
def _remember(ring: np.ndarray, values: np.ndarray, count: int) -> None:
    channels = len(values)
    rows = len(ring) // channels
    row = count & (rows - 1)
    for filled in range(row, rows if count == 0 else row + 1):
        target = ring[filled * channels :]
        for channel in range(channels):
            target[channel] = values[channel]


@vectorised
def _gather(
    ring: np.ndarray, channels: int, count: int, kernel: int, dilation: int, taps: np.ndarray
) -> None:
    mask = len(ring) // channels - 1
    for tap in range(kernel):
        source = ring[((count - (kernel - 1 - tap) * dilation) & mask) * channels :]
        target = taps[tap * channels :]
        for channel in range(channels):
            target[channel] = source[channel]


@vectorised
def _depthwise(
    weights: np.ndarray, taps: np.ndarray, kernel: int, output: np.ndarray
) -> np.ndarray:
    """Like the other layers, returns the weights that follow its own."""
    channels = len(output)
    for channel in range(channels):
        output[channel] = weights[channel]
    for tap in range(kernel):
        factors, values = weights[(tap + 1) * channels :], taps[tap * channels :]
        for channel in range(channels):
            output[channel] += factors[channel] * values[channel]
    return weights[(kernel + 1) * channels :]


@vectorised
def _dense(weights: np.ndarray, values: np.ndarray, output: np.ndarray) -> np.ndarray:
    outputs, inputs = len(output), len(values)
    matrix = weights[outputs : outputs + outputs * inputs].reshape(outputs, inputs)
    whole = outputs - outputs % 4
    for row in range(0, whole, 4):  # Four rows share each load of the input.
        a = b = c = d = _ZERO
        for column in range(inputs):
            value = values[column]
            a += matrix[row, column] * value
            b += matrix[row + 1, column] * value
            c += matrix[row + 2, column] * value
            d += matrix[row + 3, column] * value
        output[row], output[row + 1], output[row + 2], output[row + 3] = a, b, c, d
    for row in range(whole, outputs):
        a = _ZERO
        for column in range(inputs):
            a += matrix[row, column] * values[column]
        output[row] = a
    for row in range(outputs):
        output[row] += weights[row]
    return weights[outputs + outputs * inputs :]


@vectorised
def _attention(
    weights: np.ndarray, pooled: np.ndarray, hidden: np.ndarray, output: np.ndarray
) -> np.ndarray:
    weights = _dense(weights, pooled, hidden)
    _relu(hidden)
    weights = _dense(weights, hidden, output)
    largest, total = output[0], _ZERO
    for channel in range(len(output)):
        largest = max(largest, output[channel])
    for channel in range(len(output)):
        output[channel] = _decay(largest - output[channel])
        total += output[channel]
    for channel in range(len(output)):
        output[channel] *= np.float32(len(output)) / total
    return weights


@vectorised
def _relu(values: np.ndarray) -> None:
    for index in range(len(values)):
        values[index] = max(values[index], _ZERO)


@vectorised
def _gelu(values: np.ndarray) -> None:
    """With erf by Abramowitz and Stegun's 7.1.28 (error 3e-7): libm's would not vectorise."""
    for index in range(len(values)):
        size = abs(values[index])
        x = min(np.float64(size) * 0.7071067811865476, 6.0)
        tail = 0.0092705272 + x * (0.0001520143 + x * (0.0002765672 + x * 0.0000430638))
        complement = (1.0 / (1.0 + x * (0.0705230784 + x * (0.0422820123 + x * tail)))) ** 16
        values[index] = max(values[index], _ZERO) - _HALF * size * np.float32(complement)


@vectorised
def _decay(x: np.float32) -> np.float32:
    """exp(-x) for x >= 0, as the 64th power of a Taylor series, again so that it vectorises."""
    y = min(np.float64(x), 40.0) / -64.0
    series = 1.0 + y * (1.0 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120 + y / 720)))))
    return np.float32(series**64)
