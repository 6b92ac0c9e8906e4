"""The stochastic-cloning EKF: what to fuse, when, and what to do when nothing fits."""

from collections import Counter, deque

import numpy as np

from gyronet_ros.displacement.measurement import UPDATE_PERIOD, Displacement
from gyronet_ros.ekf import output
from gyronet_ros.ekf.settings import EkfSettings
from gyronet_ros.ekf.state import CORE, PERSISTENT, POSITION, EkfState, clone_position
from gyronet_ros.imu import rest
from gyronet_ros.imu.kalman import (
    ACCEL_BIAS,
    ATTITUDE,
    GYRO_BIAS,
    VELOCITY,
    bias_variance,
    chi_square,
    forget,
    observe,
    observe_state,
    unlearn_bias,
    widen,
)
from gyronet_ros.imu.mounting import Mounting
from gyronet_ros.imu.rotations import exp, length, levelled
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.imu.stream import Accepted, Continuity

LEVELLING = SECOND * 9 // 10  # The tilt starts from the mean force over this long.
WARM_UP = SECOND * 5 // 2  # Then the origin is set, and poses come out.
LATENESS = SECOND // 2  # that a displacement may have
UNAIDED = 3 * SECOND  # With neither displacements nor rest for this long, the pose runs away.
INITIAL_TILT, INITIAL_SPEED = 0.08, 1.5  # rad and m/s, 1 sigma
LOST_SPEED = 30.0  # m/s, 1 sigma: beyond it the linearisation is void, and levelling starts over.
MAX_DISPLACEMENT = 1e3  # m
LOCK_OUT = 15  # rejections in a row
UNFAMILIAR_SIGMA = 1.5  # m: a displacement this unsure says nothing.
MAX_BLIND_TIME = 3.0  # s
REST_SPEED, REST_SIGMA = 0.3, 0.01  # m/s
BIAS_SHIFT = 7e-4  # rad/s between rest and motion, 1 sigma


class Ekf:
    stamp: int
    ready: bool
    _started_at: int
    _fused_until: int
    _period: float
    _sample: np.ndarray
    _force: np.ndarray
    _lag: np.ndarray

    def __init__(self, settings: EkfSettings, window: int = SECOND) -> None:
        self.settings = settings
        self.window = window
        self.mounting = Mounting()
        self.counts: Counter[str] = Counter()
        self._noise = np.array(
            [
                settings.accelerometer_noise_density,
                settings.accelerometer_random_walk,
                settings.gyroscope_noise_density,
                settings.gyroscope_random_walk,
                settings.accel_scale_noise,
                settings.gyro_scale_noise,
                settings.persistence,
            ]
        )
        self._slots = (window + LATENESS) // UPDATE_PERIOD + 1
        self._bias_sigma = np.full(3, settings.initial_gyro_bias)
        self._early: deque[Displacement] = deque(maxlen=200)
        self._start(0, np.zeros(6))

    @property
    def aided(self) -> bool:
        return self.stamp - self._aided_at <= UNAIDED

    @property
    def doubt(self) -> str:
        """Why the position may be further off than its covariance says; empty if it isn't."""
        if self.blind_time < MAX_BLIND_TIME:
            return ""
        return f"the position is uncertain: for {self.blind_time:.0f} s no displacement was usable"

    def push(self, accepted: Accepted) -> None:
        stamp, sample, continuity, _, doubt = accepted
        if continuity is Continuity.START:
            self._start(stamp, sample)
        elif continuity is Continuity.GAP:
            self._start_levelling(stamp, sample)
        else:
            if doubt:
                widen(self.state.covariance, ATTITUDE, min(doubt.attitude_variance, 1.0))
                widen(self.state.covariance, VELOCITY, min(doubt.velocity_variance, 100.0))
            self._period += 0.05 * ((stamp - self.stamp) / SECOND - self._period)
            first = self.stamp - self.stamp % UPDATE_PERIOD + UPDATE_PERIOD
            for boundary in range(first, stamp + 1, UPDATE_PERIOD):
                share = (boundary - self.stamp) / (stamp - self.stamp)
                self._advance(boundary, self._sample + share * (sample - self._sample))
                self._at_boundary()
            if stamp > self.stamp:
                self._advance(stamp, sample)
        while self._early and self._early[0].stamp <= stamp:
            self.fuse(self._early.popleft())
        if not self.ready and stamp - self._started_at >= WARM_UP:
            self.set_pose(np.zeros(3), np.eye(3))
            self.ready = True

    def odometry(self) -> np.ndarray:
        """The base frame's pose and twist with their covariances; `output` has the layout."""
        variance = self.settings.gyroscope_noise_density**2 / self._period
        return output.odometry(self.state, self.mounting, self._sample, variance, self._lag)

    def clones(self) -> np.ndarray:
        """Rows of a position and its three sigmas, oldest first."""
        firsts = [clone_position(self._slot(stamp)) for stamp in self._cloned]
        rows = [[*self.state.part(at), *self.state.block(at).diagonal() ** 0.5] for at in firsts]
        return np.reshape(rows, (-1, 6))

    def fuse(self, displacement: Displacement) -> None:
        """At any time: one that is ahead of the IMU waits for it."""
        stamp, vector, covariance, _ = displacement
        sound = (np.abs(vector) < MAX_DISPLACEMENT).all() and (np.abs(covariance) < 1e12).all()
        if not sound or stamp % UPDATE_PERIOD:
            self.counts["invalid"] += 1
        elif stamp > self.stamp:
            while self._early and self._early[-1].stamp >= stamp:  # Time went back.
                self._early.pop()
            self._early.append(displacement)
        elif stamp <= self._fused_until or stamp < self.stamp - LATENESS:
            self.counts["late"] += 1
        elif self._cloned and stamp - self.window >= self._cloned[0]:
            self._fused_until = stamp
            self.counts[self._update(displacement)] += 1

    def expect_bias(self, sigma: np.ndarray) -> None:
        """What a gyro model leaves of the bias, 1 sigma, whenever that becomes known."""
        state = self.state
        if (sigma > self._bias_sigma).any():  # imu/clean has moved.
            self._bias_sigma = sigma
            forget(state.covariance, GYRO_BIAS, 3, float(sigma.max()))
            state.part(GYRO_BIAS)[:] = 0.0
            self._start_levelling(self.stamp, self._sample)
            return
        state.settle()
        error = np.zeros(len(state.mean))
        for axis in np.flatnonzero(sigma < self._bias_sigma).tolist():
            variance = 1 / (sigma[axis] ** -2 - self._bias_sigma[axis] ** -2)
            residual = -state.mean[GYRO_BIAS + axis]
            observe_state(state.covariance, error, GYRO_BIAS + axis, residual, variance)
        state.correct(error)
        self._bias_sigma = sigma

    def set_pose(
        self, position: np.ndarray, rotation_world_base: np.ndarray, known: np.ndarray | None = None
    ) -> None:
        """Set position and heading, with their (4, 4) covariance. Gravity keeps the tilt, and
        what has an infinite variance stays as it is."""
        known = np.zeros((4, 4)) if known is None else known
        given = np.isfinite(known.diagonal())
        rotation = self.state.rotations[0] @ self.mounting.rotation_base_imu.T
        change = rotation_world_base @ rotation.T
        heading = np.arctan2(change[1, 0] - change[0, 1], change[0, 0] + change[1, 1])
        turn = exp(np.array([0.0, 0.0, heading * given[3]]))
        arm = rotation @ self.mounting.imu_in_base
        position = np.where(given[:3], position, self.state.part(POSITION) - arm)
        self.state.move_world(turn, position + turn @ arm, known)
        self._force = turn @ self._force
        self._lag[given[:3]] = 0.0
        if given[:2].all():
            self.blind_time = 0.0

    def _start(self, stamp: int, sample: np.ndarray) -> None:
        self.state = EkfState(self._slots)
        self.state.block(GYRO_BIAS)[:] = np.diag(self._bias_sigma**2)
        forget(self.state.covariance, ACCEL_BIAS, 3, self.settings.initial_accel_bias)
        forget(self.state.covariance, PERSISTENT, 3, 1.0)
        self.stamp = self._started_at = self._fused_until = stamp
        self._aided_at = self._moving_at = stamp - 2 * UNAIDED
        self._period = 0.005
        self._lag = np.zeros(3)
        self._unknown_bias = self.settings.initial_gyro_bias
        self.ready = False
        self.blind_time = 0.0  # s, since the pose was set, in which the network was of no help
        self._start_levelling(stamp, sample)

    def _start_levelling(self, stamp: int, sample: np.ndarray) -> None:
        """Position, heading and biases stay, less sure by the time unseen."""
        state, unseen = self.state, (stamp - self.stamp) / SECOND
        state.settle()
        speed = length(state.part(VELOCITY)) + INITIAL_SPEED
        heading_sigma = min(np.sqrt(state.covariance[2, 2]) + 0.5 * unseen, np.pi)
        widen(state.covariance, POSITION, (speed * (min(unseen, 3600.0) + LEVELLING / SECOND)) ** 2)
        widen(state.covariance, GYRO_BIAS, self._noise[3] ** 2 * min(unseen, 3600.0))
        forget(state.covariance, ATTITUDE, 2, INITIAL_TILT)
        forget(state.covariance, ATTITUDE + 2, 1, float(heading_sigma))
        forget(state.covariance, VELOCITY, 3, min(speed, LOST_SPEED / 4))
        state.part(VELOCITY)[:] = 0.0
        self.stamp, self._sample, self._levelled_at = stamp, sample, stamp + LEVELLING
        self._force = np.zeros(3)
        self._cloned: deque[int] = deque(maxlen=self._slots)
        self._block, self._rest_window = np.zeros(7), rest.new_window()
        self._rejections, self.at_rest = 0, False

    def _advance(self, stamp: int, sample: np.ndarray) -> None:
        period = (stamp - self.stamp) / SECOND
        mean = rest.add_step(self._block, self._sample, sample, period)
        if stamp > self._levelled_at:
            self.state.propagate(mean, period, self._noise)
        else:
            rotation = self.state.rotations[0] @ exp(
                (mean[:3] - self.state.part(GYRO_BIAS)) * period
            )
            force = self._force + rotation @ (mean[3:] - self.state.part(ACCEL_BIAS)) * period
            tilt = levelled(force)
            self.state.rotations[0], self._force = tilt @ rotation, tilt @ force
        self.stamp, self._sample = stamp, sample

    def _at_boundary(self) -> None:
        rest.add_block(self._rest_window, self._block)
        self._block[:] = 0.0
        if self.stamp <= self._levelled_at:
            return
        if not self.state.block(VELOCITY).trace() < LOST_SPEED**2:
            self._start_levelling(self.stamp, self._sample)
            return
        self.state.clone(self._slot(self.stamp))
        self._cloned.append(self.stamp)
        was_at_rest, self.at_rest = self.at_rest, self._update_at_rest()
        if was_at_rest and not self.at_rest:  # Shaking and warming shift a MEMS gyro's bias.
            missing = BIAS_SHIFT**2 - self.state.block(GYRO_BIAS).diagonal().max()
            widen(self.state.covariance, GYRO_BIAS, max(0.0, missing))
        if self.settings.catch_up and not self.at_rest:
            self._lag *= np.exp(-UPDATE_PERIOD / SECOND / self.settings.catch_up)
        if self.ready and not self.aided:
            self.blind_time += UPDATE_PERIOD / SECOND

    def _update_at_rest(self) -> bool:
        """A smooth cruise is as quiet as a rest, so the filter and the network must agree."""
        quiet, mean, jitter = rest.examine(self._rest_window)
        state, velocity = self.state, self.state.part(VELOCITY)
        if not quiet or self.stamp - self._moving_at <= LATENESS:
            return False
        spread = state.block(VELOCITY) + np.eye(3) * 0.03**2
        if length(velocity[:2]) > REST_SPEED or chi_square(velocity, spread) > self.settings.gate:
            return False
        error, density = np.zeros(len(state.mean)), max(self._noise[2], 1e-5)
        limits = density, self.settings.slowest_turn, self._unknown_bias
        if not rest.observe_bias(
            state.covariance, error, state.part(GYRO_BIAS), mean, jitter, *limits
        ):
            return False
        self._unknown_bias = 0.0
        heard = self.ready or self._fused_until > self._started_at
        if heard:
            # In the IMU's frame, where a velocity of zero says nothing about the heading.
            rows = np.zeros((3, len(error)))
            rows[:, VELOCITY : VELOCITY + 3] = np.eye(3)
            rows[:2, ATTITUDE + 2] = velocity[1], -velocity[0]
            for row, value in zip(rows, velocity, strict=True):
                observe(state.covariance, error, row, -value, REST_SIGMA**2)
            self._aided_at, self._rejections = self.stamp, 0
        self._correct(error)
        return heard

    def _update(self, displacement: Displacement) -> str:
        settings, state = self.settings, self.state
        stamp, vector, covariance, _ = displacement
        variances, axes = np.linalg.eigh(covariance)
        if not 0.0 < variances[0] <= variances[2] < 1e12:
            return "invalid"
        if length(vector) > 0.1 and chi_square(vector, covariance) > 9.0:
            self._moving_at = stamp
        elif self.at_rest:  # The rest says the same, and without the network's offset.
            return "at rest"
        if variances[2] > UNFAMILIAR_SIGMA**2:
            self.blind_time += UPDATE_PERIOD / SECOND

        state.settle()
        start = self._slot(stamp - self.window)
        middle = self._slot(stamp - self.window // 2)
        predicted, jacobian = state.displacement(start, self._slot(stamp))
        whitening = axes.T / np.sqrt(variances)[:, None]
        # Horizontal only: held-out flights show no lasting error along the vertical.
        level = state.rotations[1 + start].T * [1.0, 1.0, 0.0] @ state.rotations[1 + middle]
        persistent = np.sqrt(settings.persistent_share) * axes.T @ level
        residual = whitening @ (vector - predicted) - persistent @ state.part(PERSISTENT)
        jacobian = whitening @ jacobian
        jacobian[:, PERSISTENT:CORE] = persistent
        spread = jacobian @ state.covariance @ jacobian.T + np.eye(3)
        if chi_square(residual, spread) > settings.gate:
            self._reject(length(vector - predicted))
            return "rejected"
        error, up = np.zeros(len(state.mean)), state.rotations[0][2]
        unknown = bias_variance(state.covariance, up)
        for row, value in zip(jacobian, residual, strict=True):
            observe(state.covariance, error, row, value, settings.overlap_inflation)
        unlearn_bias(state.covariance, error, up, unknown)
        self._correct(error)
        self._aided_at, self._rejections = self.stamp, 0
        return "fused"

    def _correct(self, error: np.ndarray) -> None:
        """What moves the oldest clone is news about the past, not motion: the output lags it."""
        self.state.correct(error)
        if self.settings.catch_up:
            oldest = clone_position(self._slot(self._cloned[0]))
            self._lag += error[oldest : oldest + 3]

    def _reject(self, miss: float) -> None:
        """A filter that is unaided, or keeps disagreeing, may be the one that is wrong."""
        self._rejections += 1
        if self._rejections < LOCK_OUT and self.aided:
            return
        self.counts["lock-out"] += 1
        self.blind_time += self._rejections * UPDATE_PERIOD / SECOND
        self._rejections = 0
        covariance, since = self.state.covariance, self.stamp - 2 * self.window
        # A wrong velocity has been moving the clones too, each for as long as it had.
        effect = np.zeros((len(covariance), 3))
        effect[VELOCITY : VELOCITY + 3] = np.eye(3)
        clones = [(clone_position(self._slot(stamp)), stamp) for stamp in self._cloned]
        for first, stamp in [(POSITION, self.stamp), *clones]:
            effect[first : first + 3] = np.eye(3) * (stamp - since) / SECOND
        covariance += effect @ effect.T * (miss * SECOND / self.window) ** 2
        widen(covariance, ATTITUDE, min(0.03 * miss, 0.3) ** 2)
        widen(covariance, GYRO_BIAS, min(0.003 * miss, 0.03) ** 2)

    def _slot(self, stamp: int) -> int:
        return stamp // UPDATE_PERIOD % self._slots
