"""A level frame that the walk itself defines, so that a network need not learn every heading.

A walker is fastest when lowest. So the level force, weighted by the vertical velocity, lies along
the way. Windows that turn to the right are mirrored. Turning or mirroring a window then leaves the
network's input as it is, and its output is exactly equivariant.
"""

import math
from functools import cache

import numpy as np

from gyronet_ros.imu.compiled import compiled


def in_gait_frame(windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of (B, rows, 6) level windows; and the (B, 3, 3) orthogonal matrices that took them there."""
    turned, turns = np.array(windows, order="C"), np.zeros((len(windows), 3, 3))
    _turn_each(turned, turns, _taper(windows.shape[1]))
    return turned, turns


_taper = cache(np.hanning)


@compiled
def _turn_each(windows: np.ndarray, turns: np.ndarray, taper: np.ndarray) -> None:
    for index in range(len(windows)):
        window, turn = windows[index], turns[index]
        angle, hand = _way(window, taper), -1.0 if window[:, 2].sum() < 0.0 else 1.0
        cos, sin = math.cos(angle), math.sin(angle)
        turn[0, 0], turn[0, 1], turn[2, 2] = cos, sin, 1.0
        turn[1, 0], turn[1, 1] = -hand * sin, hand * cos
        for row in range(len(window)):
            for first in (0, 3):
                x, y = window[row, first], window[row, first + 1]
                window[row, first] = cos * x + sin * y
                window[row, first + 1] = hand * (cos * y - sin * x)
            for axis in range(3):  # A rate of turn is an axial vector.
                window[row, axis] *= hand


@compiled
def _way(window: np.ndarray, taper: np.ndarray) -> float:
    """The vertical velocity is taken about its own mean and trend."""
    rows, weight = len(window), window[:, 5].mean()
    climbs, climb, trend = np.empty(rows), 0.0, 0.0
    for row in range(rows):
        climbs[row] = climb = climb + window[row, 5] - weight
        trend += climb * (row - (rows - 1) / 2) * 12 / (rows**3 - rows)
    mean, mean_x, mean_y, x, y = climbs.mean(), window[:, 3].mean(), window[:, 4].mean(), 0.0, 0.0
    for row in range(rows):
        climb = (climbs[row] - mean - trend * (row - (rows - 1) / 2)) * taper[row]
        x, y = x + climb * (window[row, 3] - mean_x), y + climb * (window[row, 4] - mean_y)
    return math.atan2(y, x)
