"""Learned gyro correction and inertial odometry for ROS 2."""

__version__ = "0.13.0"
