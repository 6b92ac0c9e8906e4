"""How the displacement network has done against a good aid."""

from typing import NamedTuple

import numpy as np

from gyronet_ros.ekf.vehicle_law import Example
from gyronet_ros.imu.compiled import compiled
from gyronet_ros.imu.kalman import add
from gyronet_ros.imu.rotations import product

MEMORY = 20.0  # s
CREDIT = 2.0  # s for which its own covariance counts


class NetworkRecord(NamedTuple):
    seconds: float = 0.0
    offset: np.ndarray = np.zeros(3)  # Its mean level error, which is a state of the filter's.
    # Its mean squared errors over its variances, level and vertical; and in m^2.
    squares: np.ndarray = np.array([1.0, 1.0, 0.0])

    @property
    def settled(self) -> bool:
        return self.seconds > 2 * CREDIT

    def after(
        self, example: Example, vector: np.ndarray, covariance: np.ndarray, period: float
    ) -> "NetworkRecord":
        seconds, up = min(self.seconds + period, MEMORY), example.up
        miss = vector - example.displacement
        climb, climb_variance = miss @ up, up @ covariance @ up
        offset = self.offset + period / seconds * (miss - climb * up - self.offset)
        level = np.sum((miss - climb * up - offset) ** 2)
        found = (
            level / (covariance.trace() - climb_variance),
            climb**2 / climb_variance,
            miss @ miss,
        )
        gains = period / (seconds + np.array([CREDIT, CREDIT, 0.0]))
        return NetworkRecord(seconds, offset, self.squares + gains * (found - self.squares))

    def widened(self, covariance: np.ndarray, up: np.ndarray) -> np.ndarray:
        """As far as its errors have been larger than it said."""
        return _scaled(covariance, np.ascontiguousarray(up), self.squares)


@compiled
def _scaled(covariance: np.ndarray, up: np.ndarray, squares: np.ndarray) -> np.ndarray:
    across, along, scale = max(squares[0], 1.0) ** 0.5, max(squares[1], 1.0) ** 0.5, np.eye(3)
    for axis in range(3):
        scale[axis, axis] = across
        add(scale[axis], up, (along - across) * up[axis])
    return product(product(scale, covariance), scale)
