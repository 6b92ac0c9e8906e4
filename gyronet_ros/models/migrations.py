"""Bringing what a released format stored up to today's, in memory."""

from dataclasses import replace

import numpy as np

from gyronet_ros.displacement.linear_path import empty_linear_path
from gyronet_ros.displacement.windows import WindowSpec
from gyronet_ros.gyro.model import FITTED_MATRIX
from gyronet_ros.imu.tracker_filter import MODELLED_SHIFT
from gyronet_ros.models.store import ModelPart


def migrated_gyro(part: ModelPart) -> ModelPart:
    card = dict(part.card)
    if card["format_version"] < 2:
        card["matrix_on_clean"] = True
    if card["format_version"] < 3:
        card |= {"accelerometer": None, "matrix_sigma": np.full((3, 3), FITTED_MATRIX).tolist()}
        card["offset_on_clean"] = True
        card["vibration_shift_sigma_rad_s"] = MODELLED_SHIFT
    return replace(part, card=card)


def migrated_gyro_net(part: ModelPart, weights: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return weights | {"far": np.zeros(())} if part.card["format_version"] < 3 else weights


def migrated_net1(
    part: ModelPart, weights: dict[str, np.ndarray], spec: WindowSpec
) -> dict[str, np.ndarray]:
    if part.card["format_version"] == 1 and "linear_offset" in weights:  # One mounting, no arm.
        weights = empty_linear_path(spec.rows, spec.channels) | weights
        weights["linear_offsets"] = weights.pop("linear_offset")[None]
    return weights
