"""What the displacement estimator tells the filter."""

from typing import NamedTuple

import numpy as np

from gyronet_ros.imu.compiled import compiled
from gyronet_ros.imu.samples import SECOND

UPDATE_PERIOD = SECOND // 20  # Both ends of a window lie on multiples of it.
STAGGER = SECOND // 200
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
        numbers = np.concatenate((self.vector, self.covariance.ravel()))
        return self.stamp % UPDATE_PERIOD == 0 and _is_sound(numbers)


@compiled
def _is_sound(numbers: np.ndarray) -> bool:
    """A vector, and its covariance, which must be positive definite."""
    for index in range(12):
        if not abs(numbers[index]) < (LONGEST if index < 3 else 1e12):
            return False
    xx, yx, yy, zx, zy, zz = (
        numbers[3],
        numbers[6],
        numbers[7],
        numbers[9],
        numbers[10],
        numbers[11],
    )
    minor = xx * yy - yx**2
    return bool(xx > 0.0 and minor > 0.0 and minor * (xx * zz - zx**2) > (xx * zy - yx * zx) ** 2)


def are_due(last: int, stamp: int) -> bool:
    """Whether the filter gets its displacements with this sample. That is just after its other
    updates: together, they would hold up the next sample."""
    return (stamp - STAGGER) // UPDATE_PERIOD != (last - STAGGER) // UPDATE_PERIOD
