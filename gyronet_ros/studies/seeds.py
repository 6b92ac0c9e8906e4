"""The headline figures on the test splits, over three seeds of the shipped configs.

Seed 0 is the shipped model. For the others only the last training is repeated, not the validation.
"""

from collections.abc import Iterator
from dataclasses import replace

from gyronet_ros.evaluation import gyro_evaluation as gyro
from gyronet_ros.evaluation import odometry_evaluation as odometry
from gyronet_ros.evaluation.tables import Cell, Scores, Table, mean_scores
from gyronet_ros.gyro.model import GyroModel, load_gyro_model
from gyronet_ros.gyro.training import GyroTraining
from gyronet_ros.odometry.examples import Examples
from gyronet_ros.odometry.model import DisplacementModel, load_displacement_model
from gyronet_ros.odometry.odometer import Odometer
from gyronet_ros.odometry.training import train_resnet
from gyronet_ros.odometry.training_settings import DisplacementTraining
from gyronet_ros.studies.workbench import Workbench, spread
from gyronet_ros.torch_support import plain_weights
from gyronet_ros.training.config import load_config
from gyronet_ros.training.gyro_part import fit_gyro_model

SEEDS = (0, 1, 2)
COLUMNS = ["baseline", "shipped (seed 0)", "three seeds, mean ± deviation"]


def tables(bench: Workbench) -> Iterator[Table]:
    for name in ("euroc", "tumvi", "pedestrian"):
        rows: dict[str, list[Cell]] = {}
        test = bench.recordings(load_config(name).test)
        attitudes, trajectories = [], []
        for seed in SEEDS:
            gyro_model = None
            if name != "pedestrian":
                gyro_model = _gyro_model(bench, name, seed)
                each = [gyro.evaluate_gyro(recording, gyro_model).scores for recording in test]
                attitudes.append(mean_scores(each))
            if name != "tumvi":
                model = _displacement_model(bench, name, seed)
                results = [odometry.evaluate_odometry(x, Odometer(gyro_model, model)) for x in test]
                trajectories.append(mean_scores([result.scores for result in results]))
        if attitudes:
            for method, key in (
                (gyro.ATTITUDE, "aoe"),
                (gyro.CLEAN, "aoe"),
                (gyro.CLEAN, "wander"),
            ):
                rows[f"{method}, {key}"] = _row(attitudes, gyro.FIXED, method, key)
        if trajectories:
            for key in ("ate", "rte5"):
                rows[f"/odom, {key}"] = _row(trajectories, odometry.STILL, odometry.FILTER, key)
        yield Table(f"{name}, beside the fixed calibration or standing still", COLUMNS, rows)


def _gyro_model(bench: Workbench, name: str, seed: int) -> GyroModel:
    shipped = load_gyro_model(name)
    if not seed:
        return shipped
    assert shipped.part
    card, recordings = shipped.part.card, bench.recordings(load_config(name).recordings)
    settings = GyroTraining.from_mapping({**card["settings"], "seed": seed})
    return fit_gyro_model(recordings, card["content"], shipped.rate, settings, "cpu", bench.work)[1]


def _displacement_model(bench: Workbench, name: str, seed: int) -> DisplacementModel:
    shipped = load_displacement_model(name)
    if not seed:
        return shipped
    assert shipped.part
    recordings = bench.recordings(load_config(name).recordings)
    settings = DisplacementTraining.from_mapping({**shipped.part.card["settings"], "seed": seed})
    examples = [Examples.of(recording, shipped.spec.period) for recording in recordings]
    network = train_resnet(examples, shipped.spec, settings, "cpu", bench.work)
    return replace(shipped, net1=plain_weights(network), part=None)


def _row(runs: list[Scores], baseline: str, method: str, key: str) -> list[Cell]:
    values = [scores[method][key] for scores in runs]
    return [runs[0][baseline][key], values[0], spread(values)]
