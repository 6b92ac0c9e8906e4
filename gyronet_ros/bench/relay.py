"""The benchmarks' yardstick: a plain rclpy node that only passes imu/raw on as imu/clean."""

from contextlib import suppress

import rclpy
from rclpy.executors import ExternalShutdownException
from sensor_msgs.msg import Imu

from gyronet_ros.nodes.runtime import INPUT, OUTPUT

if __name__ == "__main__":
    rclpy.init()
    node = rclpy.create_node("relay")
    publisher = node.create_publisher(Imu, "imu/clean", OUTPUT)
    node.create_subscription(Imu, "imu/raw", lambda message: publisher.publish(message), INPUT)
    node.get_logger().info("ready")
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)
