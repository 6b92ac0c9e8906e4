"""Training any part of a model from a config."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gyronet_ros.imu.samples import ImuSeries
from gyronet_ros.models.store import GYRO, ROLLING
from gyronet_ros.models.torchscript import checked_device
from gyronet_ros.recordings.referenced import Referenced
from gyronet_ros.training.config import TrainingConfig
from gyronet_ros.training.displacement.part import train_displacement_part
from gyronet_ros.training.displacement.settings import DisplacementTraining
from gyronet_ros.training.gyro.fit import GyroTraining
from gyronet_ros.training.gyro.part import train_gyro_part
from gyronet_ros.training.rolling.part import train_rolling_part
from gyronet_ros.training.rolling.settings import RollingTraining

Training = GyroTraining | DisplacementTraining | RollingTraining


def training_settings(part: str, config: TrainingConfig, overrides: Mapping[str, Any]) -> Training:
    if part == ROLLING:
        return RollingTraining.from_mapping({**config.rolling, **overrides})
    if part == GYRO:
        return GyroTraining.from_mapping({**config.gyro, **overrides})
    return DisplacementTraining.from_mapping({**config.displacement, **overrides})


def train_part(
    recordings: Sequence[Referenced],
    validation: Sequence[Referenced],
    settings: Training,
    config: TrainingConfig,
    command: str,
    output: Path,
    device: str = "cpu",
    not_rolling: Sequence[ImuSeries] = (),
) -> dict[str, Any]:
    """Stores the part that `settings` are for, and returns its card."""
    checked_device(device)
    names = [recording.name for recording in (*recordings, *validation)]
    provenance = {**config.provenance(names, command), "seed": settings.seed}
    if isinstance(settings, RollingTraining):
        everything = [*recordings, *validation]
        return train_rolling_part(everything, not_rolling, settings, provenance, output)
    if isinstance(settings, GyroTraining):
        return train_gyro_part([*recordings, *validation], settings, provenance, output, device)
    return train_displacement_part(recordings, settings, provenance, output, device, validation)
