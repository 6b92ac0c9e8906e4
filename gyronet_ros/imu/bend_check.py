"""Whether a car's bends go the way that its gyro says.

The push along a vehicle adds up to its speed, and the one across it is that speed times the yaw
rate. With a mirrored gyro the two disagree about which way it is going. Nothing says where its
front is, so a small Kalman filter runs for each guess at that, and for each sign of the rate.
"""

import numpy as np

from gyronet_ros.imu.compiled import compiled
from gyronet_ros.imu.kalman import add, log_likelihood, observe_robustly, shear
from gyronet_ros.imu.samples import GRAVITY

ROWS_IN_STEP = 4
FRONTS = 4  # guesses in half a turn: the speed's sign and SKEW cover the rest
# Gravity's leak and the lever arm are along and across the front; SKEW is its error, in rad.
SPEED, LEAK, SKEW, LEVER_ARM = 0, 1, 3, 4
VARIANCES = np.array([100.0, 0.5, 0.5, 0.1, 0.5, 0.5])
FORCE_NOISE, BEND_NOISE = 0.05, 0.1  # m/s^2, and the share of the push across
LEAST_LEAK_WALK, BUMPS = 1e-4, 0.3  # (m/s^2)^2 a second; s of that walk that are noise
FIRM_PUSH, TILTING_WALK = 0.7, 0.05  # m/s^2, and (m/s^2)^2 a second
TILT_MEMORY, LEVEL_MEMORY, FRONT_MEMORY = 2.0, 30.0, 120.0  # s


class BendCheck:
    def __init__(self, rows: np.ndarray) -> None:
        """Here and below, a row is a duration and the samples' integral over it."""
        mean = rows[:, 1:].sum(axis=0) / rows[:, 0].sum()
        self.vertical = up = vertical_axis(rows)
        ahead, left = (up + 1) % 3, (up + 2) % 3
        self._columns = [0, 1 + ahead, 1 + left, 1 + up, 4 + ahead, 4 + left]
        self._first_force = mean[[3 + ahead, 3 + left]]
        self._means = np.zeros((2, FRONTS, len(VARIANCES)))
        self._covariances = np.tile(np.diag(VARIANCES), (2, FRONTS, 1, 1))
        self._scores = np.zeros((2, FRONTS))  # Log likelihoods, as it is and mirrored.
        # The level rates' means, the leak's walk, and the last yaw rate.
        self._rates = np.array([mean[ahead], mean[left], 0.0, mean[up]])

    def gain(self, rows: np.ndarray) -> float:
        """By how much the log likelihood of these rows is higher with the gyro mirrored."""
        sums = rows[:, self._columns].reshape(-1, ROWS_IN_STEP, 6).sum(axis=1)
        sums[:, 1:] /= sums[:, :1]
        sums[:, 4:] -= self._first_force
        self._scores *= np.exp(-sums[:, 0].sum() / FRONT_MEMORY)
        before = self._scores.max(axis=1)
        _follow(self._means, self._covariances, self._scores, self._rates, sums.copy(order="C"))
        as_it_is, mirrored = self._scores.max(axis=1) - before
        return float(mirrored - as_it_is)


def vertical_axis(rows: np.ndarray) -> int:
    return int(np.abs(rows[:, 4:].sum(axis=0)).argmax())


@compiled
def _follow(
    means: np.ndarray,
    covariances: np.ndarray,
    scores: np.ndarray,
    rates: np.ndarray,
    steps: np.ndarray,
) -> None:
    for step in steps:
        duration, tilting = step[0], 0.0
        for axis in range(2):
            tilting += 0.5 * (step[1 + axis] - rates[axis]) ** 2
            rates[axis] += (step[1 + axis] - rates[axis]) * duration / LEVEL_MEMORY
        rates[2] += (GRAVITY**2 * duration * tilting - rates[2]) * duration / TILT_MEMORY
        walk, change, rates[3] = rates[2] + LEAST_LEAK_WALK, step[3] - rates[3], step[3]
        # Gentle pushes, and those of a platform that tilts, mislead more than they tell.
        push = step[4] ** 2 + step[5] ** 2
        weight = push / (push + FIRM_PUSH**2) / (1.0 + (rates[2] / TILTING_WALK) ** 2)
        for front in range(FRONTS):
            cosine, sine = np.cos(np.pi * front / FRONTS), np.sin(np.pi * front / FRONTS)
            along, across = cosine * step[4] + sine * step[5], cosine * step[5] - sine * step[4]
            for mirrored in range(2):
                sign, mean = 1.0 - 2.0 * mirrored, means[mirrored, front]
                yawing = sign * step[3], sign * change / duration
                scores[mirrored, front] += weight * _step(
                    mean, covariances[mirrored, front], (along, across), yawing, walk, duration
                )


@compiled
def _step(
    mean: np.ndarray,
    covariance: np.ndarray,
    force: tuple[float, float],
    yawing: tuple[float, float],
    walk: float,
    duration: float,
) -> float:
    """Returns the log likelihood of the push across. `yawing` is the rate and its own rate."""
    (along, across), (rate, quickening) = force, yawing
    noise, driving = FORCE_NOISE**2 + BUMPS * walk, np.zeros((1, len(mean)))
    add(driving[0], np.array((0.0, -1.0, 0.0, across, rate**2, quickening)), duration)
    for state in range(LEAK, len(mean)):
        mean[SPEED] += driving[0, state] * mean[state]
    mean[SPEED] += along * duration
    shear(covariance, SPEED, SPEED, driving)
    covariance[SPEED, SPEED] += noise * duration**2
    for state in (LEAK, LEAK + 1):
        covariance[state, state] += walk * duration
    row = np.array((rate, 0.0, 1.0, along, quickening, -(rate**2)))
    noise += (BEND_NOISE * rate * mean[SPEED]) ** 2
    variance, size = observe_robustly(covariance, mean, row, across, noise)
    return log_likelihood(variance, size)
