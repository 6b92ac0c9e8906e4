"""ROS 1 bags, and ROS 2 bags in sqlite3 or MCAP."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.interfaces import Connection

from gyronet_ros.errors import RecordingError
from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.imu.sign_check import SignCheck
from gyronet_ros.imu.static_frames import StaticFrames
from gyronet_ros.recordings.bag_storage import Reader, as_cdr, decoded, reading, storage_files
from gyronet_ros.recordings.base import Frame, Recording
from gyronet_ros.recordings.frame_tree import Links, relative_poses

IMU_TYPE = "sensor_msgs/msg/Imu"
IMAGE_TYPE = "sensor_msgs/msg/Image"
POSE_TYPES = (
    "nav_msgs/msg/Odometry",
    "geometry_msgs/msg/PoseStamped",
    "geometry_msgs/msg/PoseWithCovarianceStamped",
    "geometry_msgs/msg/TransformStamped",
)
TF_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
_GROUND_TRUTH_NAME = re.compile("ground_?truth|vicon|mocap|vrpn|optitrack", re.I)


class AmbiguousTopicError(RecordingError):
    def __init__(self, message: str, topics: Sequence[str]) -> None:
        super().__init__(message)
        self.topics = topics


class BagRecording(Recording):
    reference_is_aligned = False

    def __init__(self, path: Path, topic: str | None = None, stamp_source: str = "header") -> None:
        super().__init__(path, path.resolve().stem)
        self._by_arrival = stamp_source == "arrival"
        counts: Counter[str] = Counter()
        self._files = [path]
        if path.is_dir() and not (path / "metadata.yaml").is_file():
            self._files = sorted(storage_files(path), key=lambda file: (len(file.name), file.name))
        self.types: dict[str, str] = {}
        for file in self._files:
            with reading(file) as reader:
                self.types |= {link.topic: link.msgtype for link in reader.connections}
                for link in reader.connections:
                    counts[link.topic] += link.msgcount
        self.topic = self.choose(topic, (IMU_TYPE,), "--topic (replay: bag_topic)")
        self._count = counts[self.topic]
        for _, _, message in self.messages([self.topic]):
            self.imu_frame = message.header.frame_id
            break
        self._frames_seen = [self.imu_frame]

    def rows(self) -> Iterator[tuple[int, Sequence[float]]]:
        self._frames_seen = [self.imu_frame]
        return (self.row(arrival, imu) for _, arrival, imu in self.messages([self.topic]))

    def row(self, arrival: int, imu: Any) -> tuple[int, Sequence[float]]:
        if (frame := imu.header.frame_id) != self._frames_seen[-1]:
            if frame in self._frames_seen:
                raise RecordingError(
                    f"{self.path}: two IMUs share {self.topic}, with frame_id {frame!r} and "
                    f"{self._frames_seen[-1]!r}; record them on a topic each"
                )
            self._frames_seen.append(frame)
        stamp = arrival if self._by_arrival else _stamp(imu)
        return stamp, _xyz(imu.angular_velocity) + _xyz(imu.linear_acceleration)

    def files(self) -> list[Path]:
        """One file of a ROS 2 bag stands for the others too."""
        if self.path.suffix.lower() not in (".db3", ".mcap"):
            return [self.path]
        return [self.path, self.path.with_name("metadata.yaml"), *storage_files(self.path.parent)]

    def expected_samples(self) -> int:
        return self._count

    def everything(self) -> Iterator[tuple[Reader, Connection, int, bytes, Any]]:
        """Every message as stored, with its arrival time; the IMU's also decoded."""
        for file in self._files:
            with reading(file) as reader:
                for link, arrival, data in reader.messages():
                    is_imu = link.topic == self.topic
                    imu = decoded(reader, data, link.msgtype) if is_imu else None
                    yield reader, link, arrival, data, imu

    def reference(self) -> PoseSeries | None:
        """Only a topic that is named like ground truth is taken for it unasked."""
        topics = [name for name in self.topics(POSE_TYPES) if _GROUND_TRUTH_NAME.search(name)]
        return self.poses(topics[0]) if len(topics) == 1 else None

    def poses(self, topic: str) -> PoseSeries:
        """From a pose topic, or from a TF pair written PARENT:CHILD."""
        if pair := re.fullmatch(r"(?:tf:)?/?([^:>]+?)\s*(?::|->)\s*/?([^:>]+)", topic):
            poses = relative_poses(self._links(), pair[1], pair[2])
        else:
            topic = self.choose(topic, POSE_TYPES, "--reference")
            poses = _series([(_stamp(each), _pose(each)) for _, _, each in self.messages([topic])])
        if len(poses) < 2:
            raise RecordingError(f"{self.path}: {topic} holds fewer than two usable poses")
        return poses

    def sign_problem(self, force_sign: float) -> str:
        check = SignCheck("its messages' own orientation")
        for _, _, imu in islice(self.messages([self.topic]), 0, 400, 10):
            turn = *_xyz(imu.orientation), imu.orientation.w
            force = force_sign * np.array(_xyz(imu.linear_acceleration))
            check.observe_message(turn, imu.orientation_covariance[0], force)
        return check.problem

    def camera_topics(self) -> list[str]:
        return [topic.lstrip("/") for topic in self.topics((IMAGE_TYPE,))]

    def frames(self) -> Iterator[Frame]:
        for topic, _, image in self.messages(self.topics((IMAGE_TYPE,))):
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

    def static_topics(self) -> list[str]:
        return [topic for topic in self.topics(TF_TYPES) if topic.endswith("static")]

    def static_frames(self) -> StaticFrames:
        frames = StaticFrames()
        for _, _, message in self.messages(self.static_topics()):
            frames.add(message.transforms)
        return frames

    def _links(self) -> Links:
        parents: dict[str, str] = {}
        rows: defaultdict[str, list[tuple[int, tuple[float, ...]]]] = defaultdict(list)
        for topic, _, message in self.messages(self.topics(TF_TYPES)):
            for link in message.transforms:
                child = link.child_frame_id.lstrip("/")
                parents[child] = link.header.frame_id.lstrip("/")
                rows[child].append((0 if topic.endswith("static") else _stamp(link), _pose(link)))
        return {child: (parent, _series(rows[child])) for child, parent in parents.items()}

    def topics(self, types: Sequence[str]) -> list[str]:
        return sorted(topic for topic, kind in self.types.items() if kind in types)

    def choose(self, wanted: str | None, types: Sequence[str], option: str) -> str:
        candidates = self.topics(types)
        fitting = [
            name for name in candidates if not wanted or name.strip("/") == wanted.strip("/")
        ]
        if len(fitting) == 1:
            return fitting[0]
        if candidates:
            message = f"{self.path}: choose with {option} among {', '.join(candidates)}"
            raise AmbiguousTopicError(message, candidates)
        content = ", ".join(f"{topic} ({kind})" for topic, kind in sorted(self.types.items()))
        raise RecordingError(
            f"{self.path} has no topic of type {' or '.join(types)}; republish the data as one. "
            f"It holds: {content or 'nothing'}"
        )

    def messages(self, topics: Sequence[str]) -> Iterator[tuple[str, int, Any]]:
        for reader, link, arrival, data in self._stored(topics):
            yield link.topic, arrival, decoded(reader, data, link.msgtype)

    def serialized(self, topics: Sequence[str]) -> Iterator[bytes]:
        """As ROS 2 sends them."""
        return (
            as_cdr(reader, data, link.msgtype) for reader, link, _, data in self._stored(topics)
        )

    def _stored(self, topics: Sequence[str]) -> Iterator[tuple[Reader, Connection, int, bytes]]:
        for file in self._files:
            with reading(file) as reader:
                links = [link for link in reader.connections if link.topic in topics]
                # To rosbags, no connections means all of them.
                for link, arrival, data in reader.messages(links) if links else ():
                    yield reader, link, arrival, data


def _series(rows: Sequence[tuple[int, tuple[float, ...]]]) -> PoseSeries:
    stamps = np.array([stamp for stamp, _ in rows], dtype=np.int64)
    return PoseSeries.usable(stamps, np.array([pose for _, pose in rows]).reshape(-1, 7))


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
