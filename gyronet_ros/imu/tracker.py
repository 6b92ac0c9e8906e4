"""Attitude and gyro bias from rest and gravity, with no model and no reference.

An error-state Kalman filter integrates the accelerometer in the world frame and assumes only
that the velocity stays bounded. A tilt makes it run away, and a bias makes the tilt grow.
Shaking shifts a MEMS gyro's bias, so what a rest shows is not quite the bias in flight: the
filter keeps that shift as a state of its own.
"""

from dataclasses import dataclass, field

import numpy as np

from gyronet_ros.imu import rest, rotations, vibration
from gyronet_ros.imu.compiled import compiled
from gyronet_ros.imu.kalman import (
    ACCEL_BIAS,
    ATTITUDE,
    GYRO_BIAS,
    VELOCITY,
    add,
    bias_variance,
    forget,
    observe_state,
    place,
    unlearn_bias,
    widen,
)
from gyronet_ros.imu.rotations import apply, exp, length, product, skew
from gyronet_ros.imu.samples import GRAVITY, SECOND
from gyronet_ros.imu.stream import Accepted, Continuity
from gyronet_ros.settings import Settings, number

SHIFT, STATES = 12, 15
INITIAL_TILT = 0.3  # rad
INITIAL_SPEED = 1.0  # m/s
RUNAWAY_SPEED = 100.0  # m/s: no vehicle, but a tilt too large to recover from
ACCEL_BIAS_SIGMA = 0.1  # m/s^2
ACCEL_BIAS_WALK = 1e-3  # m/s^2/sqrt(s)
ACCEL_NOISE = 0.01  # m/s^2/sqrt(Hz)
SHIFT_SIGMA = 5e-4  # rad/s
SPEED_MEMORY = 0.3  # s. The faster the IMU has seemed to move, the less its velocity says.
ROTATION_NOISE = 3e-4  # sqrt(s): attitude noise per rate of turn, from scale errors
KNOWN_BIAS = 0.003  # rad/s, 1 sigma. Until then only a rest teaches the bias about the vertical.
NO_OFFSET = np.zeros(3)


@dataclass(frozen=True)
class TrackerSettings(Settings):
    gyro_noise_density: float = number(3e-4, 1e-6, 0.1, "Gyro white noise, rad/s/sqrt(Hz)")
    gyro_random_walk: float = number(4e-5, 1e-8, 0.01, "Drift of the gyro's bias, rad/s^2/sqrt(Hz)")
    initial_bias: float = number(
        0.01,
        1e-6,
        1.0,
        "Gyro bias to expect without a model, 1 sigma, rad/s; a model knows its own",
    )
    velocity_noise: float = number(
        0.3,
        1e-3,
        100.0,
        "How freely the vehicle changes speed, m/s*sqrt(s); higher trusts the gyro",
    )
    latency: float = number(
        0.003, 0.0, 0.1, "How far the IMU's filter delays its samples, s; used without a model"
    )
    slowest_turn: float = number(
        0.005, 0.0, 1.0, "A steady turn this far from the known bias is never taken for rest, rad/s"
    )


@dataclass(frozen=True)
class BiasPrior:
    """What training has shown of the bias that is left after a model's correction."""

    sigma: np.ndarray  # rad/s, at the usual level of vibration
    usual_vibration: float = 0.0  # on the scale of `vibration.level`
    vibration_shift: np.ndarray = field(default_factory=lambda: np.zeros(3))  # rad/s from 0 to 1


class AttitudeTracker:
    def __init__(self, settings: TrackerSettings, prior: BiasPrior | None = None) -> None:
        self._prior = prior or BiasPrior(np.full(3, settings.initial_bias))
        self._tuning = np.array(
            [
                settings.gyro_noise_density,
                settings.gyro_random_walk,
                settings.velocity_noise,
                settings.slowest_turn,
                *self._prior.sigma,
            ]
        )
        self.rotation_world_imu = np.eye(3)
        self.covariance = np.zeros((STATES, STATES))
        self.at_rest = False
        self._state = np.zeros(STATES)  # Laid out like the error state; the attitude is apart.
        self._block = np.zeros(_BLOCK_SIZE)
        self._initial_bias = settings.initial_bias
        self._window = rest.new_window()
        self._stamp = 0

    @property
    def bias(self) -> np.ndarray:
        return self._state[GYRO_BIAS : GYRO_BIAS + 3]

    @property
    def attitude_covariance(self) -> np.ndarray:
        """About the world's fixed axes, in rad^2."""
        return self.covariance[:3, :3]

    @property
    def bias_covariance(self) -> np.ndarray:
        return self.covariance[GYRO_BIAS : GYRO_BIAS + 3, GYRO_BIAS : GYRO_BIAS + 3]

    @property
    def accel_bias(self) -> np.ndarray:
        return self._state[ACCEL_BIAS : ACCEL_BIAS + 3]

    @property
    def velocity(self) -> np.ndarray:
        """In the world frame. Only its fast part is real: the slow part is assumed to be zero."""
        return self._state[VELOCITY : VELOCITY + 3]

    def update(self, accepted: Accepted, offset: np.ndarray = NO_OFFSET) -> None:
        """`offset` is the part of the sample's rate that a model added as its guess of the bias."""
        stamp, sample, continuity, _, doubt = accepted
        if continuity is Continuity.NEXT:
            if doubt:
                widen(self.covariance, ATTITUDE, min(doubt.attitude_variance, 1.0))
                widen(self.covariance, VELOCITY, doubt.velocity_variance)
            verdict = _advance(
                self.rotation_world_imu,
                self._state,
                self.covariance,
                self._block,
                self._window,
                self._tuning,
                sample,
                offset,
                (stamp - self._stamp) / SECOND,
            )
            if verdict != _UNDECIDED:
                self.at_rest = verdict == _AT_REST
            if verdict == _LOST:
                self._relevel(sample, offset, unseen=1.0)
        elif continuity is Continuity.GAP:
            self._relevel(sample, offset, unseen=(stamp - self._stamp) / SECOND)
        else:
            self.rotation_world_imu, self._state = np.eye(3), np.zeros(STATES)
            self._state[SHIFT:] = self._prior.vibration_shift
            deviations = np.repeat([0.0, 0.0, 0.0, ACCEL_BIAS_SIGMA, SHIFT_SIGMA], 3)
            deviations[GYRO_BIAS : GYRO_BIAS + 3] = self._prior.sigma
            self.covariance = np.diag(deviations**2)
            self._block[_POWER], self._block[_LEVEL] = 0.0, self._prior.usual_vibration
            self._block[_UNKNOWN_BIAS] = self._initial_bias
            self._relevel(sample, offset, unseen=0.0)
        self._stamp = stamp

    def _relevel(self, sample: np.ndarray, offset: np.ndarray, unseen: float) -> None:
        """Take the tilt from this sample. Heading and biases stay, less sure by the time unseen."""
        up = self.rotation_world_imu @ sample[3:]
        self.rotation_world_imu = rotations.levelled(up) @ self.rotation_world_imu
        heading_sigma = np.sqrt(self.covariance[2, 2] + 1e-8) + 0.5 * unseen
        forget(self.covariance, ATTITUDE, 2, INITIAL_TILT)
        forget(self.covariance, ATTITUDE + 2, 1, float(min(heading_sigma, np.pi)))
        forget(self.covariance, VELOCITY, 3, INITIAL_SPEED)
        self.bias_covariance[...] += np.eye(3) * self._tuning[1] ** 2 * min(unseen, 3600.0)
        self._state[VELOCITY : VELOCITY + 3] = 0.0
        self._window[:], self._block[:_POWER], self.at_rest = 0.0, 0.0, False
        self._block[_LAST : _LAST + 6], self._block[_OFFSET : _OFFSET + 3] = sample, offset


# What `_advance` sums between two corrections, then what it keeps across them.
_DURATION, _INTEGRAL, _FORCE, _ROTATION, _TURNING = 0, 1, 7, 10, 19
_LAST, _OFFSET, _SPEED, _POWER, _LEVEL, _UNKNOWN_BIAS, _BLOCK_SIZE = 20, 26, 29, 30, 31, 32, 33
_UNDECIDED, _MOVING, _AT_REST, _LOST = range(4)


@compiled
def _advance(
    rotation: np.ndarray,
    state: np.ndarray,
    covariance: np.ndarray,
    block: np.ndarray,
    window: np.ndarray,
    tuning: np.ndarray,
    sample: np.ndarray,
    offset: np.ndarray,
    period: float,
) -> int:
    """Integrate one sample; correct the state once a block is full."""
    middle = 0.5 * (sample + block[_LAST : _LAST + 6])
    rate = middle[:3] - state[GYRO_BIAS : GYRO_BIAS + 3]
    place(rotation, 0, 0, product(rotation, exp(rate * period)))
    block[_DURATION] += period
    block[_TURNING] += length(rate) ** 2 * period
    add(block[_INTEGRAL : _INTEGRAL + 6], middle, period)
    add(block[_INTEGRAL : _INTEGRAL + 3], offset, -period)
    add(block[_FORCE : _FORCE + 3], apply(rotation, sample[3:] - state[ACCEL_BIAS:SHIFT]), period)
    add(block[_ROTATION:_TURNING], rotation.ravel(), period)
    block[_POWER] = vibration.power(block[_POWER], block[_LAST : _LAST + 6], sample, period)
    for index in range(6):
        block[_LAST + index] = sample[index]
    if block[_DURATION] < rest.BLOCK - 1e-4:
        return _UNDECIDED

    _predict(state, covariance, block, tuning)
    error = _follow_offset(state, covariance, block, tuning, offset)
    rest.add_block(window, block[:_FORCE])
    at_rest, mean, jitter = rest.examine(window)
    if at_rest:
        add(mean[:3], offset, 1.0)
        bias = state[GYRO_BIAS : GYRO_BIAS + 3]
        at_rest = rest.observe_bias(
            covariance, error, bias, mean, jitter, tuning[0], tuning[3], block[_UNKNOWN_BIAS]
        )
    if at_rest:
        block[_UNKNOWN_BIAS] = 0.0
    velocity = state[VELOCITY : VELOCITY + 3]
    block[_SPEED] += 0.2 * block[_DURATION] * (length(velocity) ** 2 - block[_SPEED])
    speed_squared = max(block[_SPEED], length(velocity) ** 2)
    variance = (tuning[2] ** 2 + SPEED_MEMORY * speed_squared) / block[_DURATION]
    unknown, by_rest = bias_variance(covariance, rotation[2]), error.copy()
    for axis in range(3):
        observe_state(covariance, error, VELOCITY + axis, -velocity[axis], variance)
    if unknown > KNOWN_BIAS**2:
        add(error, by_rest, -1.0)
        unlearn_bias(covariance, error, rotation[2], unknown)
        add(error, by_rest, 1.0)

    place(rotation, 0, 0, product(exp(error[:3]), rotation))
    add(state[3:], error[3:], 1.0)
    block[:_LAST] = 0.0
    if not length(velocity) < RUNAWAY_SPEED:
        return _LOST
    return _AT_REST if at_rest else _MOVING


@compiled
def _predict(
    state: np.ndarray, covariance: np.ndarray, block: np.ndarray, tuning: np.ndarray
) -> None:
    duration, force = block[_DURATION], block[_FORCE : _FORCE + 3]
    add(state[VELOCITY : VELOCITY + 3], force, 1.0)
    state[VELOCITY + 2] -= GRAVITY * duration
    transition = np.eye(STATES)
    shaken = vibration.level(block[_POWER]) - block[_LEVEL]
    block[_LEVEL] += shaken
    add(state[GYRO_BIAS : GYRO_BIAS + 3], state[SHIFT:], shaken)
    place(transition, GYRO_BIAS, SHIFT, np.eye(3) * shaken)
    swept = (-block[_ROTATION:_TURNING]).reshape(3, 3)
    place(transition, ATTITUDE, GYRO_BIAS, swept)
    place(transition, VELOCITY, ACCEL_BIAS, swept)
    # Gravity in place of the measured force, whose noise would seem to reveal the heading.
    place(transition, VELOCITY, ATTITUDE, skew(np.array((0.0, 0.0, -GRAVITY * duration))))
    spread = product(transition, product(transition, covariance).T.copy())
    place(covariance, 0, 0, 0.5 * (spread + spread.T))
    turning = ROTATION_NOISE**2 * block[_TURNING]
    for axis in range(3):
        covariance[axis, axis] += tuning[0] ** 2 * duration + turning
        covariance[GYRO_BIAS + axis, GYRO_BIAS + axis] += tuning[1] ** 2 * duration
        covariance[VELOCITY + axis, VELOCITY + axis] += ACCEL_NOISE**2 * duration
        covariance[ACCEL_BIAS + axis, ACCEL_BIAS + axis] += ACCEL_BIAS_WALK**2 * duration


@compiled
def _follow_offset(
    state: np.ndarray,
    covariance: np.ndarray,
    block: np.ndarray,
    tuning: np.ndarray,
    offset: np.ndarray,
) -> np.ndarray:
    """A model's new guess moves the prior, and so counts only where the filter knows no better."""
    error = np.zeros(STATES)
    for axis in range(3):
        change = offset[axis] - block[_OFFSET + axis]
        block[_OFFSET + axis] = offset[axis]
        state[GYRO_BIAS + axis] += change
        column = covariance[GYRO_BIAS + axis]
        prior = max(tuning[4 + axis] ** 2, column[GYRO_BIAS + axis])
        add(error[GYRO_BIAS : GYRO_BIAS + 3], column[GYRO_BIAS : GYRO_BIAS + 3], -change / prior)
    return error
