"""A stored model, and the same with other seeds. Only its last training is repeated."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from gyronet_ros.displacement.model import DisplacementModel
from gyronet_ros.gyro.model import GyroModel
from gyronet_ros.models.displacement import load_displacement_model
from gyronet_ros.models.gyro import load_gyro_model
from gyronet_ros.models.store import DISPLACEMENT, GYRO, open_part
from gyronet_ros.recordings.referenced import Referenced
from gyronet_ros.training.displacement.examples import Examples
from gyronet_ros.training.displacement.fit import train_resnet
from gyronet_ros.training.displacement.settings import DisplacementTraining
from gyronet_ros.training.gyro.fit import GyroTraining
from gyronet_ros.training.gyro.part import fit_gyro_model
from gyronet_ros.training.optimisation import plain_weights

SEEDS = (0, 1, 2)  # The first is the stored model's, unless today's training gives another.


def gyro_models(name: str, training: Sequence[Referenced], work: Path) -> list[GyroModel]:
    stored = load_gyro_model(name)
    card, outdated = open_part(name, GYRO).card, not stored.weights.get("far", True)
    models = [] if outdated else [stored]
    for seed in SEEDS[len(models) :]:
        settings = GyroTraining.from_mapping({**card["settings"], "seed": seed})
        _, model = fit_gyro_model(training, card["content"], stored.rate, settings, "cpu", work)
        models.append(
            replace(
                model, matrix_on_clean=stored.matrix_on_clean, accelerometer=stored.accelerometer
            )
        )
    return models


def displacement_models(
    name: str, training: Sequence[Referenced], work: Path
) -> list[DisplacementModel]:
    stored, card = load_displacement_model(name), open_part(name, DISPLACEMENT).card
    examples, models = [Examples.of(each, stored.spec.period) for each in training], [stored]
    for seed in SEEDS[1:]:
        settings = DisplacementTraining.from_mapping({**card["settings"], "seed": seed})
        network = train_resnet(examples, stored.spec, settings, "cpu", work)
        models.append(replace(stored, net1=plain_weights(network)))
    return models


def spread(values: Sequence[float | None]) -> str:
    numbers = np.array(values, dtype=np.float64)
    return f"{numbers.mean():.2f} ± {numbers.std(ddof=1):.2f}"
