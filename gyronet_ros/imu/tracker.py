"""Attitude and the sensors' errors from rest and gravity, on any platform and with no reference."""

import math
from dataclasses import dataclass, field

import numpy as np

from gyronet_ros.imu import feedback, gaps, grades, gyro_noise, rest, tracker_filter, vibration
from gyronet_ros.imu.bias_drift import BiasDrift
from gyronet_ros.imu.compiled import compiled
from gyronet_ros.imu.fading import HEADING, Fading
from gyronet_ros.imu.grades import ModelFit, SensorPrior
from gyronet_ros.imu.kalman import forget, place, variance_of, widen
from gyronet_ros.imu.motion import Motion, first_agitation, follow_estimate, observe_motion
from gyronet_ros.imu.moving_start import MovingStart, allow_for_bend
from gyronet_ros.imu.narrowing import Narrowing
from gyronet_ros.imu.preintegration import BLOCK_SIZE, as_block, correct_rate, integrate
from gyronet_ros.imu.rest_update import RestUpdate
from gyronet_ros.imu.rotations import levelled
from gyronet_ros.imu.samples import GRAVITY, SECOND
from gyronet_ros.imu.stream import Accepted, Continuity
from gyronet_ros.imu.tracker_state import (
    ACCEL_BIAS,
    ACCEL_SCALE,
    ATTITUDE,
    ESTIMATED,
    GYRO_BIAS,
    POSITION,
    RESTING_TURN,
    STATES,
    TURN_ON_BIAS,
    VELOCITY,
    VIBRATION_SHIFT,
)
from gyronet_ros.settings import Settings, number

BLOCK = 0.1  # s of samples between two corrections
AGITATED_BANDS, AGITATED_FOR = (0.5, 0.1, 0.02), 0.2  # Where a start in motion has its power; s.
LONGEST_BRIDGE = 2.0  # s of a gap across which the rates are interpolated
UNSEEN_RATE = 0.5  # rad/s in a longer one
LOST_TILT = 0.3  # rad, 1 sigma: beyond it, the tilt is taken from the accelerometer anew.
# A sample is at best the mean of the period before it, and most IMUs delay it further.
SAMPLE_DELAY, LONGEST_DELAY = 0.7, 0.014  # periods, and s
PROVEN_GYRO = 0.04  # rad: a gyro with a model integrates well, so a smaller slip is rather motion.
AMBIGUOUS_TURN = 2e-3  # rad/s


@dataclass(frozen=True)
class TrackerSettings(Settings):
    gyro_noise_density: float = number(3e-4, 1e-6, 0.1, "Least gyro white noise, rad/s/sqrt(Hz)")
    gyro_random_walk: float = number(4e-5, 1e-8, 0.01, "Bias drift at rest, rad/s^2/sqrt(Hz)")
    latency: float = number(0.0, 0.0, 0.1, "The IMU's delay beyond about one sample, if known, s")
    slowest_turn: float = number(
        0.02, 0.0, 1.0, "A steady turn this far from the known bias is never taken for drift, rad/s"
    )


@dataclass(frozen=True)
class BiasPrior:
    """What training has shown of the bias that is left after a model's correction."""

    sigma: np.ndarray  # rad/s, at the usual level of vibration
    usual_vibration: float = 0.0  # on the scale of `vibration.level`
    vibration_shift: np.ndarray = field(default_factory=lambda: np.zeros(3))  # rad/s from 0 to 1
    shift_sigma: float = tracker_filter.MODELLED_SHIFT  # rad/s


class AttitudeTracker:
    """With a model, it takes its two priors, and is told its guess by `expect_bias`."""

    _stamp: int
    _sums: np.ndarray  # The block so far.
    _estimate: np.ndarray
    _covariance: np.ndarray  # With `_mean`: the filter's, with the widest prior.
    _spread: np.ndarray  # With `_estimate`: narrowed by the grades.

    def __init__(
        self,
        settings: TrackerSettings | None = None,
        prior: BiasPrior | None = None,
        sensors: SensorPrior | None = None,
    ) -> None:
        self._settings, self._prior = settings or TrackerSettings(), prior
        self._narrowing = Narrowing(prior.sigma if prior else None, sensors)
        self._usual_vibration = prior.usual_vibration if prior else 0.0
        self._start(0, np.array([0.0, 0.0, 0.0, 0.0, 0.0, GRAVITY]))

    @property
    def bias(self) -> np.ndarray:
        return self._estimate[GYRO_BIAS : GYRO_BIAS + 3]

    @property
    def model_fit(self) -> ModelFit:
        return self._narrowing.model_fit

    @property
    def turn_on_bias(self) -> np.ndarray:
        return self._estimate[TURN_ON_BIAS : TURN_ON_BIAS + 3]

    @property
    def heading_correction(self) -> tuple[float, float]:
        """The turn about the vertical from `rotation_level_imu` to the world, and its variance."""
        return float(self._estimate[HEADING]), float(self._spread[HEADING, HEADING])

    @property
    def bias_covariance(self) -> np.ndarray:
        return self._spread[GYRO_BIAS : GYRO_BIAS + 3, GYRO_BIAS : GYRO_BIAS + 3]

    @property
    def accel_error(self) -> tuple[np.ndarray, np.ndarray]:
        """What the accelerometer adds to gravity in the present attitude, and its covariance."""
        effect = np.column_stack([np.eye(3), GRAVITY * self.rotation_level_imu[2]])
        states = slice(ACCEL_BIAS, ACCEL_SCALE + 1)
        return effect @ self._estimate[states], effect @ self._spread[states, states] @ effect.T

    @property
    def resting_force(self) -> tuple[np.ndarray, float]:
        """What the accelerometer would read with no acceleration, and a level axis' sigma."""
        rotation, row = self.rotation_level_imu, np.zeros(ESTIMATED)
        row[ATTITUDE + 1], row[ACCEL_BIAS : ACCEL_BIAS + 3] = -GRAVITY, rotation[0]
        sigma = math.sqrt(max(variance_of(self._spread, row), 0.0))
        bias = self._estimate[ACCEL_BIAS : ACCEL_BIAS + 3]
        return GRAVITY * self.accel_scale * rotation[2] + bias, sigma

    @property
    def gravity(self) -> float:
        """What the accelerometer reads of it in the present attitude, in m/s^2."""
        along = self.rotation_level_imu[2] @ self._estimate[ACCEL_BIAS : ACCEL_BIAS + 3]
        return GRAVITY * self.accel_scale + float(along)

    @property
    def accel_scale(self) -> float:
        return 1.0 + float(self._estimate[ACCEL_SCALE])

    @property
    def rates(self) -> np.ndarray:
        """The last sample's, corrected."""
        rates = np.empty(3)
        correct_rate(rates, self._sample, self._estimate)
        return rates

    @property
    def warning(self) -> str:
        """What no IMU could know; empty if there is no such thing."""
        if not (self._quiet and abs(self._resting_turn) > AMBIGUOUS_TURN):
            return ""
        taken = "the gyro's bias" if self.at_rest else "a turn"
        return (
            f"a steady {abs(math.degrees(self._resting_turn)):.1f} deg/s about the vertical may be "
            f"a turn or the gyro's bias, and is taken for {taken}; a gyro model settles it"
        )

    def orientation(self) -> tuple[np.ndarray, np.ndarray]:
        """World from IMU, and its covariance about the world's fixed axes."""
        delay = self._settings.latency + min(SAMPLE_DELAY * self._period, LONGEST_DELAY)
        both = np.empty((2, 3, 3))
        feedback.orientation(
            both,
            self.rotation_level_imu,
            self._estimate,
            self._spread,
            self._least_tilt,
            self._sample,
            self._pending,
            (self._stamp - self._eased_at) / SECOND,
            delay,
        )
        return both[0], both[1]

    def expect_bias(self, bias: np.ndarray) -> None:
        self._narrowing.biases.means[grades.MODEL.start :, :3] = bias

    def expect_spread(self, sigma: np.ndarray) -> None:
        """For a stream that a model has cleaned: what it leaves of the bias, 1 sigma."""
        self._narrowing.biases = grades.bias_grades(sigma)

    def update(self, accepted: Accepted) -> bool:
        """Whether the estimates have been corrected, as they are after each block."""
        stamp, sample, continuity, _, extra_noise, _ = accepted
        period = (stamp - self._stamp) / SECOND
        if continuity is Continuity.START:
            self._start(stamp, sample)
            return False
        if extra_noise:
            widen(self._covariance, ATTITUDE, min(extra_noise.attitude_variance, 1.0))
            widen(self._covariance, VELOCITY, min(extra_noise.velocity_variance, 100.0))
            widen(self._spread, ATTITUDE, min(extra_noise.attitude_variance, 1.0))
        if continuity is Continuity.GAP:
            self._bridge(sample, period)
        else:
            self._integrate(sample, period)
        self._stamp, self._sample = stamp, sample
        if self._sums[0] < BLOCK - 1e-4:
            return False
        self._correct()
        return True

    def _start(self, stamp: int, sample: np.ndarray) -> None:
        self._stamp = self._eased_at = stamp
        self._sample, self._period = sample, 0.0
        self._mean = np.zeros(STATES)
        self._covariance = tracker_filter.initial_covariance(
            self._prior.shift_sigma if self._prior else tracker_filter.ANY_SHIFT
        )
        self.shaking, self._vibration = 0.0, self._usual_vibration
        if self._prior:
            self._mean[VIBRATION_SHIFT : VIBRATION_SHIFT + 3] = self._prior.vibration_shift
        self._fading = Fading(self._mean, self._covariance)
        self._history, self.gyro_noise = gyro_noise.new_history(), np.zeros(3)  # (rad/s)^2/Hz
        self._drift = BiasDrift(self._settings.gyro_random_walk)
        self._rest = RestUpdate(
            self._settings.slowest_turn, self._settings.gyro_noise_density, self._overrule_rests
        )
        self._age, self._resting_turn, self._moving_start = 0.0, 0.0, MovingStart()
        self.rate_variance = 0.0  # Of the mean rate in `window`, while that is quiet.
        self.gap_variances = np.zeros(3)  # What the last gap added to the attitude's.
        # Its heading follows the gyro alone, and is never corrected.
        self.rotation_level_imu = np.eye(3)
        self._level(sample)
        self._narrowing.start(self.rotation_level_imu[2])
        self._narrow()

    def _level(self, sample: np.ndarray) -> None:
        up = self.rotation_level_imu @ sample[3:]
        self.rotation_level_imu = levelled(up) @ self.rotation_level_imu
        forget(self._covariance, ATTITUDE, 2, tracker_filter.ANY_TILT)
        self._mean[ATTITUDE : ATTITUDE + 2] = 0.0
        self._model_free = np.zeros(ESTIMATED)
        self._motion, self._levelled_at = Motion.initial(self.rotation_level_imu), self._age
        self._pending, self._slack = np.zeros(3), np.zeros(3)
        self._forget_path()

    def _forget_path(self) -> None:
        forget(self._covariance, VELOCITY, 3, tracker_filter.ANY_SPEED)
        forget(self._covariance, POSITION, 3, tracker_filter.ANY_POSITION)
        self._mean[VELOCITY : POSITION + 3] = 0.0
        self._sums, self._window = np.zeros(BLOCK_SIZE), rest.new_window()
        self.window = rest.examine(self._window)
        self._quiet = self.at_rest = False

    def _integrate(self, sample: np.ndarray, period: float) -> None:
        self.shaking = _add_sample(
            self._sums,
            self._window,
            self._history,
            self.rotation_level_imu,
            self._estimate,
            self._slack,
            self._sample,
            sample,
            period,
            self.shaking,
        )
        self._period += (period - self._period) * (0.05 if self._period else 1.0)

    def _correct(self) -> None:
        mean, covariance, block = self._mean, self._covariance, as_block(self._sums)
        rotation, duration = self.rotation_level_imu, float(block.measured[0])
        first, self._age = self._age == self._levelled_at, self._age + duration
        age = max(self._age - self._levelled_at, duration)
        self.window = rest.examine(self._window)

        if agitation := first and first_agitation(block):
            self._motion.powers[:3] += agitation * np.array(AGITATED_BANDS)[:, None]
            widen(covariance, VELOCITY, agitation * AGITATED_FOR**2)
        if first:
            allow_for_bend(covariance, block, rotation)
        allowed = self._spread[0, 0] + self._spread[1, 1] - 2 * self._motion.slip
        rate = math.sqrt(block.turning[0] / duration)
        if self._prior and self.model_fit is ModelFit.APPLIED:
            allowed, rate = allowed + PROVEN_GYRO**2, 0.0
        path = observe_motion(
            self._motion, block, rotation, self._model_free, self._estimate, allowed, age
        )
        before, self._vibration = self._vibration, vibration.level(self.shaking)
        shaken = self._vibration - before
        tracker_filter.predict(mean, covariance, self._estimate, block, self._motion.lean, shaken)
        least, walk = self._settings.gyro_noise_density, self._drift.walk(self.window.quiet, rate)
        self.gyro_noise = gyro_noise.squared_densities(self._history, least)
        tracker_filter.add_noise(covariance, block, path, self.gyro_noise, walk)
        self._drift.follow(
            mean, covariance, walk**2 * duration, self._vibration - self._usual_vibration
        )
        tracker_filter.observe_path(mean, covariance, rotation, path[0] / duration)
        if first:
            tracker_filter.observe_first_force(mean, covariance, block, agitation)
        yaw = age > 1.0 and not self.window.quiet
        tracker_filter.observe_mean_rate(
            mean, covariance, self._estimate, rotation, self._motion, duration, self._age, yaw
        )
        self._observe_rest(duration)
        self._moving_start.follow(covariance, self._motion, self.at_rest, duration)
        self._narrowing.follow(rotation[2], block)
        self._feed_back()
        self._sums.fill(0.0)

    def _observe_rest(self, duration: float) -> None:
        self._quiet = False
        if not self.window.quiet:
            self._rest.skip(duration)
            self._fading.follow(self._mean, self._covariance, self._estimate, duration)
            return
        unsettled = self._motion.unsettled
        noise = self._settings.gyro_noise_density
        self.rate_variance = variance = rest.rate_variance(self.window, noise, unsettled)
        self._quiet = self._rest.observe(
            self._mean, self._covariance, self.window, variance, duration, self._narrowing.biases
        )

    def _overrule_rests(self) -> None:
        forget(self._covariance, RESTING_TURN, 1, grades.ANY_TURN)
        self._mean[RESTING_TURN] = 0.0
        if not self._narrowing.tumbled:  # Nothing else showed the bias, so the motion was misread.
            self._fading.unlearn(self._mean, self._covariance)
            forget(self._covariance, ATTITUDE, 2, LOST_TILT)

    def _narrow(self) -> None:
        narrowed = self._narrowing.narrow(self._mean, self._covariance)
        self._estimate, self._spread, self._model_free, turning, self._least_tilt = narrowed
        self._spread[HEADING, HEADING] = self._fading.heading_variance(self._spread)
        for axis in (ATTITUDE, ATTITUDE + 1):
            self._spread[axis, axis] += self._moving_start.tilt_variance + self._motion.slip
        self.at_rest = self._quiet and turning < 0.5
        self._resting_turn = self._estimate[RESTING_TURN] / turning if turning > 0.2 else 0.0

    def _feed_back(self) -> None:
        """The filter is linearised about the narrowed estimate, which is the better one."""
        before, free_before = self._estimate, self._model_free
        self._narrow()
        if not math.isfinite(self._estimate.sum() + self._spread.trace()):
            self._start(self._stamp, self._sample)  # Samples that no IMU gives have broken it.
            return
        change = self._model_free - free_before
        self._model_free[:2] -= self._estimate[:2]
        feedback.move_tilt(
            self.rotation_level_imu,
            self._mean,
            self._estimate,
            before,
            self._pending,
            (self._stamp - self._eased_at) / SECOND,
        )
        follow_estimate(self._motion, self.rotation_level_imu, change)
        self._eased_at = self._stamp

    def _bridge(self, sample: np.ndarray, gap: float) -> None:
        if self._sums[0]:
            self._correct()
        rotation = self.rotation_level_imu
        if gap <= LONGEST_BRIDGE:
            ends = np.array([self._sample, sample])
            rates, self.gap_variances = gaps.bridged(
                (ends[:, :3] - self.bias) @ rotation.T, self._motion, gap
            )
            ends[:, :3] = rates @ rotation + self.bias
            integrate(self._sums, rotation, self._estimate, self._slack, ends[0], ends[1], gap, 0.0)
            tracker_filter.predict(
                self._mean, self._covariance, self._estimate, as_block(self._sums), np.zeros(3), 0.0
            )
        else:
            self.gap_variances = np.full(3, min(UNSEEN_RATE * gap, np.pi) ** 2)
        self._covariance[:3, :3] += np.diag(self.gap_variances)
        walk = self._drift.walk(False, UNSEEN_RATE)
        widen(self._covariance, GYRO_BIAS, walk**2 * min(gap, 3600.0))
        self._rest.skip(gap)
        place(self._motion.rotation, 0, 0, rotation)
        self._motion.forces[:] = 0.0
        self._forget_path()
        self._spread[:3, :3] += np.diag(self.gap_variances)
        if self._spread.diagonal()[:2].max() > LOST_TILT**2:
            self._level(sample)


@compiled
def _add_sample(
    sums: np.ndarray,
    window: np.ndarray,
    history: np.ndarray,
    rotation: np.ndarray,
    estimate: np.ndarray,
    slack: np.ndarray,
    last: np.ndarray,
    sample: np.ndarray,
    period: float,
    shaking: float,
) -> float:
    """One call for all three, since each costs more than its work."""
    rest.add_step(window, last, sample, period)
    gyro_noise.add_sample(history, sample, period)
    return integrate(sums, rotation, estimate, slack, last, sample, period, shaking)
