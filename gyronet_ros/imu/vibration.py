"""How hard the IMU is being shaken, from 0 (motors off) to 1 (in flight)."""

import numpy as np

from gyronet_ros.imu.compiled import compiled

MEMORY = 0.5  # s
HALF_LEVEL = 1.5  # (m/s^2)^2 between successive samples
SHOCK = 20.0  # (m/s^2)^2: a single knock counts no more than this


@compiled
def power(previous: float, last: np.ndarray, sample: np.ndarray, period: float) -> float:
    """The running mean square of the accelerometer's change from one sample to the next."""
    change = 0.0
    for axis in range(3, 6):
        change += (sample[axis] - last[axis]) ** 2
    return previous + min(1.0, period / MEMORY) * (min(change, SHOCK) - previous)


@compiled
def level(mean_power: float) -> float:
    return mean_power / (mean_power + HALF_LEVEL)


@compiled
def levels(samples: np.ndarray, period: float) -> np.ndarray:
    result, mean_power = np.zeros(len(samples)), 0.0
    for index in range(1, len(samples)):
        mean_power = power(mean_power, samples[index - 1], samples[index], period)
        result[index] = level(mean_power)
    return result
