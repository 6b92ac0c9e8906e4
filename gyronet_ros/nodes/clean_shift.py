"""imu/clean_shift, which tells the later nodes when gyro_node moves imu/clean's offset."""

import numpy as np
from geometry_msgs.msg import Vector3, Vector3Stamped
from rclpy.node import Node

from gyronet_ros.imu.shift import NO_SHIFT, Shift
from gyronet_ros.nodes import wire
from gyronet_ros.nodes.runtime import LATCHED

TOPIC = "imu/clean_shift"


class ShiftPublisher:
    def __init__(self, node: Node) -> None:
        self._publisher = node.create_publisher(Vector3Stamped, TOPIC, LATCHED)
        self._publisher.publish(Vector3Stamped())
        self._announced = NO_SHIFT

    def announce(self, shift: Shift) -> None:
        if shift is not self._announced:
            x, y, z = shift.target.tolist()
            message = Vector3Stamped(vector=Vector3(x=x, y=y, z=z))
            message.header.stamp = wire.time_of(0 if shift is NO_SHIFT else shift.stamp)
            self._publisher.publish(message)
            self._announced = shift


class ShiftListener:
    def __init__(self, node: Node) -> None:
        self.shift = NO_SHIFT
        node.create_subscription(Vector3Stamped, TOPIC, self._on_shift, LATCHED)

    def _on_shift(self, message: Vector3Stamped) -> None:
        stamp, vector = wire.stamp_of(message.header.stamp), message.vector
        target = np.array([vector.x, vector.y, vector.z])
        if np.isfinite(target).all():
            self.shift = self.shift.moved(stamp, target) if stamp else NO_SHIFT
