"""Telling rest, with or without the motors running, from motion.

Vibration is fast, so it cancels in the integrals of rate and force. At rest both integrals are
straight lines in time, whatever the biases are. A steady turn about the vertical and a perfectly
smooth cruise look the same; callers rule those out with what they have learned before.
"""

import numpy as np

from gyronet_ros.imu.compiled import compiled
from gyronet_ros.imu.kalman import GYRO_BIAS, add, forget, observe_state
from gyronet_ros.imu.rotations import apply, length, skew
from gyronet_ros.imu.samples import GRAVITY, ImuSeries

BLOCK = 0.05  # s of samples in a row of the window
BLOCKS = 20
MAX_ANGLE_JITTER = 1e-3  # rad, RMS about the straight line
MAX_VELOCITY_JITTER = 0.012  # m/s
JITTER_WEIGHT = 3.0
ANOTHER_DAY = 12.0  # chi-square of the two level axes
MIN_TILT_RATE = 2e-3  # rad/s that gravity must turn by, beyond its noise, to rule out rest


def new_window() -> np.ndarray:
    """Rows of (duration, integral of the six values), oldest first."""
    return np.zeros((BLOCKS, 7))


@compiled
def add_step(block: np.ndarray, first: np.ndarray, last: np.ndarray, period: float) -> np.ndarray:
    """Add the stretch between two samples to a row; returns its mean."""
    mean = 0.5 * (first + last)
    block[0] += period
    add(block[1:], mean, period)
    return mean


@compiled
def add_block(window: np.ndarray, block: np.ndarray) -> None:
    for column in range(7):
        for row in range(BLOCKS - 1):
            window[row, column] = window[row + 1, column]
        window[BLOCKS - 1, column] = block[column]


@compiled
def examine(window: np.ndarray) -> tuple[bool, np.ndarray, float]:
    """Whether the window shows rest, the mean sample in it, and the angle's jitter in rad."""
    if window[0, 0] == 0.0:
        return False, np.zeros(6), 0.0
    centred = np.empty((7, BLOCKS))
    for column in range(7):
        total = mean = 0.0
        for row in range(BLOCKS):
            total += window[row, column]
            centred[column, row] = total
            mean += total / BLOCKS
        for row in range(BLOCKS):
            centred[column, row] -= mean
    times = centred[0]
    spread = length(times) ** 2
    bend = times * times - spread / BLOCKS
    slopes = apply(centred[1:], times) / spread
    residuals = np.empty((6, BLOCKS))
    for column in range(6):
        for row in range(BLOCKS):
            residuals[column, row] = centred[column + 1, row] - slopes[column] * times[row]
    angle_jitter = length(residuals[:3].ravel()) / np.sqrt(BLOCKS)
    velocity_jitter = length(residuals[3:].ravel()) / np.sqrt(BLOCKS)

    # A slow tilt bends the velocity into a parabola, which then explains nearly all its jitter.
    curve = apply(residuals[3:], bend) / length(bend)
    tilt_rate = 2 * length(apply(skew(slopes[3:]), curve)) / length(bend) / length(slopes[3:]) ** 2
    tilting = tilt_rate > MIN_TILT_RATE and length(curve) > 0.9 * velocity_jitter * np.sqrt(BLOCKS)
    quiet = angle_jitter < MAX_ANGLE_JITTER and velocity_jitter < MAX_VELOCITY_JITTER
    upright = 0.8 * GRAVITY < length(slopes[3:]) < 1.2 * GRAVITY
    return quiet and upright and not tilting, slopes, angle_jitter


@compiled
def observe_bias(
    covariance: np.ndarray,
    error: np.ndarray,
    bias: np.ndarray,
    mean: np.ndarray,
    jitter: float,
    noise_density: float,
    slowest_turn: float,
    unknown_bias: float,
) -> bool:
    """Take a quiet window's mean rate for the gyro's bias, unless it is a steady turn.

    Until the first rest, `unknown_bias` is the sigma to fall back on if the level axes, where no
    turn explains a rate, show that the prior is another day's. After it, it is zero.
    """
    span = BLOCKS * BLOCK
    variance = noise_density**2 / span + (JITTER_WEIGHT * jitter / span) ** 2
    up, measured = mean[3:] / length(mean[3:]), mean[:3]
    residual = measured - bias
    known = covariance[GYRO_BIAS : GYRO_BIAS + 3, GYRO_BIAS : GYRO_BIAS + 3].copy()
    doubt = np.sqrt((up * apply(known, up)).sum() + variance)
    turn = abs((up * residual).sum())
    # A gyro that is far off about the level axes is so about all.
    like_level = 0.7 * length(apply(skew(up), measured))
    across = residual - up * (up * residual).sum()
    spread = (across * apply(known, across)).sum() + variance * length(across) ** 2
    surprising = length(across) ** 4 > ANOTHER_DAY * spread
    # After long motion the level axes are no surprise, since gravity has shown them.
    explained = 3 * doubt < turn - slowest_turn < 3 * like_level
    another_day = doubt < unknown_bias and (surprising or explained)
    if another_day:
        doubt = unknown_bias
    if doubt > slowest_turn:
        doubt = max(doubt, like_level)
    if turn > slowest_turn + 3 * doubt:
        if abs((up * measured).sum()) > 0.5 * abs((up * bias).sum()):
            return False
        # Stiller than what was learned: that was a slow turn, and this is the rest.
        forget(covariance, GYRO_BIAS, 3, length(residual))
    elif another_day:
        forget(covariance, GYRO_BIAS, 3, doubt)
    for axis in range(3):
        # Each block is in BLOCKS windows.
        observe_state(covariance, error, GYRO_BIAS + axis, residual[axis], variance * BLOCKS)
    return True


def quiet_windows(imu: ImuSeries) -> tuple[np.ndarray, np.ndarray]:
    """The last sample and the mean rate of every window that shows rest."""
    size = max(1, round(BLOCK * imu.rate))
    means = imu.samples[: len(imu) // size * size].reshape(-1, size, 6).mean(axis=1)
    window, ends, rates = new_window(), [], []
    for index, block in enumerate(np.column_stack([np.ones(len(means)), means]) * size / imu.rate):
        add_block(window, block)
        quiet, mean, _ = examine(window)
        if quiet:
            ends.append((index + 1) * size - 1)
            rates.append(mean[:3])
    return np.array(ends, dtype=np.int64), np.reshape(rates, (-1, 3))
