"""A model's gyro part, to and from its card."""

from dataclasses import replace
from typing import Any

import numpy as np

from gyronet_ros.gyro import architecture
from gyronet_ros.gyro.model import GyroModel, LinearCalibration
from gyronet_ros.imu.tracker import BiasPrior
from gyronet_ros.models.backends import BackendSettings
from gyronet_ros.models.migrations import migrated_gyro
from gyronet_ros.models.store import GYRO, TORCHSCRIPT, open_part


def gyro_card(model: GyroModel) -> dict[str, Any]:
    """What `load_gyro_model` reads back."""
    return {
        "rate_hz": model.rate,
        "window_samples": architecture.RECEPTIVE_FIELD,
        "pooling_s": model.pooling,
        "steadying_s": model.steadying,
        "matrix_on_clean": model.matrix_on_clean,
        "bias_prior": {
            "sigma_rad_s": model.bias_prior.sigma.tolist(),
            "usual_vibration": model.bias_prior.usual_vibration,
            "vibration_shift_rad_s": model.bias_prior.vibration_shift.tolist(),
        },
        "fixed_calibration": {
            "matrix": model.fixed_calibration.matrix.tolist(),
            "offset_rad_s": model.fixed_calibration.offset.tolist(),
        },
    }


def load_gyro_model(name: str, backend: BackendSettings | None = None) -> GyroModel:
    part = migrated_gyro(open_part(name, GYRO))
    weights = part.weights()
    if {key: array.shape for key, array in weights.items()} != architecture.weight_shapes():
        raise part.damaged("its weights are not Gyro-Net's")
    if np.abs(weights["calibration"]).max() > 2 or np.abs(weights["offset"]).max() > 1:
        raise part.damaged("its calibration is beyond any gyro's")
    model = GyroModel(
        weights,
        rate=part.number("rate_hz", 1.0, 1e4),
        pooling=part.number("pooling_s", 0.5, 600.0),
        steadying=part.number("steadying_s", 1.0, 3600.0),
        bias_prior=BiasPrior(
            part.numbers("bias_prior.sigma_rad_s", (3,), 1e-6, 1.0),
            part.number("bias_prior.usual_vibration", 0.0, 1.0),
            part.numbers("bias_prior.vibration_shift_rad_s", (3,), -1.0, 1.0),
        ),
        fixed_calibration=LinearCalibration(
            part.numbers("fixed_calibration.matrix", (3, 3), -2.0, 2.0),
            part.numbers("fixed_calibration.offset_rad_s", (3,), -1.0, 1.0),
        ),
        matrix_on_clean=bool(part.number("matrix_on_clean", 0, 1)),
    )
    if not (backend and backend.uses_torch):
        return model
    from gyronet_ros.models.torchscript import ScriptedGyroNet

    path, device = part.verified(TORCHSCRIPT), backend.device
    return replace(model, create_backend=lambda _: ScriptedGyroNet(path, device))
