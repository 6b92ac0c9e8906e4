"""Finding a recording's reference: poses, positions alone, or wheel speeds alone."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from gyronet_ros.ekf.aid_messages import FIX, TWISTS, AidDecoder
from gyronet_ros.ekf.geodesy import LocalPlane
from gyronet_ros.ekf.reading import Reading
from gyronet_ros.errors import RecordingError
from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.recordings.aids import GEODETIC_NAMES, PLANE_NAMES, read_aid
from gyronet_ros.recordings.asl import AslRecording
from gyronet_ros.recordings.bags import BagRecording
from gyronet_ros.recordings.base import Recording
from gyronet_ros.recordings.driving import Speeds
from gyronet_ros.recordings.partial_reference import PartialReference, Positions
from gyronet_ros.recordings.table_times import time_columns, timed_rows
from gyronet_ros.recordings.tables import Table
from gyronet_ros.recordings.text_files import (
    ASL_POSE_COLUMNS,
    POSE_NAMES,
    TUM_POSE_COLUMNS,
    read_poses,
)

FEWEST, FASTEST = 10, 150.0  # rows; m/s
_WHEELS, _SPEED = (".*left.*", ".*right.*"), ("v|vx|.*(speed|velocity)",)
_OTHER_UNIT = re.compile(r"km|mph|kph|rpm|rad|mm|cm|tick", re.I)

Reference = PoseSeries | PartialReference


def find_reference(recording: Recording, name: str | None) -> Reference:
    """`name` is a topic or a file; without it, the recording's own."""
    if not name:
        return _own(recording)
    if (path := Path(name).expanduser()).is_file():
        return read_reference(path)
    if not isinstance(recording, BagRecording):
        raise RecordingError(f"the reference file {name} doesn't exist")
    partial = [x for x in recording.topics((FIX, *TWISTS)) if x.strip("/") == name.strip("/")]
    for topic in partial:
        decoder = AidDecoder(recording.types[topic], LocalPlane())
        readings = (decoder.reading(message) for _, _, message in recording.messages([topic]))
        stamps, values = _usable(readings, f"{recording.path}: {topic}")
        fixes = recording.types[topic] == FIX
        return Positions(stamps, values) if fixes else Speeds(stamps, values[:, 0], True)
    return recording.poses(name)


def read_reference(path: Path) -> Reference:
    table = _widest(path)
    placed = any(map(table.columns_named, (*PLANE_NAMES[:2], *GEODETIC_NAMES[:2])))
    if not placed and (table.width < 4 or any(map(table.columns_named, _WHEELS))):
        return _speeds(table)
    if table.width >= 8 and (not placed or table.find(POSE_NAMES[3:])):
        return read_poses(
            path, ASL_POSE_COLUMNS if path.suffix.lower() == ".csv" else TUM_POSE_COLUMNS
        )
    return Positions(*_usable(read_aid(path, LocalPlane()), str(path)))


def _own(recording: Recording) -> Reference:
    if poses := recording.reference():
        return poses
    for folder in ("position0", "wheel0") if isinstance(recording, AslRecording) else ():
        if (path := recording.path / folder / "data.csv").is_file():
            return read_reference(path)
    raise RecordingError(
        f"{recording.path} has no ground truth; give a topic or file with --reference"
    )


def _widest(path: Path) -> Table:
    """A title with two numbers in it would pass for a row of a narrow table."""
    for columns in (8, 4):
        with suppress(RecordingError):
            return Table(path, columns)
    return Table(path, min(Table(path, 2).width, 3))


def _speeds(table: Table) -> Speeds:
    named = table.find(_WHEELS) or table.find(_SPEED)
    if not named and table.width != 2:
        raise RecordingError(
            f"{table.path} has {table.width} columns; a reference has time x y z, with or without "
            "a quaternion; time and speed; or time and two columns named left and right"
        )
    if any(_OTHER_UNIT.search(table.header[column]) for column in named or ()):
        raise RecordingError(f"{table.path}: the speeds must be in m/s")
    times = time_columns(table, named) if named else [0]
    rows = dict(timed_rows(table, times, named or [1], sparse=True))
    stamps = np.array(sorted(x for x in rows if abs(np.mean(rows[x])) < FASTEST), dtype=np.int64)
    if len(stamps) < FEWEST:
        raise RecordingError(f"{table.path} holds fewer than {FEWEST} usable speeds")
    return Speeds(stamps, np.array([np.mean(rows[x]) for x in stamps.tolist()]), True)


def _usable(readings: Iterable[Reading], source: str) -> tuple[np.ndarray, np.ndarray]:
    rows = {each.stamp: each.values for each in readings if not each.null}
    if len(rows) < FEWEST:
        raise RecordingError(f"{source} holds fewer than {FEWEST} usable readings")
    return np.array(sorted(rows), dtype=np.int64), np.array([rows[x] for x in sorted(rows)])
