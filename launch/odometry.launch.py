"""A live IMU, and any aids: odom and TF."""

from launch import LaunchDescription

from gyronet_ros.nodes import launching


def generate_launch_description() -> LaunchDescription:
    return launching.described(
        {**launching.GYRO_ARGUMENTS, **launching.ODOMETRY_ARGUMENTS},
        launching.odometry_nodes,
    )
