"""The EKF's mean and covariance, and the linear algebra on them.

The error state is attitude (in the world frame), gyro bias, velocity, accelerometer bias,
position and the displacements' persistent error; then an attitude and a position for each clone,
and for each aid's anchor; then a remounted IMU's offset, a rolling vehicle's states, and each aid's
calibration.
"""

import numpy as np

from gyronet_ros.imu.compiled import compiled, vectorised
from gyronet_ros.imu.kalman import (
    ACCEL_BIAS,
    ATTITUDE,
    GYRO_BIAS,
    VELOCITY,
    add,
    forget,
    place,
    widen,
)
from gyronet_ros.imu.rotations import apply, exp, heading, length, product, skew
from gyronet_ros.imu.samples import GRAVITY

POSITION, PERSISTENT, CORE = 12, 15, 18
CLONE, ROLLING_STATES, AID_CALIBRATION = 6, 13, 10
KEPT = np.diag(np.full(4, np.inf))  # For `move_world`: nothing new is known.


def clone_position(slot: int) -> int:
    """Where a clone's position begins in the state; its attitude comes just before."""
    return CORE + CLONE * slot + 3


class EkfState:
    def __init__(self, clones: int, aids: int = 0, rolls: bool = False) -> None:
        self.clones, self.aids, poses = clones, aids, clones + aids
        self.offset = CORE + CLONE * poses  # Where the offset of a remounted IMU begins.
        self.rolling, self.rolls = self.offset + 3, rolls
        size = self.rolling + ROLLING_STATES * rolls + AID_CALIBRATION * aids
        self.mean = np.zeros(size)  # Laid out like the error state; the attitudes are apart.
        self.rotations = np.tile(np.eye(3), (1 + poses, 1, 1))  # The present comes first.
        self.inertial = np.zeros((2, 3))  # A position and a velocity that are never corrected.
        self.covariance = np.zeros((size, size))
        # What the clones' cross terms are still owed: they are needed at 20 Hz, not per sample.
        self.transition = np.eye(CORE)
        self.turned = 0.0  # rad, by which the world has been turned in all
        self.accel_scale = 1.0  # By which the force reads too high. It is not estimated here.
        self.positions = [POSITION, *map(clone_position, range(poses))]

    def aid_calibration(self, index: int) -> int:
        return len(self.mean) - AID_CALIBRATION * (index + 1)

    def part(self, first: int) -> np.ndarray:
        return self.mean[first : first + 3]

    def block(self, first: int) -> np.ndarray:
        return self.covariance[first : first + 3, first : first + 3]

    def acceleration(self, force: np.ndarray) -> np.ndarray:
        """In the world frame, were the accelerometer to read that."""
        force = force / self.accel_scale - self.part(ACCEL_BIAS)
        return self.rotations[0] @ force - np.array([0.0, 0.0, GRAVITY])

    def own_velocity(self) -> tuple[np.ndarray, np.ndarray]:
        """Along the IMU's axes, where the heading's error is no part of it; and its Jacobian."""
        turn, velocity = self.rotations[0].T, self.part(VELOCITY)
        rows = np.zeros((3, len(self.mean)))
        rows[:, ATTITUDE : ATTITUDE + 3] = turn @ skew(velocity)
        rows[:, VELOCITY : VELOCITY + 3] = turn
        return turn @ velocity, rows

    def settle(self) -> None:
        """Must come between `propagate` and anything that reads the clones' cross terms."""
        _settle(self.covariance, self.transition)

    def propagate(self, sample: np.ndarray, period: float, noise: np.ndarray) -> None:
        if self.accel_scale != 1.0:
            sample = np.concatenate((sample[:3], sample[3:] / self.accel_scale))
        _propagate(
            self.rotations[0],
            self.mean,
            self.inertial,
            self.covariance,
            self.transition,
            sample,
            period,
            noise,
        )

    def glide(self, period: float, turn: np.ndarray, force: float) -> None:
        """Across a gap in which the IMU has turned so, with an acceleration of that sigma."""
        self.settle()
        rotation, velocity = self.rotations[0] @ turn, self.part(VELOCITY).copy()
        steered = exp(np.array([0.0, 0.0, heading(rotation @ self.rotations[0].T)])) @ velocity
        self.rotations[0], self.part(VELOCITY)[:] = rotation, steered
        self.part(POSITION)[:] += 0.5 * period * (velocity + steered)
        position, speed = (slice(first, first + 3) for first in (POSITION, VELOCITY))
        self.covariance[position] += period * self.covariance[speed]
        self.covariance[:, position] += period * self.covariance[:, speed]
        effect = np.zeros((len(self.mean), 3))
        effect[position], effect[speed] = 0.5 * period**2 * np.eye(3), period * np.eye(3)
        self.covariance += force**2 * effect @ effect.T

    def take_motion(self, other: "EkfState") -> None:
        """Its attitude, velocity and biases, which then owe nothing to the other states."""
        self.settle()
        heading_variance = max(each.covariance[2, 2] for each in (self, other))
        self.rotations[0], self.mean[:POSITION] = other.rotations[0], other.mean[:POSITION]
        forget(self.covariance, 0, POSITION, 0.0)
        self.covariance[:POSITION, :POSITION] = other.covariance[:POSITION, :POSITION]
        self.covariance[2, 2] = heading_variance

    def clone(self, slot: int) -> None:
        self.settle()
        _clone(self.rotations, self.mean, self.covariance, slot)

    def displacement(self, start: int, end: int) -> tuple[np.ndarray, np.ndarray]:
        """From one clone to another, in the frame of the first; and its Jacobian."""
        first, last = clone_position(start), clone_position(end)
        rotation_start_world = self.rotations[1 + start].T
        change = self.part(last) - self.part(first)
        jacobian = np.zeros((3, len(self.mean)))
        jacobian[:, first - 3 : first] = rotation_start_world @ skew(change)
        jacobian[:, first : first + 3] = -rotation_start_world
        jacobian[:, last : last + 3] = rotation_start_world
        return rotation_start_world @ change, jacobian

    def correct(self, error: np.ndarray) -> None:
        _correct(self.rotations, self.mean, self.covariance, error, self.clones)

    def carry_heading(self, heading_at: int, error: np.ndarray) -> None:
        """Before `correct`: what it does for the IMU's heading, for that of an aid's frame.

        Or noisy corrections of the velocity and the tilt would pass for manoeuvres, which show it.
        """
        turned, covariance = np.zeros(len(error)), self.covariance
        clones = [first - 3 for first in self.positions[1 : 1 + self.clones]]
        firsts = np.array([ATTITUDE, VELOCITY, *clones, *self.positions])
        turned[firsts], turned[firsts + 1] = -error[firsts + 1], error[firsts]
        cross = covariance[heading_at] - covariance[ATTITUDE + 2]
        cross += 0.5 * (cross[heading_at] - cross[ATTITUDE + 2]) * turned
        added = np.outer(turned, cross)
        covariance += added + added.T

    def detach_heading(self) -> None:
        """It stays as unsure, but no longer goes with the gyro's bias. Once it is off by radians,
        the least error of linearisation would seem to show it, and so that bias."""
        known = KEPT.copy()
        known[3, 3] = self.covariance[ATTITUDE + 2, ATTITUDE + 2]
        self.move_world(np.eye(3), self.part(POSITION).copy(), known)

    def move_world(
        self,
        turn: np.ndarray,
        origin: np.ndarray,
        known: np.ndarray,
        shift: np.ndarray | None = None,
    ) -> None:
        """Turn the world about the vertical through the IMU, and move the IMU to `origin`.

        The present heading and position get the (4, 4) covariance `known`, but for those whose
        variance there is infinite: they keep what they have, and get `shift` as a further error.
        """
        self.settle()
        positions = self.positions
        attitudes = [ATTITUDE, *(first - 3 for first in positions[1:])]
        here, change = self.part(POSITION).copy(), np.eye(len(self.mean))
        freedom = np.zeros((len(self.mean), 4))  # What a change of position or heading does.
        for first in (*attitudes, VELOCITY, *positions):
            change[first : first + 3, first : first + 3] = turn
            if first in attitudes:
                freedom[first + 2, 3] = 1.0
                continue
            arm = turn @ (self.part(first) - here * (first != VELOCITY))
            freedom[first : first + 2, 3] = -arm[1], arm[0]
            freedom[first : first + 3, :3] = np.eye(3) * (first != VELOCITY)
            self.part(first)[:] = arm + origin * (first != VELOCITY)
        self.rotations[:] = turn @ self.rotations
        self.turned += heading(turn)
        given, shifted = (
            np.isfinite(known.diagonal()),
            freedom @ (np.zeros(4) if shift is None else shift),
        )
        freedom, known = freedom[:, given], known[given][:, given]
        change -= freedom @ change[[POSITION, POSITION + 1, POSITION + 2, ATTITUDE + 2]][given]
        moved = change @ self.covariance @ change.T + freedom @ known @ freedom.T
        self.covariance[:] = 0.5 * (moved + moved.T) + np.outer(shifted, shifted)


@compiled
def move_on(
    rotation: np.ndarray, mean: np.ndarray, sample: np.ndarray, period: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Returns the rate, the attitude midway, and the velocity gained without and with gravity."""
    rate = sample[:3] - mean[GYRO_BIAS : GYRO_BIAS + 3]
    half_turn = exp(rate * (0.5 * period))
    middle = product(rotation, half_turn)
    place(rotation, 0, 0, product(middle, half_turn))
    push = apply(middle, sample[3:] - mean[ACCEL_BIAS : ACCEL_BIAS + 3]) * period
    gain = push.copy()
    gain[2] -= GRAVITY * period
    velocity, position = mean[VELOCITY : VELOCITY + 3], mean[POSITION : POSITION + 3]
    add(position, velocity + 0.5 * gain, period)
    add(velocity, gain, 1.0)
    return rate, middle, push, gain


@compiled
def _propagate(
    rotation: np.ndarray,
    mean: np.ndarray,
    inertial: np.ndarray,
    covariance: np.ndarray,
    owed: np.ndarray,
    sample: np.ndarray,
    period: float,
    noise: np.ndarray,
) -> None:
    """`sample` is the mean over `period`. `noise` is as in `ProcessNoise.densities`."""
    rate, middle, push, gain = move_on(rotation, mean, sample, period)
    add(inertial[0], inertial[1] + 0.5 * gain, period)
    add(inertial[1], gain, 1.0)
    kept = np.exp(-period / noise[6])
    add(mean[PERSISTENT:CORE], mean[PERSISTENT:CORE], kept - 1.0)

    swept, tipped = middle * -period, skew(-push)
    _transform(owed, swept, tipped, period, kept)
    core = covariance[:CORE, :CORE].copy()
    _transform(core, swept, tipped, period, kept)
    core = core.T.copy()
    _transform(core, swept, tipped, period, kept)
    for row in range(CORE):
        for column in range(row + 1):
            covariance[row, column] = covariance[column, row] = core[row, column]
    widen(covariance, VELOCITY, noise[0] ** 2 * period + (noise[4] * length(gain)) ** 2 / period)
    widen(covariance, ACCEL_BIAS, noise[1] ** 2 * period)
    widen(covariance, ATTITUDE, (noise[2] ** 2 + (noise[5] * length(rate)) ** 2) * period)
    turning = apply(middle, rate)
    tipping = noise[7] * length(rate) + noise[8] * np.hypot(turning[0], turning[1])
    for axis in range(ATTITUDE, ATTITUDE + 2):
        covariance[axis, axis] += tipping**2 * period
    widen(covariance, GYRO_BIAS, noise[3] ** 2 * period)
    widen(covariance, PERSISTENT, 1.0 - kept**2)


@vectorised
def _transform(
    matrix: np.ndarray, swept: np.ndarray, tipped: np.ndarray, period: float, kept: float
) -> None:
    """Multiply by one step's transition, from the left. Midway through the step, half of the
    attitude's change acts on the velocity, and half of the velocity's on the position."""
    turn, gain = np.zeros((3, CORE)), np.zeros((3, CORE))
    for axis in range(3):
        for other in range(3):
            add(turn[axis], matrix[GYRO_BIAS + other], swept[axis, other])
    for axis in range(3):
        for other in range(3):
            add(gain[axis], matrix[ATTITUDE + other], tipped[axis, other])
            add(gain[axis], turn[other], 0.5 * tipped[axis, other])
            add(gain[axis], matrix[ACCEL_BIAS + other], swept[axis, other])
    for axis in range(3):
        for column in range(CORE):
            speed = matrix[VELOCITY + axis, column] + 0.5 * gain[axis, column]
            matrix[POSITION + axis, column] += speed * period
            matrix[VELOCITY + axis, column] += gain[axis, column]
            matrix[ATTITUDE + axis, column] += turn[axis, column]
            matrix[PERSISTENT + axis, column] *= kept


@compiled
def _settle(covariance: np.ndarray, owed: np.ndarray) -> None:
    cross = product(owed, covariance[:CORE, CORE:].copy())
    place(covariance, 0, CORE, cross)
    place(covariance, CORE, 0, cross.T.copy())
    place(owed, 0, 0, np.eye(CORE))


@compiled
def _clone(rotations: np.ndarray, mean: np.ndarray, covariance: np.ndarray, slot: int) -> None:
    place(rotations[1 + slot], 0, 0, rotations[0])
    for axis in range(CLONE):
        source = ATTITUDE + axis if axis < 3 else POSITION + axis - 3
        target = CORE + CLONE * slot + axis
        mean[target] = mean[source]
        for other in range(len(mean)):
            covariance[target, other] = covariance[source, other]
        for other in range(len(mean)):
            covariance[other, target] = covariance[other, source]


@vectorised
def _correct(
    rotations: np.ndarray, mean: np.ndarray, covariance: np.ndarray, error: np.ndarray, clones: int
) -> None:
    """Apply an estimated error, and carry the covariance over to the new mean.

    A heading error moves each velocity and position at right angles to it. Unless the covariance
    follows the mean in that, the next update learns a heading that nothing has measured.
    """
    size, count = len(mean), len(rotations) + 1
    attitudes, moved = np.full(count, ATTITUDE), np.full(count, VELOCITY)
    moved[0] = POSITION
    for index in range(2, count):
        moved[index] = CORE + CLONE * (index - 2) + 3
        if index < 2 + clones:  # An anchor moves with the vehicle; its heading is the aid's.
            attitudes[index] = moved[index] - 3
    for index in range(count):
        for axis in range(3):
            after, before = (axis + 1) % 3, (axis + 2) % 3
            row = covariance[moved[index] + axis]
            plus, minus = (
                covariance[attitudes[index] + after],
                covariance[attitudes[index] + before],
            )
            ahead, behind = error[moved[index] + before], error[moved[index] + after]
            for other in range(size):
                row[other] += ahead * plus[other] - behind * minus[other]
    for first in range(size):  # The same for the columns, as far as the diagonal; then mirrored.
        row = covariance[first]
        for index in range(count):
            at, turn = moved[index], attitudes[index]
            if at <= first:
                x, y, z = row[turn], row[turn + 1], row[turn + 2]
                row[at] += error[at + 2] * y - error[at + 1] * z
                row[at + 1] += error[at] * z - error[at + 2] * x
                row[at + 2] += error[at + 1] * x - error[at] * y
    for first in range(size):
        for second in range(first + 1, size):
            covariance[first, second] = covariance[second, first]
    for index in range(len(rotations)):
        attitude = ATTITUDE if index == 0 else CORE + CLONE * (index - 1)
        place(
            rotations[index], 0, 0, product(exp(error[attitude : attitude + 3]), rotations[index])
        )
    add(mean, error, 1.0)
