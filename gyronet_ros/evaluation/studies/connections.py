"""Three readings of the paper's skip connections, on held-out training data."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from gyronet_ros.evaluation.attitude_metrics import aoe
from gyronet_ros.evaluation.studies.workbench import Workbench
from gyronet_ros.evaluation.tables import Cell, Table
from gyronet_ros.gyro import memory
from gyronet_ros.gyro.model import GyroModel
from gyronet_ros.gyro.series import clean_series
from gyronet_ros.recordings.referenced import Referenced
from gyronet_ros.training.config import load_config
from gyronet_ros.training.folds import folds, wins
from gyronet_ros.training.gyro.fit import GyroTraining
from gyronet_ros.training.gyro.network import GyroNet
from gyronet_ros.training.gyro.part import NETWORK, fit_gyro_model


class WrappingNet(GyroNet):
    """Each stage has a skip connection and a transition layer around itself alone."""

    from_sum = True  # Else both start at the IFC block's own output.

    def forward(self, samples: Tensor, gains: Tensor) -> Tensor:
        features = own = ((samples - self.input_mean) / self.input_scale).transpose(1, 2)
        gains = gains.unsqueeze(1)
        for stage in self.stages:
            compressed, carried = stage(features, own, own, gains, False, True)
            kept = self.kept_channels(compressed)
            features = (compressed + carried) * kept
            own = features if self.from_sum else compressed * kept
        return self.output(self.last_ifes(features, gains, False, True) + own)


class OwnOutputNet(WrappingNet):
    from_sum = False


READINGS = {
    "around each stage": WrappingNet,
    "the same, from the IFC block's own output": OwnOutputNet,
    "past the next stage (ours)": GyroNet,
}


class _Replay:
    """A back end for networks that can't stream."""

    name = "replay"

    def __init__(self, outputs: np.ndarray) -> None:
        self._outputs = iter(outputs)

    def step(self, sample: np.ndarray, gain: float, count: int) -> np.ndarray:
        return np.asarray(next(self._outputs))


def tables(bench: Workbench) -> Iterator[Table]:
    for name in ("euroc", "tumvi_raw"):
        config = load_config(name)
        settings, recordings = (
            GyroTraining.from_mapping(config.gyro),
            bench.recordings(config.recordings),
        )
        errors: dict[str, list[float]] = {label: [] for label in READINGS}
        for training, held_out in folds(recordings, settings.folds):
            for label, kind in READINGS.items():
                rate, work = training[0].imu.rate, bench.work / kind.__name__
                network, model = fit_gyro_model(
                    training, NETWORK, rate, settings, "cpu", work, kind=kind
                )
                assert network
                errors[label].append(float(np.mean([_error(network, model, x) for x in held_out])))
        first = next(iter(errors.values()))
        rows: dict[str, list[Cell]] = {
            label: [*each, float(np.mean(each)), "yes" if wins(each, first) else "no"]
            for label, each in errors.items()
        }
        columns = [
            *(f"fold {number + 1}" for number in range(settings.folds)),
            "mean",
            "beats the first",
        ]
        yield Table(f"{name}: held-out AOE on /imu/clean, degrees", columns, rows)


def network_outputs(network: GyroNet, model: GyroModel, recording: Referenced) -> np.ndarray:
    samples = recording.imu.samples
    gains = memory.gains(samples, 1 / model.rate, model.pooling, model.smoothing)[:, 0]
    with torch.no_grad():
        output = network(torch.tensor(samples[None]).float(), torch.tensor(gains[None]).float())
    return np.asarray(output[0].double().numpy())


def _error(network: GyroNet, model: GyroModel, recording: Referenced) -> float:
    replay = _Replay(network_outputs(network, model, recording))
    replayed = replace(model, create_backend=lambda _: replay)
    return aoe(recording, clean_series(recording.imu, replayed, check_model=False).clean)
