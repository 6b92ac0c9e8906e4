"""gyro_node on a live IMU."""

from launch import LaunchDescription

from gyronet_ros.nodes import launching


def generate_launch_description() -> LaunchDescription:
    return launching.described(
        launching.GYRO_ARGUMENTS, lambda values: [launching.gyro_node(values)]
    )
