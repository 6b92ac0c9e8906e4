"""How fast a gyro's bias is allowed to drift."""

import math

import numpy as np

from gyronet_ros.imu.kalman import widen
from gyronet_ros.imu.rotations import length
from gyronet_ros.imu.tracker_state import GYRO_BIAS, TURN_ON_BIAS, VIBRATION_SHIFT

MOVING_WALK = 1e-4  # rad/s^2/sqrt(Hz): motion warms and shakes a gyro.
# rad/s for the root of each rad turned. With no model, the errors of its scale pass for a drift.
TURNING_WALK = 3e-4
SHARE, UNREMARKABLE = 0.5, 1e-3  # of the squared drift, for each axis; rad/s


class BiasDrift:
    def __init__(self, resting_walk: float) -> None:
        self._resting_walk = resting_walk
        self._allowed = UNREMARKABLE**2  # The variance that the bias has been given to drift.

    def walk(self, quiet: bool, rate: float) -> float:
        moving = math.hypot(MOVING_WALK, TURNING_WALK * math.sqrt(rate))
        return math.hypot(self._resting_walk, 0.0 if quiet else moving)

    def follow(
        self, mean: np.ndarray, covariance: np.ndarray, walked: float, shaken: float
    ) -> None:
        """A bias that is seen to drift fast, about the level axes, does so about all.

        `walked` is the variance just added, and `shaken` the vibration's change since the start.
        """
        now, at_first, shift = (
            mean[first : first + 3] for first in (GYRO_BIAS, TURN_ON_BIAS, VIBRATION_SHIFT)
        )
        self._allowed += walked
        if (missing := SHARE * length(now - at_first - shaken * shift) ** 2 - self._allowed) > 0:
            widen(covariance, GYRO_BIAS, missing)
            self._allowed += missing
