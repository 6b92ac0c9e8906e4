"""The headline figures on the test splits, over three seeds of the shipped configs."""

from collections.abc import Iterator, Sequence

from gyronet_ros.ekf.odometer import Odometer
from gyronet_ros.evaluation import gyro_evaluation as gyro
from gyronet_ros.evaluation import odometry_evaluation as odometry
from gyronet_ros.evaluation.studies.reseeding import SEEDS, displacement_models, gyro_models, spread
from gyronet_ros.evaluation.studies.workbench import Workbench
from gyronet_ros.evaluation.tables import Cell, Scores, Table, mean_scores
from gyronet_ros.gyro.model import GyroModel
from gyronet_ros.training.config import load_config

COLUMNS = ["baseline", "seed 0", "three seeds, mean ± deviation"]


def tables(bench: Workbench) -> Iterator[Table]:
    rows: dict[str, list[Cell]] = {}
    for name in ("euroc", "pedestrian"):
        config = load_config(name)
        training, test = bench.recordings(config.recordings), bench.recordings(config.test)
        gyros: Sequence[GyroModel | None] = [None] * len(SEEDS)
        if name != "pedestrian":
            gyros = gyro_models(name, training, bench.work)
            runs = [mean_scores([gyro.evaluate_gyro(x, m).scores for x in test]) for m in gyros]
            rows[f"{name}, /imu/attitude, AOE"] = _row(runs, gyro.FIXED, gyro.ATTITUDE, "aoe")
            rows[f"{name}, /imu/clean, AOE"] = _row(runs, gyro.FIXED, gyro.CLEAN, "aoe")
            rows[f"{name}, /imu/clean, wander"] = _row(runs, gyro.FIXED, gyro.CLEAN, "wander")
        models = displacement_models(name, training, bench.work)
        runs = [
            mean_scores([odometry.evaluate_odometry(x, Odometer(*pair)).scores for x in test])
            for pair in zip(gyros, models, strict=True)
        ]
        for key in ("ate", "rte5"):
            rows[f"{name}, /odom, {key.upper()}"] = _row(runs, odometry.STILL, odometry.FILTER, key)
    yield Table("Beside the fixed calibration or standing still", COLUMNS, rows)


def _row(runs: list[Scores], baseline: str, method: str, key: str) -> list[Cell]:
    values = [scores[method][key] for scores in runs]
    return [runs[0][baseline][key], values[0], spread(values)]
