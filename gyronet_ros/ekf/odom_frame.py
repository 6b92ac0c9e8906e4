"""The frame of /odom, in which the pose never steps (REP-105), beside the filter's world."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from gyronet_ros.ekf.state import KEPT, POSITION, EkfState, clone_position
from gyronet_ros.imu.compiled import compiled
from gyronet_ros.imu.kalman import VELOCITY, add
from gyronet_ros.imu.rotations import apply, exp, heading, length, product

EASING = 0.1  # s over which a correction is taken in
FASTEST, FASTEST_TURN = 1.0, 0.5  # m/s and rad/s at which it is
FASTEST_SHARE = 0.5  # Or of the vehicle's speed: a car's corrections are tens of metres.


class OdomFrame:
    """A correction either moves the frame, so that the pose stays, or is eased in."""

    def __init__(self, state: EkfState) -> None:
        self._state = state
        self.reset()

    def reset(self) -> None:
        self.angle, self.rotation, self.origin = 0.0, np.eye(3), np.zeros(3)  # Of the world.
        self.lag = np.zeros(4)  # What the position and the heading have yet to take in.

    def pose(self) -> tuple[np.ndarray, np.ndarray]:
        """The IMU's position and attitude, were there no lag."""
        return _pose(self.rotation, self.origin, self._state.mean, self._state.rotations)

    def published(self) -> tuple[np.ndarray, np.ndarray]:
        position, rotation = self.pose()
        return position - self.lag[:3], exp(np.array([0.0, 0.0, -self.lag[3]])) @ rotation

    @contextmanager
    def easing(self) -> Iterator[None]:
        """Around whatever corrects the state."""
        before = self.pose()
        yield
        self.ease_from(*before)

    def ease_from(self, position: np.ndarray, rotation: np.ndarray) -> None:
        """`pose` has stepped from there."""
        _add_step(self.lag, position, rotation, *self.pose())

    def pin(self, slot: int, error: np.ndarray) -> None:
        """Before the state is corrected by `error`: that clone's pose shall stay."""
        self.angle, self.rotation, self.origin = _pinned(
            self.angle, self.rotation, self.origin, self._state.mean, error, clone_position(slot)
        )

    def drop_lag(self) -> None:
        """It would spoil the motion that an aid now gives."""
        position = self.published()[0]
        self.angle -= self.lag[3]
        self.rotation = exp(np.array([0.0, 0.0, self.angle]))
        self.origin, self.lag[:] = position - self.rotation @ self._state.part(POSITION), 0.0

    def merge(self) -> None:
        """Make it the filter's world. What it has been kept from stays in the covariance."""
        state, (position, _) = self._state, self.pose()
        apart, lag = np.r_[position - state.part(POSITION), self.angle], self.lag
        state.move_world(self.rotation, position, KEPT, apart)
        self.reset()
        self.lag = lag

    def hold_back(self, period: float) -> None:
        """Leave the last step out."""
        self.origin -= period * self.rotation @ self._state.part(VELOCITY)

    def advance(self, period: float, at_rest: bool) -> None:
        ease(self.lag, self._state.mean, period, at_rest)


_heading = compiled(heading)


@compiled
def _pose(
    turn: np.ndarray, origin: np.ndarray, mean: np.ndarray, rotations: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    return apply(turn, mean[POSITION : POSITION + 3]) + origin, product(turn, rotations[0])


@compiled
def _add_step(
    lag: np.ndarray, position: np.ndarray, rotation: np.ndarray, now: np.ndarray, turned: np.ndarray
) -> None:
    add(lag[:3], now - position, 1.0)
    angle = lag[3] + _heading(product(turned, rotation.T.copy()))
    lag[3] = angle - math.tau * round(angle / math.tau)


@compiled
def _pinned(
    angle: float,
    turn: np.ndarray,
    origin: np.ndarray,
    mean: np.ndarray,
    error: np.ndarray,
    first: int,
) -> tuple[float, np.ndarray, np.ndarray]:
    position, angle = mean[first : first + 3], angle - error[first - 1]
    stays, turn = apply(turn, position) + origin, exp(np.array((0.0, 0.0, angle)))
    return angle, turn, stays - apply(turn, position + error[first : first + 3])


@compiled
def ease(lag: np.ndarray, mean: np.ndarray, period: float, at_rest: bool) -> None:
    share = min(period / EASING, 1.0)
    lag[3] -= min(max(share * lag[3], -FASTEST_TURN * period), FASTEST_TURN * period)
    if not at_rest:  # A parked robot stays where it is.
        fastest = max(FASTEST, FASTEST_SHARE * length(mean[VELOCITY : VELOCITY + 3]))
        lag[:3] *= 1.0 - min(share, fastest * period / (length(lag[:3]) + 1e-12))
