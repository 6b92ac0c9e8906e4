"""Training either part of a model from a config."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gyronet_ros.models.store import GYRO
from gyronet_ros.models.torchscript import checked_device
from gyronet_ros.recordings.referenced import Referenced
from gyronet_ros.training.config import TrainingConfig
from gyronet_ros.training.displacement.part import train_displacement_part
from gyronet_ros.training.displacement.settings import DisplacementTraining
from gyronet_ros.training.gyro.fit import GyroTraining
from gyronet_ros.training.gyro.part import train_gyro_part


def training_settings(
    part: str, config: TrainingConfig, overrides: Mapping[str, Any]
) -> GyroTraining | DisplacementTraining:
    if part == GYRO:
        return GyroTraining.from_mapping({**config.gyro, **overrides})
    return DisplacementTraining.from_mapping({**config.displacement, **overrides})


def train_part(
    recordings: Sequence[Referenced],
    validation: Sequence[Referenced],
    settings: GyroTraining | DisplacementTraining,
    config: TrainingConfig,
    command: str,
    output: Path,
    device: str = "cpu",
) -> dict[str, Any]:
    """Stores the part that `settings` are for, and returns its card."""
    checked_device(device)
    names = [recording.name for recording in (*recordings, *validation)]
    provenance = {**config.provenance(names, command), "seed": settings.seed}
    if isinstance(settings, GyroTraining):
        return train_gyro_part([*recordings, *validation], settings, provenance, output, device)
    return train_displacement_part(recordings, settings, provenance, output, device, validation)
