"""Until the first real rest, an acceleration that was under way at the start passes for a tilt."""

import numpy as np

from gyronet_ros.imu.motion import INITIAL_POWERS, Motion
from gyronet_ros.imu.samples import GRAVITY
from gyronet_ros.imu.tracker_state import ATTITUDE

SETTLED, SETTLING = 0.02, 2.0  # m/s^2 and s: smooth braking is quiet too, but not this even.
UNSEEN_SPEED, FIRST_TILT = 5.0, 0.07  # m/s gained since the start, and rad at most; 1 sigma
LASTING, FIRST_SECONDS = 2.0, 15.0  # An acceleration's variance over its slowest band's power; s.


class MovingStart:
    def __init__(self) -> None:
        self.rested = False
        self._age, self._power = 0.0, INITIAL_POWERS[-1]

    @property
    def tilt_variance(self) -> float:
        """What no filter can rule out: that the speed has changed."""
        tilt = min(UNSEEN_SPEED / GRAVITY / (self._age + 1e-9), FIRST_TILT)
        return 0.0 if self.rested else tilt**2

    def follow(
        self, covariance: np.ndarray, motion: Motion, at_rest: bool, duration: float
    ) -> None:
        """A platform that proves to keep up accelerations may have had one in its first seconds."""
        if self.rested:
            return
        self._age += duration
        self.rested = at_rest and self._age > SETTLING and motion.unsettled < SETTLED
        if (excess := motion.lasting_power - self._power) > 0.0:
            self._power += excess
            share = min(1.0, FIRST_SECONDS / self._age)
            for axis in (ATTITUDE, ATTITUDE + 1):
                covariance[axis, axis] += LASTING * excess * (share / GRAVITY) ** 2
