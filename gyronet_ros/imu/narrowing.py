"""From the tracker's filter to its estimate: which grades apply, and what they come to."""

import math
from typing import NamedTuple

import numpy as np

from gyronet_ros.imu import grades
from gyronet_ros.imu.grades import ModelFit, SensorPrior
from gyronet_ros.imu.preintegration import Block
from gyronet_ros.imu.rotations import length
from gyronet_ros.imu.tracker_state import ATTITUDE, ESTIMATED, THRUST

UPRIGHT, UP_MEMORY = 0.99, 20.0  # The length of up's mean in the IMU's frame, over this many s.
MULTIROTOR = 0.3  # of THRUST
COVERED = 1.2  # sigmas of the widest accelerometer's bias: 1 m/s^2


class Narrowed(NamedTuple):
    estimate: np.ndarray
    spread: np.ndarray
    model_free: np.ndarray  # The estimate without a model's guess at the bias.
    turning: float  # The probability that the rests have been steady turns.
    least_tilt: float  # The variance for a level bias that no turn has ruled out yet.


class Narrowing:
    def __init__(self, bias_sigma: np.ndarray | None, sensors: SensorPrior | None) -> None:
        """Both are a model's."""
        self._any_accelerometer = grades.accelerometer_grades()
        self._accelerometer = grades.accelerometer_grades(sensors.accel_bias if sensors else None)
        self._knows_bias = bool(sensors and sensors.accel_bias is not None)
        self._any_matrix, self._upright = grades.matrix_grades(), grades.upright_grades()
        self._matrix = grades.matrix_grades(sensors) if sensors else None
        self._any_bias = grades.bias_grades()
        self.biases = self._any_bias if bias_sigma is None else grades.bias_grades(bias_sigma)
        self.start(np.array([0.0, 0.0, 1.0]))

    def start(self, up: np.ndarray) -> None:
        self.model_fit = ModelFit.APPLIED
        self._usual_up, self.tumbled = up.copy(), False
        self._age, self._yawed = 0.0, [0.0, 0.0]  # s; and rad to each side, while `_unchecked`
        self._unchecked = False  # Whether neither motion nor a model vouches for the gyro's scale.

    def follow(self, up: np.ndarray, block: Block) -> None:
        duration = float(block.measured[0])
        self._age += duration
        turn = sum(block.large_turns[2, ::4].tolist())
        self._yawed[turn < 0.0] += self._unchecked * abs(turn)
        self._usual_up += (up - self._usual_up) * duration / min(self._age, UP_MEMORY)
        self.tumbled |= length(self._usual_up) < UPRIGHT

    def narrow(self, mean: np.ndarray, covariance: np.ndarray) -> Narrowed:
        estimate, spread = mean[:ESTIMATED].copy(), covariance[:ESTIMATED, :ESTIMATED].copy()
        foreign = self.model_fit is ModelFit.ANOTHER_IMU
        grades.narrow(estimate, spread, self._any_accelerometer if foreign else self._accelerometer)
        shows = self.tumbled and mean[THRUST] < MULTIROTOR
        grades.narrow(estimate, spread, self._matrix_grades(shows))
        model_free = estimate.copy()
        grades.self_calibrate(self.biases.sigmas, self._usual_up)
        if modelled := self.biases is not self._any_bias:
            grades.narrow(model_free, spread.copy(), self._any_bias)
        chances = grades.narrow(estimate, spread, self.biases).tolist()
        self._unchecked = not shows and (foreign or not modelled)
        # A scale may differ between the sides, so a turn back needn't undo the error. The filter
        # has the variance for (left - right)^2, and this makes it that for (left + right)^2.
        left, right = self._yawed
        spread[ATTITUDE + 2, ATTITUDE + 2] += grades.UPRIGHT_SCALE**2 * 4.0 * left * right
        if modelled:
            self.model_fit = grades.model_fit(self.model_fit, chances)
        else:
            model_free[:] = estimate
        trusted = self._knows_bias and not foreign
        least_tilt = 0.0 if trusted else _covering(mean, covariance, estimate)
        return Narrowed(estimate, spread, model_free, sum(chances[grades.TURNING]), least_tilt)

    def _matrix_grades(self, shows: bool) -> grades.Grades:
        if self._matrix and self.model_fit is not ModelFit.ANOTHER_IMU:
            # Once its bias is in doubt, so is whether the matrix is this IMU's.
            suspect = shows and self.model_fit is ModelFit.ANOTHER_TURN_ON
            return grades.either(self._matrix, self._any_matrix) if suspect else self._matrix
        if shows:
            return self._any_matrix
        grades.stand_upright(self._upright.sigmas, self._usual_up)
        return self._upright


def _covering(mean: np.ndarray, covariance: np.ndarray, estimate: np.ndarray) -> float:
    """A mixture's 3 sigma miss its rare grades. This variance's reach the widest one's tilt."""
    apart = math.hypot(mean[0] - estimate[0], mean[1] - estimate[1])
    return ((apart + COVERED * math.sqrt(0.5 * (covariance[0, 0] + covariance[1, 1]))) / 3) ** 2
