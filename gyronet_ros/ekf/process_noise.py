"""How noisy the filter takes its IMU to be: as the settings say, or as has been found."""

import numpy as np

from gyronet_ros.ekf.aid_noise import AidNoise
from gyronet_ros.ekf.settings import EkfSettings
from gyronet_ros.imu.rotations import length

UNCALIBRATED = 2.0  # How much worse a gyro's scale is without a model.
# The same for the tilt, while nothing checks the gyro either. Once an aid has, only turns about the
# level axes tip it.
TIPPING = 16.0
ACCEL_SHARE = 0.3  # of the velocity's walk against an aid; the rest is put down to the aid.
SHAKEN = np.array([0.1, 0.03])  # sqrt(s): the force's and the rate's noise, over their jolts
SLIP_ANGLE = 2e-3  # rad/sqrt(s) by which the tyres' own angle of slip walks
JOLTS = 20


class ProcessNoise:
    def __init__(self, settings: EkfSettings) -> None:
        self._gyro_scale = settings.gyro_scale_noise
        self._tipped = self._gyro_scale
        self._stated = np.array(
            [
                settings.accelerometer_noise_density,
                settings.accelerometer_random_walk,
                settings.gyroscope_noise_density,
                settings.gyroscope_random_walk,
                settings.accel_scale_noise,
                settings.gyro_scale_noise * UNCALIBRATED,
                settings.persistence,
                0.0,
                0.0,
            ]
        )
        self.restart()

    @property
    def shaken_below(self) -> float:
        """The speed up to which shaking moves the velocity sideways more than its angle does."""
        force = 0.0 if self._shaken is None else self._shaken[0]
        return float(force / (self.densities[2] + SLIP_ANGLE))

    def restart(self) -> None:
        self._against_aid, self._tipping = np.zeros(2), (0.0, 0.0)
        self._shaken: np.ndarray | None = None
        self._update()

    def calibrate_gyro(self) -> None:
        self._stated[5], self._tipped = self._gyro_scale, 0.0
        self._update()

    def against(self, aid: AidNoise, quiet: bool) -> None:
        """That is its noise in motion. While it is quiet, it is as good as stated."""
        self._against_aid = np.array([ACCEL_SHARE * aid.accel**0.5, aid.gyro**0.5]) * (not quiet)
        self._update()

    def follow_checks(self, checked: bool, taught: bool, displaced: bool) -> None:
        """An aid or the wheels show how good the gyro is. Displacements are too rough for that."""
        alone = displaced and not (checked or taught)
        tipping = TIPPING * alone, TIPPING * (taught and not checked)
        if tipping != self._tipping:
            self._tipping = tipping
            self._update()

    def on_wheels(self, rows: np.ndarray | None) -> None:
        """From the last mean samples, or None if it doesn't roll. Vibration tells it far sooner
        than an aid does."""
        self._shaken = None
        if rows is not None:
            jolts, up = np.diff(rows[-JOLTS - 1 :], axis=0), rows[:, 3:].sum(axis=0)
            bumps = jolts[:, 3:] @ up / (length(up) + 1e-9)  # These are true motion.
            level = max(np.sum(jolts[:, 3:] ** 2) - bumps @ bumps, 0.0)
            self._shaken = SHAKEN * np.sqrt(np.array([level, np.sum(jolts[:, :3] ** 2)]) / JOLTS)
        self._update()

    def _update(self) -> None:
        self.densities = self._stated.copy()  # For `EkfState.propagate`.
        self.densities[7:] = np.multiply(self._tipped, self._tipping)
        found = self._against_aid if self._shaken is None else self._shaken
        self.densities[[0, 2]] = np.maximum(self.densities[[0, 2]], found)
