"""Each step's turn and changes of velocity and position, and how the calibration bears on them."""

from typing import NamedTuple

import numpy as np

from gyronet_ros.imu import rotations
from gyronet_ros.training.calibration import parameters
from gyronet_ros.training.calibration.parameters import ACCEL_BIAS, GYRO_BIAS, SYMMETRIC
from gyronet_ros.training.calibration.stretches import Stretch


class Steps(NamedTuple):
    """By step, on the IMU's axes at the step's start."""

    durations: np.ndarray
    turns: np.ndarray  # (K, 3, 3)
    gained: np.ndarray  # (K, 2, 3): the force's first and second integral
    effects: np.ndarray  # (K, 3, 3, parameters): on the turn, and on those two
    turning: np.ndarray  # The squared rate's integral.


def preintegrate(stretch: Stretch, values: np.ndarray) -> Steps:
    imu, (gyro, accel) = stretch.imu, parameters.calibrations(values)
    rates = gyro.apply(imu.gyro)
    index = np.arange(0, len(imu) - 1, stretch.stride)[:, None] + np.arange(stretch.stride + 1)
    attitudes = rotations.integrate(imu.seconds, rates)[index]
    attitudes = attitudes[:, :1].swapaxes(2, 3) @ attitudes
    periods = np.diff(imu.seconds[index])
    # The trapezoid rule as matrices: up to each sample, and once and twice over the whole step.
    before = np.tri(stretch.stride + 1, stretch.stride, -1) * periods[:, None] / 2
    running = np.pad(before, ((0, 0), (0, 0), (0, 1))) + np.pad(before, ((0, 0), (0, 0), (1, 0)))
    whole = np.concatenate([running[:, -1:], running[:, -1:] @ running], axis=1)

    forces = (attitudes @ accel.apply(imu.accel)[index][..., None])[..., 0]
    by_gyro = _effects(attitudes, (imu.gyro - values[GYRO_BIAS])[index], gyro.matrix)
    by_accel = _effects(attitudes, (imu.accel - values[ACCEL_BIAS])[index], accel.matrix)
    turned = _integral(running, by_gyro)
    tilted = _integral(whole, -skew(forces) @ turned)
    pushed = np.pad(_integral(whole, by_accel), ((0, 0), (1, 0), (0, 0), (0, 0)))
    tilted = np.concatenate([turned[:, -1:], tilted], axis=1)
    effects = [tilted[..., :9] @ SYMMETRIC, pushed[..., :9], tilted[..., 9:], pushed[..., 9:]]
    turning = (whole[:, 0] * (rates**2).sum(axis=1)[index]).sum(axis=1)
    return Steps(
        periods.sum(axis=1), attitudes[:, -1], whole @ forces, np.concatenate(effects, 3), turning
    )


def skew(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(np.cross(np.eye(3), vectors[..., None, :]))


def _effects(attitudes: np.ndarray, unbiased: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Of a sensor's nine matrix entries and its bias, on its turned reading."""
    by_matrix = (attitudes[..., None] * unbiased[:, :, None, None]).reshape(*attitudes.shape[:3], 9)
    return np.concatenate([by_matrix, -attitudes @ matrix], axis=3)


def _integral(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    flat: np.ndarray = weights @ values.reshape(*values.shape[:2], -1)
    return flat.reshape(*flat.shape[:2], *values.shape[2:])
