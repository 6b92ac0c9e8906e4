"""The filter between its measurements: levelling, propagation, and gaps."""

import numpy as np

from gyronet_ros.ekf.clones import Clones
from gyronet_ros.ekf.odom_frame import OdomFrame
from gyronet_ros.ekf.process_noise import ProcessNoise
from gyronet_ros.ekf.state import POSITION, EkfState
from gyronet_ros.imu.kalman import ATTITUDE, GYRO_BIAS, VELOCITY, forget, widen
from gyronet_ros.imu.plausibility import ExtraNoise
from gyronet_ros.imu.rotations import exp, length, levelled
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.imu.tracker import LONGEST_BRIDGE

LEVELLING = SECOND * 9 // 10  # The tilt is the tracker's for this long.
INITIAL_TILT, INITIAL_SPEED = 0.08, 1.5  # rad and m/s, 1 sigma
LOST_SPEED = 30.0  # m/s, 1 sigma: beyond it the linearisation is void, and levelling starts over.
FASTEST_START = 300.0  # m/s, likewise
UNSEEN_FORCE = 1.5  # m/s^2, 1 sigma, in a gap


class Strapdown:
    def __init__(
        self, state: EkfState, noise: ProcessNoise, stamp: int, sample: np.ndarray
    ) -> None:
        self._state, self._noise = state, noise
        self.clones, self.frame = Clones(state), OdomFrame(state)
        self.stamp, self.sample, self.period = stamp, sample, 0.005  # The last is in s.
        self._levelled_at = stamp

    @property
    def levelling(self) -> bool:
        return self.stamp <= self._levelled_at

    def is_lost(self, aided: bool) -> bool:
        """An aid's first step may have shown a great speed, which its next will give."""
        limit = FASTEST_START if aided else LOST_SPEED
        return not self._state.block(VELOCITY).trace() < limit**2

    def expect(self, stamp: int, extra_noise: ExtraNoise | None) -> None:
        """Before advancing to the next sample, in one step or several."""
        if extra_noise:
            widen(self._state.covariance, ATTITUDE, min(extra_noise.attitude_variance, 1.0))
            widen(self._state.covariance, VELOCITY, min(extra_noise.velocity_variance, 100.0))
        self.period += 0.05 * ((stamp - self.stamp) / SECOND - self.period)

    def advance(
        self, stamp: int, sample: np.ndarray, tracked: np.ndarray, waiting: bool, at_rest: bool
    ) -> None:
        """`tracked` is the tracker's attitude. While `waiting`, /odom's position stays."""
        state, period = self._state, (stamp - self.stamp) / SECOND
        mean = 0.5 * (self.sample + sample)
        if stamp > self._levelled_at:
            state.propagate(mean, period, self._noise.densities)
            if waiting:
                self.frame.hold_back(period)
            self.clones.integrate(mean, period)
            self.frame.advance(period, at_rest)
        else:
            rotation = state.rotations[0] @ exp((mean[:3] - state.part(GYRO_BIAS)) * period)
            state.rotations[0] = levelled(rotation @ tracked[2]) @ rotation
        self.stamp, self.sample = stamp, sample

    def can_glide(self, stamp: int, lost: np.ndarray) -> bool:
        """Across the gap up to there, which adds `lost` to the attitude's variances."""
        gap = (stamp - self.stamp) / SECOND
        return bool(gap <= LONGEST_BRIDGE and lost[:2].max() <= INITIAL_TILT**2)

    def glide(self, stamp: int, sample: np.ndarray, turn: np.ndarray, lost: np.ndarray) -> None:
        self._state.glide((stamp - self.stamp) / SECOND, turn, UNSEEN_FORCE)
        self._state.block(ATTITUDE)[:] += np.diag(lost)
        self.stamp, self.sample = stamp, sample
        self.clones.stamps.clear()

    def start_levelling(self, stamp: int, sample: np.ndarray, heading_variance: float) -> None:
        """Position, heading and biases stay, less sure by the time unseen."""
        state, unseen = self._state, min((stamp - self.stamp) / SECOND, 3600.0)
        state.settle()
        speed = length(state.part(VELOCITY)) + INITIAL_SPEED
        heading_sigma = min(np.sqrt(state.covariance[2, 2] + heading_variance), np.pi)
        widen(state.covariance, POSITION, (speed * (unseen + LEVELLING / SECOND)) ** 2)
        widen(state.covariance, GYRO_BIAS, self._noise.densities[3] ** 2 * unseen)
        forget(state.covariance, ATTITUDE, 2, INITIAL_TILT)
        forget(state.covariance, ATTITUDE + 2, 1, float(heading_sigma))
        forget(state.covariance, VELOCITY, 3, min(speed, LOST_SPEED / 4))
        state.part(VELOCITY)[:] = 0.0
        self.stamp, self.sample, self._levelled_at = stamp, sample, stamp + LEVELLING
        self.clones.stamps.clear()
