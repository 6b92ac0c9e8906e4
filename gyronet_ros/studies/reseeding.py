"""A stored model, and the same with other seeds. Only its last training is repeated."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from gyronet_ros.gyro.model import GyroModel
from gyronet_ros.gyro.training import GyroTraining
from gyronet_ros.odometry.examples import Examples
from gyronet_ros.odometry.model import DisplacementModel
from gyronet_ros.odometry.training import train_resnet
from gyronet_ros.odometry.training_settings import DisplacementTraining
from gyronet_ros.recordings.referenced import Referenced
from gyronet_ros.torch_support import plain_weights
from gyronet_ros.training.gyro_part import fit_gyro_model

SEEDS = (0, 1, 2)  # The first is the stored model's.


def gyro_models(stored: GyroModel, training: Sequence[Referenced], work: Path) -> list[GyroModel]:
    assert stored.part
    card, models = stored.part.card, [stored]
    for seed in SEEDS[1:]:
        settings = GyroTraining.from_mapping({**card["settings"], "seed": seed})
        _, model = fit_gyro_model(training, card["content"], stored.rate, settings, "cpu", work)
        models.append(replace(model, matrix_on_clean=stored.matrix_on_clean))
    return models


def displacement_models(
    stored: DisplacementModel, training: Sequence[Referenced], work: Path
) -> list[DisplacementModel]:
    assert stored.part
    examples, models = [Examples.of(each, stored.spec.period) for each in training], [stored]
    for seed in SEEDS[1:]:
        settings = DisplacementTraining.from_mapping({**stored.part.card["settings"], "seed": seed})
        network = train_resnet(examples, stored.spec, settings, "cpu", work)
        models.append(replace(stored, net1=plain_weights(network), part=None))
    return models


def spread(values: Sequence[float | None]) -> str:
    numbers = np.array(values, dtype=np.float64)
    return f"{numbers.mean():.2f} ± {numbers.std(ddof=1):.2f}"
