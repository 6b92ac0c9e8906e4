"""Poses and twists. Of their attitude only the heading is fused: gravity gives the tilt, and wheels
or a 2D lidar have none. Unless an aid's frame is level, its steps follow the vehicle's axes.
"""

import math
from typing import NamedTuple

import numpy as np
from transforms3d.quaternions import quat2mat

from gyronet_ros.ekf.aid import CURVATURE, GATE, SCALE, TURN, TURN_SCALE, Aid, Circumstances, Point
from gyronet_ros.ekf.aid_noise import ODOMETRY
from gyronet_ros.ekf.reading import Kind, Reading
from gyronet_ros.ekf.rolling_update import LAG
from gyronet_ros.ekf.watch import UNFELT
from gyronet_ros.imu.kalman import VELOCITY, chi_square, forget
from gyronet_ros.imu.rotations import exp, heading, length, skew
from gyronet_ros.imu.samples import SECOND

ANY_TURN, ANY_SCALE = 0.02, 0.02  # of its mounting in rad, and of its distances; 1 sigma
# Wheels of unequal size turn a straight path, and skidding ones count a turn twice.
WHEELS_TURN_SCALE, WHEELS_CURVATURE = 0.3, 0.02  # 1 sigma; the second in rad/m
HEADING_FLOOR, FIRST_HEADING, HEADING_MEMORY = 1e-4, 0.02, 100  # rad, 1 sigma; readings
FORGETTING = 4  # The first guess fades by this power of the steps: it is 100 times a good aid's.
UNKNOWN_FORCE = 0.3  # m/s^2, 1 sigma, within one step
LEVEL = np.cos(np.radians(10.0))  # A frame nearer to level than this is taken to be so.
WRONG_SPEED = 1.0  # m/s: if it is taken back with this miss, the fault was the IMU's.
SLOWEST_TURN, CONVINCING_TURN = 0.05, 1.5  # rad/s and rad
TRIAL = 1.0  # s of steps that must agree, for an aid to be taken back


class Step(NamedTuple):
    along_imu: np.ndarray  # m
    in_level_frame: np.ndarray | None  # The same in the aid's frame, if that knows which way is up.
    forward: float  # m, along the aid's own x axis
    turn: np.ndarray  # The IMU's new attitude in its last.


class OdometryAid(Aid):
    NOISE = ODOMETRY
    oriented = True
    _heading_variance = FIRST_HEADING**2  # Of the turn in one step.
    _steps = 0
    _agreement = 0.0  # rad that it has turned with the gyro, less those against it
    _trial = np.zeros(4)  # The misses so far, and for how long.

    def rotation_map_world(self) -> np.ndarray:
        assert self.anchored
        rotation_world_aid = self._state.rotations[1 + self.slot] @ self._rotation_imu_aid
        apart = _rotation(self.anchored) @ rotation_world_aid.T
        return exp(np.array([0.0, 0.0, heading(apart)]))

    def _fuse(
        self, reading: Reading, point: Point, period: float, now: Circumstances, frozen: bool
    ) -> np.ndarray | None:
        if not self._last:
            self._trial = np.zeros(4)
            if not self.watch.fault:
                self.watch.take(reading.stamp)
                self._anchor(reading, point)
            return None
        step, state = self._step(reading, point), self._state
        along_world, jacobian = self._in_world(step, point, period)
        difference = along_world - (point.inertial - self._last[1].inertial)
        miss = difference - period * (state.part(VELOCITY) - state.inertial[1])
        self.noise.observe(difference, period, self._factor, now.quiet and not self.moving)
        self._compare_turns(step, point, period)
        if self.watch.fault:
            self._try(reading, point, miss, period, now, frozen)
            return None
        if not self._steps:
            self._expect_calibration(reading)
        self._steps += 1
        if self._steps == 1 and now.alone:  # The filter may have started at speed.
            error = self._take_velocity(miss / period, point, now.held)
            self._anchor(reading, point)
            return error
        if chi_square(miss, self._spread(period, length(along_world))) > GATE:
            self._reject(reading, miss)
            if not self.watch.fault:
                self._anchor(reading, point, self.anchored_since)
            return None
        if self._follow_motion(along_world, period, self.noise.jitter, 0.0) > UNFELT:
            self.watch.convict(reading.stamp, now.parking.rested_at)
            return None
        state.part(self._at)[:] += along_world
        turn_miss = self._turn_anchor(step, point, jacobian)
        jitter, drift = self._factor * self.noise.jitter, self._factor * self.noise.drift
        turn_variance = self._follow_heading(turn_miss)
        self._move_anchor(jacobian, np.concatenate(([turn_variance], drift * period)))
        residual, rows = self._residual(point)
        noise = np.concatenate(([0.5 * self._heading_variance], jitter))
        return self._update(reading, period, rows, np.concatenate(([turn_miss], residual)), noise)

    def _step(self, reading: Reading, point: Point) -> Step:
        assert self._last
        (last, last_point), mounting = self._last, self._rotation_imu_aid
        level = None
        if reading.kind is Kind.POSE:
            rotation, moved = _rotation(reading), (reading.values - last.values)[:3]
            own, turn = moved @ rotation, _rotation(last).T @ rotation
            upright = point.instant.rotation[2] @ mounting @ rotation[2] > LEVEL
            if upright and not (reading.planar or self.watch.fault):
                level = moved
        else:
            period = (reading.stamp - last.stamp) / SECOND
            felt = mounting.T @ point.instant.rotation.T @ last_point.instant.rotation @ mounting
            own = 0.5 * period * (reading.values[:3] + felt @ last.values[:3])
            turn = exp(0.5 * period * (reading.values[3:] + last.values[3:]))
        return Step(mounting @ own, level, float(own[0]), mounting @ turn @ mounting.T)

    def _in_world(self, step: Step, point: Point, period: float) -> tuple[np.ndarray, np.ndarray]:
        """The step, and the (4, states) Jacobian of what it does to the anchor."""
        first, rotation = self._first, point.instant.rotation
        # By the filter's own step: the aid's noise would shrink its scale, as in any regression.
        expected = period * point.instant.velocity
        jacobian, sideways = np.zeros_like(point.jacobian), skew(-expected)
        jacobian[1:, first + SCALE] = expected
        if step.in_level_frame is None:
            along, by_attitude = rotation @ step.along_imu, point.instant.jacobian[:3]
        else:
            along, sideways[:, :2] = self.rotation_map_world().T @ step.in_level_frame, 0.0
            by_attitude = np.zeros((3, len(self._state.mean)))
            by_attitude[2, self._at - 1] = 1.0
        jacobian[1:, first + TURN : first + TURN + 3] = sideways @ rotation
        along += jacobian[1:] @ self._state.mean
        jacobian[1:] += sideways @ by_attitude
        return along, jacobian

    def _turn_anchor(self, step: Step, point: Point, jacobian: np.ndarray) -> float:
        """Returns its heading less the vehicle's. It takes the vehicle's tilt."""
        assert self._last
        anchor, rotation = self._state.rotations[1 + self.slot], point.instant.rotation
        last = self._last[1].instant
        felt = heading(rotation @ last.rotation.T)
        jacobian[0, self._first + TURN_SCALE] = felt
        jacobian[0, self._first + CURVATURE] = step.forward
        if self._state.rolls:  # Only wheels show how far the gyro lags the accelerometer.
            jacobian[0, self._state.rolling + LAG] = (last.rate - point.instant.rate)[2]
        apart = heading(anchor @ step.turn @ rotation.T) + float(jacobian[0] @ self._state.mean)
        anchor[:] = exp(np.array([0.0, 0.0, apart])) @ rotation
        return apart

    def _compare_turns(self, step: Step, point: Point, period: float) -> None:
        """On a flat floor, nothing else shows a gyro whose heading is mirrored."""
        assert self._last
        before = self._last[1].instant.rotation
        own, felt = heading(before @ step.turn @ before.T), period * point.instant.rate[2]
        # Only turns count, and only as far as both have them: a bias or a jump is in one alone.
        shared = min(abs(own), abs(felt)) * (min(abs(own), abs(felt)) > SLOWEST_TURN * period)
        self._agreement += math.copysign(shared, own * felt)
        self._agreement = min(max(self._agreement, -CONVINCING_TURN), CONVINCING_TURN)
        self.mirrored = self._agreement < -CONVINCING_TURN / 2

    def _follow_heading(self, miss: float) -> float:
        """The variance by which this step's turn may have drifted. An outlier has its own."""
        usual = self._heading_variance
        gain = max(FORGETTING / (FORGETTING + self._steps), 1.0 / HEADING_MEMORY)
        self._heading_variance += gain * (min(miss**2, GATE * usual) + HEADING_FLOOR**2 - usual)
        return 100.0 * miss**2 if miss**2 > GATE * usual else 0.5 * self._factor * usual

    def _spread(self, period: float, distance: float) -> np.ndarray:
        """Of a step's miss."""
        own = self._factor * (2.0 * self.noise.jitter + period * self.noise.drift)
        own += self.noise.accel * period**3 + (0.5 * UNKNOWN_FORCE * period**2) ** 2
        own += (ANY_SCALE * distance) ** 2
        return np.diag(own) + period**2 * self._state.block(VELOCITY)

    def _try(
        self,
        reading: Reading,
        point: Point,
        miss: np.ndarray,
        period: float,
        now: Circumstances,
        frozen: bool,
    ) -> None:
        self._trial = np.zeros(4) if frozen else self._trial + np.r_[miss, period]
        if self._trial[3] < TRIAL - 0.01:
            return
        missed, span, self._trial = self._trial[:3], float(self._trial[3]), np.zeros(4)
        spread = self._spread(span, span * length(point.instant.velocity))
        own, its = point.instant.velocity, point.instant.velocity + missed / span
        if self._filter_runs_away(its, now) or self.watch.agrees(
            reading.stamp, (own, its), missed / span, spread / span**2
        ):
            self._widen_velocity(length(missed) / span)
            if length(missed) > WRONG_SPEED * span:
                self.noise.relearn_imu()
            self.watch.take(reading.stamp)
            self._anchor(reading, point)

    def _anchor(self, reading: Reading, point: Point, since: int | None = None) -> None:
        state = self._state
        state.part(self._at)[:] = point.position
        state.rotations[1 + self.slot] = point.instant.rotation
        forget(state.covariance, self._at - 1, 4, 0.0)
        noise = np.r_[0.5 * self._heading_variance, self._factor * self.noise.jitter]
        self._move_anchor(point.jacobian, noise)
        self.anchored, self.anchored_since = reading, since or reading.stamp

    def _expect_calibration(self, reading: Reading) -> None:
        self._expect(TURN, 3, ANY_TURN)
        # Only another aid shows it: a network's displacements shrink toward their mean.
        self._expect(SCALE, 1, ANY_SCALE if self._state.aids > 1 else 0.0)
        if reading.planar:
            self._expect(TURN_SCALE, 1, WHEELS_TURN_SCALE)
            self._expect(CURVATURE, 1, WHEELS_CURVATURE)


def _rotation(pose: Reading) -> np.ndarray:
    return np.asarray(quat2mat(pose.values[[6, 3, 4, 5]]))
