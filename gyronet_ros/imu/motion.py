"""How freely the platform moves, told from the spectrum of its own acceleration.

A hand shakes fast and goes nowhere; a car keeps up an acceleration for many seconds. Each band's
power sets one noise of the tracker's model of the path: the faster ones those of the position and
the velocity, the slowest that of the acceleration.
"""

from typing import NamedTuple

import numpy as np

from gyronet_ros.imu.compiled import compiled
from gyronet_ros.imu.kalman import add
from gyronet_ros.imu.preintegration import Block
from gyronet_ros.imu.rotations import length
from gyronet_ros.imu.samples import GRAVITY
from gyronet_ros.imu.tracker_state import ACCEL_BIAS, ACCEL_SCALE, BODY_VELOCITY, GYRO_BIAS, THRUST

BAND_EDGES = (0.25, 0.75, 2.25, 6.75)  # s: the time constants of four low-passes in a row
INITIAL_POWERS = (0.06, 0.06, 0.03, 0.006)  # (m/s^2)^2
CALM_FORCE, SWING_SPEED = 0.6, 1.0  # m/s^2 from gravity; m/s, which times the rate accelerates
ATTACK, RELEASES = 0.2, (5.0, 5.0, 5.0, 40.0)  # s in which a band's power rises, and falls
RATE_MEMORY = 5.0  # s
LEAN_MEMORY = 1.5  # s after which drag has cancelled a multirotor's lean
# Noise densities, squared: a floor, then a factor for each band's power that counts.
POSITION_NOISE = (1e-5, 1.5e-3)
VELOCITY_NOISE = (1e-3, 0.05, 0.3)
ACCELERATION_NOISE = (1e-4, 0.3, 6.0)
LEAN_NOISE = 0.5  # Drag differs from one multirotor to the next.
# (rad/s)^2 about the level axes. A platform that tilts this much is no car, and what looks like
# its slow acceleration is rather the sensors' error.
TILTING = 0.01
# Nor can it keep up more than this, in (m/s^2)^2: in the slowest band, and below the one before.
# What remains is a slip of the tilt: turning that the gyro missed or made up.
SLOWEST_POWER, LASTING_POWER = 0.1, 0.01
SLIP_MEMORY, SLIP_TIME = 5.0, 1.0  # s in which that power falls, and the filter allows for it
UNSEEN_SLIP = 6.0  # The tilt's variance over what has shown of it: the low-passes lag.
LEVEL = 0.002  # One that tilts less than this accelerates without leaning.


class Motion(NamedTuple):
    smoothed: np.ndarray  # (4, 3): the acceleration after each low-pass, m/s^2
    powers: np.ndarray  # (4, 3): in the band above each
    rate: np.ndarray  # (3,): the last block's as measured, in the world frame like all of these
    rate_powers: np.ndarray  # (3,): mean squares; about the level axes, of the true rate
    rate_walks: np.ndarray  # (3,): how fast the rate has been changing, (rad/s)^2 a second
    lean: np.ndarray  # (3,): the acceleration that a multirotor's recent tilting would give
    rotation: np.ndarray  # (3, 3): the attitude at the last block's end
    forces: np.ndarray  # (4, 4): the force on the IMU's axes after each low-pass, and its weight
    lean_power: np.ndarray  # (1,): its mean square
    lasting: np.ndarray  # (2,): the level power after three low-passes, and what of it is a slip

    @property
    def slip(self) -> float:
        """The variance of a tilt that the filter has yet to take back, in rad^2."""
        return UNSEEN_SLIP * float(self.lasting[1]) / GRAVITY**2

    @property
    def unsettled(self) -> float:
        """How the acceleration has been changing, in m/s^2. Either frame may overstate it."""
        recent, earlier = (force[:3] / force[3] for force in self.forces[1:3])
        return min(length(recent - earlier), length(self.smoothed[1] - self.smoothed[2]))

    @property
    def lasting_power(self) -> float:
        """Of the level acceleration in the slowest band, on a platform that stays level."""
        return float(self.powers[-1, 0]) / (1.0 + float(self.rate_powers[0]) / LEVEL)

    @classmethod
    def initial(cls, rotation: np.ndarray) -> "Motion":
        powers = np.outer(INITIAL_POWERS, np.ones(3))
        rate, rate_powers, rate_walks, lean = np.zeros((4, 3))
        smoothed, forces, lean_power = np.zeros((4, 3)), np.zeros((4, 4)), np.zeros(1)
        return cls(
            smoothed,
            powers,
            rate,
            rate_powers,
            rate_walks,
            lean,
            rotation.copy(),
            forces,
            lean_power,
            np.zeros(2),
        )


def first_agitation(block: Block) -> float:
    """The squared acceleration to expect of a platform that is already moving at the start."""
    duration = float(block.measured[0])
    excess = abs(length(block.force) / duration - GRAVITY) - CALM_FORCE
    return max(excess, 0.0) ** 2 + SWING_SPEED**2 * float(block.turning[0]) / duration


@compiled
def observe_motion(
    motion: Motion,
    block: Block,
    rotation: np.ndarray,
    estimate: np.ndarray,
    turned_by: np.ndarray,
    tilt_variance: float,
    age: float,
) -> np.ndarray:
    """The squared noise densities of position, velocity, acceleration and attitude, each by axis.

    `estimate` must owe nothing to a model. A wrong one's drift would pass for acceleration, and so
    hide the evidence against it. `turned_by` is the estimate that the attitude has followed.
    `tilt_variance` is what the tracker already allows for, about both level axes together.
    """
    duration = block.measured[0]
    _observe_rates(motion, block, rotation, estimate, age)
    for axis in range(2):
        for bias in range(GYRO_BIAS, GYRO_BIAS + 3):
            apart = estimate[bias] - turned_by[bias]
            estimate[axis] -= block.rotation[axis, bias - GYRO_BIAS] * apart
    acceleration = np.empty(3)
    for axis in range(3):
        gained = block.force[axis]
        for other in range(3):
            turned = rotation[axis, other] - motion.rotation[axis, other]
            gained -= block.rotation[axis, other] * estimate[ACCEL_BIAS + other]
            gained -= turned * estimate[BODY_VELOCITY + other]
        acceleration[axis] = gained / duration - motion.lean[axis] * estimate[THRUST]
    acceleration[0] += GRAVITY * estimate[1]
    acceleration[1] -= GRAVITY * estimate[0]
    acceleration[2] -= GRAVITY * (1.0 + estimate[ACCEL_SCALE])
    _observe_bands(motion, acceleration, duration, age)
    _observe_slip(motion, duration)

    force = np.array((0.0, 0.0, 0.0, 1.0))
    add(force[:3], block.measured[4:], 1.0 / duration)
    for band, edge in enumerate(BAND_EDGES):
        gain = 1.0 - np.exp(-duration / edge)
        add(motion.forces[band], motion.forces[band], -gain)
        add(motion.forces[band], force, gain)
        force = motion.forces[band]

    noise, powers = np.empty((4, 3)), motion.powers
    like_a_car = 1.0 / (1.0 + motion.rate_powers[0] / TILTING)
    for axis in range(3):
        noise[0, axis] = POSITION_NOISE[0] + POSITION_NOISE[1] * powers[0, axis]
        noise[1, axis] = VELOCITY_NOISE[0] + VELOCITY_NOISE[1] * powers[1, axis]
        noise[1, axis] += VELOCITY_NOISE[2] * powers[2, axis]
        slow = ACCELERATION_NOISE[1] + ACCELERATION_NOISE[2] * like_a_car
        noise[2, axis] = ACCELERATION_NOISE[0] + slow * powers[3, axis]
        noise[2, axis] += LEAN_NOISE * motion.lean_power[0] * estimate[THRUST] ** 2 * (axis < 2)
        noise[3, axis] = max(motion.lasting[1] / GRAVITY**2 - tilt_variance, 0.0) / SLIP_TIME
    noise[3, 2] *= UNSEEN_SLIP  # A gyro that slips does so about the vertical too, and for good.
    return noise


@compiled
def follow_estimate(motion: Motion, rotation: np.ndarray, change: np.ndarray) -> None:
    """A correction of the tracker's own errors is no acceleration."""
    for smoothed in motion.smoothed:
        smoothed[0] += GRAVITY * change[1]
        smoothed[1] -= GRAVITY * change[0]
        smoothed[2] -= GRAVITY * change[ACCEL_SCALE]
        for axis in range(3):
            for other in range(3):
                smoothed[axis] -= rotation[axis, other] * change[ACCEL_BIAS + other]
                motion.rotation[axis, other] = rotation[axis, other]


@compiled
def _observe_rates(
    motion: Motion, block: Block, rotation: np.ndarray, estimate: np.ndarray, age: float
) -> None:
    duration = block.measured[0]
    gain, tilting = min(1.0, duration / min(age, RATE_MEMORY)), 0.0
    for axis in range(3):
        measured = bias = 0.0
        for other in range(3):
            measured += rotation[axis, other] * block.measured[1 + other] / duration
            bias += rotation[axis, other] * estimate[GYRO_BIAS + other]
        walk = (measured - motion.rate[axis]) ** 2 / duration if age > duration else 0.0
        motion.rate_walks[axis] += gain * (walk - motion.rate_walks[axis])
        motion.rate[axis] = measured
        tilting += 0.5 * (measured - bias) ** 2 * (axis < 2)
    for axis in range(3):
        power = tilting if axis < 2 else motion.rate[2] ** 2
        motion.rate_powers[axis] += gain * (power - motion.rate_powers[axis])
    kept, turned = np.exp(-duration / LEAN_MEMORY), block.rotated_rate
    motion.lean[0] = kept * motion.lean[0] + GRAVITY * turned[1]
    motion.lean[1] = kept * motion.lean[1] - GRAVITY * turned[0]
    motion.lean_power[0] += gain * (0.5 * length(motion.lean) ** 2 - motion.lean_power[0])


@compiled
def _observe_bands(motion: Motion, acceleration: np.ndarray, duration: float, age: float) -> None:
    for band in range(len(BAND_EDGES)):
        gain = max(1.0 - np.exp(-duration / BAND_EDGES[band]), duration / age)
        smoothed, powers = motion.smoothed[band], motion.powers[band]
        level = vertical = 0.0
        for axis in range(3):
            smoothed[axis] += gain * (acceleration[axis] - smoothed[axis])
            vertical = (acceleration[axis] - smoothed[axis]) ** 2
            level += 0.5 * vertical * (axis < 2)
            acceleration[axis] = smoothed[axis]
        for axis in range(3):
            change = (level if axis < 2 else vertical) - powers[axis]
            powers[axis] += change * min(1.0, duration / (ATTACK if change > 0 else RELEASES[band]))


@compiled
def _observe_slip(motion: Motion, duration: float) -> None:
    """Taken for acceleration, a wrong tilt would excuse itself, and stay for minutes."""
    allowance = 1.0 + (TILTING / (motion.rate_powers[0] + 1e-9)) ** 2
    for axis in range(2):
        motion.powers[-1, axis] = min(motion.powers[-1, axis], SLOWEST_POWER * allowance)
    change = 0.5 * length(motion.smoothed[2, :2]) ** 2 - motion.lasting[0]
    motion.lasting[0] += change * min(1.0, duration / (ATTACK if change > 0 else SLIP_MEMORY))
    motion.lasting[1] = max(motion.lasting[0] - LASTING_POWER * allowance, 0.0)
