"""Positions alone, as from GNSS. The anchor's heading is that of their frame."""

import numpy as np

from gyronet_ros.ekf.aid import GATE, Aid, Circumstances, Point
from gyronet_ros.ekf.aid_noise import RECEIVER
from gyronet_ros.ekf.course import Course
from gyronet_ros.ekf.heading_search import HeadingSearch
from gyronet_ros.ekf.reading import Reading
from gyronet_ros.ekf.rolling_update import Told
from gyronet_ros.imu.kalman import ATTITUDE, chi_square, forget
from gyronet_ros.imu.rotations import exp, length
from gyronet_ros.imu.samples import SECOND

SPEED_SPAN, STALE_CHORD = SECOND * 9 // 10, 2 * SECOND
SPEED_SIGMA = 0.5  # m/s: for the fixes' noise
HASTE = 1.5  # on a found heading's variance: the search ends with the first fit that looks sure.
RELAPSE = 10 * SECOND  # If it is set aside again this soon, its heading is sought anew.


class PositionAid(Aid):
    NOISE = RECEIVER
    search: HeadingSearch | None = None  # While the heading is unknown.
    velocity = np.zeros(3)  # Between the last two fixes, in their frame.
    _chord_from: tuple[Reading, Point] | None = None
    _course: Course | None = None
    _chord: tuple[int, Told] | None = None  # The last one's middle, and what it shows.
    _path = np.zeros(3)  # The sum of the filter's steps: a correction of its position is no motion.
    _left = np.zeros(3)  # From the last fix's point on the vehicle to the anchor.
    _rotation, _turned = np.eye(3), np.zeros(3)  # At the last step; and m/s by all its changes.
    oriented, _taken_at = False, -RELAPSE

    def rotation_map_world(self) -> np.ndarray:
        return np.asarray(self._state.rotations[1 + self.slot].T)

    def interrupt(self) -> None:
        super().interrupt()
        self.search = None

    def forget_heading(self) -> None:
        """The filter's path so far doesn't show it."""
        self.oriented, self.search = False, HeadingSearch(self.search)

    def tell(self, now: int) -> Told | None:
        """Once for each chord between two fixes, unless they have stopped."""
        chord, self._chord = self._chord, None
        if not (chord and self._course) or now - chord[0] > STALE_CHORD:
            return None
        return chord[1]._replace(age=(now - chord[0]) / SECOND, bias=self._course.bias())

    def acquit(self, stamp: int) -> None:
        super().acquit(stamp)
        self._note_return(stamp, False)

    def _note_return(self, stamp: int, lost: bool) -> None:
        self.oriented &= not lost and stamp - self._taken_at >= RELAPSE
        self._taken_at = stamp

    def _fuse(
        self, reading: Reading, point: Point, period: float, now: Circumstances, frozen: bool
    ) -> np.ndarray | None:
        self._follow_chord(reading, point)
        if self._last:
            step = reading.values - self._last[0].values
            self.velocity = step / period
            noises = self.noise.jitter, self.noise.drift  # These need the heading.
            if self.search:
                noises = np.minimum(noises, self.search.fit.noise[:, None])
            self._follow_motion(step, period, *noises)
        if not self.oriented:
            return self._seek_heading(reading, point, now)
        assert self.anchored
        state, rotation = self._state, self._state.rotations[1 + self.slot]
        if self._last:
            difference = self._difference(step, point, period)
            self.noise.observe(difference, period, self._factor, now.quiet and not self.moving)
        step = rotation @ (reading.values - self.anchored.values)
        span = (reading.stamp - self.anchored.stamp) / SECOND
        residual, rows = self._residual(point)
        # By the filter's own step: the noise of the aid's would seem to show the heading.
        moved = self._swing(self._left - residual, self._at - 1)
        residual, jitter = residual + step, self._factor * self.noise.jitter
        drift = self.noise.drift * span
        spread = (rows - moved)[1:] @ state.covariance @ (rows - moved)[1:].T
        spread += np.diag(jitter + drift)
        outlier = chi_square(residual, spread) > GATE
        if self.watch.fault:
            velocities = point.instant.velocity, rotation @ self.velocity
            agrees = self.watch.agrees(reading.stamp, velocities, residual / span, spread / span**2)
            lost = self._filter_runs_away(self.velocity, now)
            if frozen or not (lost or agrees):
                return None
            self._note_return(reading.stamp, lost)
            if not self.oriented:
                return None
            self.watch.take(reading.stamp)
            drift += outlier * length(residual) ** 2
        elif outlier:
            self._reject(reading, residual)
            return None
        state.part(self._at)[:] += step
        self._move_anchor(moved, np.r_[0.0, drift])
        error = self._update(reading, span, rows[1:], residual, jitter)
        self.noise.accelerate(self._pull[3:])  # Noisy fixes shake the tilt, and that isn't drift.
        # On wheels the velocity turns with the vehicle, whichever way the fixes have pulled it.
        heading_at = ATTITUDE + 2 if now.rolls else self._at - 1
        if not now.rolls:
            state.carry_heading(heading_at, error)
        # Nor may that noise come in by the anchor's correction, beyond the vehicle's own.
        closed = rows[1:] @ error
        self._move_anchor(self._swing(closed, heading_at), np.zeros(4))
        self._left = residual - closed
        return error

    def _difference(self, step: np.ndarray, point: Point, period: float) -> np.ndarray:
        """The fixes' step less the IMU's own. A correction of the heading turns the fixes'
        velocity, which is no noise of theirs."""
        assert self._last
        rotation = self._state.rotations[1 + self.slot]
        turned = (rotation - self._rotation) @ rotation.T @ point.instant.velocity
        self._turned, self._rotation = self._turned + turned, rotation.copy()
        felt = point.inertial - self._last[1].inertial
        return np.asarray(rotation @ step - felt - period * self._turned)

    def _swing(self, way: np.ndarray, heading_at: int) -> np.ndarray:
        """The Jacobian of an anchor that goes that way, in a frame with that heading."""
        jacobian = np.zeros((4, len(self._state.mean)))
        jacobian[1:3, heading_at] = -way[1], way[0]
        return jacobian

    def _follow_chord(self, reading: Reading, point: Point) -> None:
        if not (self._last and self._chord_from and self._course):
            self._chord_from, self._course, self._chord = (reading, point), Course(), None
            return
        first, start = self._chord_from
        if (span := reading.stamp - first.stamp) < SPEED_SPAN:
            return
        self._chord_from, way = (reading, point), (reading.values - first.values)[:2]
        middle = first.stamp + span // 2
        self._course.observe(middle, way, 0.5 * (start.instant.turned + point.instant.turned))
        seconds = span / SECOND
        noise = self.search.step_variance(seconds) / seconds**2 if self.search else 0.0
        # Noise lengthens a chord.
        speed = max((length(way) / seconds) ** 2 - 2.0 * noise, 0.0) ** 0.5
        variance = self._factor * SPEED_SIGMA**2 + noise
        self._chord = middle, Told(speed, variance)

    def _step_since(self, stamp: int, point: Point) -> np.ndarray:
        """As the filter has it now. One that began before its oldest clone is extended."""
        start = self._point(max(stamp, self._clones.stamps[0] + 1))
        share = max(point.stamp - start.stamp, 1) / (point.stamp - stamp)
        return np.asarray((point.position - start.position) / share)

    def _seek_heading(
        self, reading: Reading, point: Point, now: Circumstances
    ) -> np.ndarray | None:
        state = self._state
        search = self.search = self.search or HeadingSearch()
        if self._last and point.stamp > self._last[1].stamp:
            self._path = self._path + self._step_since(self._last[1].stamp, point)
        search.observe(reading.stamp, reading.values, self._path, state, now.rolls)
        if self.fused_at is not None and not search.found:
            return None
        fit = search.fit
        rotation = state.rotations[1 + self.slot] = exp(np.array([0.0, 0.0, -fit.angle]))
        error = None
        if search.found and now.alone:
            state.detach_heading()
            error = self._take_velocity(search.velocity_miss(rotation), point, now.held)
        state.part(self._at)[:] = point.position
        forget(state.covariance, self._at - 1, 4, 0.0)
        noise = np.r_[min(HASTE * fit.variance + fit.veered, np.pi**2), np.full(3, fit.noise.sum())]
        self._move_anchor(point.jacobian, noise)
        self.anchored, self._left = reading, np.zeros(3)
        if search.found:
            self.oriented, self.search = True, None
            self.noise.restart()
            self.watch.take(reading.stamp)
        return error
