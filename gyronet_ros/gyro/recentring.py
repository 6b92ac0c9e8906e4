"""Moving `/imu/clean` once, at a start from rest, onto a bias that training never saw.

A cheap gyro's bias changes from one power-on to the next. Later in a run a filter downstream has
learned the difference for itself, and a change would hurt it.
"""

import numpy as np

from gyronet_ros.imu.kalman import chi_square
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.imu.tracker import AttitudeTracker

EARLIEST, LATEST = SECOND * 3 // 2, 5 * SECOND  # after the start
FADE_IN = SECOND
TOLERANCE = 1e-3  # rad/s, 1 sigma, on top of the spread that training saw
THRESHOLD = 20.0  # chi-square


class Recentring:
    def __init__(self, start: int, sigma: np.ndarray) -> None:
        self._start, self._expected = start, np.diag(sigma**2 + TOLERANCE**2)
        self._found: tuple[int, np.ndarray] | None = None
        self.shift = np.zeros(3)  # rad/s to take off the model's output
        self.done = False

    def update(self, stamp: int, tracker: AttitudeTracker) -> None:
        """`tracker` runs on the model's output."""
        if self._found:
            since, bias = self._found
            self.shift = bias * min(1.0, (stamp - since) / FADE_IN)
            self.done = stamp - since >= FADE_IN
        elif (
            EARLIEST <= stamp - self._start <= LATEST
            and tracker.at_rest
            and chi_square(tracker.bias, self._expected) > THRESHOLD
        ):
            self._found = stamp, tracker.bias.copy()
