"""A vehicle on wheels: finding which way it rolls, and then holding the filter to that."""

from typing import NamedTuple

import numpy as np

from gyronet_ros.ekf.forward_search import ForwardSearch, Guess
from gyronet_ros.ekf.process_noise import ProcessNoise
from gyronet_ros.ekf.rolling_check import RollingCheck
from gyronet_ros.ekf.rolling_network import BANDS, ROWS, RollingNetwork
from gyronet_ros.ekf.rolling_update import STEP, Circumstances, Outcome, RollingUpdate, Told
from gyronet_ros.ekf.state import POSITION, EkfState
from gyronet_ros.imu.kalman import ACCEL_BIAS, GYRO_BIAS, VELOCITY, forget, widen

SEEKING = "which way is forward has yet to show: speed up, brake or turn"
BIASES = np.r_[GYRO_BIAS : GYRO_BIAS + 3, ACCEL_BIAS : ACCEL_BIAS + 3]


class Surroundings(NamedTuple):
    """What the rest of the filter knows, at one step."""

    samples: np.ndarray  # The mean of each update period since the last.
    quiet: bool
    bias: tuple[np.ndarray, float] | None  # If the IMU doesn't turn: its mean rate, and variance.
    known: bool  # Whether something else gives the velocity.


class Rolling:
    def __init__(self, network: RollingNetwork, state: EkfState, noise: ProcessNoise) -> None:
        self._network, self._state, self._noise = network, state, noise
        self.check = RollingCheck()
        self.search: ForwardSearch | None = None
        self.update: RollingUpdate | None = None  # Once forward is found.
        self.outcome: Outcome | None = None  # Of the last step, if the vehicle rolled in it.
        self.told = Told()  # For the next step.
        self.likely_axes: np.ndarray | None = None  # The vehicle's, as rows in the IMU's frame.
        self._window = np.zeros((0, 6))
        self._sure_biases: tuple[np.ndarray, np.ndarray] | None = None
        self._astray = 0.0  # m, 1 sigma, since the search began

    @property
    def warning(self) -> str:
        if not self.check.rolls:
            return "the platform doesn't roll on wheels, so the rolling model is not applied"
        if self.search and self.outcome and not self.outcome.resting:
            return SEEKING
        return ""

    def restart(self) -> None:
        self.search = self.update = self.outcome = None

    def step(self, around: Surroundings, error: np.ndarray) -> bool:
        """Adds to `error`; while forward is sought, it sets the filter's motion instead. Returns
        whether what it has lately applied has turned out wrong."""
        samples = around.samples / np.repeat([1.0, self._state.accel_scale], 3)
        self._window = np.vstack([self._window, samples])[-ROWS:]
        told, self.told = self.told, Told()
        if len(self._window) < min(BANDS):
            return False
        window = np.pad(self._window, ((ROWS - len(self._window), 0), (0, 0)), "reflect")
        trust, spread = self._network.trust(window), self._network.size_spread
        now = Circumstances(
            samples[-1],
            trust,
            spread,
            self._noise.shaken_below,
            around.quiet,
            around.bias,
            told,
        )
        applied = self.check.rolls
        if self.update:
            outcome = self.update.fuse(now, error)
        else:
            outcome = self._seek(samples, now, around.known)
        self.outcome = outcome if applied else None
        self._noise.on_wheels(window if applied else None)
        if around.known or not applied or outcome.resting:
            self._keep_biases()
        if not self.check.follow(now, outcome, bool(self.update)):
            return False
        self._restore_biases()
        self.restart()
        return applied

    def _seek(self, samples: np.ndarray, now: Circumstances, known: bool) -> Outcome:
        state, search = self._state, self.search
        state.settle()
        if search and (search.informed or np.isnan(now.told.speed)):
            search.propagate(samples, self._noise.densities, state.turned)
        else:  # The first speed from an aid is worth a new start.
            self._restore_biases() if search else self._keep_biases()
            mean, self._astray = self._window[-min(BANDS) :].mean(axis=0), 0.0
            search = self.search = ForwardSearch(state, now, mean, self.likely_axes)
        search.weigh(now, state if known else None)
        best = search.best
        if self.check.rolls and not known:
            state.take_motion(best.state)
        if self.check.rolls and self.check.fits and search.found:
            self._take_over(best, not known)
        elif self.check.rolls and not known:
            self._blend(search, best.outcome.resting)
        return best.outcome

    def _blend(self, search: ForwardSearch, resting: bool) -> None:
        state, (velocity, within, between) = self._state, search.velocity()
        state.part(VELOCITY)[:] = state.rotations[0] @ velocity
        state.block(VELOCITY)[:] += state.rotations[0] @ between @ state.rotations[0].T
        # The filter forgets at each step how its position and its velocity err together.
        astray = self._astray + STEP * np.sqrt((within + between).trace()) * (not resting)
        widen(state.covariance, POSITION, (astray**2 - self._astray**2) / 2)
        self._astray = astray

    def _take_over(self, guess: Guess, with_motion: bool) -> None:
        state, found, its = self._state, guess.update, guess.state
        self.update, self.search = found.moved_to(state), None
        rows = self.update.rows
        if with_motion:
            state.covariance[rows, :POSITION] = its.covariance[found.rows, :POSITION]
            state.covariance[:POSITION, rows] = state.covariance[rows, :POSITION].T
        self.likely_axes = np.array([found.forward, *found.axes[1:]])

    def _keep_biases(self) -> None:
        self._sure_biases = self._state.mean[BIASES], self._state.covariance[np.ix_(BIASES, BIASES)]

    def _restore_biases(self) -> None:
        """A wrong way forward is soon put down to them."""
        assert self._sure_biases
        for first in (GYRO_BIAS, ACCEL_BIAS):
            forget(self._state.covariance, first, 3, 0.0)
        self._state.mean[BIASES], self._state.covariance[np.ix_(BIASES, BIASES)] = self._sure_biases
