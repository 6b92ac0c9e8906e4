"""The gyro part of a model, opened without torch."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gyronet_ros.errors import ModelError
from gyronet_ros.gyro import architecture
from gyronet_ros.imu.tracker import BiasPrior
from gyronet_ros.model_store import ModelPart, open_part

PART = "gyro"


@dataclass(frozen=True)
class LinearCalibration:
    """corrected = matrix @ measured + offset"""

    matrix: np.ndarray
    offset: np.ndarray  # rad/s, the mean over recordings

    def apply(self, gyro: np.ndarray) -> np.ndarray:
        return gyro @ self.matrix.T + self.offset


@dataclass(frozen=True)
class GyroModel:
    part: ModelPart | None  # None until it is stored.
    weights: dict[str, np.ndarray]
    rate: float  # Hz
    pooling: float  # s of motion
    steadying: float  # s of motion
    bias_prior: BiasPrior
    fixed_calibration: LinearCalibration  # The baseline, fitted on the same recordings.
    matrix_on_clean: bool = True  # Else only /imu/attitude gets the learned matrix.

    def card_entries(self) -> dict[str, Any]:
        """What `load_gyro_model` reads back."""
        return {
            "rate_hz": self.rate,
            "window_samples": architecture.RECEPTIVE_FIELD,
            "pooling_s": self.pooling,
            "steadying_s": self.steadying,
            "matrix_on_clean": self.matrix_on_clean,
            "bias_prior": {
                "sigma_rad_s": self.bias_prior.sigma.tolist(),
                "usual_vibration": self.bias_prior.usual_vibration,
                "vibration_shift_rad_s": self.bias_prior.vibration_shift.tolist(),
            },
            "fixed_calibration": {
                "matrix": self.fixed_calibration.matrix.tolist(),
                "offset_rad_s": self.fixed_calibration.offset.tolist(),
            },
        }


def load_gyro_model(model: str) -> GyroModel:
    part = open_part(model, PART)
    weights = part.weights()
    if {name: array.shape for name, array in weights.items()} != architecture.weight_shapes():
        raise ModelError(f"the model is damaged: the weights in {part.folder} are not Gyro-Net's")
    fixed = (
        part.numbers("fixed_calibration.matrix", (3, 3), -2.0, 2.0),
        part.numbers("fixed_calibration.offset_rad_s", (3,), -1.0, 1.0),
    )
    return GyroModel(
        part,
        weights,
        rate=part.number("rate_hz", 1.0, 1e4),
        pooling=part.number("pooling_s", 0.5, 600.0),
        steadying=part.number("steadying_s", 1.0, 3600.0),
        bias_prior=BiasPrior(
            part.numbers("bias_prior.sigma_rad_s", (3,), 1e-6, 1.0),
            part.number("bias_prior.usual_vibration", 0.0, 1.0),
            part.numbers("bias_prior.vibration_shift_rad_s", (3,), -1.0, 1.0),
        ),
        fixed_calibration=LinearCalibration(*fixed),
        matrix_on_clean=part.card["format_version"] == 1
        or bool(part.number("matrix_on_clean", 0, 1)),
    )
