"""ROS 2 nodes: parameters in, messages out. Nothing else in the package imports ROS."""
