"""The EKF for RViz: a bounded path, and the clones as a point cloud."""

from collections import deque

import numpy as np
from nav_msgs.msg import Path
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from gyronet_ros.ekf.filter import Ekf
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.nodes import wire
from gyronet_ros.nodes.parameters import OutputSettings

PATH_PERIOD = SECOND // 5
POSES_PER_MESSAGE = 5
CLONE_FIELDS = ("x", "y", "z", "sigma_x", "sigma_y", "sigma_z")


class EkfViews:
    def __init__(self, node: Node, settings: OutputSettings) -> None:
        self._frame = settings.odom_frame
        self._poses: deque[tuple[int, bytes]] = deque(maxlen=settings.path_length)
        self._path = node.create_publisher(Path, "~/path", 1)
        self._count = self._last = 0
        self._clones = None
        if settings.publish_clones:
            from sensor_msgs_py.point_cloud2 import create_cloud

            self._create_cloud = create_cloud
            self._clones = node.create_publisher(PointCloud2, "~/clones", 1)

    def clear(self) -> None:
        self._poses.clear()
        self._last = 0

    def show(self, ekf: Ekf, odometry: np.ndarray) -> None:
        if ekf.stamp - self._last < PATH_PERIOD:
            return
        self._last, self._count = ekf.stamp, self._count + 1
        self._poses.append((ekf.stamp, odometry[:7].tobytes()))
        if self._count % POSES_PER_MESSAGE == 0 and self._path.get_subscription_count():
            self._path.publish(wire.path(self._frame.encode(), self._poses))
        if self._clones and len(clones := ekf.clones.positions()):
            fields = [
                PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
                for index, name in enumerate(CLONE_FIELDS)
            ]
            header = Header(stamp=wire.time_of(ekf.stamp), frame_id=self._frame)
            self._clones.publish(self._create_cloud(header, fields, clones.tolist()))
