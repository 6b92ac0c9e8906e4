"""The headline figures on EuRoC's test split, over three seeds."""

from collections.abc import Iterator

from gyronet_ros.ekf.odometer import Odometer
from gyronet_ros.evaluation import gyro_evaluation as gyro
from gyronet_ros.evaluation import odometry_evaluation as odometry
from gyronet_ros.evaluation.studies.reseeding import displacement_models, gyro_models, spread
from gyronet_ros.evaluation.studies.workbench import Workbench
from gyronet_ros.evaluation.tables import Cell, Scores, Table, mean_scores
from gyronet_ros.training.config import load_config

COLUMNS = ["baseline", "seed 0", "three seeds, mean ± deviation"]


def tables(bench: Workbench) -> Iterator[Table]:
    config, rows = load_config("euroc"), {}
    training, test = bench.recordings(config.recordings), bench.recordings(config.test)
    gyros = gyro_models("euroc", training, bench.work)
    runs = [mean_scores([gyro.evaluate_gyro(x, m).scores for x in test]) for m in gyros]
    rows["/imu/attitude, AOE"] = _row(runs, gyro.FIXED, gyro.ATTITUDE, "aoe")
    rows["/imu/clean, AOE"] = _row(runs, gyro.FIXED, gyro.CLEAN, "aoe")
    rows["/imu/clean, wander"] = _row(runs, gyro.FIXED, gyro.CLEAN, "wander")
    runs = [
        mean_scores([odometry.evaluate_odometry(x, Odometer(*pair)).scores for x in test])
        for pair in zip(gyros, displacement_models("euroc", training, bench.work), strict=True)
    ]
    for key in ("ate", "rte5"):
        rows[f"/odom, {key.upper()}"] = _row(runs, odometry.STILL, odometry.FILTER, key)
    yield Table("Beside the fixed calibration or standing still", COLUMNS, rows)


def _row(runs: list[Scores], baseline: str, method: str, key: str) -> list[Cell]:
    values = [scores[method][key] for scores in runs]
    return [runs[0][baseline][key], values[0], spread(values)]
