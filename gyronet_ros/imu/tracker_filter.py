"""The tracker's Kalman filter. Its prior is wide enough for any IMU; `grades` narrows the result.

It integrates the accelerometer in the world frame, and assumes only that the IMU stays near a path
that is as smooth as `motion` finds it. A tilt makes it run away, and a bias makes the tilt grow.
"""

import numpy as np

from gyronet_ros.imu import grades
from gyronet_ros.imu.compiled import compiled, vectorised
from gyronet_ros.imu.kalman import add, observe, widen
from gyronet_ros.imu.motion import Motion
from gyronet_ros.imu.preintegration import Block
from gyronet_ros.imu.samples import GRAVITY
from gyronet_ros.imu.tracker_state import (
    ACCEL_BIAS,
    ACCEL_SCALE,
    ATTITUDE,
    BODY_VELOCITY,
    ESTIMATED,
    GYRO_BIAS,
    GYRO_MATRIX,
    LEVER_ARM,
    POSITION,
    STATES,
    THRUST,
    TURN_ON_BIAS,
    VELOCITY,
    VIBRATION_SHIFT,
)

# Priors, 1 sigma.
ANY_TILT, ANY_SPEED, ANY_POSITION = 1.0, 1.2, 1.0  # rad, m/s, m
FIRST_ACCELERATION = 0.4  # m/s^2
BODY_SPEED, BODY_SPEED_MEMORY = 0.35, 30.0  # m/s, and s in which it changes by as much
ANY_THRUST, ANY_ARM = 0.2, 0.2  # 1, m
ANY_SHIFT, MODELLED_SHIFT = 1.5e-3, 3e-4  # rad/s
ROTATION_NOISE = 4e-4  # sqrt(s): attitude noise per rate of turn
ACCEL_BIAS_WALK = 1e-3  # m/s^2/sqrt(s)
TURNING = 0.01  # (rad/s)^2: below it the body's velocity doesn't show, and so isn't let go.
# A platform's turns tend to cancel: about the level axes always, about the vertical not for long.
TILT_CORRELATION, YAW_CORRELATION, YAW_PATIENCE = 0.7, 4.0, 13.0  # s

_MOVING = (ATTITUDE, GYRO_BIAS, VELOCITY, POSITION)  # The states that others drive.


def initial_covariance(shift_sigma: float) -> np.ndarray:
    sigmas = np.zeros(STATES)
    sigmas[ATTITUDE : ATTITUDE + 2], sigmas[THRUST] = ANY_TILT, ANY_THRUST
    for first, widest in grades.WIDEST.items():
        sigmas[first : first + len(widest)] = widest
    for first, sigma in (
        (BODY_VELOCITY, BODY_SPEED),
        (VIBRATION_SHIFT, shift_sigma),
        (VELOCITY, ANY_SPEED),
        (POSITION, ANY_POSITION),
        (LEVER_ARM, ANY_ARM),
    ):
        sigmas[first : first + 3] = sigma
    root = np.diag(sigmas)
    root[GYRO_BIAS : GYRO_BIAS + 3] = root[TURN_ON_BIAS : TURN_ON_BIAS + 3]
    return root @ root.T


@compiled
def predict(
    mean: np.ndarray,
    covariance: np.ndarray,
    estimate: np.ndarray,
    block: Block,
    lean: np.ndarray,
    shaken: float,
) -> None:
    """`shaken` is the change of the vibration's level. The attitude has turned by `estimate`."""
    duration = block.measured[0]
    effects, driven = np.zeros((STATES, STATES)), np.zeros(STATES)  # The transition, less identity.
    for axis in range(3):
        turning, speeding = effects[ATTITUDE + axis], effects[VELOCITY + axis]
        for other in range(3):
            swept = block.rotation[axis, other]
            for measured in range(3):
                factor = estimate[GYRO_MATRIX + 3 * other + measured] + (other == measured)
                turning[GYRO_BIAS + measured] -= swept * factor
            speeding[ACCEL_BIAS + other] = effects[POSITION + axis, BODY_VELOCITY + other] = -swept
        add(turning[GYRO_MATRIX : GYRO_MATRIX + 9], block.large_turns[axis], 1.0)
        for state in range(GYRO_BIAS, ESTIMATED):
            driven[ATTITUDE + axis] -= turning[state] * estimate[state]
        speeding[THRUST] = -lean[axis] * duration
        driven[VELOCITY + axis] = block.force[axis]
        effects[POSITION + axis, VELOCITY + axis] = duration
        effects[GYRO_BIAS + axis, VIBRATION_SHIFT + axis] = shaken
    # Gravity in place of the measured force, whose noise would seem to reveal the heading.
    weight = GRAVITY * duration
    effects[VELOCITY + 2, ACCEL_SCALE] = -weight
    driven[VELOCITY + 2] -= weight
    _couple(effects, driven, VELOCITY, ATTITUDE + 1, weight)
    _couple(effects, driven, VELOCITY + 1, ATTITUDE, -weight)
    # Without this, a lean would seem to tell the accelerometer's bias from a tilt.
    for axis in range(2):
        level = block.force[axis]
        for other in range(3):
            level -= block.rotation[axis, other] * estimate[ACCEL_BIAS + other]
        _couple(effects, driven, VELOCITY + 2, ATTITUDE + 1 - axis, level if axis else -level)
    for axis in range(3):
        _couple(effects, driven, POSITION + axis, VELOCITY + axis, duration)
    _transform(mean, covariance, effects)
    add(mean, driven, 1.0)


@compiled
def _couple(effects: np.ndarray, driven: np.ndarray, to: int, source: int, factor: float) -> None:
    """`source` drives `to`, and on average half of its change within the block does too."""
    add(effects[to], effects[source], 0.5 * factor)
    driven[to] += 0.5 * factor * driven[source]
    effects[to, source] = factor


@vectorised
def _transform(mean: np.ndarray, covariance: np.ndarray, effects: np.ndarray) -> None:
    rows, change = np.zeros((STATES, STATES)), np.zeros(STATES)
    for first in _MOVING:
        for state in range(first, first + 3):
            for other in range(STATES):
                if effects[state, other] != 0.0:
                    change[state] += effects[state, other] * mean[other]
                    add(rows[state], covariance[other], effects[state, other])
    for first in _MOVING:
        for state in range(first, first + 3):
            for second in _MOVING:
                for other in range(second, second + 3):
                    both = 0.0
                    for inner in range(STATES):
                        both += rows[state, inner] * effects[other, inner]
                    covariance[state, other] += 0.5 * both
                    covariance[other, state] += 0.5 * both
            for other in range(STATES):
                covariance[state, other] += rows[state, other]
                covariance[other, state] += rows[state, other]
    add(mean, change, 1.0)


@compiled
def add_noise(
    covariance: np.ndarray, block: Block, path: np.ndarray, gyro_noise: np.ndarray, bias_walk: float
) -> None:
    """`path` is what `observe_motion` gives, and `gyro_noise` what `squared_densities` does."""
    duration, turning = block.measured[0], block.turning[0]
    for row in range(3):
        for column in range(3):
            for axis in range(3):
                both = block.rotation[row, axis] * block.rotation[column, axis] / duration
                covariance[ATTITUDE + row, ATTITUDE + column] += both * gyro_noise[axis]
    widen(covariance, ATTITUDE, ROTATION_NOISE**2 * turning)
    widen(covariance, GYRO_BIAS, bias_walk**2 * duration)
    widen(covariance, ACCEL_BIAS, ACCEL_BIAS_WALK**2 * duration)
    seen = min(duration, turning / TURNING)
    widen(covariance, BODY_VELOCITY, BODY_SPEED**2 * seen / BODY_SPEED_MEMORY)
    for axis in range(3):
        covariance[POSITION + axis, POSITION + axis] += path[1, axis] * duration
        covariance[VELOCITY + axis, VELOCITY + axis] += path[2, axis] * duration
        covariance[ATTITUDE + axis, ATTITUDE + axis] += path[3, axis] * duration


@compiled
def observe_path(
    mean: np.ndarray, covariance: np.ndarray, rotation: np.ndarray, variances: np.ndarray
) -> None:
    """The IMU is on the path, but for its lever arm."""
    for axis in range(3):
        row = np.zeros(STATES)
        row[POSITION + axis] = 1.0
        add(row[LEVER_ARM : LEVER_ARM + 3], rotation[axis], -1.0)
        observe(covariance, mean, row, 0.0, variances[axis])


@compiled
def observe_first_force(
    mean: np.ndarray, covariance: np.ndarray, block: Block, agitation: float
) -> None:
    """With nothing else to go by, the force is gravity, and what a bend adds."""
    duration = block.measured[0]
    for axis in range(2):
        row = np.zeros(STATES)
        row[ATTITUDE + 1 - axis] = GRAVITY if axis else -GRAVITY
        add(row[ACCEL_BIAS : ACCEL_BIAS + 3], block.rotation[axis], 1.0 / duration)
        turned = block.rotated_rate[2] / duration**2 * (1.0 if axis else -1.0)
        add(row[BODY_VELOCITY : BODY_VELOCITY + 3], block.rotation[1 - axis], turned)
        observe(
            covariance, mean, row, block.force[axis] / duration, FIRST_ACCELERATION**2 + agitation
        )


@compiled
def observe_mean_rate(
    mean: np.ndarray,
    covariance: np.ndarray,
    estimate: np.ndarray,
    rotation: np.ndarray,
    motion: Motion,
    duration: float,
    age: float,
    about_vertical: bool,
) -> None:
    """The measured rate is the bias, give or take how much the platform has been turning."""
    for axis in range(3 if about_vertical else 2):
        row, rate = np.zeros(STATES), motion.rate[axis]
        add(row[GYRO_BIAS : GYRO_BIAS + 3], rotation[axis], 1.0)
        if axis < 2:
            for other in range(3):
                rate -= rotation[axis, other] * estimate[GYRO_BIAS + other]
            density = TILT_CORRELATION * (max(motion.rate_powers[axis], rate**2) + 1e-6)
        else:
            density = YAW_CORRELATION * (max(motion.rate_powers[axis], rate**2) + 1e-4)
            density *= 1.0 + (age / YAW_PATIENCE) ** 2
        observe(covariance, mean, row, motion.rate[axis], density / duration)
