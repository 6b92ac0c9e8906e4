"""One stretch's poses, by least squares, and what they say of the calibration.

Nothing measures the poses. But the IMU stays within reach or within a room, and any error of
either sensor makes the integrated path run away.
"""

from copy import copy
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded
from scipy.spatial.transform import Rotation

from gyronet_ros.imu.samples import GRAVITY
from gyronet_ros.training.calibration.parameters import COUNT
from gyronet_ros.training.calibration.preintegration import Steps, preintegrate, skew
from gyronet_ros.training.calibration.stretches import STEP, Stretch

# A step's columns: two poses, the calibration, a lever arm, a speed along the IMU's axes, and the
# residual. The arm and the speed are motion that goes with the turns, and would pass for an error.
TURN, VELOCITY, POSITION, POSE = 0, 3, 6, 9
SHARED = 2 * POSE
ARM, SPEED, RESIDUAL = SHARED + COUNT, SHARED + COUNT + 3, SHARED + COUNT + 6
CARRYING = np.repeat([0.3, 0.5], 3)  # m and m/s, 1 sigma

ACCEL_NOISE = 3e-3  # m/s^2/sqrt(Hz)
BRISK = 2.0  # rad/s at which what no matrix corrects doubles the variance of the gyro's noise
# The position's RMS, level and vertical, to start from and at least; and the s that it stays alike.
FIRST_REACH, LEAST_REACH, PERSISTENCE = np.array([2.0, 2.0, 0.5]), 0.1, 5.0
RESTING_SPEED, RESTING_TURN = 0.01, 3e-4  # m/s; rad in a step


class Information(NamedTuple):
    """Chi-square, as a function of a change x of the calibration: [x, 1] @ form @ [x, 1]."""

    form: np.ndarray
    occam: float  # What the poses' freedom and the noise add to -2 log likelihood.


class Smoother:
    _steps: Steps
    _follows: np.ndarray  # How the poses follow the calibration, the arm and the speed.
    _carried: np.ndarray  # How those two follow the calibration.

    def __init__(self, stretch: Stretch) -> None:
        self.stretch = stretch
        self.attitudes = stretch.attitudes.copy()
        self._velocities, self._positions = np.zeros((2, len(self.attitudes), 3))
        self._carrying, self._reach = np.zeros(6), FIRST_REACH

    def linearise(self, values: np.ndarray) -> None:
        self._steps = preintegrate(self.stretch, values)

    def eliminate(self, gyro_noise: float, exact: bool = False) -> Information:
        """The Schur complement of the poses, whose normal equations are banded.

        Unless `exact`, the heading has no say in the path. It seems to have one, since it turns
        the path; that overstates what is known, and from a poor guess it leads astray.
        """
        steps, count = self._steps, len(self._steps.durations)
        turn_variances = gyro_noise**2 * (steps.durations + steps.turning / BRISK**2)
        turn_variances += self.stretch.extra_noises[:, 0]
        rows = [self._inertial_rows(turn_variances, exact), self._motion_rows()]
        jacobians = np.concatenate([*rows, self._resting_rows()], axis=1)
        normal = jacobians.swapaxes(1, 2) @ jacobians
        normal[0, TURN + 2, TURN + 2] += 1e4  # The heading is free.
        bands, cross = np.zeros((SHARED, count + 1, POSE)), np.zeros((count + 1, POSE, COUNT + 7))
        for pose in range(2):
            cross[pose : pose + count] += normal[:, pose * POSE : (pose + 1) * POSE, SHARED:]
            for state in range(POSE):
                column = pose * POSE + state
                below = normal[:, column:SHARED, column].T
                bands[: len(below), pose : pose + count, state] += below
        factor = cholesky_banded(bands.reshape(SHARED, -1), lower=True)
        coupling = cross.reshape(-1, COUNT + 7)
        self._follows = -cho_solve_banded((factor, True), coupling)
        form = normal[:, SHARED:, SHARED:].sum(axis=0) + coupling.T @ self._follows
        prior = np.c_[np.zeros((6, COUNT)), np.eye(6), self._carrying] / CARRYING[:, None]
        form += prior.T @ prior
        own, kept = np.arange(COUNT, COUNT + 6), np.r_[:COUNT, -1]
        self._carried = -np.linalg.solve(form[np.ix_(own, own)], form[np.ix_(own, kept)])
        form = form[np.ix_(kept, kept)] + form[np.ix_(kept, own)] @ self._carried
        return Information(form, 2 * np.log(factor[0]).sum() + 3 * np.log(turn_variances).sum())

    def follow(self, change: np.ndarray) -> None:
        """After `eliminate`: the best poses, once the calibration has changed by this much."""
        carried = self._carried @ np.r_[change, 1.0]
        moves = (self._follows @ np.r_[change, carried, 1.0]).reshape(-1, 3, 3)
        self._carrying = self._carrying + carried
        self.attitudes = Rotation.from_rotvec(moves[:, 0]).as_matrix() @ self.attitudes
        self._velocities = self._velocities + moves[:, 1]
        self._positions = self._positions + moves[:, 2]

    def learn_reach(self) -> None:
        """How far the IMU has been moved, from the path as it stands."""
        powers = (self._offsets()[0] ** 2).mean(axis=0)
        powers[:2] = powers[:2].mean()
        self._reach = np.sqrt(powers + LEAST_REACH**2)

    def part(self, first: int, last: int) -> "Smoother":
        """From one pose to another, as solved so far."""
        part, poses = copy(self), slice(first, last + 1)
        part.stretch, part.attitudes = self.stretch.part(first, last), self.attitudes[poses]
        part._velocities, part._positions = self._velocities[poses], self._positions[poses]
        part._steps = Steps(*(values[first:last] for values in self._steps))
        return part

    def _offsets(self) -> tuple[np.ndarray, np.ndarray]:
        """The positions less what the arm and the speed explain, and the effect of those."""
        swept = (self.attitudes[1:] + self.attitudes[:-1]) * STEP / 2
        swept *= ~self.stretch.resting[:, None, None]
        swept = np.cumsum(np.insert(swept, 0, 0.0, axis=0), axis=0)
        effect = np.concatenate([self.attitudes, swept], axis=2)
        effect -= effect.mean(axis=0)
        return self._positions - effect @ self._carrying, effect

    def _inertial_rows(self, turn_variances: np.ndarray, exact: bool) -> np.ndarray:
        steps, attitudes = self._steps, self.attitudes[:-1]
        durations, weight = steps.durations[:, None], np.array([0.0, 0.0, GRAVITY])
        gained = steps.gained @ attitudes.swapaxes(1, 2)
        turns = attitudes @ steps.turns @ self.attitudes[1:].swapaxes(1, 2)
        speeding = gained[:, 0] - weight * durations - np.diff(self._velocities, axis=0)
        moving = gained[:, 1] - weight * durations**2 / 2 - np.diff(self._positions, axis=0)
        rows = np.zeros((len(durations), 3, 3, RESIDUAL + 1))
        rows[..., :SHARED] = np.c_[np.eye(POSE), -np.eye(POSE)].reshape(3, 3, SHARED)
        rows[:, 1:, :, :3] = -skew(gained * (exact, exact, 1))
        rows[:, 2, :, VELOCITY:POSITION] = np.eye(3) * durations[:, None]
        rows[..., SHARED:ARM] = attitudes[:, None] @ steps.effects
        rows[:, 0, :, RESIDUAL] = Rotation.from_matrix(turns).as_rotvec()
        rows[:, 1, :, RESIDUAL] = speeding
        rows[:, 2, :, RESIDUAL] = moving + self._velocities[:-1] * durations
        rows[:, 2] -= rows[:, 1] * durations[:, None] / 2  # So that their noises are independent.
        pushes = ACCEL_NOISE**2 * durations + self.stretch.extra_noises[:, 1:]
        variances = np.c_[turn_variances, pushes, pushes * durations**2 / 12]
        return (rows / np.sqrt(variances)[..., None, None]).reshape(len(rows), POSE, -1)

    def _motion_rows(self) -> np.ndarray:
        offsets, effect = self._offsets()
        rows = np.zeros((len(self.stretch), 3, RESIDUAL + 1))
        rows[:, :, POSITION:POSE] = np.eye(3)
        rows[:, :, ARM:RESIDUAL], rows[:, :, RESIDUAL] = -effect[:-1], offsets[:-1]
        return np.asarray(rows / (self._reach * np.sqrt(PERSISTENCE / STEP))[:, None])

    def _resting_rows(self) -> np.ndarray:
        rows = np.zeros((len(self.stretch), 2, 3, RESIDUAL + 1))
        turns = self.attitudes[:-1] @ self.attitudes[1:].swapaxes(1, 2)
        rows[:, 0, :, :3], rows[:, 0, :, POSE : POSE + 3] = np.eye(3), -np.eye(3)
        rows[:, 0, :, RESIDUAL] = Rotation.from_matrix(turns).as_rotvec()
        rows[:, 1, :, VELOCITY:POSITION] = np.eye(3)
        rows[:, 1, :, RESIDUAL] = self._velocities[:-1]
        # A hand that is all but still passes for rest, so what the gyro does show loosens it.
        seen = Rotation.from_matrix(self._steps.turns).magnitude()
        slack = np.maximum(seen / RESTING_TURN, 1.0)[:, None] ** 2
        weights = self.stretch.resting[:, None] / slack / np.array([RESTING_TURN, RESTING_SPEED])
        return np.asarray(rows * weights[..., None, None]).reshape(len(rows), 6, -1)
