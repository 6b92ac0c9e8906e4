"""Whether a vehicle on wheels stands. A smooth cruise is as quiet as a rest."""

from collections import deque

import numpy as np

from gyronet_ros.ekf.standstill import REST_SPREAD, ROUGH_RIDE, SLOWEST_GLIDE
from gyronet_ros.ekf.state import POSITION
from gyronet_ros.imu.kalman import log_likelihood

SUREST, INDEPENDENT = 1.0, 0.5  # log odds that the network may add; s after which it may again
STEADY = 0.1  # m/s^2
ONSET = 5  # steps for which a start may have passed for a rest


class Stops:
    def __init__(self, step: float) -> None:
        self._step = step
        # Since the last rest: the speed that it has surely had, in m/s; and s of shaking.
        self._top_speed, self._shaken, self._evidence = 0.0, ROUGH_RIDE, 0.0
        self._corrections: deque[np.ndarray] = deque(maxlen=2 * ONSET)

    def stands(
        self,
        quiet: bool,
        said: float,
        pushes: np.ndarray,
        tipped: float,
        speed: float,
        variance: float,
        usual: float,
    ) -> bool:
        """`said` is the network's log odds, and `usual` its speed, were the vehicle moving.

        `tipped` is the sigma of the push that a wrong tilt may feign.
        """
        self._top_speed = max(self._top_speed, abs(speed) - 3.0 * variance**0.5)
        self._shaken += self._step * (not quiet and abs(pushes[0] - pushes[1]) < STEADY)
        self._evidence = (
            max(self._evidence + self._step / INDEPENDENT * min(said, SUREST), 0.0) * quiet
        )
        gliding = self._shaken < ROUGH_RIDE and self._top_speed > SLOWEST_GLIDE
        if gliding and (abs(speed) > 0.5 * self._top_speed or abs(pushes[0]) > STEADY + tipped):
            return False  # A ride that was quiet all along ends only once it has braked.
        variance, usual = variance + REST_SPREAD**2, max(usual, self._top_speed)
        odds = log_likelihood(variance / (variance + usual**2), speed**2 / variance)
        if not quiet or odds + min(said, 0.0) + self._evidence < 0.0:
            return False
        self._top_speed = self._shaken = 0.0
        return True

    def follow(self, resting: bool, error: np.ndarray) -> None:
        """The last steps of a rest have held a start at zero speed: this takes them back."""
        if resting:
            self._corrections.append(error[:POSITION].copy())
            return
        if len(self._corrections) == 2 * ONSET:
            error[:POSITION] -= np.sum(list(self._corrections)[ONSET:], axis=0)
        self._corrections.clear()
