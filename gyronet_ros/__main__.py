"""`python -m gyronet_ros EXECUTABLE ...`, for starting a node with this very interpreter."""

import sys

from gyronet_ros.cli import entry_points

getattr(entry_points, sys.argv.pop(1))()
