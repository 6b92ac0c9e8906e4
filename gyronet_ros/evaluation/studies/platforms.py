"""Odometry from the IMU alone on each test split, with the model that is shipped for it."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from gyronet_ros.ekf.odometer import Odometer
from gyronet_ros.evaluation.odometry_evaluation import FILTER, STILL, WRONG, evaluate_odometry
from gyronet_ros.evaluation.studies.workbench import Workbench
from gyronet_ros.evaluation.tables import Cell, Table
from gyronet_ros.models.choice import ModelChoice
from gyronet_ros.recordings.referenced import Referenced
from gyronet_ros.training.config import load_config

COLUMNS = ["RTE5, m", "standing still", "share", "ATE, m", "standing still", "OK, %", f"{WRONG}, %"]


def tables(bench: Workbench) -> Iterator[Table]:
    rows = {}
    for name in ("wheeled", "pedestrian", "euroc"):
        recordings = bench.recordings(load_config(name).test)
        for data_set, group in groupby(recordings, lambda each: each.data_set):
            rows[f"{data_set}, {name}"] = row(list(group), ModelChoice(name))
    yield Table("Means over the test recordings", COLUMNS, rows)


def row(recordings: Sequence[Referenced], models: ModelChoice) -> list[Cell]:
    model = models.load_displacement() if models.offers_displacement else None
    values = []
    for recording in recordings:
        odometer = Odometer(models.load_gyro(), model, rolling=models.load_rolling())
        result = evaluate_odometry(recording, odometer)
        errors = [result.scores[x][key] for key in ("rte5", "ate") for x in (FILTER, STILL)]
        values.append([*errors, result.coverage["status OK"], result.coverage[WRONG]])
    ours, still, *others = np.mean(np.array(values, dtype=float), axis=0).tolist()
    return [ours, still, ours / still, *others]
