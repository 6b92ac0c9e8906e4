"""What the displacement estimator tells the filter."""

from typing import NamedTuple

import numpy as np

from gyronet_ros.imu.samples import SECOND

UPDATE_PERIOD = SECOND // 20  # Both ends of a window lie on multiples of it.
LONGEST = 1e3  # m


class Displacement(NamedTuple):
    """Where the IMU is at `stamp`, in its own frame one window earlier."""

    stamp: int
    vector: np.ndarray  # m
    covariance: np.ndarray  # (3, 3), m^2
    rotation_start_end: np.ndarray  # From the same gyro as the filter's, so it is never fused.

    @property
    def sound(self) -> bool:
        """Whether it could come from a displacement_node."""
        finite = (np.abs(self.vector) < LONGEST).all() and (np.abs(self.covariance) < 1e12).all()
        on_time = self.stamp % UPDATE_PERIOD == 0
        return bool(finite and on_time and np.linalg.eigvalsh(self.covariance)[0] > 0.0)
