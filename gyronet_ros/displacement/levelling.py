"""From IMU samples to evenly spaced rows with an attitude, for training and at run time alike."""

from typing import NamedTuple

import numpy as np

from gyronet_ros.imu.compiled import compiled
from gyronet_ros.imu.resampling import EvenClock, Resampler
from gyronet_ros.imu.samples import GRAVITY
from gyronet_ros.imu.stream import Accepted, Continuity
from gyronet_ros.imu.tracker import AttitudeTracker, TrackerSettings


class Row(NamedTuple):
    stamp: int  # The end of the period that the row is the mean of.
    sample: np.ndarray  # Without the tracker's gyro bias.
    rotation_world_imu: np.ndarray
    first: bool  # No window may reach back before this row.


class Leveller:
    """Has its own tracker, so that displacements never depend on the EKF or on its timing."""

    def __init__(
        self, period: int, gravity: float | None = GRAVITY, settings: TrackerSettings | None = None
    ) -> None:
        """The force is scaled so that gravity reads as `gravity`, if that is given."""
        self._gravity, self._scale = gravity, 1.0
        self._clock, self._resampler = EvenClock(), Resampler(period)
        self._tracker = AttitudeTracker(settings)
        self._pending = Accepted(0, np.zeros(6), Continuity.START, None)

    def push(self, accepted: Accepted) -> list[Row]:
        if accepted.continuity is not Continuity.NEXT:
            self._clock.restart()
            self._resampler.restart()
            if self._pending.continuity is not Continuity.START:
                self._pending = accepted
        elif accepted.extra_noise:
            extra = accepted.extra_noise.added_to(self._pending.extra_noise)
            self._pending = self._pending._replace(extra_noise=extra)
        rows = []
        for stamp, mean in self._resampler.push(self._clock.push(accepted.stamp), accepted.sample):
            continuity, extra_noise = self._pending.continuity, self._pending.extra_noise
            self._pending = Accepted(stamp, mean, Continuity.NEXT, None)
            tracker = self._tracker
            corrected = tracker.update(Accepted(stamp, mean, continuity, None, extra_noise))
            if self._gravity and (corrected or continuity is Continuity.START):
                self._scale = self._gravity / tracker.gravity
            sample = _corrected(mean, tracker.bias, self._scale)
            first = continuity is not Continuity.NEXT
            rows.append(Row(stamp, sample, tracker.rotation_level_imu.copy(), first))
        return rows


@compiled
def _corrected(mean: np.ndarray, bias: np.ndarray, scale: float) -> np.ndarray:
    sample = np.empty(6)
    for axis in range(3):
        sample[axis], sample[3 + axis] = mean[axis] - bias[axis], mean[3 + axis] * scale
    return sample
