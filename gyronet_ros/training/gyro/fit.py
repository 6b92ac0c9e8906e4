"""Training Gyro-Net on recordings with a reference attitude."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from gyronet_ros.errors import RecordingError
from gyronet_ros.gyro import memory
from gyronet_ros.gyro.model import POOLING, SMOOTHING, LinearCalibration
from gyronet_ros.models.torchscript import checked_device
from gyronet_ros.recordings.referenced import Referenced
from gyronet_ros.settings import Settings, number
from gyronet_ros.training.gyro.loss import ABSOLUTE_SPAN, orientation_losses
from gyronet_ros.training.gyro.network import GyroNet
from gyronet_ros.training.optimisation import Run, fingerprint, optimise

CALIBRATION_LEARNING_RATE = 2e-6  # The matrix starts from its least-squares fit, and needs 1e-4.


@dataclass(frozen=True)
class GyroTraining(Settings):
    seed: int = number(0, 0, 2**31, "Seed of the weights, the crops and the noise")
    folds: int = number(3, 2, 20, "Parts of the data that are held out in turn")
    longest_span: float = number(32.0, 2.0, 600.0, "Longest turn that the calibration fits, s")
    offset_share: float = number(
        1.0, 0.0, 1.0, "Share of the mean bias to expect after a power cycle"
    )
    steps: int = number(400, 1, 10**6, "Optimiser steps")
    batch: int = number(4, 1, 256, "Crops in a step")
    crop: int = number(2048, ABSOLUTE_SPAN, 2**16, "Samples in a crop")
    learning_rate: float = number(2e-3, 1e-6, 1.0, "Peak learning rate of AdamW")
    weight_decay: float = number(0.1, 0.0, 100.0, "Weight decay of AdamW")
    dropout: float = number(0.1, 0.0, 0.9, "Share of channels dropped after each stage")
    absolute_weight: float = number(0.2, 0.0, 100.0, "Weight of the absolute loss")
    gyro_noise: float = number(8e-5, 0.0, 1.0, "Noise added to the gyro, rad/s")
    accel_noise: float = number(1e-3, 0.0, 10.0, "Noise added to the accelerometer, m/s^2")
    pooling: float = number(POOLING, 0.5, 600.0, "Memory of the attention's pooling, s of motion")
    smoothing: float = number(SMOOTHING, 1.0, 3600.0, "Memory of the output's mean, s of motion")


def initial_gyro_net(
    recordings: Sequence[Referenced],
    calibration: LinearCalibration,
    settings: GyroTraining,
    kind: type[GyroNet] = GyroNet,
) -> GyroNet:
    torch.manual_seed(settings.seed)
    network = kind(settings.dropout)
    everything = np.vstack([recording.imu.samples for recording in recordings])
    with torch.no_grad():
        network.input_mean.copy_(torch.tensor(everything.mean(axis=0)))
        network.input_scale.copy_(torch.tensor(everything.std(axis=0).clip(min=1e-2)))
        network.calibration.copy_(torch.tensor(calibration.matrix))
        network.offset.copy_(torch.tensor(calibration.offset))
    return network.eval()


def train_gyro_net(
    recordings: Sequence[Referenced],
    calibration: LinearCalibration,
    settings: GyroTraining,
    device: str = "cpu",
    checkpoints: Path | None = None,
    kind: type[GyroNet] = GyroNet,
    run: Run | None = None,
) -> GyroNet:
    """The recordings share one rate. A checkpoint of this very run in `checkpoints` is resumed."""
    target = checked_device(device)
    crops = _Crops(recordings, settings)
    network = initial_gyro_net(recordings, calibration, settings, kind).to(target)
    layers = [value for value in network.parameters() if value is not network.calibration]
    optimiser = torch.optim.AdamW(
        [
            {"params": layers, "lr": settings.learning_rate, "weight_decay": settings.weight_decay},
            {"params": [network.calibration], "lr": CALIBRATION_LEARNING_RATE, "weight_decay": 0},
        ]
    )

    def loss_at(_: int, random: np.random.Generator) -> Tensor:
        samples, gains, periods, truth, known = (part.to(target) for part in crops.draw(random))
        rates = samples[..., :3] @ network.calibration.T + network(samples, gains)
        relative, absolute = orientation_losses(rates, periods, truth, known)
        return relative + settings.absolute_weight * absolute

    arrays = [array for item in recordings for array in (item.imu.samples, item.truth.quaternions)]
    checkpoint = checkpoints and checkpoints / f"gyro-{fingerprint(settings, arrays)}.checkpoint"
    optimise(network, optimiser, loss_at, settings.steps, settings.seed, checkpoint, run or Run())
    return network.cpu()


class _Crops:
    """Stretches that start on a true pose. The network starts afresh on each, as a node would."""

    def __init__(self, recordings: Sequence[Referenced], settings: GyroTraining) -> None:
        self._settings = settings
        self._length = settings.crop // ABSOLUTE_SPAN * ABSOLUTE_SPAN
        self._sources = []
        for recording in recordings:
            starts = np.arange(max(0, len(recording.imu) - self._length))
            starts = starts[recording.continuous(starts, starts + self._length)]
            if not len(starts):
                raise RecordingError(
                    f"{recording.name} has no {self._length} samples in a row with a reference at "
                    "both ends; leave it out, or lower crop"
                )
            self._sources.append((recording, starts, 1 / recording.imu.rate))

    def draw(self, random: np.random.Generator) -> list[Tensor]:
        settings, rows = self._settings, []
        noise = np.repeat([settings.gyro_noise, settings.accel_noise], 3)
        # Recordings take turns: each is one example of the turn-on bias, however long it is.
        for index in np.resize(random.permutation(len(self._sources)), settings.batch):
            recording, starts, period = self._sources[index]
            start = random.choice(starts)
            crop = recording[start : start + self._length + 1]
            samples = random.normal(crop.imu.samples, noise)
            gains = memory.gains(samples, period, settings.pooling, settings.smoothing)[:, 0]
            rows.append(
                (samples, gains, np.diff(crop.imu.seconds), crop.truth.quaternions, crop.known)
            )
        *numbers, known = (torch.tensor(np.stack(column)) for column in zip(*rows, strict=True))
        return [*(column.float() for column in numbers), known]
