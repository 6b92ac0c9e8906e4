"""Until the first real rest, an acceleration that was under way at the start passes for a tilt."""

import numpy as np

from gyronet_ros.imu.motion import INITIAL_POWERS, Motion
from gyronet_ros.imu.preintegration import Block
from gyronet_ros.imu.samples import GRAVITY
from gyronet_ros.imu.tracker_state import ATTITUDE, BODY_VELOCITY, VELOCITY

SETTLED, SETTLING = 0.02, 2.0  # m/s^2 and s: smooth braking is quiet too, but not this even.
UNSEEN_SPEED, FIRST_TILT = 5.0, 0.07  # m/s gained since the start, and rad at most; 1 sigma
LASTING, FIRST_SECONDS = 2.0, 15.0  # An acceleration's variance over its slowest band's power; s.
# A start in a bend: a vehicle's speed and its tyres' grip, 1 sigma; a rate that may be a bias.
BEND_SPEED, GRIP, BEND_RATE = 8.0, 4.0, 0.2  # m/s, m/s^2, rad/s


def allow_for_bend(covariance: np.ndarray, block: Block, rotation: np.ndarray) -> None:
    """A platform that starts in a level turn may be at speed, and then its force isn't gravity."""
    duration = float(block.measured[0])
    yawing = float(block.rotated_rate[2] / duration) ** 2
    level = min(yawing * duration / (float(block.turning[0]) + 1e-12), 1.0) ** 4
    root = np.zeros((len(covariance), 2))
    root[BODY_VELOCITY : BODY_VELOCITY + 3] = rotation[:2].T
    root[VELOCITY : VELOCITY + 2] = np.eye(2)
    variance = level * min(BEND_SPEED**2 * yawing, GRIP**2) * yawing / (yawing**2 + BEND_RATE**4)
    covariance += variance * (root @ root.T)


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
