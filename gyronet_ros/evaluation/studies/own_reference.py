"""Training without motion capture: on a poor reference, and on another IMU's recordings."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from gyronet_ros.evaluation.gyro_evaluation import ATTITUDE, CLEAN, FIXED, RAW, evaluate_gyro
from gyronet_ros.evaluation.studies.reseeding import gyro_models, spread
from gyronet_ros.evaluation.studies.workbench import Workbench
from gyronet_ros.evaluation.tables import Cell, Table, mean_scores
from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.models.store import GYRO, open_part
from gyronet_ros.recordings.referenced import Referenced, aligned
from gyronet_ros.training.config import load_config
from gyronet_ros.training.gyro.fit import GyroTraining
from gyronet_ros.training.gyro.part import train_gyro_part

DELAY = SECOND * 137 // 1000
MOUNTING = Rotation.from_rotvec([0.4, -1.1, 2.0])
ANGLE_NOISE, POSITION_NOISE = np.radians(0.1), 0.005  # rad and m


def tables(bench: Workbench) -> Iterator[Table]:
    config = load_config("euroc")
    good, test = bench.recordings(config.recordings), bench.recordings(config.test)
    poor = [_with_poor_reference(each) for each in good]
    broad, broad_test = bench.recordings(["broad/0[29]*"]), bench.recordings(["broad/15*"])
    cases = {
        "EuRoC, the data set's reference": (bench.model("euroc", GYRO), good, test),
        "EuRoC, a poor reference": (_trained(bench, "poor_reference", poor), poor, test),
        "BROAD": (_trained(bench, "broad", broad), broad, broad_test),
    }
    rows: dict[str, list[Cell]] = {}
    for label, (folder, training, scored) in cases.items():
        runs = [
            mean_scores([evaluate_gyro(recording, model).scores for recording in scored])
            for model in gyro_models(folder, training, bench.work)
        ]
        rows[label] = [
            *(runs[0][method]["aoe"] for method in (RAW, FIXED, CLEAN, ATTITUDE)),
            *(spread([run[method]["aoe"] for run in runs]) for method in (CLEAN, ATTITUDE)),
            open_part(folder, GYRO).card["content"],
        ]
    over_seeds = [f"{method}, three seeds" for method in (CLEAN, ATTITUDE)]
    columns = [RAW, FIXED, CLEAN, ATTITUDE, *over_seeds, "stored"]
    yield Table("AOE on the test split, degrees", columns, rows)


def _trained(bench: Workbench, name: str, recordings: list[Referenced]) -> str:
    if not (bench.work / name / GYRO).is_dir():
        train_gyro_part(recordings, GyroTraining(), {}, bench.work / name)
    return str(bench.work / name)


def _with_poor_reference(recording: Referenced) -> Referenced:
    """Thinned to 20 Hz, delayed, rotated and noised; then aligned as a user's would be."""
    poses, random = recording.truth[recording.known][::10], np.random.default_rng(0)
    noise = Rotation.from_rotvec(random.normal(0, ANGLE_NOISE, (len(poses), 3)))
    positions = random.normal(poses.positions, POSITION_NOISE)
    poor = PoseSeries(
        poses.stamps + DELAY, positions, (poses.rotations * MOUNTING * noise).as_quat()
    )
    return aligned(recording.name, recording.imu, poor)
