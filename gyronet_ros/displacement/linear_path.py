"""NET1's path around the ResNet: a linear law from a window's slow part to its displacement.

A multirotor's drag makes its horizontal specific force nearly proportional to its speed. Two
things pass for speed too: the swing of an IMU away from the vehicle's centre, and a mounting that
has shifted by a degree since another flight. A mounting is known by its vibration spectrum.
"""

from collections.abc import Mapping
from functools import cache

import numpy as np

from gyronet_ros.imu.compiled import compiled

BIN_ROWS = 25  # that are averaged
BANDS = 8  # of the signature, over the upper four fifths of the spectrum
POWER_FLOOR = 1e-6


def empty_linear_path(rows: int, channels: int) -> dict[str, np.ndarray]:
    """The weights of a path that adds nothing. The last three have a row for each mounting."""
    shapes = {
        "linear_slopes": (3, rows // BIN_ROWS * channels),
        "linear_arms": (rows // BIN_ROWS, 3),
        "linear_offsets": (1, 3),
        "mounting_weights": (1, BANDS * 6),
        "mounting_biases": (1,),
    }
    return {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}


def linear_displacement(weights: Mapping[str, np.ndarray], window: np.ndarray) -> np.ndarray:
    """For one (rows, channels) window."""
    bins = binned(window[None])
    offset = weights["linear_offsets"][0]
    if len(weights["linear_offsets"]) > 1:
        scores = weights["mounting_weights"] @ signatures(window[None])[0]
        scores += weights["mounting_biases"]
        odds = np.exp(scores - scores.max())
        offset = odds @ weights["linear_offsets"] / odds.sum()
    drag = weights["linear_slopes"] @ bins.ravel()
    return np.asarray(drag + swings(bins, weights["linear_arms"])[0] + offset)


def binned(windows: np.ndarray) -> np.ndarray:
    """(B, bins, channels) means of (B, rows, channels)."""
    count, rows, channels = windows.shape
    bins = windows[:, rows % BIN_ROWS :].reshape(count, rows // BIN_ROWS, BIN_ROWS, channels)
    return np.asarray(np.einsum("nbrc->nbc", bins) / BIN_ROWS)


@compiled
def swings(bins: np.ndarray, arms: np.ndarray) -> np.ndarray:
    """(B, 3): the level part of rate x (rate x arm), summed over the bins and their arms."""
    result = np.zeros((len(bins), 3))
    for window in range(len(bins)):
        for index in range(len(arms)):
            rate, arm = bins[window, index], arms[index]
            along = rate[0] * arm[0] + rate[1] * arm[1] + rate[2] * arm[2]
            square = rate[0] ** 2 + rate[1] ** 2 + rate[2] ** 2
            for axis in range(2):
                result[window, axis] += rate[axis] * along - square * arm[axis]
    return result


def signatures(windows: np.ndarray) -> np.ndarray:
    """(B, BANDS * 6): the log power of the vibration, by band and axis."""
    count, rows = windows.shape[:2]
    width = rows // 20
    lines = np.fft.rfft(windows[..., :6] * _taper(rows), axis=1)[:, -BANDS * width :]
    bands = np.add.reduce((lines.real**2 + lines.imag**2).reshape(count, BANDS, width, 6), axis=2)
    return np.asarray(np.log(bands / width + POWER_FLOOR).reshape(count, BANDS * 6))


@cache
def _taper(rows: int) -> np.ndarray:
    return np.hanning(rows + 1)[:-1, None]
