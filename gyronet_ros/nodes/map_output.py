"""`ekf_node`'s global pose; and with an absolute aid, map -> odom."""

import numpy as np
from nav_msgs.msg import Odometry
from rclpy.node import Node

from gyronet_ros.displacement.measurement import UPDATE_PERIOD
from gyronet_ros.ekf.filter import Ekf
from gyronet_ros.ekf.map_frame import best_odometry, map_odometry, may_have_map
from gyronet_ros.imu.mounting import Mounting
from gyronet_ros.imu.rotations import quaternion
from gyronet_ros.nodes import wire
from gyronet_ros.nodes.parameters import OutputSettings
from gyronet_ros.nodes.runtime import OUTPUT
from gyronet_ros.nodes.tf_link import TfLink


class MapOutput:
    TOPIC = "odometry/global"

    def __init__(
        self, node: Node, frame: str, settings: OutputSettings, child: str, aided: bool
    ) -> None:
        self._frames = frame.encode(), child.encode()
        self._publisher = node.create_publisher(Odometry, self.TOPIC, OUTPUT)
        self._own_frames = settings.odom_frame.encode(), child.encode()
        self._tf = (
            TfLink(node, frame, settings.odom_frame, settings.publish_tf, False) if aided else None
        )
        self._update, self._placed = 0, False

    @property
    def conflict(self) -> str:
        return self._tf.conflict if self._tf and self._placed else ""

    def tick(self) -> None:
        if self._tf:
            self._tf.tick()

    def show(self, ekf: Ekf, odometry: np.ndarray) -> None:
        """Once in each update period."""
        if ekf.stamp // UPDATE_PERIOD == self._update:
            return
        self._update, numbers = ekf.stamp // UPDATE_PERIOD, map_odometry(ekf)
        self._placed = numbers is not None
        if numbers is None:
            if self._publisher.get_subscription_count() and not may_have_map(ekf):
                self._publisher.publish(
                    wire.stamped(ekf.stamp, self._own_frames, best_odometry(ekf).tobytes())
                )
        elif self._tf:
            self._publisher.publish(wire.stamped(ekf.stamp, self._frames, numbers.tobytes()))
            link = Mounting.unchecked(odometry[:7]).inverse().then(Mounting.unchecked(numbers[:7]))
            pose = np.r_[link.imu_in_base, quaternion(link.rotation_base_imu)]
            self._tf.publish(ekf.stamp, pose.tobytes())
