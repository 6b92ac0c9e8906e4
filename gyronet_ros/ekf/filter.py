"""The stochastic-cloning EKF: what to fuse, when, and what to do when nothing fits."""

from collections import Counter, deque

import numpy as np

from gyronet_ros.displacement.measurement import UPDATE_PERIOD, Displacement
from gyronet_ros.ekf import output
from gyronet_ros.ekf.adoption import Adoption
from gyronet_ros.ekf.settings import EkfSettings
from gyronet_ros.ekf.standstill import Standstill
from gyronet_ros.ekf.state import CORE, PERSISTENT, POSITION, EkfState, clone_position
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
from gyronet_ros.imu.rotations import exp, heading, length, levelled
from gyronet_ros.imu.samples import GRAVITY, SECOND
from gyronet_ros.imu.stream import Accepted, Continuity
from gyronet_ros.imu.tracker import AttitudeTracker, TrackerSettings

LEVELLING = SECOND * 9 // 10  # The tilt is the tracker's for this long.
WARM_UP = SECOND * 5 // 2  # Then the origin is set, and poses come out.
LATENESS = SECOND // 2  # that a displacement may have
UNAIDED = 3 * SECOND  # With neither displacements nor rest for this long, the pose runs away.
INITIAL_TILT, INITIAL_SPEED = 0.08, 1.5  # rad and m/s, 1 sigma
LOST_SPEED = 30.0  # m/s, 1 sigma: beyond it the linearisation is void, and levelling starts over.
MAX_DISPLACEMENT = 1e3  # m
LOCK_OUT = 15  # rejections in a row
UNFAMILIAR_SIGMA = 1.5  # m: a displacement this unsure says nothing.
MAX_BLIND_TIME = 3.0  # s
UNCALIBRATED = 2.0  # How much worse a gyro's scale is without a model.
UNNOTICED_FOR = 2.0  # s for which a wrong bias may have acted on the tilt and the velocity
BIAS_SHIFT, MODELLED_SHIFT = 1.5e-3, 7e-4  # rad/s between rest and motion, 1 sigma


class Ekf:
    stamp: int
    ready: bool
    _started_at: int
    _fused_until: int
    _period: float
    _sample: np.ndarray
    _lag: np.ndarray

    def __init__(
        self, settings: EkfSettings, window: int = SECOND, tracker: TrackerSettings | None = None
    ) -> None:
        self.settings = settings
        self.window = window
        self.tracker = AttitudeTracker(tracker)
        self.mounting = Mounting()
        self.counts: Counter[str] = Counter()
        self._noise = np.array(
            [
                settings.accelerometer_noise_density,
                settings.accelerometer_random_walk,
                settings.gyroscope_noise_density,
                settings.gyroscope_random_walk,
                settings.accel_scale_noise,
                settings.gyro_scale_noise * UNCALIBRATED,
                settings.persistence,
            ]
        )
        self._slots = (window + LATENESS) // UPDATE_PERIOD + 1
        self._bias_sigma = np.full(3, settings.initial_gyro_bias)
        self._bias_shift = BIAS_SHIFT
        self._early: deque[Displacement] = deque(maxlen=200)
        self._start(0, np.zeros(6))

    @property
    def aided(self) -> bool:
        return self.stamp - self._aided_at <= UNAIDED

    @property
    def doubt(self) -> str:
        """Why the position may be further off than its covariance says; empty if it isn't."""
        if self.blind_time < MAX_BLIND_TIME:
            return self._standstill.doubt
        return f"the position is uncertain: for {self.blind_time:.0f} s no displacement was usable"

    def push(self, accepted: Accepted) -> None:
        stamp, sample, continuity, _, doubt, _ = accepted
        before = self.tracker.rotation_level_imu.copy() if continuity is Continuity.GAP else None
        corrected = self.tracker.update(accepted)
        if continuity is Continuity.START:
            self._start(stamp, sample)
        elif before is not None:
            self.state.rotations[0] = (
                self.state.rotations[0] @ before.T @ self.tracker.rotation_level_imu
            )
            lost = self.tracker.gap_variances[2] + (doubt.attitude_variance if doubt else 0.0)
            self._start_levelling(stamp, sample, lost)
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
            if corrected:
                self._adopt()
        while self._early and self._early[0].stamp <= stamp:
            self.fuse(self._early.popleft())
        if not self.ready and stamp - self._started_at >= WARM_UP:
            self.set_pose(np.zeros(3), np.eye(3))
            self.ready = True

    def odometry(self) -> np.ndarray:
        """The base frame's pose and twist with their covariances; `output` has the layout."""
        variance = self.settings.gyroscope_noise_density**2 / self._period
        numbers = output.odometry(self.state, self.mounting, self._sample, variance, self._lag)
        heading_at = output.POSE_COVARIANCE.stop - 1
        numbers[heading_at] = max(numbers[heading_at], self._adoption.heading_variance)
        return numbers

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
        self.tracker.expect_spread(sigma)
        self._bias_shift, self._noise[5] = MODELLED_SHIFT, self.settings.gyro_scale_noise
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
        turn = exp(np.array([0.0, 0.0, heading(rotation_world_base @ rotation.T) * given[3]]))
        arm = rotation @ self.mounting.imu_in_base
        position = np.where(given[:3], position, self.state.part(POSITION) - arm)
        self.state.move_world(turn, position + turn @ arm, known)
        if given[3]:
            self._adoption.anchor()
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
        self._adoption = Adoption(self.state, self.tracker, self.settings.gate)
        self.ready = False
        self.blind_time = 0.0  # s, since the pose was set, in which the network was of no help
        self._start_levelling(stamp, sample)

    def _start_levelling(
        self, stamp: int, sample: np.ndarray, heading_variance: float = 0.0
    ) -> None:
        """Position, heading and biases stay, less sure by the time unseen."""
        state, unseen = self.state, (stamp - self.stamp) / SECOND
        state.settle()
        speed = length(state.part(VELOCITY)) + INITIAL_SPEED
        heading_sigma = min(np.sqrt(state.covariance[2, 2] + heading_variance), np.pi)
        widen(state.covariance, POSITION, (speed * (min(unseen, 3600.0) + LEVELLING / SECOND)) ** 2)
        widen(state.covariance, GYRO_BIAS, self._noise[3] ** 2 * min(unseen, 3600.0))
        forget(state.covariance, ATTITUDE, 2, INITIAL_TILT)
        forget(state.covariance, ATTITUDE + 2, 1, float(heading_sigma))
        forget(state.covariance, VELOCITY, 3, min(speed, LOST_SPEED / 4))
        state.part(VELOCITY)[:] = 0.0
        self.stamp, self._sample, self._levelled_at = stamp, sample, stamp + LEVELLING
        self._cloned: deque[int] = deque(maxlen=self._slots)
        self._standstill = Standstill(self.settings.gate)
        self._rejections, self.at_rest = 0, False

    def _advance(self, stamp: int, sample: np.ndarray) -> None:
        period = (stamp - self.stamp) / SECOND
        mean = 0.5 * (self._sample + sample)
        if stamp > self._levelled_at:
            self.state.propagate(mean, period, self._noise)
        else:
            rotation = self.state.rotations[0] @ exp(
                (mean[:3] - self.state.part(GYRO_BIAS)) * period
            )
            self.state.rotations[0] = (
                levelled(rotation @ self.tracker.rotation_level_imu[2]) @ rotation
            )
        self.stamp, self._sample = stamp, sample

    def _at_boundary(self) -> None:
        if self.stamp <= self._levelled_at:
            return
        if not self.state.block(VELOCITY).trace() < LOST_SPEED**2:
            self._start_levelling(self.stamp, self._sample)
            return
        self.state.clone(self._slot(self.stamp))
        self._cloned.append(self.stamp)
        was_at_rest, was_smooth = self.at_rest, self._standstill.smooth
        self.at_rest = self._update_at_rest()
        if was_at_rest and not self.at_rest:
            self._standstill.leave_rest(self.state)
        if was_smooth and not self._standstill.smooth:  # Shaking and warming shift a gyro's bias.
            missing = self._bias_shift**2 - self.state.block(GYRO_BIAS).diagonal().max()
            widen(self.state.covariance, GYRO_BIAS, max(0.0, missing))
        if self.settings.catch_up and not self.at_rest:
            self._lag *= np.exp(-UPDATE_PERIOD / SECOND / self.settings.catch_up)
        if self.ready and not self.aided:
            self.blind_time += UPDATE_PERIOD / SECOND

    def _update_at_rest(self) -> bool:
        """A smooth cruise is as quiet as a rest, so the filter and the network must agree."""
        state, tracker, standstill = self.state, self.tracker, self._standstill
        window, error = tracker.window, np.zeros(len(state.mean))
        standstill.follow(state, window)
        still = tracker.at_rest and self.stamp - self._moving_at > LATENESS
        resting = still and standstill.allows_rest(state, window)
        if resting or (tracker.at_rest and standstill.smooth):
            variance = tracker.rate_variance * SECOND / UPDATE_PERIOD  # Windows overlap.
            for axis, rate in enumerate((window.mean[:3] - state.part(GYRO_BIAS)).tolist()):
                observe_state(state.covariance, error, GYRO_BIAS + axis, rate, variance)
        resting &= self.ready or self._fused_until > self._started_at
        if resting:
            standstill.observe_rest(state, error)
        if resting or standstill.observe_glide(state, window, error) or standstill.inertial:
            self._aided_at, self._rejections = self.stamp, 0
        if error.any():
            self._correct(error)
        return resting

    def _adopt(self) -> None:
        rate, force = self._adoption.gyro_bias(), self._adoption.accel_error(self.ready)
        self._adoption.heading()
        if rate or force:
            self._standstill = Standstill(self.settings.gate)  # The speed that it saw was wrong.
            tilt = rate * UNNOTICED_FOR
            self._doubt_motion((force + GRAVITY * tilt / 2) * UNNOTICED_FOR, tilt)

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
        elif self._standstill.inertial:
            return "gliding"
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
            if self._standstill.gliding:
                return "gliding"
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
        self._doubt_motion(miss * SECOND / self.window, min(0.03 * miss, 0.3))
        widen(self.state.covariance, GYRO_BIAS, min(0.003 * miss, 0.03) ** 2)

    def _doubt_motion(self, speed: float, tilt: float) -> None:
        """Widen the velocity and the attitude by these sigmas."""
        covariance, since = self.state.covariance, self.stamp - 2 * self.window
        # A wrong velocity has been moving the clones too, each for as long as it had.
        effect = np.zeros((len(covariance), 3))
        effect[VELOCITY : VELOCITY + 3] = np.eye(3)
        clones = [(clone_position(self._slot(stamp)), stamp) for stamp in self._cloned]
        for first, stamp in [(POSITION, self.stamp), *clones]:
            effect[first : first + 3] = np.eye(3) * (stamp - since) / SECOND
        covariance += effect @ effect.T * speed**2
        widen(covariance, ATTITUDE, tilt**2)

    def _slot(self, stamp: int) -> int:
        return stamp // UPDATE_PERIOD % self._slots
