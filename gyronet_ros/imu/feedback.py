"""From the tracker's filter to its attitude, and to an orientation that never steps."""

import numpy as np

from gyronet_ros.imu.compiled import compiled
from gyronet_ros.imu.kalman import add, place, widen
from gyronet_ros.imu.preintegration import correct_rate
from gyronet_ros.imu.rotations import exp, length, product

TIMING_SIGMA, TILT_FLOOR = 1e-3, 2e-3  # s and rad, 1 sigma, that no filter can see
EASING, FASTEST_EASING = 0.1, 0.5  # s and rad/s with which a correction reaches the orientation


@compiled
def _left_of(pending: np.ndarray, seconds: float) -> float:
    """The share of a correction that hasn't reached the orientation after that long."""
    return max(
        np.exp(-seconds / EASING), 1.0 - FASTEST_EASING * seconds / (length(pending) + 1e-12)
    )


@compiled
def move_tilt(
    rotation: np.ndarray,
    mean: np.ndarray,
    estimate: np.ndarray,
    before: np.ndarray,
    pending: np.ndarray,
    seconds: float,
) -> None:
    """From the filter's states into `rotation`. The heading stays there: nothing depends on it."""
    change = estimate.copy()
    add(change, before, -1.0)
    add(pending, pending, _left_of(pending, seconds) - 1.0)
    add(pending, change, 1.0)
    place(rotation, 0, 0, product(exp(np.array((estimate[0], estimate[1], 0.0))), rotation))
    for axis in range(2):
        mean[axis] -= estimate[axis]
        estimate[axis] = 0.0


@compiled
def orientation(
    both: np.ndarray,
    rotation: np.ndarray,
    estimate: np.ndarray,
    spread: np.ndarray,
    least_tilt: float,
    sample: np.ndarray,
    pending: np.ndarray,
    seconds: float,
    delay: float,
) -> None:
    """Fills `both` with it and its covariance. `least_tilt` is a variance."""
    rate, left = np.empty(3), _left_of(pending, seconds)
    correct_rate(rate, sample, estimate)
    heading = exp(np.array((0.0, 0.0, estimate[2] - left * pending[2])))
    tilt = exp(np.array((-left * pending[0], -left * pending[1], 0.0)))
    covariance = np.empty((3, 3))
    for row in range(3):
        for column in range(3):
            covariance[row, column] = spread[row, column] + left**2 * pending[row] * pending[column]
    widen(covariance, 0, TILT_FLOOR**2 + (TIMING_SIGMA * length(rate)) ** 2)
    for axis in range(2):
        covariance[axis, axis] = max(covariance[axis, axis], least_tilt)
    place(both[1], 0, 0, product(heading, product(heading, covariance).T.copy()))
    add(rate, rate, delay - 1.0)
    place(both[0], 0, 0, product(product(heading, tilt), product(rotation, exp(rate))))
