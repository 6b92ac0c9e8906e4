"""A deliberate move of /imu/clean's offset, which the nodes after it take out again.

They have learned the bias that the stream had before, and would take the move for a turn.
"""

from typing import NamedTuple

import numpy as np

from gyronet_ros.imu.samples import SECOND
from gyronet_ros.imu.stream import Accepted

DURATION = SECOND  # of a move
NOTICE = SECOND // 4  # by which it is announced ahead


class Shift(NamedTuple):
    """From `stamp` on, what is added to the rates goes evenly from `origin` to `target`."""

    stamp: int
    origin: np.ndarray
    target: np.ndarray

    def moved(self, stamp: int, target: np.ndarray) -> "Shift":
        return Shift(stamp, self.at(stamp), target)

    def progress(self, stamp: int) -> float:
        return min(max((stamp - self.stamp) / DURATION, 0.0), 1.0)

    def at(self, stamp: int) -> np.ndarray:
        share = self.progress(stamp)
        return self.target if share == 1.0 else self.origin + share * (self.target - self.origin)

    def undone(self, accepted: Accepted) -> Accepted:
        if self is NO_SHIFT:
            return accepted
        sample = accepted.sample.copy()
        sample[:3] -= self.at(accepted.stamp)
        return accepted._replace(sample=sample)


NO_SHIFT = Shift(-DURATION, np.zeros(3), np.zeros(3))
