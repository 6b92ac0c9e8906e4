"""Which way is forward, and how fast the vehicle is: a small filter for each guess."""

from dataclasses import dataclass, field

import numpy as np

from gyronet_ros.ekf.clones import PERIOD
from gyronet_ros.ekf.rolling_update import (
    CRUISE,
    GAIN,
    LEAN,
    SPREADS,
    Circumstances,
    Outcome,
    RollingUpdate,
)
from gyronet_ros.ekf.state import KEPT, ROLLING_STATES, EkfState
from gyronet_ros.imu.kalman import (
    ACCEL_BIAS,
    ATTITUDE,
    GYRO_BIAS,
    VELOCITY,
    at_least,
    chi_square,
    forget,
    observe,
)
from gyronet_ros.imu.rotations import exp, levelled
from gyronet_ros.imu.samples import GRAVITY

# The chance of each eighth of a turn from the x axis that is likeliest to point forward.
ANY_MOUNTING = np.array([0.44, 0.04, 0.1, 0.04, 0.2, 0.04, 0.1, 0.04])
GIVEN_MOUNTING = np.array([0.93, *[0.01] * 7])
STRANGER, ANY_SPEED, ANY_GAIN = 0.1, 10.0, 1.5  # The chance that the network is far off; 1 sigma.
MOVING_TILT = 0.1  # rad, 1 sigma, that an acceleration may have passed for
OWN_GAIN = 0.1  # 1 sigma, on the vehicle that the network was trained on
ANY_FORCE = 0.25  # m/s^2, 1 sigma, of the accelerometer's bias
EVIDENCE = 0.5  # of each step's log likelihood: their errors aren't independent.
RULED_OUT, FOUND = -15.0, 0.1  # a log weight below the best; rad, 1 sigma
SHARED = 10.0  # steps that share an error of the filter's velocity


@dataclass
class Guess:
    state: EkfState
    update: RollingUpdate
    score: float
    outcome: Outcome = field(init=False)


class ForwardSearch:
    def __init__(
        self, state: EkfState, now: Circumstances, mean: np.ndarray, likely: np.ndarray | None
    ) -> None:
        """`mean` is a recent sample. `likely` turns the IMU's frame into the vehicle's."""
        axes, level = np.eye(3) if likely is None else likely, levelled(mean[3:])
        upright = abs(level[2] @ axes[0]) > np.sqrt(0.5)
        first = np.arctan2(*(level @ (-axes[2] if upright else axes[0]))[1::-1])
        self.guesses: list[Guess] = []
        self._turned = state.turned
        self.informed = bool(np.isfinite(now.told.speed))  # of the speed, by an aid or a rest
        for eighth, chance in enumerate(ANY_MOUNTING if likely is None else GIVEN_MOUNTING):
            forward = exp(np.array([0.0, 0.0, first + eighth * np.pi / 4]))[:, 0] @ level
            for stranger in (False, True):
                score = np.log(chance * (STRANGER if stranger else 1.0 - STRANGER))
                self.guesses.append(Guess(*_guess(state, now, mean, forward, stranger), score))

    @property
    def best(self) -> Guess:
        return max(self.guesses, key=lambda guess: guess.score)

    @property
    def found(self) -> bool:
        """Forward and backward needn't be told apart, once the velocity agrees."""
        weights, best = self._weights(), self.best
        cosines = np.array([each.update.forward @ best.update.forward for each in self.guesses])
        variance = weights @ (1.0 - cosines**2) + best.update.forward_variance
        velocity, _, apart = self.velocity()
        return bool(variance < FOUND**2 and apart.trace() < FOUND**2 * velocity @ velocity)

    def velocity(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Along the IMU's axes; its covariance within the guesses, and between them."""
        weights, states = self._weights(), [each.state for each in self.guesses]
        turns = np.array([each.rotations[0] for each in states])
        each = np.einsum("ni,nij->nj", [x.part(VELOCITY) for x in states], turns)
        within = turns.swapaxes(1, 2) @ [x.block(VELOCITY) for x in states] @ turns
        mean = weights @ each
        return mean, np.tensordot(weights, within, 1), (each - mean).T * weights @ (each - mean)

    def propagate(self, samples: np.ndarray, noise: np.ndarray, turned: float) -> None:
        """The filter's world may have been `turned` meanwhile, and theirs must follow."""
        angle, self._turned = turned - self._turned, turned
        for guess in self.guesses:
            if angle:
                guess.state.move_world(exp(np.array([0.0, 0.0, angle])), np.zeros(3), KEPT)
            for sample in samples:
                guess.state.propagate(sample, PERIOD, noise)

    def weigh(self, now: Circumstances, known: EkfState | None) -> None:
        """`known` is a filter that has the velocity from elsewhere."""
        if known:
            velocity, rows = known.own_velocity()
            covariance = rows @ known.covariance @ rows.T
        for guess in self.guesses:
            state, error = guess.state, np.zeros(len(guess.state.mean))
            guess.outcome = guess.update.fuse(now, error)
            guess.score += EVIDENCE * guess.outcome.likelihood
            if known:
                guess.score += _follow(state, error, velocity, covariance)
            state.correct(error)
        self.informed |= self.best.outcome.resting
        floor = self.best.score + RULED_OUT
        self.guesses = [each for each in self.guesses if each.score > floor] or self.guesses

    def _weights(self) -> np.ndarray:
        weights = np.exp([each.score - self.best.score for each in self.guesses])
        return np.asarray(weights / weights.sum())


def _guess(
    start: EkfState, now: Circumstances, sample: np.ndarray, forward: np.ndarray, stranger: bool
) -> tuple[EkfState, RollingUpdate]:
    state, trust = EkfState(0, rolls=True), now.trust
    state.take_motion(start)
    speed = trust.speed * (trust.stands < 0.0)
    sigma = ANY_SPEED if stranger else trust.speed * (trust.speed_spread + now.size_spread)
    if np.isfinite(now.told.speed):
        speed, sigma = now.told.speed, 2 * now.told.variance**0.5
    # In a bend, the force that isn't gravity follows from the speed.
    rate, rotation = sample[:3] - state.part(GYRO_BIAS), state.rotations[0]
    force = sample[3:] - state.part(ACCEL_BIAS) - speed * np.cross(rate, forward)
    rotation[:] = levelled(rotation @ force) @ rotation
    left = np.cross(rotation[2], forward)
    left /= np.linalg.norm(left)
    axes = np.array([np.cross(left, rotation[2]), left, rotation[2]])
    forget(state.covariance, VELOCITY, 3, 0.1 + SPREADS[0] * (abs(speed) + 0.3 * sigma))
    state.part(VELOCITY)[:], effect = speed * rotation @ axes[0], np.zeros(len(state.mean))
    effect[VELOCITY : VELOCITY + 3] = sigma * rotation @ axes[0]
    effect[ATTITUDE : ATTITUDE + 3] = -(rate @ axes[2]) / GRAVITY * sigma * rotation @ axes[0]
    state.covariance += np.outer(effect, effect)
    at_least(state.block(ACCEL_BIAS), ANY_FORCE**2)
    mean, spreads, update = np.zeros(ROLLING_STATES), SPREADS.copy(), RollingUpdate(state, axes)
    mean[CRUISE] = speed
    spreads[GAIN] = ANY_GAIN if stranger else OWN_GAIN + 0.6 * now.size_spread
    update.expect(mean, np.diag(spreads**2))
    # The ground is nearly level, so what is wrong with the tilt is wrong with the axes too.
    covariance, lean = state.covariance, state.rolling + LEAN + 1
    covariance[[0, 1], [0, 1]] += MOVING_TILT**2 * (trust.stands < 0.0)
    cross = state.rotations[0] @ axes[1] @ covariance[ATTITUDE : ATTITUDE + 3]
    covariance[lean] += cross
    covariance[:, lean] += cross
    covariance[lean, lean] += cross[:3] @ state.rotations[0] @ axes[1]
    return state, update


def _follow(
    state: EkfState, error: np.ndarray, velocity: np.ndarray, covariance: np.ndarray
) -> float:
    """Fuses a velocity along the IMU's axes, and returns its log likelihood."""
    own, rows = state.own_velocity()
    variances, miss = SHARED * covariance.diagonal(), velocity - own - rows @ error
    spread = rows @ state.covariance @ rows.T + np.diag(variances)
    for row, value, variance in zip(rows, velocity - own, variances, strict=True):
        observe(state.covariance, error, row, value, variance)
    return float(-0.5 * (chi_square(miss, spread) + np.linalg.slogdet(spread)[1]))
