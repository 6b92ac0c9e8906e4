"""Rest, told from a glide: a lift or a smooth robot at speed is as quiet as one that is parked.

Only the acceleration that began the glide shows it. A displacement network takes it for rest.
"""

from collections import deque

import numpy as np

from gyronet_ros.displacement.measurement import UPDATE_PERIOD
from gyronet_ros.ekf.state import POSITION, EkfState
from gyronet_ros.imu.kalman import (
    ACCEL_BIAS,
    ATTITUDE,
    GYRO_BIAS,
    VELOCITY,
    chi_square,
    observe,
    widen,
)
from gyronet_ros.imu.rest import Window
from gyronet_ros.imu.rotations import length, skew
from gyronet_ros.imu.samples import GRAVITY, SECOND

REST_SPEED, REST_SPREAD, REST_SIGMA = 0.3, 0.03, 0.01  # m/s
STEADY_FORCE = 0.015  # m/s^2, 1 sigma, of a window's mean with no acceleration
SMOOTH = 4e-3  # rad of jitter in the tilt: any step, and any start of a multirotor, has more.
SLOWEST_GLIDE = 0.15  # m/s
ROUGH_RIDE = 5.0  # s for which shaking must outlast quiet, before its end counts as a stop
LONGEST_PUSH = 10.0  # s of acceleration, after which the IMU alone is not to be trusted
NOTEWORTHY = 3.0  # s: a gentle take-off glides for less.
STRAIGHT = 0.03  # rad/s
ONSET = 10  # updates for which a start may have passed for rest


class Standstill:
    def __init__(self, gate: float) -> None:
        self._gate = gate
        self.smooth = False  # Whether the motion has been so since the last rest.
        self.inertial = False  # Whether a displacement of zero says nothing.
        self._top_speed = self._roughness = self._pushed = self._glided = 0.0
        self._corrections: deque[np.ndarray] = deque(maxlen=ONSET)

    @property
    def gliding(self) -> bool:
        return self._top_speed > 0.0

    @property
    def warning(self) -> str:
        if self._glided < NOTEWORTHY:
            return ""
        return "moving too smoothly for the displacement model: the speed is the IMU's alone"

    def follow(self, state: EkfState, window: Window, humming: bool) -> None:
        """A vehicle that is `humming` along is known not to glide."""
        velocity = state.part(VELOCITY)
        self.smooth &= window.tilt_jitter < SMOOTH and self._pushed < LONGEST_PUSH and not humming
        starting = self.smooth and not self.gliding and window.quiet
        self.inertial = self.gliding or (starting and not self._is_steady(state, window))
        self._glided = self._glided + UPDATE_PERIOD / SECOND if self.gliding else 0.0
        if not self.smooth:
            self._top_speed = self._roughness = self._pushed = 0.0
        elif self.gliding or (length(velocity) > SLOWEST_GLIDE and not self._may_be_zero(state)):
            self._top_speed = max(self._top_speed, length(velocity))
            self._roughness += (-1.0 if window.quiet else 1.0) * UPDATE_PERIOD / SECOND
            self._roughness = min(max(self._roughness, 0.0), 2 * ROUGH_RIDE)

    def allows_rest(self, state: EkfState, window: Window) -> bool:
        velocity = state.part(VELOCITY)
        if self.gliding:
            slowed = length(velocity) < 0.5 * self._top_speed or self._roughness > ROUGH_RIDE
            return slowed and self._may_be_zero(state) and self._is_steady(state, window)
        if length(velocity[:2]) > REST_SPEED or not self._may_be_zero(state):
            return False
        # Even braking is quiet too. A wrong tilt can't feign it for long: the speed would reverse.
        braking = velocity @ state.acceleration(window.mean[3:]) < 0.0
        return not (self.smooth or braking) or self._is_steady(state, window)

    def observe_rest(self, state: EkfState, error: np.ndarray) -> None:
        """In the IMU's frame, where a velocity of zero says nothing about the heading."""
        velocity, rows = state.part(VELOCITY), np.zeros((3, len(error)))
        rows[:, VELOCITY : VELOCITY + 3] = np.eye(3)
        rows[:2, ATTITUDE + 2] = velocity[1], -velocity[0]
        for row, value in zip(rows, velocity, strict=True):
            observe(state.covariance, error, row, -value, REST_SIGMA**2)
        if self.smooth and not self.gliding:
            self._corrections.append(error[:POSITION].copy())
        self.smooth = True
        self._top_speed = self._roughness = self._pushed = 0.0

    def leave_rest(self, state: EkfState) -> None:
        """The last updates held a start at zero speed: take them back."""
        if len(self._corrections) == ONSET:
            error = np.zeros(len(state.mean))
            error[:POSITION] = -np.sum(self._corrections, axis=0)
            state.correct(error)
            widen(state.covariance, VELOCITY, (2 * REST_SIGMA) ** 2)
        self._corrections.clear()

    def observe_glide(self, state: EkfState, window: Window, error: np.ndarray) -> bool:
        """A steady force is gravity, which keeps the tilt from pulling the speed away."""
        straight = length(window.mean[:3] - state.part(GYRO_BIAS)) < STRAIGHT
        if not (self.gliding and straight and self._is_steady(state, window)):
            self._pushed += self.gliding * UPDATE_PERIOD / SECOND
            return False
        self._pushed = 0.0
        acceleration, rows = _acceleration(state, window)
        variance = (STEADY_FORCE if window.quiet else 3 * STEADY_FORCE) ** 2
        for row, value in zip(rows, acceleration, strict=True):
            observe(state.covariance, error, row, value, variance * SECOND / UPDATE_PERIOD)
        return True

    def _may_be_zero(self, state: EkfState) -> bool:
        spread = state.block(VELOCITY) + np.eye(3) * REST_SPREAD**2
        return chi_square(state.part(VELOCITY), spread) <= self._gate

    def _is_steady(self, state: EkfState, window: Window) -> bool:
        acceleration, rows = _acceleration(state, window)
        spread = rows @ state.covariance @ rows.T + np.eye(3) * STEADY_FORCE**2
        return chi_square(acceleration, spread) <= self._gate


def _acceleration(state: EkfState, window: Window) -> tuple[np.ndarray, np.ndarray]:
    """The window's mean in the world frame, and how the state's errors would give it."""
    rotation, weight = state.rotations[0], np.array([0.0, 0.0, GRAVITY])
    rows = np.zeros((3, len(state.mean)))
    rows[:, ATTITUDE : ATTITUDE + 3], rows[:, ACCEL_BIAS : ACCEL_BIAS + 3] = skew(weight), rotation
    return state.acceleration(window.mean[3:]), rows
