"""ROS 1 bags, and ROS 2 bags in sqlite3 or MCAP."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from gyronet_ros.errors import RecordingError
from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.recordings.base import Frame, Recording

IMU_TYPE = "sensor_msgs/msg/Imu"
IMAGE_TYPE = "sensor_msgs/msg/Image"
POSE_TYPES = (
    "nav_msgs/msg/Odometry",
    "geometry_msgs/msg/PoseStamped",
    "geometry_msgs/msg/PoseWithCovarianceStamped",
    "geometry_msgs/msg/TransformStamped",
)
_GROUND_TRUTH_NAME = re.compile("ground_?truth|vicon|mocap|vrpn|optitrack", re.I)


class BagRecording(Recording):
    reference_is_aligned = False

    def __init__(self, path: Path, topic: str | None = None) -> None:
        super().__init__(path, path.resolve().stem)
        self._files = [path]
        if path.is_dir() and not (path / "metadata.yaml").is_file():
            self._files = sorted(storage_files(path), key=lambda file: (len(file.name), file.name))
        self._types: dict[str, str] = {}
        for file in self._files:
            with self._reading(file) as reader:
                self._types |= {link.topic: link.msgtype for link in reader.connections}
        self._topic = self._choose(topic, (IMU_TYPE,), "--topic (replay: bag_topic)")
        for _, message in self._messages([self._topic]):
            self.imu_frame = message.header.frame_id
            break

    def rows(self) -> Iterator[tuple[int, Sequence[float]]]:
        for _, message in self._messages([self._topic]):
            yield _stamp(message), _xyz(message.angular_velocity) + _xyz(message.linear_acceleration)

    def reference(self) -> PoseSeries | None:
        """Only a topic that is named like ground truth is taken for it unasked."""
        topics = [name for name in self._topics(POSE_TYPES) if _GROUND_TRUTH_NAME.search(name)]
        return self.poses(topics[0]) if len(topics) == 1 else None

    def poses(self, topic: str) -> PoseSeries:
        topic = self._choose(topic, POSE_TYPES, "--reference")
        rows = [(_stamp(message), _pose(message)) for _, message in self._messages([topic])]
        stamps = np.array([stamp for stamp, _ in rows], dtype=np.int64)
        poses = PoseSeries.usable(stamps, np.array([pose for _, pose in rows]).reshape(-1, 7))
        if len(poses) < 2:
            raise RecordingError(f"{self.path}: {topic} holds fewer than two usable poses")
        return poses

    def camera_topics(self) -> list[str]:
        return [topic.lstrip("/") for topic in self._topics((IMAGE_TYPE,))]

    def frames(self) -> Iterator[Frame]:
        for topic, image in self._messages(self._topics((IMAGE_TYPE,))):
            yield Frame(
                topic.lstrip("/"),
                _stamp(image),
                image.header.frame_id,
                image.height,
                image.width,
                image.encoding,
                image.is_bigendian,
                image.step,
                image.data.tobytes(),
            )

    def _topics(self, types: Sequence[str]) -> list[str]:
        return sorted(topic for topic, kind in self._types.items() if kind in types)

    def _choose(self, wanted: str | None, types: Sequence[str], option: str) -> str:
        candidates = self._topics(types)
        fitting = [name for name in candidates if not wanted or name.strip("/") == wanted.strip("/")]
        if len(fitting) == 1:
            return fitting[0]
        if candidates:
            raise RecordingError(f"{self.path}: choose with {option} among {', '.join(candidates)}")
        content = ", ".join(f"{topic} ({kind})" for topic, kind in sorted(self._types.items()))
        raise RecordingError(
            f"{self.path} has no topic of type {' or '.join(types)}; republish the data as one. "
            f"It holds: {content or 'nothing'}"
        )

    def _messages(self, topics: Sequence[str]) -> Iterator[tuple[str, Any]]:
        for file in self._files:
            with self._reading(file) as reader:
                links = [link for link in reader.connections if link.topic in topics]
                # To rosbags, no connections means all of them.
                for link, _, data in reader.messages(links) if links else ():
                    yield link.topic, reader.deserialize(data, link.msgtype)

    @staticmethod
    @contextmanager
    def _reading(file: Path) -> Iterator[AnyReader]:
        try:
            with AnyReader([file], default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as reader:
                yield reader
        except Exception as error:  # Damage surfaces as the errors of sqlite, struct, zstd and more.
            raise RecordingError(
                f"{file} is damaged or cut short ({error}); try `ros2 bag reindex`, "
                "`mcap recover` or `rosbag reindex`"
            ) from error


def storage_files(folder: Path) -> list[Path]:
    return [*folder.glob("*.db3"), *folder.glob("*.mcap")]


def _stamp(message: Any) -> int:
    return int(message.header.stamp.sec) * SECOND + int(message.header.stamp.nanosec)


def _xyz(vector: Any) -> tuple[float, ...]:
    return vector.x, vector.y, vector.z


def _pose(message: Any) -> tuple[float, ...]:
    if hasattr(message, "transform"):
        position, rotation = message.transform.translation, message.transform.rotation
    else:
        pose = getattr(message.pose, "pose", message.pose)
        position, rotation = pose.position, pose.orientation
    return (*_xyz(position), *_xyz(rotation), rotation.w)
