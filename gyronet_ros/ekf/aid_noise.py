"""How noisy an aid is, and the IMU beside it, from how the two differ.

The aid's path less the inertial one has three parts: the aid's jitter, which is white; its drift,
which is a random walk; and the IMU's, whose velocity and acceleration walk. A small filter for each
of a grid of their sizes gives a likelihood. None of this depends on the EKF's covariance.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from gyronet_ros.imu.compiled import compiled
from gyronet_ros.imu.samples import GRAVITY

JITTERS = 3e-3, 7  # m: the least, and how often it triples
# An aid that has an IMU of its own errs smoothly, as ours does. So the least of each of these is
# put down to the aid.
DRIFTS = 0.02, 3  # m/sqrt(s), likewise
ACCEL_NOISES = 0.05 * 3.0 ** np.arange(3)  # m/s^2/sqrt(Hz)
GYRO_NOISES = 4e-3 * 2.5 ** np.arange(4)  # rad/s/sqrt(Hz): a wrong tilt passes for acceleration.
IMU_NOISES = np.array(list(product(ACCEL_NOISES, GYRO_NOISES))) ** 2
RARITY = 1.5  # The power by which the odds fall with the variance.
CLIP = 4.0  # sigmas, beyond which a miss is a jump
FORGIVEN = 60.0  # No log likelihood falls further behind, so that a noisy spell is soon over.
EVIDENCE = 0.5  # of each reading's likelihood: real errors fit none of the models well.
FOLLOWING = 3.0  # s
WORSENING = 8.0  # s in which the IMU's variances may grow e-fold: a runaway must be caught first.
ACQUAINTANCE = 8.0  # s of motion before which the aid is given the benefit of any doubt
ROUGH = 0.2  # m: with more jitter, an aid hides the noise of all but a poor IMU.


class NoiseKind(NamedTuple):
    usual_jitter: float  # m. More is unlikely at first, which matters if the readings are few.
    fineness: int  # The grid's steps in each tripling.
    memory: float  # s


ODOMETRY = NoiseKind(0.1, 1, 15.0)
# A receiver's drift hides in its jitter: too coarse a jitter would take it up, or feign one.
RECEIVER = NoiseKind(10.0, 3, 60.0)


class AidNoise:
    """Variances: `jitter` and `drift` along x, y and z, and the IMU's."""

    def __init__(self, kind: NoiseKind) -> None:
        self._kind, grid = kind, _grid(kind).variances
        self._means, self._covariances = np.zeros((2, len(grid), 3, 3))
        odds = np.minimum(kind.usual_jitter**2 / grid[:, 0], 1.0) ** RARITY
        self._scores = np.tile(np.log(odds) / EVIDENCE, (2, 1))  # horizontal, vertical
        self._logs, self._moved = np.log(np.tile(odds @ grid / odds.sum(), (2, 1))), 0.0
        self.jitter, self.drift = np.exp(self._logs[[0, 0, 1], :2].T)
        self.accel = self.gyro = 0.0
        self.restart()

    @property
    def acquainted(self) -> bool:
        """Whether the IMU's noise in motion is known."""
        return self._moved >= ACQUAINTANCE

    def relearn_imu(self) -> None:
        """It has turned out worse than was thought."""
        if self.acquainted:
            self._moved = ACQUAINTANCE / 2

    def restart(self) -> None:
        """The paths have parted, and the noise stays."""
        self._means[:], self._covariances[:] = 0.0, np.diag([0.0, 50.0**2, 1.0])
        self._covariances[:, 0, 0] = _grid(self._kind).variances[:, 0]

    def accelerate(self, correction: np.ndarray) -> None:
        """The filter has added that to its acceleration, and so to the inertial path's."""
        self._means[:, 2] -= correction

    def observe(self, difference: np.ndarray, period: float, factor: float, quiet: bool) -> None:
        """Of one step. The aid says that its variances are `factor` times the usual ones."""
        scores, grid = np.exp(-period / self._kind.memory) * self._scores, _grid(self._kind)
        _filter(self._means, self._covariances, scores, difference, period, factor, grid.variances)
        if quiet:  # The IMU is at its best, which shows nothing of how good it is in motion.
            news = (scores - self._scores).reshape(2, -1, len(IMU_NOISES))
            scores = self._scores + np.repeat(news[:, :, 0], news.shape[2], axis=1)
        self._scores, self._moved = scores, self._moved + period * (not quiet)
        found = _weigh(scores, grid.odds[int(self.acquainted)], grid.variances, grid.imu_logs)
        change = found - self._logs
        if self.acquainted:
            change *= min(period / FOLLOWING, 1.0)
            change[:, 2:] = np.minimum(change[:, 2:], period / WORSENING)
        self._logs += change
        self.jitter, self.drift = np.exp(self._logs[[0, 0, 1], :2].T)
        self.accel, self.gyro = np.maximum(np.exp(self._logs[0, 2:]) - IMU_NOISES[0], 0.0).tolist()


class _Grid(NamedTuple):
    variances: np.ndarray  # Rows of the jitter's, the drift's, and the IMU's two.
    imu_logs: np.ndarray
    odds: np.ndarray  # Of the IMU's: before it is acquainted, and after.


@cache
def _grid(kind: NoiseKind) -> _Grid:
    jitters, drifts = (
        (least * np.logspace(0, triplings, triplings * kind.fineness + 1, base=3)) ** 2
        for least, triplings in (JITTERS, DRIFTS)
    )
    variances = np.array([(*own, *imu) for own in product(jitters, drifts) for imu in IMU_NOISES])
    # Where the aid is too noisy to tell, the IMU is taken to be good.
    good = IMU_NOISES.prod(axis=1) ** -RARITY
    unknown, rough = np.ones(len(IMU_NOISES)), variances[:, 0] > ROUGH**2
    good, *others = (
        np.resize(odds / odds.sum(), len(variances))
        for odds in (good, unknown, 1.0 / IMU_NOISES[:, 1])
    )
    return _Grid(variances, np.log(variances[:, 2:]), np.where(rough, good, others))


@compiled
def _weigh(scores: np.ndarray, odds: np.ndarray, grid: np.ndarray, logs: np.ndarray) -> np.ndarray:
    """The logs of the four variances, horizontal and vertical. The best score becomes zero."""
    found = np.zeros((2, 4))
    for row in range(2):
        best, total = scores[row].max(), 0.0
        for index in range(len(grid)):
            scores[row, index] = max(scores[row, index] - best, -FORGIVEN)
            weight = odds[index] * np.exp(EVIDENCE * scores[row, index])
            total += weight
            for which in range(2):  # For the aid the mean, which stays high until it is ruled out.
                found[row, which] += weight * grid[index, which]
                found[row, 2 + which] += weight * logs[index, which]
        for which in range(2):
            found[row, which] = np.log(found[row, which] / total)
            found[row, 2 + which] /= total
    return found


@compiled
def _filter(
    means: np.ndarray,
    covariances: np.ndarray,
    scores: np.ndarray,
    difference: np.ndarray,
    period: float,
    factor: float,
    grid: np.ndarray,
) -> None:
    """The states are position (from the last reading), velocity and acceleration."""
    half = 0.5 * period**2
    for index in range(len(grid)):
        jitter, drift, imu = factor * grid[index, 0], factor * grid[index, 1], grid[index, 2]
        spread, mean = covariances[index], means[index]
        for other in range(3):
            spread[0, other] += period * spread[1, other] + half * spread[2, other]
            spread[1, other] += period * spread[2, other]
        for other in range(3):
            spread[other, 0] += period * spread[other, 1] + half * spread[other, 2]
            spread[other, 1] += period * spread[other, 2]
        spread[0, 0] += drift * period + imu * period**3 / 3
        spread[0, 1] += imu * half
        spread[1, 0] += imu * half
        spread[1, 1] += imu * period
        spread[2, 2] += GRAVITY**2 * grid[index, 3] * period
        variance = spread[0, 0] + jitter
        cross = spread[0, 0], spread[0, 1], spread[0, 2]
        limit, surprise = CLIP * np.sqrt(variance), np.log(variance)
        for axis in range(3):
            mean[0, axis] += period * mean[1, axis] + half * mean[2, axis] - difference[axis]
            mean[1, axis] += period * mean[2, axis]
            miss = -mean[0, axis]
            # Student's t with 7 degrees of freedom.
            scores[axis // 2, index] -= 0.5 * surprise + 4.0 * np.log1p(miss**2 / variance / 5.0)
            kept = min(max(miss, -limit), limit)
            mean[0, axis] += miss - kept
            for state in range(3):
                mean[state, axis] += cross[state] / variance * kept
        for row in range(3):
            for column in range(3):
                spread[row, column] -= cross[row] * cross[column] / variance
