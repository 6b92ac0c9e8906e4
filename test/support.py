"""Recordings with a known answer, and ways to run the estimators on them."""

import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

from gyronet_ros.ekf.odometer import Odometer
from gyronet_ros.evaluation.trajectory_metrics import Comparison
from gyronet_ros.gyro.cleaner import ImuCleaner
from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.imu.rotations import integrate
from gyronet_ros.imu.samples import GRAVITY, SECOND, ImuSeries
from gyronet_ros.imu.stream import StreamGuard
from gyronet_ros.models.displacement import load_displacement_model
from gyronet_ros.models.gyro import load_gyro_model
from gyronet_ros.recordings.imu_table import ImuTable
from gyronet_ros.recordings.referenced import Referenced
from gyronet_ros.recordings.simulator import FIRST_STAMP, simulate_flight
from gyronet_ros.recordings.text_files import write_imu_csv

ROOT = Path(__file__).parents[1]


@cache
def flight(seed=0, seconds=20.0, rate=200.0):
    return Referenced.of(f"sim:{seed}", *simulate_flight(seed, seconds, rate))


def steady(seconds, gyro=(0, 0, 0), accel=(0, 0, GRAVITY), rate=100, noise=1.0):
    count = round(seconds * rate)
    sigmas = noise * np.repeat([1.7e-4, 2e-3], 3) * np.sqrt(rate)
    samples = np.random.default_rng(0).normal([*gyro, *accel], sigmas, (count, 6))
    return ImuSeries(FIRST_STAMP + np.arange(count) * (SECOND // rate), samples)


def moving(rates, accelerations=(0.0, 0.0, 0.0), rate=100):
    """A sound IMU with these true rates, and accelerations in the world frame. It starts level."""
    noise = steady(len(rates) / rate, accel=(0, 0, 0), rate=rate)
    attitudes = Rotation.from_matrix(integrate(noise.seconds, np.asarray(rates, dtype=float)))
    accelerations = np.broadcast_to(accelerations, (len(rates), 3))
    forces = attitudes.inv().apply(accelerations + [0, 0, GRAVITY])
    positions = np.cumsum(np.cumsum(accelerations, axis=0), axis=0) / rate**2
    imu = ImuSeries(noise.stamps, noise.samples + np.hstack([rates, forces]))
    return Referenced.of("moving", imu, PoseSeries(noise.stamps, positions, attitudes.as_quat()))


def tumbling(seconds, start=4.0, stop=np.inf, size=0.6):
    """Turns about all axes, between two rests."""
    times = np.arange(round(100 * seconds))[:, None] / 100
    share = np.clip(np.minimum(times - start, stop - times), 0, 1)
    return moving(size * share * np.sin(times * [0.9, 1.3, 0.5] + [0, 1, 2]))


def attitude_errors(recording, quaternions):
    """In degrees: the tilt's, and the heading's since the first sample."""
    apart = Rotation.from_quat(quaternions) * recording.truth.rotations.inv()
    headings = np.unwrap(2 * np.arctan2(*apart.as_quat().T[2:]))
    tilts = np.arccos(apart.as_matrix()[:, 2, 2].clip(-1, 1))
    return np.degrees(tilts), np.degrees(np.abs(headings - headings[0]))


def in_a_row(*parts):
    period = parts[0].stamps[1] - parts[0].stamps[0]
    samples = np.vstack([part.samples for part in parts])
    return ImuSeries(parts[0].stamps[0] + period * np.arange(len(samples)), samples)


def turned(imu, rotation):
    return ImuSeries(imu.stamps, np.hstack([rotation.apply(imu.gyro), rotation.apply(imu.accel)]))


def stream(imu):
    return StreamGuard().run([imu])


def on_clean(imu, model):
    return np.array([each.sample for each in ImuCleaner(model).run(stream(imu))])


def odometer(name="demo", gyro=True):
    return Odometer(load_gyro_model(name) if gyro else None, load_displacement_model(name))


def run_odometry(imu, estimator=None):
    """The stamps, and rows of nav_msgs/Odometry's numbers."""
    estimator = estimator or odometer()
    rows = [(stamp, estimator.ekf.odometry()) for stamp in estimator.run(stream(imu))]
    return np.array([row[0] for row in rows]), np.array([row[1] for row in rows])


def trajectory_scores(stamps, poses, truth):
    return Comparison(PoseSeries(stamps, poses[:, :3], poses[:, 3:7]), truth).scores()


def save_csv(path, imu):
    write_imu_csv(path, imu)
    return path


def load_csv(path):
    return ImuTable(path).imu()


def load_tum(path):
    rows = [line.split() for line in path.read_text().splitlines()]
    stamps = np.array([int(row[0].replace(".", "")) for row in rows])
    return stamps, np.array([row[1:] for row in rows], dtype=float)


def execute(*arguments, **options):
    command = [sys.executable, "-m", "gyronet_ros", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


class BagBuilder:
    """Writes a ROS 1 bag if the path ends in .bag, else a ROS 2 bag."""

    ORIENTATION = 0.0, 0.6, 0.0, 0.8

    def __init__(self, path, storage="SQLITE3", compression=None):
        self.ros1 = path.suffix == ".bag"
        self.types = get_typestore(Stores.ROS1_NOETIC if self.ros1 else Stores.ROS2_HUMBLE)
        links = "geometry_msgs/TransformStamped[] transforms"
        self.types.register(get_types_from_msg(links, "tf2_msgs/msg/TFMessage"))
        self.path, self.storage, self.compression = path, storage, compression
        self.messages = []

    def new(self, kind, *fields):
        return self.types.types[kind.replace("/", "/msg/")](*fields)

    def header(self, stamp, frame):
        time = self.new("builtin_interfaces/Time", *divmod(int(stamp), SECOND))
        return self.new("std_msgs/Header", *[0] * self.ros1, time, frame)

    def add(self, topic, arrival, message):
        self.messages.append((int(arrival), topic, message))
        return self

    def imu(self, imu, topic="/imu0", zero_stamps=False, frame="imu4"):
        for stamp, sample in imu:
            gyro, accel = (self.new("geometry_msgs/Vector3", *x) for x in sample.reshape(2, 3))
            header = self.header(0 if zero_stamps else stamp, frame)
            orientation = self.new("geometry_msgs/Quaternion", *self.ORIENTATION)
            fields = (orientation, np.full(9, 1.0), gyro, np.full(9, 2.0), accel, np.full(9, 3.0))
            self.add(topic, stamp, self.new("sensor_msgs/Imu", header, *fields))
        return self

    def transform(self, stamp, parent, child, position, quaternion):
        parts = self.new("geometry_msgs/Vector3", *position), self._quaternion(quaternion)
        transform = self.new("geometry_msgs/Transform", *parts)
        return self.new(
            "geometry_msgs/TransformStamped", self.header(stamp, parent), child, transform
        )

    def poses(self, poses, topic, kind):
        for stamp, position, quaternion in zip(*vars(poses).values(), strict=True):
            parts = self.new("geometry_msgs/Point", *position), self._quaternion(quaternion)
            pose, header = self.new("geometry_msgs/Pose", *parts), self.header(stamp, "map")
            with_covariance = self.new("geometry_msgs/PoseWithCovariance", pose, np.zeros(36))
            if kind == "nav_msgs/Odometry":
                zero = self.new("geometry_msgs/Vector3", 0.0, 0.0, 0.0)
                twist = self.new("geometry_msgs/Twist", zero, zero)
                twist = self.new("geometry_msgs/TwistWithCovariance", twist, np.zeros(36))
                message = self.new(kind, header, "base", with_covariance, twist)
            elif kind.endswith(("TransformStamped", "TFMessage")):
                message = self.transform(stamp, "map", "base", position, quaternion)
                message = self.new(kind, [message]) if kind.endswith("TFMessage") else message
            else:
                message = self.new(kind, header, with_covariance if "Covariance" in kind else pose)
            self.add(topic, stamp, message)
        return self

    def images(self, stamps, topic="/cam0/image_raw"):
        for index, stamp in enumerate(stamps):
            pixels, header = np.full(12, index, np.uint8), self.header(stamp, "cam0")
            self.add(
                topic, stamp, self.new("sensor_msgs/Image", header, 3, 4, "mono8", 0, 4, pixels)
            )
        return self

    def write(self):
        if self.ros1:
            writer, serialise = rosbag1.Writer(self.path), self.types.serialize_ros1
        else:
            plugin = rosbag2.StoragePlugin[self.storage]
            writer = rosbag2.Writer(self.path, version=8, storage_plugin=plugin)
            serialise = self.types.serialize_cdr
            if self.compression:
                mode = rosbag2.CompressionMode[self.compression]
                writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
        links = {}
        with writer:
            for arrival, topic, message in sorted(self.messages, key=lambda each: each[0]):
                kind = message.__msgtype__
                if topic not in links:
                    links[topic] = writer.add_connection(topic, kind, typestore=self.types)
                writer.write(links[topic], arrival, serialise(message, kind))
        return self.path

    def _quaternion(self, values):
        return self.new("geometry_msgs/Quaternion", *values)


def angle_between(first, second):
    """Of quaternions, in degrees."""
    return np.degrees((Rotation.from_quat(first).inv() * Rotation.from_quat(second)).magnitude())
