"""What the tracker and the displacements make of a lone aid, which the filter itself believes.

A runaway that began gently, or before the IMU's noise was known, has become part of the filter's
tilt. It then fits for good. But it leaves the displacements behind, and it keeps gaining speed
that the tracker, which hears of no aid, doesn't feel.
"""

import math
from collections.abc import Sequence

import numpy as np

from gyronet_ros.ekf.aid import Aid
from gyronet_ros.ekf.displacement_update import DisplacementUpdate
from gyronet_ros.ekf.dispute import Dispute
from gyronet_ros.ekf.state import EkfState
from gyronet_ros.ekf.unconfirmed_way import UnconfirmedWay
from gyronet_ros.imu.kalman import VELOCITY
from gyronet_ros.imu.rotations import exp, heading, length
from gyronet_ros.imu.tracker import BLOCK, AttitudeTracker

MEMORY = 30.0  # s
FORCE_FLOOR, SPEED_FLOOR = 0.03, 0.5  # m/s^2 and m/s
KNOWN_SPEED = 0.7  # m/s, 1 sigma
CONFIRMING = 0.6  # of the speed that the tracker hasn't felt
SUSPICION, CERTAINTY = 0.75, 1.5  # times the tracker's sigma, held all the while
LAPSE = 3.0  # s for which it may well be off by another sigma
CASTING_VOTE, DOUBT = 1.5, 2.0  # sigmas of an aid's pull: to convict it, and to clear it
PULLED_SHARE = 0.2  # of a runaway's speed shows in that pull, by the time that it is disputed.


class SecondOpinion:
    # In m/s, what the filter has gained: beyond the tracker, by the aid's doing, in all, and
    # other than by steering.
    _gains: np.ndarray
    _sigma: float  # The tracker's, likewise.
    _velocity: np.ndarray  # These two are of a block ago.
    _rotation: np.ndarray

    def __init__(self, state: EkfState) -> None:
        self._state, self._dispute = state, Dispute()
        self._unfelt = False  # Whether the IMU may not have felt what is disputed.
        self._unfelt_way = UnconfirmedWay()
        # In the world frame: the covariance of the unconfirmed way, and such a velocity.
        self.position_spread, self.unconfirmed_velocity = np.zeros((3, 3)), np.zeros(3)
        self._known = False  # The filter's velocity.
        self._restart()

    def warning(self, now: int) -> str:
        if self._dispute.is_open(now):
            return "the displacements disagree with the aid, which is followed"
        return (
            "the aid keeps gaining speed that the IMU hasn't felt, and is followed"
            * self._suspected
        )

    def may_be_running_away(self, now: int) -> bool:
        return self._unfelt and self._dispute.is_growing(now)

    def forget_way(self) -> None:
        self._dispute.way.forget()
        self._unfelt_way.forget()
        self.position_spread = np.zeros((3, 3))

    def hear_tracker(self, tracker: AttitudeTracker, aids: Sequence[Aid], stamp: int) -> None:
        """After each of its blocks."""
        # The speed that an aid first shows is not gained, and two aids check each other.
        was_known, self._known = self._known, self._state.block(VELOCITY).trace() < KNOWN_SPEED**2
        if len(aids) == 1 and was_known and self._known:
            self._compare(tracker, aids[0], stamp)
        else:
            self._restart()
        if not aids:  # One that fails may have been running away before.
            self._dispute.way.keep()
            self._unfelt_way.keep()
        self.position_spread = self._dispute.way.covariance + self._unfelt_way.covariance
        disputed = self._dispute.velocity(stamp, _unchecked(aids)) * bool(aids)
        self.unconfirmed_velocity = max(disputed, self._unfelt_velocity, key=length)

    def hear_displacement(
        self, update: DisplacementUpdate, window: int, aids: Sequence[Aid], stamp: int
    ) -> None:
        dispute, was_open = self._dispute, self._dispute.is_open(stamp)
        dispute.follow(stamp, update.miss, update.covariance, window, _unchecked(aids))
        if len(aids) > 1 or not dispute.is_open(stamp):
            self._unfelt = False
            return
        # The IMU has the casting vote. If it felt what the aid says, as on a train, that stays.
        pull, sigma = aids[0].watch.pulled(dispute.miss)
        if pull > CASTING_VOTE * sigma:
            aids[0].watch.convict(stamp)
        if not was_open:
            self._unfelt |= pull + DOUBT * sigma > PULLED_SHARE * length(dispute.miss)

    def hear_law(self, miss: np.ndarray, window: int, aids: Sequence[Aid], stamp: int) -> None:
        """On wheels, where it has no vote."""
        self._dispute.note(stamp, miss, window, _unchecked(aids))

    def _compare(self, tracker: AttitudeTracker, aid: Aid, stamp: int) -> None:
        state, kept = self._state, math.exp(-BLOCK / MEMORY)
        (force, sigma), velocity = tracker.resting_force, state.part(VELOCITY).copy()
        self._gains *= kept
        self._gains[0] += BLOCK * state.acceleration(force)
        self._gains[1] += BLOCK * aid.watch.bent
        self._gains[2] += velocity - self._velocity
        turn = heading(state.rotations[0] @ self._rotation.T)
        self._gains[3] += velocity - exp(np.array([0.0, 0.0, turn])) @ self._velocity
        self._sigma = kept * self._sigma + BLOCK * math.hypot(sigma, FORCE_FLOOR)
        self._velocity, self._rotation = velocity, state.rotations[0].copy()
        # All must show it, since the tracker takes a smooth speeding up, or a bend, for a tilt too.
        beyond, *others = (self._gains @ self._gains[0]).tolist()
        gained = math.sqrt(beyond + 1e-9)
        unfelt = min(beyond, min(others) / CONFIRMING) / gained
        self._suspected = unfelt > SUSPICION * self._sigma + SPEED_FLOOR
        certain = unfelt > CERTAINTY * self._sigma + LAPSE * sigma + SPEED_FLOOR
        sole_witness = _unchecked([aid]) and not self._dispute.is_heard(stamp)
        share = 1.0 if self._suspected else sole_witness * max(unfelt, 0.0) / gained
        self._unfelt_velocity = share * self._gains[0]
        if certain or (self._suspected and self._dispute.is_open(stamp)):
            aid.watch.convict(stamp)
            return
        self._unfelt_way.confirm(BLOCK * (not self._suspected))
        self._unfelt_way.add(BLOCK * self._unfelt_velocity)

    def _restart(self) -> None:
        self._gains, self._sigma, self._unfelt_velocity = np.zeros((4, 3)), 0.0, np.zeros(3)
        self._velocity, self._suspected = self._state.part(VELOCITY).copy(), False
        self._rotation = self._state.rotations[0].copy()


def _unchecked(aids: Sequence[Aid]) -> bool:
    """Whether its errors add up, with no other aid to show that."""
    return len(aids) == 1 and not aids[0].absolute
