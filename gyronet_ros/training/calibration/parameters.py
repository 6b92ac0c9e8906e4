"""What is calibrated: rate = (I + gyro matrix) @ (measured - gyro bias), and the force likewise.

No motion shows how both sensors together are turned in their housing. So the gyro's matrix is
symmetric, which keeps the frame on its mean axes, and the accelerometer is turned onto those.
"""

import numpy as np

from gyronet_ros.gyro.model import LinearCalibration

GYRO_MATRIX, ACCEL_MATRIX = slice(0, 6), slice(6, 15)
GYRO_BIAS, ACCEL_BIAS, BIASES = slice(15, 18), slice(18, 21), slice(15, 21)
COUNT = 21
# Which parameter each of the gyro's nine entries is, and that as a matrix.
_PLACES = np.array([[0, 3, 4], [3, 1, 5], [4, 5, 2]])
SYMMETRIC = np.eye(6)[_PLACES.ravel()]


def sigmas(gyro: tuple[float, float, float], accel: tuple[float, float, float]) -> np.ndarray:
    """From each sensor's for a scale, a misalignment and a bias."""
    matrix = np.where(np.eye(3), *accel[:2]).ravel()
    return np.r_[np.repeat(gyro[:2], 3), matrix, np.repeat([gyro[2], accel[2]], 3)]


def matrices(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The gyro's and the accelerometer's entries."""
    return values[_PLACES], values[ACCEL_MATRIX].reshape(3, 3)


def calibrations(values: np.ndarray) -> tuple[LinearCalibration, LinearCalibration]:
    gyro, accel = (np.eye(3) + matrix for matrix in matrices(values))
    return (
        LinearCalibration(gyro, -gyro @ values[GYRO_BIAS]),
        LinearCalibration(accel, -accel @ values[ACCEL_BIAS]),
    )
