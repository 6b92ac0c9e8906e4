"""A model's gyro part, to and from its card."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gyronet_ros.files import real
from gyronet_ros.gyro import architecture
from gyronet_ros.gyro.model import FIXED_SHAPES, GyroModel, LinearCalibration
from gyronet_ros.imu.tracker import BiasPrior
from gyronet_ros.models.backends import BackendSettings
from gyronet_ros.models.migrations import migrated_gyro, migrated_gyro_net
from gyronet_ros.models.store import GYRO, TORCHSCRIPT, ModelPart, open_part, stored_part


def gyro_card(model: GyroModel) -> dict[str, Any]:
    """What `load_gyro_model` reads back."""
    accel = model.accelerometer
    return {
        "rate_hz": model.rate,
        "window_samples": architecture.RECEPTIVE_FIELD if model.has_network else 1,
        "pooling_s": model.pooling,
        "steadying_s": model.smoothing,
        "matrix_on_clean": model.matrix_on_clean,
        "offset_on_clean": model.offset_on_clean,
        "bias_prior": {
            "sigma_rad_s": model.bias_prior.sigma.tolist(),
            "usual_vibration": model.bias_prior.usual_vibration,
            "vibration_shift_rad_s": model.bias_prior.vibration_shift.tolist(),
        },
        "fixed_calibration": {
            "matrix": model.fixed_calibration.matrix.tolist(),
            "offset_rad_s": model.fixed_calibration.offset.tolist(),
        },
        "vibration_shift_sigma_rad_s": model.bias_prior.shift_sigma,
        "matrix_sigma": model.matrix_sigma.tolist(),
        "accelerometer": accel
        and {"matrix": accel.matrix.tolist(), "offset_m_s2": accel.offset.tolist()},
    }


def load_gyro_model(name: str, backend: BackendSettings | None = None) -> GyroModel:
    part = migrated_gyro(open_part(name, GYRO))
    weights = migrated_gyro_net(part, part.weights())
    shapes = {key: array.shape for key, array in weights.items()}
    if shapes not in (architecture.weight_shapes(), FIXED_SHAPES):
        raise part.damaged("its weights are not Gyro-Net's")
    if np.abs(weights["calibration"]).max() > 2 or np.abs(weights["offset"]).max() > 1:
        raise part.damaged("its calibration is beyond any gyro's")
    model = GyroModel(
        weights,
        rate=part.number("rate_hz", 1.0, 1e4),
        pooling=part.number("pooling_s", 0.5, 600.0),
        smoothing=part.number("steadying_s", 1.0, 3600.0),
        bias_prior=BiasPrior(
            part.numbers("bias_prior.sigma_rad_s", (3,), 1e-6, 1.0),
            part.number("bias_prior.usual_vibration", 0.0, 1.0),
            part.numbers("bias_prior.vibration_shift_rad_s", (3,), -1.0, 1.0),
            part.number("vibration_shift_sigma_rad_s", 1e-6, 1.0),
        ),
        fixed_calibration=LinearCalibration(
            part.numbers("fixed_calibration.matrix", (3, 3), -2.0, 2.0),
            part.numbers("fixed_calibration.offset_rad_s", (3,), -1.0, 1.0),
        ),
        matrix_on_clean=bool(part.number("matrix_on_clean", 0, 1)),
        offset_on_clean=bool(part.number("offset_on_clean", 0, 1)),
        accelerometer=_accelerometer(part),
        matrix_sigma=part.numbers("matrix_sigma", (3, 3), 1e-6, 1.0),
    )
    if not (backend and backend.uses_torch and model.has_network):
        return model
    from gyronet_ros.models.torchscript import ScriptedGyroNet

    path, device = part.verified(TORCHSCRIPT), backend.device
    return replace(model, create_backend=lambda _: ScriptedGyroNet(path, device))


def stored_accelerometer(folder: Path) -> LinearCalibration | None:
    """The correction that a model folder puts on `/imu/clean`, if it exists and has one."""
    return load_gyro_model(str(real(folder))).accelerometer if stored_part(folder, GYRO) else None


def _accelerometer(part: ModelPart) -> LinearCalibration | None:
    if part.card.get("accelerometer", {}) is None:
        return None
    matrix = part.numbers("accelerometer.matrix", (3, 3), -2.0, 2.0)
    if np.abs(matrix - np.eye(3)).max() > 0.5:
        raise part.damaged("its calibration is beyond any accelerometer's")
    return LinearCalibration(matrix, part.numbers("accelerometer.offset_m_s2", (3,), -10.0, 10.0))
