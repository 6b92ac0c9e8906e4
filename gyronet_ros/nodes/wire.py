"""The messages of the per-sample path as CDR bytes.

Building and converting message objects costs rclpy more than the whole of Gyro-Net. All of these
types are a header and strings, followed by float64 alone.
"""

import struct
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Pose, PoseWithCovarianceStamped, Transform
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Imu

from gyronet_ros.imu.samples import SECOND

# A sensor_msgs/Imu's numbers.
IMU_NUMBERS = struct.Struct("<37d")
ORIENTATION, GYRO, ACCEL = slice(0, 4), slice(13, 16), slice(25, 28)
ORIENTATION_COVARIANCE, GYRO_COVARIANCE, ACCEL_COVARIANCE = (
    slice(4, 13),
    slice(16, 25),
    slice(28, 37),
)
NO_ORIENTATION = (0.0, 0.0, 0.0, 1.0, -1.0, *[0.0] * 8)

LAST_STAMP = 2**31 * SECOND  # A header holds none from here on.

_LITTLE_ENDIAN = b"\0\1\0\0"
_SAMPLE = struct.Struct("=6d")
_STAMP = struct.Struct("<4siI")
_STAMP_AND_LENGTH = struct.Struct("<4xiII")
_STAMP_IN_SEQUENCE = struct.Struct("<4sIiI")


def read_imu(data: bytes) -> tuple[int, bytes, tuple[float, ...]]:
    """The stamp, the frame and the numbers."""
    if not data[1] & 1:
        data = serialize_message(deserialize_message(data, Imu))
    seconds, nanoseconds, length = _STAMP_AND_LENGTH.unpack_from(data)
    numbers = IMU_NUMBERS.unpack_from(data, _first_number(length))
    return seconds * SECOND + nanoseconds, data[16 : 15 + length], numbers


def sample_of(numbers: tuple[float, ...]) -> np.ndarray:
    return np.frombuffer(bytearray(_SAMPLE.pack(*numbers[GYRO], *numbers[ACCEL])))


def read_displacement(data: bytes) -> tuple[int, np.ndarray, np.ndarray]:
    """The stamp, position and position covariance of a PoseWithCovarianceStamped."""
    if not data[1] & 1:
        data = serialize_message(deserialize_message(data, PoseWithCovarianceStamped))
    seconds, nanoseconds, length = _STAMP_AND_LENGTH.unpack_from(data)
    numbers = np.frombuffer(data, "<f8", 43, _first_number(length))
    return (
        seconds * SECOND + nanoseconds,
        numbers[:3].copy(),
        numbers[7:].reshape(6, 6)[:3, :3].copy(),
    )


def odometry_numbers(data: bytes) -> np.ndarray:
    """Of one that `stamped` has made."""
    frames = 12
    for _ in range(2):
        frames += -frames % 4
        frames += 4 + struct.unpack_from("<I", data, frames)[0]
    return np.frombuffer(data, "<f8", 85, frames + (4 - frames) % 8)


def read_stamp(data: bytes) -> int:
    seconds, nanoseconds = struct.unpack_from("<iI" if data[1] & 1 else ">iI", data, 4)
    return int(seconds * SECOND + nanoseconds)


def stamped(stamp: int, frames: tuple[bytes, ...], numbers: bytes) -> bytes:
    """An Imu or a PoseWithCovarianceStamped with one frame; an Odometry with two."""
    return _STAMP.pack(_LITTLE_ENDIAN, *divmod(stamp, SECOND)) + _strings(frames, 8) + numbers


def transform(stamp: int, frames: tuple[bytes, bytes], pose: bytes) -> bytes:
    """A TFMessage with one transform."""
    start = _STAMP_IN_SEQUENCE.pack(_LITTLE_ENDIAN, 1, *divmod(stamp, SECOND))
    return start + _strings(frames, 12) + pose


def path(frame: bytes, poses: Sequence[tuple[int, bytes]]) -> bytes:
    """A nav_msgs/Path from stamps and poses. As objects, a long one would hold up the filter."""
    name = struct.pack("<I", len(frame) + 1) + frame + b"\0"
    data = bytearray(_STAMP.pack(_LITTLE_ENDIAN, *divmod(poses[-1][0], SECOND)) + name)
    data += bytes(-len(data) % 4) + struct.pack("<I", len(poses))
    for stamp, pose in poses:
        data += struct.pack("<iI", *divmod(stamp, SECOND)) + name
        data += bytes((4 - len(data)) % 8) + pose
    return bytes(data)


def bare_imu(stamp: int, frame: bytes, sample: list[float]) -> bytes:
    unknown = [0.0] * 9
    numbers = IMU_NUMBERS.pack(*NO_ORIENTATION, *sample[:3], *unknown, *sample[3:], *unknown)
    return stamped(stamp, (frame,), numbers)


def stamp_of(time: Time) -> int:
    return int(time.sec * SECOND + time.nanosec)


def time_of(stamp: int) -> Time:
    return Time(sec=stamp // SECOND, nanosec=stamp % SECOND)


def pose_numbers(pose: Pose | Transform) -> np.ndarray:
    """x y z qx qy qz qw"""
    is_pose = isinstance(pose, Pose)
    place, turn = (
        (pose.position, pose.orientation) if is_pose else (pose.translation, pose.rotation)
    )
    return np.array([place.x, place.y, place.z, turn.x, turn.y, turn.z, turn.w])


def _first_number(frame_length: int) -> int:
    return 4 + (19 + frame_length) // 8 * 8


@lru_cache(maxsize=64)
def _strings(frames: tuple[bytes, ...], offset: int) -> bytes:
    encoded = b""
    for frame in frames:
        encoded += bytes(-len(encoded) % 4) + struct.pack("<I", len(frame) + 1) + frame + b"\0"
    return encoded + bytes(-(offset + len(encoded)) % 8)
