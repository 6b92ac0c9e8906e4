"""Training without motion capture: on a poor reference, and on another IMU's recordings."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from gyronet_ros.evaluation.gyro_evaluation import ATTITUDE, CLEAN, FIXED, RAW, evaluate_gyro
from gyronet_ros.evaluation.tables import Cell, Table, mean_scores
from gyronet_ros.gyro.model import PART, load_gyro_model
from gyronet_ros.gyro.training import GyroTraining
from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.recordings.referenced import Referenced, aligned
from gyronet_ros.studies.workbench import Workbench
from gyronet_ros.training.config import load_config
from gyronet_ros.training.gyro_part import train_gyro_part

DELAY = SECOND * 137 // 1000
MOUNTING = Rotation.from_rotvec([0.4, -1.1, 2.0])
ANGLE_NOISE, POSITION_NOISE = np.radians(0.1), 0.005  # rad and m


def tables(bench: Workbench) -> Iterator[Table]:
    config = load_config("euroc")
    poor = [_with_poor_reference(each) for each in bench.recordings(config.recordings)]
    test, broad_test = bench.recordings(config.test), bench.recordings(["broad/15*"])
    runs = {
        "EuRoC, the data set's reference": (bench.model("euroc", PART), test),
        "EuRoC, a poor reference": (_trained(bench, "poor_reference", poor), test),
        "BROAD": (_trained(bench, "broad", bench.recordings(["broad/0[29]*"])), broad_test),
    }
    methods = [RAW, FIXED, CLEAN, ATTITUDE]
    rows: dict[str, list[Cell]] = {}
    for label, (folder, recordings) in runs.items():
        model = load_gyro_model(folder)
        assert model.part
        means = mean_scores([evaluate_gyro(recording, model).scores for recording in recordings])
        rows[label] = [*(means[method]["aoe"] for method in methods), model.part.card["content"]]
    yield Table("AOE on the test split, degrees", [*methods, "stored"], rows)


def _trained(bench: Workbench, name: str, recordings: list[Referenced]) -> str:
    if not (bench.work / name / PART).is_dir():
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
