"""Whether an aid is in use, and if it isn't, why."""

import enum

import numpy as np

from gyronet_ros.imu.kalman import chi_square
from gyronet_ros.imu.rotations import length
from gyronet_ros.imu.samples import SECOND

OUTLIERS = 4  # steps more than it has had good ones
ONWARD = 0.9  # The cosine between two misses that point the same way.
PULL_MEMORIES = np.array([2.0, 4.0])  # s: a gentler runaway, or a noisier IMU, takes longer.
PULL_FLOOR, PULL_GATE = 0.15, 20.0  # m/s, 1 sigma; chi-square
CALM = 2.0  # The pull's chi-square below which a fault hasn't shown yet.
UNNOTICED = SECOND  # for which it may have been there by then
PATIENCE = 0.08  # m/s per s aside, 1 sigma: by and by the filter may be the one that is wrong.


class Fault(enum.Enum):
    SILENT = "has stopped"
    LATE = "is over 0.5 s late, or on another clock than the IMU"
    NULL = "says that it has no estimate"
    FROZEN = "has frozen"
    JUMPING = "jumps"
    RUNAWAY = "runs away from the IMU"


class Watch:
    """Judges an aid by what it does to the filter: the IMU feels every true acceleration."""

    def __init__(self) -> None:
        self.fault: Fault | None = None  # By which it is set aside until it agrees again.
        self.since = self.calm_at = 0  # When that last changed; the last reading above suspicion.
        self._pull, self._expected = np.zeros((2, 3)), np.zeros((2, 3, 3))
        self._outliers, self._miss = 0.0, np.zeros(3)

    def tolerance(self, stamp: int) -> float:
        """m/s, 1 sigma, on top of the filter's own."""
        return PATIENCE * (stamp - self.since) / SECOND

    def set_aside(self, fault: Fault, stamp: int) -> None:
        self.fault, self.since = fault, stamp

    def take(self, stamp: int) -> None:
        self.fault, self.since, self.calm_at = None, stamp, stamp
        self._pull[:], self._expected[:], self._outliers = 0.0, 0.0, 0.0

    def fused(self, stamp: int, period: float, pull: np.ndarray, expected: np.ndarray) -> None:
        """`pull` is its correction of the velocity to come: white, while the aid is sound."""
        kept = np.exp(-period / PULL_MEMORIES)[:, None]
        self._pull = kept * self._pull + pull
        self._expected = kept[:, None] ** 2 * self._expected + expected
        self._outliers = max(self._outliers - 1.0, 0.0)
        sizes = list(map(chi_square, self._pull, self._expected + PULL_FLOOR**2 * np.eye(3)))
        if max(sizes) > PULL_GATE:
            self.set_aside(Fault.RUNAWAY, stamp)
        elif sizes[0] < CALM and not self._outliers:
            self.calm_at = stamp

    def rejected(self, stamp: int, miss: np.ndarray) -> None:
        self._outliers += 1.0
        onward, self._miss = miss @ self._miss > ONWARD * length(miss) * length(self._miss), miss
        if self._outliers >= OUTLIERS:
            self.set_aside(Fault.RUNAWAY if onward else Fault.JUMPING, stamp)
