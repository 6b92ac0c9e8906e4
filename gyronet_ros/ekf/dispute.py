"""How far an aid's path has parted from the displacements', which owe it nothing.

One displacement is rough, but its errors turn with the vehicle and soon cancel. A runaway's add up.
"""

import math

import numpy as np

from gyronet_ros.displacement.measurement import UPDATE_PERIOD
from gyronet_ros.ekf.unconfirmed_way import UnconfirmedWay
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
        self.way = UnconfirmedWay()
        self._open = self._irreconcilable = False
        self._heard_at, self._velocity = 0, np.zeros(3)  # The mean miss in m/s, noted ones too.
        self._peak, self._peaked_at = 0.0, 0

    def is_heard(self, now: int) -> bool:
        return now - self._heard_at < SECOND

    def is_open(self, now: int) -> bool:
        return self._open and self.is_heard(now)

    def velocity(self, now: int, unchecked: bool) -> np.ndarray:
        """That is unconfirmed."""
        return self._velocity * (self.is_heard(now) and (self._open or unchecked))

    def is_growing(self, now: int) -> bool:
        return self.is_open(now) and now - self._peaked_at < PATIENCE

    def note(self, stamp: int, miss: np.ndarray, window: int, unchecked: bool) -> None:
        """As `follow`, of a miss that can open no dispute."""
        self._hear(stamp, miss, window)
        self._open = False
        self.way.add(unchecked * miss * UPDATE_PERIOD / window)
        self.way.confirm(UPDATE_PERIOD / SECOND)

    def follow(
        self, stamp: int, miss: np.ndarray, covariance: np.ndarray, window: int, unchecked: bool
    ) -> None:
        """`miss` is the filter's way over the window, less the displacement. If the aid is
        `unchecked`, each miss may be its error; else only those of an open dispute."""
        if not self.is_heard(stamp):
            self._covariance = covariance.copy()
        self._hear(stamp, miss, window)
        self.miss += GAIN * (miss - self.miss)
        self._covariance += GAIN * (covariance - self._covariance)
        size = chi_square(self.miss, self._covariance + FLOOR**2 * np.eye(3))
        was_open, self._open = self._open, size > (AGREEING if self._open else DISPUTED)
        if not self._open or length(self.miss) > self._peak + GROWTH:
            self._peak, self._peaked_at = length(self.miss), stamp
        if unchecked or self._open:
            self.way.add(miss * UPDATE_PERIOD / window)
        if not self._open:
            if self._irreconcilable:
                self.way.keep()
            self.way.confirm(math.inf if was_open and not unchecked else UPDATE_PERIOD / SECOND)
        self._irreconcilable = self._open and (self._irreconcilable or size > IRRECONCILABLE)

    def _hear(self, stamp: int, miss: np.ndarray, window: int) -> None:
        self._heard_at = stamp
        self._velocity += GAIN * (miss * SECOND / window - self._velocity)
