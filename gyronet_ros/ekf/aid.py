"""What all aids share. Each has an anchor: a state for where, in the filter's world, the aid last
was by its own account. Its steps move the anchor, and the vehicle is then measured to be there.
So only its motion counts, its drift is the anchor's process noise, and a jump is a step left out.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from gyronet_ros.ekf.aid_noise import AidNoise, NoiseKind
from gyronet_ros.ekf.clones import Clones, Instant
from gyronet_ros.ekf.parking import Parking
from gyronet_ros.ekf.reading import AidSource, Kind, Reading
from gyronet_ros.ekf.state import AID_CALIBRATION, POSITION, EkfState, clone_position
from gyronet_ros.ekf.strapdown import FASTEST_START
from gyronet_ros.ekf.watch import Fault, Watch
from gyronet_ros.imu.compiled import compiled
from gyronet_ros.imu.kalman import ACCEL_BIAS, ATTITUDE, VELOCITY, forget, observe, shear
from gyronet_ros.imu.mounting import Mounting
from gyronet_ros.imu.rotations import apply, length, product, skew
from gyronet_ros.imu.samples import GRAVITY, SECOND

# An aid's calibration states: what is wrong with its mounting, clock and scale.
ARM, DELAY, TURN, SCALE, TURN_SCALE, CURVATURE = 0, 3, 4, 7, 8, 9
assert CURVATURE + 1 == AID_CALIBRATION
GIVEN_ARM, ANY_ARM, ANY_DELAY = 0.03, 0.2, 0.03  # m and s, 1 sigma
LONGEST_DELAY = 0.3  # s
GATE = 25.0  # chi-square of a step
STATED_MEMORY, MOTION_MEMORY = 20.0, 1.5  # s
STALE, CREEPING = 0.5, 0.15  # s and m/s
PARKED = 0.5  # m/s below which a quiet IMU is all but at rest, whatever the aid says
NOTEWORTHY_JUMP = 0.5  # m


class Point(NamedTuple):
    """The aid's own point on the vehicle, by the filter."""

    stamp: int
    instant: Instant
    position: np.ndarray
    inertial: np.ndarray
    jacobian: np.ndarray  # (4, states), of the heading and the position


class Circumstances(NamedTuple):
    alone: bool  # No other aid is in use.
    held: bool  # An aid, a displacement or a rest has lately checked the filter's velocity.
    quiet: bool  # The IMU feels no motion.
    rolls: bool  # Wheels hold the filter to a known way forward.
    parking: Parking


class Aid(ABC):
    NOISE: NoiseKind
    oriented: bool  # Whether it is known which way its steps point.

    def __init__(self, source: AidSource, index: int, state: EkfState, clones: Clones) -> None:
        self.source, self._state, self._clones = source, state, clones
        self.slot, self._first = state.clones + index, state.aid_calibration(index)
        self._at = clone_position(self.slot)
        self._rows = slice(self._at - 1, self._at + 3)  # The anchor's heading and position.
        pose = (source.mounting or Mounting()).inverse()
        self._rotation_imu_aid, self._arm = pose.rotation_base_imu, pose.imu_in_base
        self.watch, self.noise = Watch(), AidNoise(self.NOISE)
        self.anchored: Reading | None = None  # The reading that the anchor belongs to.
        self.anchored_since = 0  # From when on its steps are unbroken.
        self.fused_at: int | None = None
        self.jump: tuple[int, float] | None = None  # The last one of note, and its size in m.
        self.moving = self.mirrored = False  # The second: whether it turns against the gyro.
        self._last: tuple[Reading, Point] | None = None
        self._usual_variance, self._stated_for, self._factor = 1.0, 0.0, 1.0
        self._way, self._corrected_by = np.zeros((2, 3))
        self._pull = np.zeros(6)  # Its last correction of the velocity and the acceleration.
        forget(state.covariance, self._first, AID_CALIBRATION, 0.0)
        state.mean[self._first : self._first + AID_CALIBRATION] = 0.0
        self._expect(ARM, 3, GIVEN_ARM if source.mounting else ANY_ARM)
        self._expect(DELAY, 1, ANY_DELAY)

    @property
    def absolute(self) -> bool:
        """Whether it gives its place in the map."""
        return self.anchored is not None and self.source.in_map(self.anchored.kind)

    @property
    def delay(self) -> float:
        """What must be added to its stamps, in s."""
        return float(min(max(self._state.mean[self._first + DELAY], -LONGEST_DELAY), LONGEST_DELAY))

    @property
    def arm_error(self) -> np.ndarray:
        """Where it seems to sit, less where it is said to, in the world frame."""
        return np.asarray(self._state.rotations[0] @ self._state.part(self._first + ARM))

    @property
    def anchor(self) -> np.ndarray:
        return self._state.part(self._at)

    def covariance_since_anchor(self) -> tuple[np.ndarray, float]:
        """Of the IMU's position and heading, were the anchor's exact."""
        state, rows = self._state, np.zeros((4, len(self._state.mean)))
        state.settle()
        way = state.part(POSITION) - self.anchor
        rows[0, ATTITUDE + 2], rows[1:, POSITION : POSITION + 3] = 1.0, np.eye(3)
        rows[:, self._rows] = -np.eye(4)
        rows[1:3, self._at - 1] = way[1], -way[0]
        spread = rows @ state.covariance @ rows.T
        return spread[1:, 1:], float(spread[0, 0])

    def when(self, reading: Reading) -> int:
        """On the IMU's clock."""
        return reading.stamp + round(self.delay * SECOND)

    def covers(self, start: int, end: int) -> bool:
        return self.anchored_since <= start and (self.fused_at or 0) >= end - SECOND

    def acquit(self, stamp: int) -> None:
        """It was about to be set aside, but the IMU is the suspect."""
        self.watch.take(stamp)
        self.noise.relearn_imu()
        self.interrupt()

    def interrupt(self) -> None:
        """The next step doesn't start from the last reading."""
        self._last = None
        self.noise.restart()

    def fuse(self, reading: Reading, now: Circumstances) -> np.ndarray | None:
        """The state's error, if it has one to tell."""
        self._state.settle()
        point, last = self._point(self.when(reading)), self._last
        period = max((point.stamp - last[1].stamp) / SECOND, 1e-3) if last else 0.0
        repeated = bool(last and np.array_equal(reading.values, last[0].values))
        if repeated and not now.quiet and self._cannot_stand(reading, point):
            if period > STALE and not self.watch.fault:
                self.watch.set_aside(Fault.FROZEN, reading.stamp)
            return None
        self._carry_delay(point)
        self._follow_stated(reading.variance, period * (self.moving or not now.quiet))
        parked = now.quiet and length(point.instant.velocity) < PARKED
        swing = length(point.instant.rate) * (length(self._arm) + 3 * ANY_ARM)
        self.watch.follow(period, parked, self.noise.gyro, now.parking.top_speed + swing)
        sound = self.watch.fault is None
        error = self._fuse(reading, point, period, now, repeated and not now.quiet)
        if sound and self.watch.fault and repeated:
            self.watch.fault = Fault.FROZEN
        self._last = reading, point
        return error

    @abstractmethod
    def _fuse(
        self, reading: Reading, point: Point, period: float, now: Circumstances, frozen: bool
    ) -> np.ndarray | None: ...

    @abstractmethod
    def rotation_map_world(self) -> np.ndarray: ...

    def _cannot_stand(self, reading: Reading, point: Point) -> bool:
        """Whether a reading that repeats is stale. Wheels' isn't, parked or at a steady speed."""
        if reading.kind is Kind.TWIST:
            return False
        in_space = reading.kind is Kind.POSE and not reading.planar
        return in_space or length(point.instant.velocity) > CREEPING

    def _expect(self, part: int, count: int, sigma: float) -> None:
        forget(self._state.covariance, self._first + part, count, sigma)

    def _point(self, stamp: int) -> Point:
        instant, first = self._clones.at(stamp), self._first
        arm = instant.rotation @ (self._arm + self._state.part(first + ARM))
        swing = skew(arm)
        jacobian = instant.jacobian[2:].copy()
        jacobian[1:] -= swing @ instant.jacobian[:3]
        jacobian[1:, first + ARM : first + ARM + 3] = instant.rotation
        if abs(self.delay) < LONGEST_DELAY:
            jacobian[0, first + DELAY] = instant.rate[2]
            jacobian[1:, first + DELAY] = instant.velocity - swing @ instant.rate
        return Point(stamp, instant, instant.position + arm, instant.inertial + arm, jacobian)

    def _carry_delay(self, point: Point) -> None:
        """A delay shifts the anchor along the velocity, and shows only as that changes. Unless the
        covariance follows a correction of the velocity, that passes for a true change."""
        change = point.instant.corrected_by - self._corrected_by
        self._corrected_by = point.instant.corrected_by
        if abs(self.delay) < LONGEST_DELAY:
            shear(self._state.covariance, self._at, self._first + DELAY, change[:, None])

    def _follow_stated(self, variance: float, period: float) -> None:
        """Its level is measured. What an aid states counts only as it rises above the usual.

        `period` is zero at rest, where wheels state next to none.
        """
        if variance > 0.0 and period:
            self._stated_for = min(self._stated_for + period, STATED_MEMORY)
            gain = min(period / self._stated_for, 1.0)
            self._usual_variance *= (variance / self._usual_variance) ** gain
        risen = self._stated_for and variance > self._usual_variance
        self._factor = variance / self._usual_variance if risen else 1.0

    def _follow_motion(
        self, step: np.ndarray, period: float, jitter: np.ndarray, drift: np.ndarray | float
    ) -> float:
        """Returns the speed that the IMU rules out. Such a drift doesn't end a rest."""
        self._way = np.exp(-period / MOTION_MEMORY) * self._way + step
        noise = self._factor * (2 * jitter + MOTION_MEMORY * drift)
        self.moving = bool((self._way**2 / noise).sum() > GATE)
        unfelt = max(length(self._way) / MOTION_MEMORY - self.watch.top_speed, 0.0) * self.moving
        self.moving &= not unfelt
        return unfelt

    def _move_anchor(self, jacobian: np.ndarray, variances: np.ndarray) -> None:
        """The covariance of the anchor, once it has moved by something with that Jacobian."""
        _move(self._state.covariance, self._rows.start, jacobian, variances)

    def _residual(self, point: Point) -> tuple[np.ndarray, np.ndarray]:
        """From the point to the anchor; and the Jacobian, with a first row for the heading."""
        jacobian = point.jacobian.copy()
        jacobian[:, self._rows] -= np.eye(4)
        return self.anchor - point.position, jacobian

    def _update(
        self,
        reading: Reading,
        period: float,
        rows: np.ndarray,
        misses: np.ndarray,
        noise: np.ndarray,
    ) -> np.ndarray:
        state = self._state
        error, effect = np.zeros(len(state.mean)), _motion_jacobian(state)
        motion = state.covariance[:POSITION, :POSITION]
        before = motion.copy()
        for row, miss, variance in zip(rows, misses.tolist(), noise.tolist(), strict=True):
            observe(state.covariance, error, row, miss, variance)
        pull, expected = effect @ error[:POSITION], effect @ (before - motion) @ effect.T
        self.watch.fused(reading.stamp, period, pull, expected)
        self._pull = pull
        self.anchored, self.fused_at = reading, reading.stamp
        return error

    def _reject(self, reading: Reading, miss: np.ndarray) -> None:
        self.watch.rejected(reading.stamp, miss)
        if length(miss) > NOTEWORTHY_JUMP:
            self.jump = reading.stamp, length(miss)

    def _filter_runs_away(self, aid_velocity: np.ndarray, now: Circumstances) -> bool:
        """With nothing else to tell, of two that disagree it is the much faster."""
        speed = length(self._state.part(VELOCITY))
        return not now.held and speed > 2.0 * length(aid_velocity) + 1.0

    def _take_velocity(self, miss: np.ndarray, point: Point, held: bool) -> np.ndarray | None:
        """At its start. Unless the filter knows better, it is linearised about the aid's."""
        self._widen_velocity(length(miss))
        if held or length(miss) > FASTEST_START:
            return None
        return np.asarray(self._clones.velocity_effect(self._clones.stamps[-1], point.stamp) @ miss)

    def _widen_velocity(self, speed: float) -> None:
        """A garbled reading's speed would leave the covariance no digits for the rest."""
        stamps, speed = self._clones.stamps, min(speed, FASTEST_START)
        # The speed at the start says nothing of the tilt; one that was gained since does.
        tilt = 0.0 if self.fused_at is None else None
        self._clones.widen_motion(stamps[-1], stamps[-1] - stamps[0], speed, tilt)


@compiled
def _move(covariance: np.ndarray, first: int, jacobian: np.ndarray, variances: np.ndarray) -> None:
    cross = product(jacobian, covariance)
    for down in range(4):
        for other in range(len(covariance)):
            covariance[first + down, other] += cross[down, other]
            covariance[other, first + down] += cross[down, other]
    for down in range(4):
        own = apply(cross, jacobian[down])
        own[down] += variances[down]
        for other in range(down + 1):
            covariance[first + down, first + other] += own[other]
            covariance[first + other, first + down] = covariance[first + down, first + other]


def _motion_jacobian(state: EkfState) -> np.ndarray:
    """Of the velocity and the acceleration."""
    jacobian = np.zeros((6, POSITION))
    jacobian[:3, VELOCITY : VELOCITY + 3] = np.eye(3)
    jacobian[3:, ATTITUDE : ATTITUDE + 3] = skew(np.array([0.0, 0.0, -GRAVITY]))
    jacobian[3:, ACCEL_BIAS : ACCEL_BIAS + 3] = -state.rotations[0]
    return jacobian
