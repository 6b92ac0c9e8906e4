"""The benchmarks' yardstick: a plain rclpy node that only passes imu/raw on as imu/clean.

Given a value of the nodes' `executor` parameter, it runs on the same executor as they do.
"""

import sys
from contextlib import suppress

import rclpy
from rclpy.executors import ExternalShutdownException
from sensor_msgs.msg import Imu

from gyronet_ros.nodes.loop import loop_for
from gyronet_ros.nodes.parameters import LoopSettings
from gyronet_ros.nodes.runtime import INPUT, OUTPUT, TICK

if __name__ == "__main__":
    rclpy.init()
    node = rclpy.create_node("relay")
    publisher = node.create_publisher(Imu, "imu/clean", OUTPUT)
    node.create_subscription(Imu, "imu/raw", lambda message: publisher.publish(message), INPUT)
    node.get_logger().info("ready")
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        if sys.argv[1:]:
            loop = loop_for([node], LoopSettings(sys.argv[1]))
            while rclpy.ok():
                loop.spin_once(timeout_sec=TICK)
        else:
            rclpy.spin(node)
