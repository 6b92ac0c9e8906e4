"""What `gyronet calibrate` has left in a model, for training to start from."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gyronet_ros.gyro.model import LinearCalibration
from gyronet_ros.models.store import GYRO, stored_part
from gyronet_ros.training.calibration import parameters

KEY = "self_calibration"
SLACK = 0.005, 0.05  # Of a matrix, since a reference has a frame of its own; m/s^2 of a bias.


class Start(NamedTuple):
    values: np.ndarray  # As in `parameters`.
    sigmas: np.ndarray

    @classmethod
    def stored(cls, model: Path) -> "Start | None":
        part, shape = stored_part(model, GYRO), (parameters.COUNT,)
        if not part or KEY not in part.card:
            return None
        return cls(*(part.numbers(f"{KEY}.{name}", shape, -10.0, 10.0) for name in cls._fields))

    def card(self) -> dict[str, Any]:
        return {KEY: {"values": self.values.tolist(), "sigmas": self.sigmas.tolist()}}

    @property
    def gyro(self) -> LinearCalibration:
        return parameters.calibrations(self.values)[0]

    @property
    def accelerometer(self) -> LinearCalibration | None:
        """None where it was left alone."""
        corrected = (
            self.values[parameters.ACCEL_MATRIX].any() or self.values[parameters.ACCEL_BIAS].any()
        )
        return parameters.calibrations(self.values)[1] if corrected else None

    @property
    def gyro_sigmas(self) -> np.ndarray:
        return np.asarray(np.hypot(parameters.matrices(self.sigmas)[0], SLACK[0]))

    @property
    def accel_sigmas(self) -> np.ndarray:
        """Of the matrix's entries, then of the bias."""
        own = np.r_[self.sigmas[parameters.ACCEL_MATRIX], self.sigmas[parameters.ACCEL_BIAS]]
        return np.asarray(np.hypot(own, np.repeat(SLACK, [9, 3])))
