"""Tables of poses and attitudes, read and written; and IMU tables, written."""

from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path

import numpy as np

from gyronet_ros.errors import RecordingError
from gyronet_ros.files import replacing
from gyronet_ros.gyro.series import Attitude
from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.imu.rotations import quaternion
from gyronet_ros.recordings.table_times import time_columns, timed_rows
from gyronet_ros.recordings.tables import Table

POSE_NAMES = [
    *(f"(p|prsr|t|pos|.*position)?{axis}" for axis in "xyz"),
    *(f"(q|qrs|quat|.*orientation){axis}" for axis in "xyzw"),
]
ASL_POSE_COLUMNS = (1, 2, 3, 5, 6, 7, 4)  # It stores w first.
TUM_POSE_COLUMNS = (1, 2, 3, 4, 5, 6, 7)
_ATTITUDE_LINE = "%d" + 7 * ",%.9f" + ",%d"
ATTITUDE_HEADER = "#timestamp [ns],qx,qy,qz,qw,sigma_x [rad],sigma_y [rad],sigma_z [rad],ok"
ASL_IMU_HEADER = (
    "#timestamp [ns],w_RS_S_x [rad s^-1],w_RS_S_y [rad s^-1],w_RS_S_z [rad s^-1],"
    "a_RS_S_x [m s^-2],a_RS_S_y [m s^-2],a_RS_S_z [m s^-2]"
)


def read_poses(path: Path, layout: tuple[int, ...], time_unit: str | None = None) -> PoseSeries:
    """By the header's names, or without one by `layout`."""
    table = Table(path, min_columns=8)
    named = table.find(POSE_NAMES)
    times = time_columns(table, named) if named else [0]
    rows = list(timed_rows(table, times, named or layout, time_unit))
    return _poses(path, rows)


def read_attitudes(path: Path) -> PoseSeries:
    """From ns, qw qx qy qz. The positions are NaN."""
    rows = timed_rows(Table(path, min_columns=5), [0], (2, 3, 4, 1), "ns")
    poses = _poses(path, [(stamp, [0.0, 0.0, 0.0, *turn]) for stamp, turn in rows])
    poses.positions[:] = np.nan
    return poses


def _poses(path: Path, rows: list[tuple[int, list[float]]]) -> PoseSeries:
    stamps = np.array([stamp for stamp, _ in rows], dtype=np.int64)
    poses = PoseSeries.usable(stamps, np.array([pose for _, pose in rows]).reshape(-1, 7))
    if len(poses) < 2:
        raise RecordingError(f"{path} holds fewer than two poses with a unit quaternion")
    return poses


def write_attitudes(path: Path, attitudes: Iterable[Attitude]) -> int:
    lines = (
        _ATTITUDE_LINE % (stamp, *quaternion(rotation), *sigmas.tolist(), ok)
        for stamp, rotation, sigmas, ok in attitudes
    )
    return _write_lines(path, ATTITUDE_HEADER, lines)


def write_imu_csv(path: Path, samples: Iterable[tuple[int, np.ndarray]]) -> int:
    lines = (f"{stamp},{','.join(map(repr, sample.tolist()))}" for stamp, sample in samples)
    return _write_lines(path, ASL_IMU_HEADER, lines)


def write_tum(path: Path, poses: Iterable[tuple[int, np.ndarray]]) -> int:
    lines = (
        f"{Decimal(stamp).scaleb(-9):f}" + len(pose) * " %.9f" % tuple(pose.tolist())
        for stamp, pose in poses
    )
    return _write_lines(path, None, lines)


def _write_lines(path: Path, header: str | None, lines: Iterable[str]) -> int:
    count = 0
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        if header:
            print(header, file=file)
        for line in lines:
            file.write(f"{line}\n")
            count += 1
    return count
