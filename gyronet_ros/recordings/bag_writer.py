"""Writing ROS 2 bags: a copy of a bag with its IMU cleaned, or the IMU alone."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.convert.converter import create_connections_converters
from rosbags.highlevel import AnyReader
from rosbags.interfaces import Connection
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore

from gyronet_ros.errors import SettingError
from gyronet_ros.files import real, replacing
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.imu.stream import Accepted, Units
from gyronet_ros.recordings.bags import IMU_TYPE, BagRecording

CLEAN_TOPIC = "/imu/clean"
UNKNOWN_HASH = "RIHS01_" + "0" * 64  # Bags from before Iron don't say what a custom type is.
_TYPES = get_typestore(Stores.ROS2_HUMBLE)

Cleaning = Callable[[Iterable[tuple[int, np.ndarray, Any]]], Iterable[Accepted]]


def write_imu_bag(path: Path, topic: str, frame: str, stream: Iterable[Accepted]) -> int:
    count = 0
    with _writing(path) as writer:
        link = writer.add_connection(topic, IMU_TYPE, typestore=_TYPES)
        for accepted in stream:
            writer.write(link, accepted.stamp, _serialised(accepted, frame, None, Units()))
            count += 1
    return count


def copy_with_clean_imu(
    recording: BagRecording, path: Path, topic: str | None, units: Units, clean: Cleaning
) -> int:
    """The cleaned IMU takes the raw one's place, unless it is given a `topic` of its own."""
    replaces = topic in (None, recording.topic)
    if not replaces and topic in recording.types:
        raise SettingError(f"{recording.path} already has a topic {topic}; choose another")
    count = 0
    with _writing(path) as writer:
        imu_link = writer.add_connection(topic or recording.topic, IMU_TYPE, typestore=_TYPES)

        def copying() -> Iterator[tuple[int, np.ndarray, Any]]:
            copier, current = None, None
            for reader, link, arrival, data, message in recording.everything():
                if copier is None or reader is not current:
                    skipped = recording.topic if replaces else None
                    copier, current = _copier(reader, writer, skipped), reader
                if message is None or not replaces:
                    copier(link, arrival, data)
                if message is not None:
                    stamp, sample = recording.row(arrival, message)
                    yield stamp, np.array(sample), (arrival, message)

        for accepted in clean(copying()):
            arrival, message = accepted.payload
            data = _serialised(accepted, message.header.frame_id, message, units)
            writer.write(imu_link, arrival, data)
            count += 1
    return count


@contextmanager
def _writing(path: Path) -> Iterator[Writer]:
    if path.suffix.lower() in (".bag", ".db3", ".mcap"):
        raise SettingError(f"a ROS 2 bag is a folder: name it without {path.suffix}")
    if real(path).is_file() or any(real(path).glob("*")):
        raise SettingError(f"{path} exists, and a bag is never written over; choose another name")
    # Version 8 in sqlite3 is what both Humble and later releases play.
    with replacing(path) as draft, Writer(draft, version=8) as writer:
        yield writer


def _copier(
    reader: AnyReader, writer: Writer, skipped: str | None
) -> Callable[[Connection, int, bytes], None]:
    links = [link for link in reader.connections if link.topic != skipped]
    known = [link for link in links if link.msgtype in reader.typestore.fielddefs]
    # Standard types from ROS 1 get their ROS 2 form: CameraInfo's fields were renamed.
    types = None if reader.is2 else get_typestore(Stores.ROS2_HUMBLE)
    targets, converters = create_connections_converters(known, types, reader, writer)
    for link in links:
        if link not in known:
            added = [each for each in writer.connections if each.topic == link.topic]
            targets[link.id, link.owner] = next(iter(added), None) or writer.add_connection(
                link.topic,
                link.msgtype,
                msgdef="",
                rihs01=link.digest or UNKNOWN_HASH,
                offered_qos_profiles=getattr(link.ext, "offered_qos_profiles", ()),
            )

    def copy(link: Connection, arrival: int, data: bytes) -> None:
        converted = converters.get(link.msgtype, memoryview)(data)
        writer.write(targets[link.id, link.owner], arrival, converted)

    return copy


def _serialised(accepted: Accepted, frame: str, original: Any, units: Units) -> memoryview:
    def new(kind: str, *fields: Any) -> Any:
        return _TYPES.types[kind](*fields)

    orientation, covariances = np.array([0.0, 0.0, 0.0, 1.0]), np.zeros((3, 9))
    covariances[0, 0] = -1.0  # ROS' way to say that there is no orientation.
    if original is not None:
        given = np.array([getattr(original.orientation, axis) for axis in "xyzw"])
        if np.isfinite([*given, *original.orientation_covariance]).all():
            orientation, covariances[0] = given, original.orientation_covariance
        rest = [original.angular_velocity_covariance, original.linear_acceleration_covariance]
        covariances[1:] = np.where(np.isfinite(rest), rest, 0.0) * units.to_si[::3, None] ** 2
    time = new("builtin_interfaces/msg/Time", *divmod(accepted.stamp, SECOND))
    message = new(
        IMU_TYPE,
        new("std_msgs/msg/Header", time, frame),
        new("geometry_msgs/msg/Quaternion", *orientation),
        covariances[0],
        new("geometry_msgs/msg/Vector3", *accepted.sample[:3]),
        covariances[1],
        new("geometry_msgs/msg/Vector3", *accepted.sample[3:]),
        covariances[2],
    )
    return _TYPES.serialize_cdr(message, IMU_TYPE)
