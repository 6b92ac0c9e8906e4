"""Telling rest, with or without the motors running, from motion.

Vibration is fast, so it cancels in the integrals of rate and force. At rest both integrals are
straight lines in time, whatever the biases are. A steady turn about the vertical and a perfectly
smooth cruise look the same; callers rule those out with what they have learned before.
"""

from typing import NamedTuple

import numpy as np

from gyronet_ros.imu.compiled import compiled
from gyronet_ros.imu.rotations import apply, length, skew
from gyronet_ros.imu.samples import GRAVITY, ImuSeries

ROW = 0.05  # s of samples in a row of the window
ROWS = 20
MAX_ANGLE_JITTER = 1e-3  # rad, RMS about the straight line
MAX_VELOCITY_JITTER = 0.012  # m/s
MIN_TILT_RATE = 2e-3  # rad/s that gravity must turn by, beyond its noise, to rule out rest
JITTER_WEIGHT = 4.0  # 1/s
UNSETTLED_WEIGHT = 0.05  # rad/s per m/s^2: a vehicle that has just braked may still be turning.


class Window(NamedTuple):
    """The last second."""

    quiet: bool
    mean: np.ndarray  # of the samples
    jitter: float  # rad, of the angle
    tilt_jitter: float  # That part of it which is about the level axes.


def new_window() -> np.ndarray:
    """Rows of (duration, integral of the six values), oldest first; the last is being filled."""
    return np.zeros((ROWS + 1, 7))


def rate_variance(window: Window, noise_density: float, unsettled: float) -> float:
    """Of a quiet window's mean rate. `unsettled` is how the acceleration has been changing."""
    spreads = noise_density, JITTER_WEIGHT * window.jitter, UNSETTLED_WEIGHT * unsettled
    return sum(spread**2 for spread in spreads)


@compiled
def add_step(window: np.ndarray, first: np.ndarray, last: np.ndarray, period: float) -> None:
    """Add the stretch between two samples."""
    window[ROWS, 0] += period
    for axis in range(6):
        window[ROWS, 1 + axis] += 0.5 * (first[axis] + last[axis]) * period
    if window[ROWS, 0] >= ROW - 1e-4:
        for column in range(7):
            for row in range(ROWS):
                window[row, column] = window[row + 1, column]
            window[ROWS, column] = 0.0


def examine(window: np.ndarray) -> Window:
    return Window(*_examine(window))


@compiled
def _examine(window: np.ndarray) -> tuple[bool, np.ndarray, float, float]:
    if window[0, 0] == 0.0:
        return False, np.zeros(6), np.inf, np.inf
    centred = np.empty((7, ROWS))
    for column in range(7):
        total = mean = 0.0
        for row in range(ROWS):
            total += window[row, column]
            centred[column, row] = total
            mean += total / ROWS
        for row in range(ROWS):
            centred[column, row] -= mean
    times = centred[0]
    spread = length(times) ** 2
    bend = times * times - spread / ROWS
    slopes = apply(centred[1:], times) / spread
    residuals = np.empty((6, ROWS))
    for column in range(6):
        for row in range(ROWS):
            residuals[column, row] = centred[column + 1, row] - slopes[column] * times[row]
    angle_jitter = length(residuals[:3].ravel()) / np.sqrt(ROWS)
    velocity_jitter = length(residuals[3:].ravel()) / np.sqrt(ROWS)

    # A slow tilt bends the velocity into a parabola, which then explains nearly all its jitter.
    curve = apply(residuals[3:], bend) / length(bend)
    tilt_rate = 2 * length(apply(skew(slopes[3:]), curve)) / length(bend) / length(slopes[3:]) ** 2
    tilting = tilt_rate > MIN_TILT_RATE and length(curve) > 0.9 * velocity_jitter * np.sqrt(ROWS)
    quiet = angle_jitter < MAX_ANGLE_JITTER and velocity_jitter < MAX_VELOCITY_JITTER
    upright = 0.8 * GRAVITY < length(slopes[3:]) < 1.2 * GRAVITY
    yaw = 0.0
    for row in range(ROWS):
        about_up = 0.0
        for axis in range(3):
            about_up += residuals[axis, row] * slopes[3 + axis]
        yaw += about_up**2 / ROWS / (length(slopes[3:]) ** 2 + 1e-12)
    tilt_jitter = np.sqrt(max(angle_jitter**2 - yaw, 0.0))
    return quiet and upright and not tilting, slopes, angle_jitter, tilt_jitter


def quiet_windows(imu: ImuSeries) -> tuple[np.ndarray, np.ndarray]:
    """The last sample and the mean rate of every window that shows rest."""
    size = max(1, round(ROW * imu.rate))
    means = imu.samples[: len(imu) // size * size].reshape(-1, size, 6).mean(axis=1)
    rows = np.column_stack([np.ones(len(means)), means]) * size / imu.rate
    windows = [(end, examine(rows[end - ROWS : end])) for end in range(ROWS, len(rows) + 1)]
    ends = [end * size - 1 for end, window in windows if window.quiet]
    rates = [window.mean[:3] for _, window in windows if window.quiet]
    return np.array(ends, dtype=np.int64), np.reshape(rates, (-1, 3))
