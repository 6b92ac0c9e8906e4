"""Aids from files, and from a bag's topics."""

from pathlib import Path

import numpy as np

from gyronet_ros.ekf.aid_messages import AID_TYPES, AidDecoder
from gyronet_ros.ekf.geodesy import LocalPlane
from gyronet_ros.ekf.reading import AidSource, Kind, Reading, RecordedAid
from gyronet_ros.errors import RecordingError
from gyronet_ros.imu.mounting import Mounting
from gyronet_ros.recordings.bags import BagRecording
from gyronet_ros.recordings.base import Recording
from gyronet_ros.recordings.table_times import time_columns, timed_rows
from gyronet_ros.recordings.tables import Table
from gyronet_ros.recordings.text_files import ASL_POSE_COLUMNS, POSE_NAMES, TUM_POSE_COLUMNS

MAP_FRAME = "map"
MAX_ROWS = 5_000_000
GEODETIC_NAMES = ("lat(itude)?", "lon(g|gitude)?", "alt(itude)?|height")
PLANE_NAMES = [
    f"{name}|{other}" for name, other in zip(POSE_NAMES, ("east", "north", "up"), strict=False)
]


def is_file(name: str) -> bool:
    return Path(name).expanduser().is_file()


def bag_of(recording: Recording, aid: str) -> BagRecording:
    """An aid that is no file must be a bag's topic."""
    if not isinstance(recording, BagRecording):
        raise RecordingError(f"the aid file {aid} doesn't exist")
    return recording


def open_aid(name: str, recording: Recording, mounting: str, plane: LocalPlane) -> RecordedAid:
    """`mounting` is the aid's pose in the IMU's frame, if the user gives it."""
    given = Mounting.parse(mounting).inverse() if mounting else None
    if is_file(name):
        readings = read_aid(Path(name).expanduser(), plane)
        source = AidSource(Path(name).name, given, readings[0].kind is Kind.POSITION)
        return RecordedAid(source, readings)
    recording = bag_of(recording, name)
    topic = recording.choose(name, AID_TYPES, "--aid")
    decoder = AidDecoder(recording.types[topic], plane)
    first = next(recording.messages([topic]), None)
    if first is None:
        raise RecordingError(f"{recording.path}: {topic} holds no message")
    fixed, own = decoder.frames(first[2])
    kind = decoder.reading(first[2]).kind
    absolute = kind is Kind.POSITION or (kind is Kind.POSE and fixed == MAP_FRAME)
    found = given or recording.static_frames().pose(recording.imu_frame.lstrip("/"), own)
    streamed = (decoder.reading(message) for _, _, message in recording.messages([topic]))
    return RecordedAid(AidSource(topic, found, absolute), streamed)


def read_aid(path: Path, plane: LocalPlane) -> list[Reading]:
    """Poses, or positions alone. A row that is missing or null is an outage."""
    table = Table(path, min_columns=4)
    if table.estimated_rows() > MAX_ROWS:
        raise RecordingError(f"{path} is over the limit of {MAX_ROWS:,} rows; thin it")
    geodetic = table.find(GEODETIC_NAMES[:2]) and table.find(GEODETIC_NAMES)
    turns = table.find(POSE_NAMES[3:])
    named = geodetic or (table.find(POSE_NAMES) if turns else table.find(PLANE_NAMES))
    if not named and 4 < table.width < 8:
        raise RecordingError(
            f"{path} has {table.width} columns; an aid has time x y z, with or without a quaternion"
        )
    layout = ASL_POSE_COLUMNS if path.suffix.lower() == ".csv" else TUM_POSE_COLUMNS
    columns = named or (layout if table.width >= 8 else layout[:3])
    rows = timed_rows(table, time_columns(table, named) if named else [0], columns, sparse=True)
    kind = Kind.POSE if len(columns) > 3 else Kind.POSITION
    readings = [
        Reading(stamp, kind, plane.position(*values) if geodetic else np.array(values))
        for stamp, values in rows
    ]
    if sum(not each.null for each in readings) < 2:
        raise RecordingError(f"{path} holds fewer than two usable rows")
    return sorted(readings, key=lambda each: each.stamp)
