"""IMU and pose tables: lone CSV files and TUM trajectories, read and written."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path

import numpy as np

from gyronet_ros.errors import RecordingError
from gyronet_ros.files import replacing
from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.recordings.base import Recording
from gyronet_ros.recordings.tables import Table

_TIME = r"(t|ts|time|stamp|timestamp|(field)?headerstamp)(s|sec|ms|us|ns)?"
_GYRO = "w|wrss|g|gyr|gyro|gyroscope|omega|angvel|(field)?angularvelocity"
_ACCEL = "a|arss|acc|accel|accelerometer|acceleration|alpha|linacc|(field)?linearacceleration"
_IMU_NAMES = [
    _TIME,
    *(f"({_GYRO}){axis}(rads|radps|degs|dps)?" for axis in "xyz"),
    *(f"({_ACCEL}){axis}(ms2|mps2|g)?" for axis in "xyz"),
]
_POSE_NAMES = [
    _TIME,
    *(f"(p|prsr|t|pos|position)?{axis}" for axis in "xyz"),
    *(f"(q|qrs|quat|orientation){axis}" for axis in "xyzw"),
]
ASL_POSE_COLUMNS = (0, 1, 2, 3, 5, 6, 7, 4)  # It stores w first.
TUM_POSE_COLUMNS = (0, 1, 2, 3, 4, 5, 6, 7)
ASL_IMU_HEADER = (
    "#timestamp [ns],w_RS_S_x [rad s^-1],w_RS_S_y [rad s^-1],w_RS_S_z [rad s^-1],"
    "a_RS_S_x [m s^-2],a_RS_S_y [m s^-2],a_RS_S_z [m s^-2]"
)


class ImuFile(Recording):
    def rows(self) -> Iterator[tuple[int, list[float]]]:
        return read_imu_rows(self.path)


def read_imu_rows(path: Path, time_unit: str | None = None) -> Iterator[tuple[int, list[float]]]:
    """By the header's names, or without one as time, gyro, accelerometer."""
    table = Table(path, min_columns=7)
    columns = table.named_columns(_IMU_NAMES)
    if columns is None and any(re.search("[a-z]", name, re.I) for name in table.header):
        raise RecordingError(
            f"{path}: no gyro and accelerometer among the columns {', '.join(table.header)}; "
            "name them time, gx, gy, gz, ax, ay, az"
        )
    return table.timed_rows(columns or range(7), time_unit)


def read_poses(path: Path, layout: tuple[int, ...], time_unit: str | None = None) -> PoseSeries:
    """By the header's names, or without one by `layout`."""
    table = Table(path, min_columns=8)
    rows = list(table.timed_rows(table.named_columns(_POSE_NAMES) or layout, time_unit))
    stamps = np.array([stamp for stamp, _ in rows], dtype=np.int64)
    poses = PoseSeries.usable(stamps, np.array([pose for _, pose in rows]).reshape(-1, 7))
    if len(poses) < 2:
        raise RecordingError(f"{path} holds fewer than two poses with a unit quaternion")
    return poses


def write_imu_csv(path: Path, samples: Iterable[tuple[int, np.ndarray]]) -> int:
    lines = (f"{stamp},{','.join(map(repr, sample.tolist()))}" for stamp, sample in samples)
    return _write_lines(path, ASL_IMU_HEADER, lines)


def write_tum(path: Path, poses: Iterable[tuple[int, np.ndarray]]) -> int:
    lines = (
        f"{Decimal(stamp).scaleb(-9):f} " + " ".join(f"{value:.9f}" for value in pose.tolist())
        for stamp, pose in poses
    )
    return _write_lines(path, None, lines)


def _write_lines(path: Path, header: str | None, lines: Iterable[str]) -> int:
    count = 0
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        if header:
            print(header, file=file)
        for line in lines:
            print(line, file=file)
            count += 1
    return count
