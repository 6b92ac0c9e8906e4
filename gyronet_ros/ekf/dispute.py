"""How far an aid's path has parted from the displacements', which owe it nothing.

One displacement is rough, but its errors turn with the vehicle and soon cancel. A runaway's add up.
"""

import numpy as np

from gyronet_ros.displacement.measurement import UPDATE_PERIOD
from gyronet_ros.imu.kalman import chi_square
from gyronet_ros.imu.rotations import length
from gyronet_ros.imu.samples import SECOND

MEMORY, FLOOR = 1.5, 0.15  # s over which the misses are averaged; m, 1 sigma of that mean
# Its chi-square, by the covariance of one displacement. From the last on, that way stays in doubt.
AGREEING, DISPUTED, IRRECONCILABLE = 1.0, 4.0, 16.0
# A wind or a new pace levels off. A runaway's miss grows by this many m, within this long.
GROWTH, PATIENCE = 0.2, 5 * SECOND
GAIN = UPDATE_PERIOD / SECOND / MEMORY


class Dispute:
    def __init__(self) -> None:
        self.miss, self._covariance = np.zeros(3), np.zeros((3, 3))  # The means, in the world.
        self._apart, self._kept = np.zeros((2, 3))  # m: since they last agreed, and for good
        self._open, self._heard_at = False, 0
        self._peak, self._peaked_at = 0.0, 0

    def is_open(self, now: int) -> bool:
        return self._open and now - self._heard_at < SECOND

    def is_growing(self, now: int) -> bool:
        return self.is_open(now) and now - self._peaked_at < PATIENCE

    @property
    def way(self) -> np.ndarray:
        """What is in doubt of the position."""
        return self._kept + self._apart * self._open

    def forget_way(self) -> None:
        self._apart[:] = self._kept[:] = 0.0

    def follow(self, stamp: int, miss: np.ndarray, covariance: np.ndarray, window: int) -> None:
        """`miss` is the filter's way over the window, less the displacement."""
        if stamp - self._heard_at >= SECOND:
            self._kept, self._apart[:] = self.way, 0.0
            self._covariance = covariance.copy()
        self._heard_at = stamp
        self.miss += GAIN * (miss - self.miss)
        self._covariance += GAIN * (covariance - self._covariance)
        self._apart += miss * UPDATE_PERIOD / window
        size = chi_square(self.miss, self._covariance + FLOOR**2 * np.eye(3))
        self._open = size > (AGREEING if self._open else DISPUTED)
        if not self._open or length(self.miss) > self._peak + GROWTH:
            self._peak, self._peaked_at = length(self.miss), stamp
        if size > IRRECONCILABLE:
            self._kept += self._apart
        if not AGREEING < size <= IRRECONCILABLE:
            self._apart[:] = 0.0
