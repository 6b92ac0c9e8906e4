"""The stochastic-cloning EKF: what to fuse, when, and what to do when nothing fits."""

from collections.abc import Sequence

import numpy as np

from gyronet_ros.displacement.measurement import UPDATE_PERIOD, Displacement
from gyronet_ros.ekf import output
from gyronet_ros.ekf.adoption import Adoption
from gyronet_ros.ekf.aid import Aid
from gyronet_ros.ekf.aiding import LATENESS, Aiding
from gyronet_ros.ekf.bias_prior import GyroBiasPrior
from gyronet_ros.ekf.displacement_queue import DisplacementQueue
from gyronet_ros.ekf.displacement_update import DisplacementUpdate
from gyronet_ros.ekf.odom_frame import OdomFrame
from gyronet_ros.ekf.odometry_aid import OdometryAid
from gyronet_ros.ekf.output import Ahead
from gyronet_ros.ekf.parking import Parking
from gyronet_ros.ekf.process_noise import ProcessNoise
from gyronet_ros.ekf.reading import AidSource, Reading
from gyronet_ros.ekf.remounted import Remounted
from gyronet_ros.ekf.ride import Ride
from gyronet_ros.ekf.rolling import Rolling, Surroundings
from gyronet_ros.ekf.rolling_network import RollingNetwork
from gyronet_ros.ekf.rolling_update import ROLLING_PERIOD
from gyronet_ros.ekf.second_opinion import SecondOpinion
from gyronet_ros.ekf.settings import EkfSettings
from gyronet_ros.ekf.standstill import Standstill
from gyronet_ros.ekf.state import PERSISTENT, POSITION, EkfState, clone_position
from gyronet_ros.ekf.strapdown import Strapdown
from gyronet_ros.ekf.watch import Fault
from gyronet_ros.imu.kalman import (
    ACCEL_BIAS,
    GYRO_BIAS,
    VELOCITY,
    chi_square,
    forget,
    observe_state,
    widen,
)
from gyronet_ros.imu.mounting import Mounting
from gyronet_ros.imu.rotations import exp, heading, length
from gyronet_ros.imu.samples import GRAVITY, SECOND
from gyronet_ros.imu.stream import Accepted, Continuity
from gyronet_ros.imu.tracker import AttitudeTracker, TrackerSettings

WARM_UP = SECOND * 5 // 2  # After it the origin is set, and poses come out.
UNHELD = 3 * SECOND  # With no aid, displacement or rest for this long, the IMU is on its own.
# With no aid, /odom takes in this share of what is learned of the past path. All of it would be
# best for the position, and none for the motion; both costs are quadratic.
HINDSIGHT = 0.6
LOCK_OUT = 15  # rejections in a row
UNFAMILIAR_SIGMA = 1.5  # m beyond its own length: a displacement this unsure says nothing.
MAX_BLIND_TIME = 3.0  # s
UNNOTICED_FOR = 2.0  # s for which a wrong bias may have acted on the tilt and the velocity


class Ekf:
    ready: bool
    started_at: int
    _adoption: Adoption
    _strapdown: Strapdown

    def __init__(
        self,
        settings: EkfSettings,
        window: int = SECOND,
        tracker: TrackerSettings | None = None,
        aids: Sequence[AidSource] = (),
        rolling: RollingNetwork | None = None,
    ) -> None:
        self.settings, self._rolling_network = settings, rolling
        self.window = window
        self.tracker = AttitudeTracker(tracker)
        self.mounting = Mounting()
        self._displacements = DisplacementQueue()
        self.counts = self._displacements.counts
        self._noise = ProcessNoise(settings)
        self._offset_sigma = 0.0
        self._sources, self._by_law = list(aids), False
        self._bias_prior = GyroBiasPrior(settings.initial_gyro_bias)
        self._start(0, np.zeros(6))

    @property
    def stamp(self) -> int:
        return self._strapdown.stamp

    @property
    def held(self) -> bool:
        """Whether anything keeps the velocity from running away."""
        return self.stamp - self._held_at <= UNHELD

    @property
    def displaced(self) -> bool:
        """Whether displacements are coming in."""
        return self._displacements.taken_until > max(self.started_at, self.stamp - SECOND)

    @property
    def rolls(self) -> bool:
        """Whether the wheels' constraints are being applied."""
        return bool(self.rolling and self.rolling.outcome)

    @property
    def warning(self) -> str:
        """Why the position may be further off than its covariance says; empty if it isn't."""
        if self.rolling and self.rolling.warning and not (self.aids_in_use and self.rolls):
            return self.rolling.warning
        if self.aids_in_use:
            return ""
        if self.blind_time < MAX_BLIND_TIME:
            return self._standstill.warning
        return (
            f"the position is uncertain: {self.blind_time:.0f} s of the way so far had nothing "
            "but the IMU to go by"
        )

    @property
    def _waiting(self) -> bool:
        """For the first aid. Until then, a pose that stays beats one that runs away."""
        return bool(self._sources or self.rolling) and not (self.held or self.aiding.last_used())

    def push(self, accepted: Accepted) -> None:
        stamp, sample, continuity, _, extra_noise, _ = accepted
        before = self.tracker.rotation_level_imu.copy() if continuity is Continuity.GAP else None
        corrected = self.tracker.update(accepted)
        if continuity is Continuity.START:
            self._start(stamp, sample)
        elif before is not None:
            turn = before.T @ self.tracker.rotation_level_imu
            lost = self.tracker.gap_variances + (
                extra_noise.attitude_variance if extra_noise else 0.0
            )
            self._cross_gap(stamp, sample, turn, lost)
        else:
            self._strapdown.expect(stamp, extra_noise)
            self._advance(stamp, sample)
            if corrected:
                self._hear_tracker()
        for displacement in self._displacements.due(stamp):
            self.fuse(displacement)
        if not self.ready and stamp - self.started_at >= WARM_UP:
            self.set_pose(np.zeros(3), np.eye(3))
            self.ready = True

    def odometry(self, frame: OdomFrame | None = None, ahead: Ahead | None = None) -> np.ndarray:
        """The base frame's pose and twist with their covariances; `output` has the layout."""
        strapdown, frame = self._strapdown, frame or self.frame
        variance = self.settings.gyroscope_noise_density**2 / strapdown.period
        aided, opinion = self.aiding.last_used(), self.second_opinion
        mirrored = any(aid.mirrored for aid in self.aids_in_use)
        doubts = output.Doubts(
            frame.rotation @ opinion.position_spread @ frame.rotation.T
            if aided
            else self.remounted.position_spread,
            opinion.unconfirmed_velocity,
            np.pi**2 if mirrored else self._adoption.heading_variance,
        )
        return output.odometry(
            self.state, frame, self.mounting, strapdown.sample, variance, doubts, ahead
        )

    def foresee(self, accepted: Accepted) -> np.ndarray | None:
        """The odometry at the next sample, without waiting for the updates that it may bring.
        None, unless that is a short and ordinary step."""
        step = accepted.stamp - self.stamp
        usual = accepted.continuity is Continuity.NEXT and 0 < step <= UPDATE_PERIOD // 4
        if not (usual and self.ready) or self._waiting or self._strapdown.levelling:
            return None
        return self.odometry(ahead=Ahead(accepted.sample, step / SECOND, self.at_rest))

    def aid(self, index: int, reading: Reading) -> None:
        """At any time: one that is ahead of the IMU waits for it."""
        self.aiding.add(index, reading, self.stamp)
        self._fuse_aids()

    def set_aside(self, index: int, fault: Fault) -> None:
        self.aiding.set_aside(index, fault, self.stamp)
        self._fuse_aids()

    def acquit(self, index: int, speed: float) -> None:
        """The aid was right, and the IMU off by that much."""
        aid = self.aiding.channels[index].aid
        assert aid
        aid.acquit(self.stamp)
        self._widen_motion(speed)

    def start_over(self) -> None:
        """An aid has misled the filter since long: it takes the tracker's word again."""
        self._adoption.start_over()
        self._start_levelling(self.stamp, self._strapdown.sample)

    def continue_from(self, position: np.ndarray, rotation: np.ndarray) -> None:
        """The IMU's pose that /odom last gave."""
        self.frame.lag[:] = 0.0
        self.frame.ease_from(position, rotation)

    def change_source(self, by_law: bool) -> None:
        """The displacements to come have errors of their own."""
        self.state.settle()
        forget(self.state.covariance, PERSISTENT, 3, 1.0)
        self.state.part(PERSISTENT)[:], self._by_law = 0.0, by_law

    def describe_aid(self, index: int, source: AidSource) -> None:
        self._sources[index] = source
        self.aiding.describe(index, source)

    def fuse(self, displacement: Displacement) -> None:
        """At any time: one that is ahead of the IMU waits for it."""
        stamp, stamps = displacement.stamp, self.clones.stamps
        admitted = self._displacements.admits(displacement, self.stamp)
        if admitted and stamps and stamp - self.window >= stamps[0]:
            self._displacements.taken_until = stamp
            self.counts[self._update(displacement)] += 1

    def compare(self, law: Displacement) -> None:
        """Wheels hold the filter better than the law, but can't vouch for an aid's speed."""
        start, clones = law.stamp - self.window, self.clones
        if clones.stamps and start >= clones.stamps[0]:
            moved = self.state.displacement(clones.slot(start), clones.slot(law.stamp))[0]
            miss = clones.rotation(start) @ (moved - law.vector)
            self.second_opinion.hear_law(miss, self.window, self.aids_in_use, self.stamp)

    def mount(self, mounting: Mounting) -> None:
        self.mounting = mounting
        if self.rolling and not np.allclose(mounting.rotation_base_imu, np.eye(3)):
            self.rolling.likely_axes = mounting.rotation_base_imu

    def expect_offset(self, sigma: float) -> None:
        """What a remounted IMU would add to each displacement, in m."""
        self._offset_sigma = sigma

    def expect_bias(self, sigma: np.ndarray) -> None:
        """What a gyro model leaves of the bias, 1 sigma, whenever that becomes known."""
        self.tracker.expect_spread(sigma)
        self._noise.calibrate_gyro()
        self._bias_prior.narrow(self.state, sigma)

    def set_pose(
        self, position: np.ndarray, rotation_world_base: np.ndarray, known: np.ndarray | None = None
    ) -> None:
        """Set position and heading, with their (4, 4) covariance. Gravity keeps the tilt, and
        what has an infinite variance stays as it is."""
        known = np.zeros((4, 4)) if known is None else known
        given = np.isfinite(known.diagonal())
        self.frame.merge()
        self.aiding.interrupt()
        rotation = self.state.rotations[0] @ self.mounting.rotation_base_imu.T
        turn = exp(np.array([0.0, 0.0, heading(rotation_world_base @ rotation.T) * given[3]]))
        arm = rotation @ self.mounting.imu_in_base
        position = np.where(given[:3], position, self.state.part(POSITION) - arm)
        self.state.move_world(turn, position + turn @ arm, known)
        if given[3]:
            self._adoption.anchor()
        self.frame.lag[given] = 0.0
        if given[:2].all():
            self.blind_time, self._placed_at = 0.0, self.stamp
            self.second_opinion.forget_way()

    def _start(self, stamp: int, sample: np.ndarray) -> None:
        # An aid's reading may be late by its own delay too.
        span = max(self.window, SECOND * bool(self._sources)) + LATENESS
        network = self._rolling_network
        self.state = EkfState(span // UPDATE_PERIOD + 1, len(self._sources), bool(network))
        self.rolling = Rolling(network, self.state, self._noise) if network else None
        self.mount(self.mounting)
        self._strapdown = Strapdown(self.state, self._noise, stamp, sample)
        self.clones, self.frame = self._strapdown.clones, self._strapdown.frame
        self.remounted = Remounted(self.state)
        self.aiding = Aiding(self._sources, self.state, self.clones)
        self.aids_in_use: list[Aid] = []
        self._bias_prior.start(self.state)
        forget(self.state.covariance, ACCEL_BIAS, 3, self.settings.initial_accel_bias)
        forget(self.state.covariance, PERSISTENT, 3, 1.0)
        self.started_at = self._displacements.taken_until = self._placed_at = stamp
        self._held_at = self._moving_at = stamp - 2 * UNHELD
        self.second_opinion, self._parking = SecondOpinion(self.state), Parking()
        self._ride = Ride()
        self.misfit = 0.0  # The last displacement's chi-square.
        self._noise.restart()
        self._adoption = Adoption(self.state, self.tracker, self.settings.gate, bool(self._sources))
        self.ready = False
        self.blind_time = 0.0  # s, since the pose was set, in which the network was of no help
        self._start_levelling(stamp, sample)

    def _cross_gap(
        self, stamp: int, sample: np.ndarray, turn: np.ndarray, lost: np.ndarray
    ) -> None:
        """`lost` is what the gap adds to the attitude's variances."""
        known = self.aiding.last_used() or (self.rolling and self.rolling.update)
        if known and self._strapdown.can_glide(stamp, lost):
            self._strapdown.glide(stamp, sample, turn, lost)
            self.aiding.interrupt()
        else:
            self.state.rotations[0] = self.state.rotations[0] @ turn
            self._start_levelling(stamp, sample, float(lost[2]))

    def _start_levelling(
        self, stamp: int, sample: np.ndarray, heading_variance: float = 0.0
    ) -> None:
        self._strapdown.start_levelling(stamp, sample, heading_variance)
        self.aiding.interrupt()
        self._standstill = Standstill(self.settings.gate)
        self.rejections, self.at_rest = 0, False
        if self.rolling:
            self.rolling.restart()

    def _advance(self, stamp: int, sample: np.ndarray) -> None:
        """With a stop for the measurements at each multiple of the update period."""
        strapdown, tracked = self._strapdown, self.tracker.rotation_level_imu
        while (now := strapdown.stamp) < stamp:
            until, there = now - now % UPDATE_PERIOD + UPDATE_PERIOD, sample
            if until < stamp:
                share = (until - now) / (stamp - now)
                there = strapdown.sample + share * (sample - strapdown.sample)
            strapdown.advance(min(until, stamp), there, tracked, self._waiting, self.at_rest)
            if until <= stamp and not strapdown.levelling:
                self._at_boundary()

    def _hear_tracker(self) -> None:
        with self.frame.easing():
            self._adopt()
        if self.ready and self._sources:
            aids = self.aids_in_use
            self._parking.follow(self.stamp, self.tracker.window, self.at_rest, bool(aids))
            if aids and self.tracker.window.quiet:
                self._ride.learn(self.tracker.shaking, length(self.state.part(VELOCITY)))
            self.second_opinion.hear_tracker(self.tracker, aids, self.stamp)

    def _at_boundary(self) -> None:
        if self._strapdown.is_lost(self.aiding.gives_velocity(self.stamp)):
            self._start_levelling(self.stamp, self._strapdown.sample)
            return
        self.clones.add(self.stamp)
        self._fuse_aids()
        if self.rolling and self.stamp % ROLLING_PERIOD == 0 and len(self.clones.stamps) > 2:
            self._roll(self.rolling)
        checked = self.rolls or bool(self.aids_in_use)
        self._noise.follow_checks(checked, bool(self.aiding.last_used()), self.displaced)
        if self.rolls:
            return
        was_at_rest, was_smooth = self.at_rest, self._standstill.smooth
        self.at_rest = self._update_at_rest()
        if was_at_rest and not self.at_rest:
            with self.frame.easing():
                self._standstill.leave_rest(self.state)
        if was_smooth and not self._standstill.smooth:
            self._bias_prior.get_under_way(self.state)
        if self.ready and not self.held:
            self.blind_time += UPDATE_PERIOD / SECOND

    def _roll(self, rolling: Rolling) -> None:
        tracker, error, sought = self.tracker, np.zeros(len(self.state.mean)), not rolling.update
        variance = tracker.rate_variance * SECOND / ROLLING_PERIOD  # Windows overlap.
        around = Surroundings(
            self.clones.samples(self.stamp - ROLLING_PERIOD, self.stamp),
            tracker.window.quiet and self.stamp - self._moving_at > LATENESS,
            (tracker.window.mean[:3], variance) if tracker.at_rest else None,
            self.aiding.gives_velocity(self.stamp) or self.displaced,
        )
        unused = self.aiding.unused_positions(self.stamp)
        for aid in unused:
            rolling.told = aid.tell(self.stamp) or rolling.told
        with self.frame.easing():
            misled = rolling.step(around, error)
        self.blind_time += MAX_BLIND_TIME * (misled and not (around.known or unused))
        if not rolling.outcome:
            return
        self.at_rest, self._held_at = rolling.outcome.resting, self.stamp
        for aid in unused if sought and not around.known else ():
            aid.forget_heading()
        if error.any():
            self._correct(error)

    def _fuse_aids(self) -> None:
        if not self._sources:
            return
        quiet, first = self.tracker.window.quiet, not self.aiding.aids
        rolls = bool(self.rolling and self.rolling.update and self.rolls)
        for aid, error in self.aiding.due(self.stamp, self.held, quiet, rolls, self._parking):
            # What an aid tells of the time before its last steps is not motion.
            stamps = self.clones.stamps
            if not self.aids_in_use:
                self.frame.drop_lag()
            since = aid.anchored_since if isinstance(aid, OdometryAid) else stamps[-1]
            self._correct(error, self.clones.slot(min(max(since, stamps[0]), stamps[-1])))
            self._held_at = self.stamp
            self._noise.against(aid.noise, quiet)
        self.aids_in_use = self.aiding.in_use(self.stamp)
        if first and self.aiding.aids:
            self._adoption.open_to_aid()
        if self.aiding.moving(self.stamp):
            self._moving_at = self.stamp

    def _update_at_rest(self) -> bool:
        """A smooth cruise is as quiet as a rest, so the filter and the network must agree."""
        state, tracker, standstill = self.state, self.tracker, self._standstill
        window, error = tracker.window, np.zeros(len(state.mean))
        humming = not self.aids_in_use and self._ride.is_cruise(tracker.shaking)
        standstill.follow(state, window, humming)
        still = tracker.at_rest and not humming and self.stamp - self._moving_at > LATENESS
        resting = still and standstill.allows_rest(state, window)
        unturned = tracker.at_rest and standstill.smooth and not self.aiding.moving(self.stamp)
        if resting or unturned:
            variance = tracker.rate_variance * SECOND / UPDATE_PERIOD  # Windows overlap.
            for axis, rate in enumerate((window.mean[:3] - state.part(GYRO_BIAS)).tolist()):
                observe_state(state.covariance, error, GYRO_BIAS + axis, rate, variance)
        resting &= self.ready or self._displacements.taken_until > self.started_at
        if resting:
            standstill.observe_rest(state, error)
        free = not (resting or self.aids_in_use)
        gliding = free and standstill.observe_glide(state, window, error)
        if resting or gliding or standstill.inertial:
            self._held_at, self.rejections = self.stamp, 0
        if error.any():
            self._correct(error)
        return resting

    def _adopt(self) -> None:
        if self._sources and not self.held:
            self._adoption.level(self._waiting, bool(self.aiding.unused_positions(self.stamp)))
        if self._adoption.is_taught(self.aids_in_use, self.stamp):
            return
        parked = self.at_rest and self.tracker.at_rest
        if self.rolling and self.rolling.check.rolls and (self.rolling.update or not parked):
            self._adoption.anchor()  # With wheels, the filter has the better model.
            return
        # In motion, an aid shows the gyro's bias better than gravity does.
        rate = 0.0 if self.aids_in_use and not self.tracker.at_rest else self._adoption.gyro_bias()
        force = self._adoption.accel_error(self.ready)
        self._adoption.heading()
        if rate or force:
            self._standstill = Standstill(self.settings.gate)  # The speed that it saw was wrong.
            if self.rolling and self.rolling.search:
                self.rolling.restart()
            tilt = rate * UNNOTICED_FOR
            self._widen_motion((force + GRAVITY * tilt / 2) * UNNOTICED_FOR, tilt)

    def _update(self, displacement: Displacement) -> str:
        stamp, vector, covariance, _ = displacement
        if length(vector) > 0.1 and chi_square(vector, covariance) > 9.0:
            if not self.aids_in_use:
                self._moving_at = stamp
        elif self.at_rest:  # The rest says the same, and without the network's offset.
            return "at rest"
        elif self._standstill.inertial and not (self._by_law or self.rolls):
            return "gliding"
        update = DisplacementUpdate(
            self.state, self.clones, displacement, self.window, self.settings, not self._by_law
        )
        if not self.aids_in_use and update.largest_sigma > UNFAMILIAR_SIGMA + length(vector):
            self.blind_time += UPDATE_PERIOD / SECOND
        if self.aids_in_use:
            self.second_opinion.hear_displacement(update, self.window, self.aids_in_use, self.stamp)
        self.misfit = update.chi_square
        if not self.misfit <= self.settings.gate:
            if self._standstill.gliding:
                return "gliding"
            self._reject(length(update.miss))
            return "rejected"
        if self._by_law and self.aids_in_use:  # It would teach itself its own errors.
            self.rejections = 0
            return "checked"
        self._correct(update.fused())
        if (error := self.remounted.weigh(self._offset_sigma)) is not None:
            self._correct(error)
        self._held_at, self.rejections = self.stamp, 0
        return "fused"

    def _correct(self, error: np.ndarray, pinned: int | None = None) -> None:
        """The clone `pinned` keeps its pose on /odom; or else the last place that an aid gave."""
        oldest, aid, hidden = self.clones.stamps[0], self.aiding.last_used(), error.copy()
        if pinned is None:
            pinned = aid.slot if aid and not self.aids_in_use else self.clones.slot(oldest)
            if not aid:  # What is learned of the way before the pose was set must not move it.
                hidden *= (1.0 - HINDSIGHT) * (oldest >= self._placed_at)
                hidden[clone_position(pinned) - 1] = 0.0  # A wrong heading would spoil all to come.
        with self.frame.easing():
            self.frame.pin(pinned, hidden)
            self.state.correct(error)

    def _reject(self, miss: float) -> None:
        """A filter that nothing holds, or that keeps disagreeing, may be the one that is wrong."""
        self.rejections += 1
        if self.aids_in_use or (self.rejections < LOCK_OUT and self.held):
            return
        self.counts["lock-out"] += 1
        self.blind_time += self.rejections * UPDATE_PERIOD / SECOND
        self.rejections = 0
        self._widen_motion(miss * SECOND / self.window)
        widen(self.state.covariance, GYRO_BIAS, min(0.003 * miss, 0.03) ** 2)

    def _widen_motion(self, speed: float, tilt: float | None = None) -> None:
        self.clones.widen_motion(self.stamp, 2 * self.window, speed, tilt)
