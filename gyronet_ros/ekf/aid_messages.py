"""Readings from ROS messages, as rclpy or a bag's reader gives them."""

from typing import Any

import numpy as np

from gyronet_ros.ekf.geodesy import LocalPlane
from gyronet_ros.ekf.reading import UNKNOWN_VARIANCE, Kind, Reading
from gyronet_ros.imu.samples import SECOND

ODOMETRY, FIX = "nav_msgs/msg/Odometry", "sensor_msgs/msg/NavSatFix"
POSES = ("geometry_msgs/msg/PoseStamped", "geometry_msgs/msg/PoseWithCovarianceStamped")
TWISTS = ("geometry_msgs/msg/TwistStamped", "geometry_msgs/msg/TwistWithCovarianceStamped")
AID_TYPES = (ODOMETRY, *POSES, *TWISTS, FIX)
AID_TYPE_NAMES = ", ".join(name.rpartition("/")[2] for name in AID_TYPES)


class AidDecoder:
    """For one topic."""

    def __init__(self, message_type: str, plane: LocalPlane) -> None:
        self._type, self._plane = message_type, plane
        self._twist_only = False

    def frames(self, message: Any) -> tuple[str, str]:
        """The fixed frame, and the one on the vehicle; empty where the message names none."""
        frame = message.header.frame_id.lstrip("/")
        if self._type == ODOMETRY:
            return frame, message.child_frame_id.lstrip("/")
        return (frame, "") if self._type in POSES else ("", frame)

    def reading(self, message: Any) -> Reading:
        stamp = int(message.header.stamp.sec) * SECOND + int(message.header.stamp.nanosec)
        if self._type == FIX:
            place = message.latitude, message.longitude, message.altitude
            fixed = message.status.status >= 0
            position = self._plane.position(*place) if fixed else np.full(3, np.nan)
            return Reading(stamp, Kind.POSITION, position, _stated(message.position_covariance[0]))
        if self._type in TWISTS:
            return _twist(stamp, message.twist)
        pose = _pose(stamp, message.pose)
        if self._type != ODOMETRY or pose.values[:6].any():
            self._twist_only = False
            return pose
        twist = _twist(stamp, message.twist)  # Some drivers never fill in the pose.
        self._twist_only |= bool(twist.values[:3].any())
        return twist if self._twist_only else pose


def _pose(stamp: int, field: Any) -> Reading:
    pose, variances = getattr(field, "pose", field), _variances(field)
    values = np.array([*_xyz(pose.position), *_xyz(pose.orientation), pose.orientation.w])
    if variances[5] >= UNKNOWN_VARIANCE > variances[0]:
        return Reading(stamp, Kind.POSITION, values[:3], variances[0])
    return Reading(stamp, Kind.POSE, values, variances[0])


def _twist(stamp: int, field: Any) -> Reading:
    twist = getattr(field, "twist", field)
    values = np.array([*_xyz(twist.linear), *_xyz(twist.angular)])
    return Reading(stamp, Kind.TWIST, values, _variances(field)[0])


def _variances(field: Any) -> list[float]:
    return [_stated(each) for each in getattr(field, "covariance", [0.0] * 36)[::7]]


def _stated(variance: float) -> float:
    """Drivers write -1 or NaN for one that they don't know."""
    return float(variance) if variance > 0.0 else 0.0


def _xyz(vector: Any) -> tuple[float, float, float]:
    return vector.x, vector.y, vector.z
