"""Noticing that a gyro model was made for another IMU."""

import numpy as np

from gyronet_ros.imu.kalman import chi_square
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.imu.stream import Accepted, Continuity
from gyronet_ros.imu.tracker import AttitudeTracker, BiasPrior, TrackerSettings

ANY_BIAS = 0.05  # rad/s, 1 sigma
TOLERANCE = 0.0025  # rad/s, 1 sigma, on top of the spread that training saw
THRESHOLD = 20.0  # chi-square
INTERVAL = SECOND // 4
CONFIRMATIONS = 6


class ModelCheck:
    """Compares the model's bias with that of a tracker which knows nothing of the model."""

    def __init__(self, settings: TrackerSettings, offset: np.ndarray, sigma: np.ndarray) -> None:
        self.tracker = AttitudeTracker(settings, BiasPrior(np.full(3, ANY_BIAS)))
        self._expected_bias = -offset
        self._tolerance = np.diag(TOLERANCE**2 + sigma**2)
        self._due = self._strikes = 0
        self.drifted = False  # The bias has left what training saw, yet the model still helps.
        self.wrong = False

    @property
    def mismatch(self) -> np.ndarray:
        return self.tracker.bias - self._expected_bias

    def significant(self, bias: np.ndarray) -> bool:
        """Whether it is more than the model should leave."""
        return chi_square(bias, self._tolerance) > THRESHOLD

    def update(self, raw: Accepted) -> None:
        self.tracker.update(raw)
        if raw.continuity is Continuity.START:
            self._due, self._strikes, self.drifted, self.wrong = raw.stamp, 0, False, False
        if raw.stamp < self._due or self.wrong:
            return
        self._due = raw.stamp + INTERVAL
        spread = 4 * self.tracker.bias_covariance + self._tolerance
        with_model = chi_square(self.mismatch, spread)
        without_model = chi_square(self.tracker.bias, spread)
        # A steady turn passes for a bias about the vertical, so that axis counts only if the gyro
        # reads near zero there.
        up = self.tracker.rotation_world_imu[2]
        level = chi_square(self.mismatch, spread + np.outer(up, up))
        suspect = level > THRESHOLD or with_model > THRESHOLD + 4 * without_model
        self._strikes = self._strikes + 1 if suspect else 0
        if self._strikes >= CONFIRMATIONS:
            self.wrong = with_model > 0.5 * without_model
            self.drifted = not self.wrong
