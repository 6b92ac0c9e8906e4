"""The gyro's white noise just now. Vibration that aliases makes it many times the data sheet's.

Motion and resonances each fill a part of the spectrum, and noise all of it. So the quietest octave
tells it, by differences of the mean rate as in an Allan variance, but of a higher order.
"""

import numpy as np

from gyronet_ros.imu.compiled import compiled

LAGS = (1, 2, 4, 8)  # samples in a mean
MEMORY = 1.0  # s
MARGIN = 2.0  # on what is beyond the least: it comes in bursts, and that octave understates it.
# The fifth difference of the means, from the running sum; and what it makes of a variance.
_STENCIL, _GAIN = (1.0, -6.0, 15.0, -20.0, 15.0, -6.0, 1.0), 252.0
_POWERS = (len(_STENCIL) - 1) * LAGS[-1] + 1


def new_history() -> np.ndarray:
    """Rows of the rates' running sum, newest first; then each lag's squared density."""
    return np.zeros((_POWERS + len(LAGS), 3))


@compiled
def add_sample(history: np.ndarray, sample: np.ndarray, period: float) -> None:
    gain = min(period / MEMORY, 1.0)
    for axis in range(3):
        sums = history[:, axis]
        for row in range(_POWERS - 1, 0, -1):
            sums[row] = sums[row - 1]
        sums[0] += sample[axis]
        for index, lag in enumerate(LAGS):
            difference = 0.0
            for step, factor in enumerate(_STENCIL):
                difference += factor * sums[step * lag]
            power = difference**2 * period / (_GAIN * lag)
            sums[_POWERS + index] += gain * (power - sums[_POWERS + index])


@compiled
def squared_densities(history: np.ndarray, least: float) -> np.ndarray:
    """For each of the IMU's axes, in (rad/s)^2/Hz. `least` is a density."""
    found = np.full(3, np.inf)
    for axis in range(3):
        for row in range(_POWERS, len(history)):
            found[axis] = min(found[axis], history[row, axis])
        found[axis] = least**2 + MARGIN**2 * max(found[axis] - least**2, 0.0)
    return found
