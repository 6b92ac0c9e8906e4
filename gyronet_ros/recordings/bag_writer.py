"""Writing ROS 2 bags: a copy of a bag with its IMU cleaned, or the IMU alone."""

import errno
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.rosbag2 import Writer

from gyronet_ros.errors import SettingError
from gyronet_ros.files import real, replacing
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.imu.stream import Accepted, Units
from gyronet_ros.recordings.bag_copy import TopicCopier
from gyronet_ros.recordings.bag_storage import standard_types
from gyronet_ros.recordings.bags import IMU_TYPE, BagRecording

CLEAN_TOPIC = "/imu/clean"

Cleaning = Callable[[Iterable[tuple[int, np.ndarray, Any]]], Iterable[Accepted]]


def write_imu_bag(path: Path, topic: str, frame: str, stream: Iterable[Accepted]) -> int:
    count = 0
    with _writing(path) as (writer, _):
        link = writer.add_connection(topic, IMU_TYPE, typestore=standard_types())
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
    with _writing(path) as (writer, copier):
        imu_link = writer.add_connection(
            topic or recording.topic, IMU_TYPE, typestore=standard_types()
        )

        def copying() -> Iterator[tuple[int, np.ndarray, Any]]:
            current = None
            for reader, link, arrival, data, message in recording.everything():
                if reader is not current:
                    copier.begin(current := reader, recording.topic if replaces else None)
                copier.copy(link, arrival, data)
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
def _writing(path: Path) -> Iterator[tuple[Writer, TopicCopier]]:
    if path.suffix.lower() in (".bag", ".db3", ".mcap"):
        raise SettingError(f"a ROS 2 bag is a folder: name it without {path.suffix}")
    if set(str(real(path))) & set("?#%"):  # sqlite would take them as parts of a URI.
        raise SettingError(f"a bag's path can't hold ?, # or %, and this one is {real(path)}")
    if real(path).is_file() or any(real(path).glob("*")):
        raise SettingError(f"{path} exists, and a bag is never written over; choose another name")
    # Version 8 in sqlite3 is what both Humble and later releases play.
    with replacing(path) as draft:
        try:
            with Writer(draft, version=8) as writer:
                yield writer, (copier := TopicCopier(writer))
            copier.finish(draft)
        except sqlite3.Error as error:
            raise OSError(errno.EIO, f"{error}; is the disk full?") from error


def _serialised(accepted: Accepted, frame: str, original: Any, units: Units) -> memoryview:
    def new(kind: str, *fields: Any) -> Any:
        return standard_types().types[kind](*fields)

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
    return standard_types().serialize_cdr(message, IMU_TYPE)
