"""What the tracker and the displacements make of a lone aid, which the filter itself believes.

A runaway that began gently, or before the IMU's noise was known, has become part of the filter's
tilt. It then fits for good. But it leaves the displacements behind, and it keeps gaining speed
that the tracker, which hears of no aid, doesn't feel.
"""

import math
from collections.abc import Sequence

import numpy as np

from gyronet_ros.ekf.aid import Aid
from gyronet_ros.ekf.state import EkfState
from gyronet_ros.imu.kalman import VELOCITY
from gyronet_ros.imu.tracker import BLOCK, AttitudeTracker

DISPUTE = 60  # displacements in a row that contradict an aid
MEMORY = 30.0  # s
FORCE_FLOOR, SPEED_FLOOR = 0.03, 0.5  # m/s^2 and m/s
CONFIRMING = 0.6  # of the speed that the tracker hasn't felt
SUSPICION, CERTAINTY = 0.75, 1.5  # times the tracker's sigma, held all the while


class SecondOpinion:
    # In m/s, what the filter has gained: beyond the tracker, by the aid's doing, and in all.
    _gains: np.ndarray
    _sigma: float  # The tracker's, likewise.
    _velocity: np.ndarray

    def __init__(self, state: EkfState) -> None:
        self._state, self._disputed = state, False
        # The way by the aid, less by the displacements in a dispute, and before it; by the tracker.
        self._disputed_way, self._way_apart, self._unfelt_way = np.zeros((3, 3))
        self.suspect_way: np.ndarray | None = None  # In m, in the world frame.
        self._restart()

    @property
    def warning(self) -> str:
        if self._disputed:
            return "the displacements disagree with the aid, which is followed"
        return (
            "the aid keeps gaining speed that the IMU hasn't felt, and is followed"
            * self._suspected
        )

    def forget_way(self) -> None:
        self._disputed_way[:] = self._unfelt_way[:] = 0.0
        self.suspect_way = None

    def hear_tracker(
        self, tracker: AttitudeTracker, aids: Sequence[Aid], rejections: int, stamp: int
    ) -> None:
        """After each of its blocks. `rejections` are the displacements', in a row."""
        self._disputed = rejections >= DISPUTE
        if len(aids) == 1:
            self._compare(tracker, aids[0], stamp)
        else:  # Two aids that agree need no second opinion.
            self._restart()
        way = self._disputed_way + self._unfelt_way
        self.suspect_way = way if way.any() else None

    def hear_rejection(
        self, miss: np.ndarray, aids: Sequence[Aid], rejections: int, stamp: int
    ) -> None:
        """`miss` is the filter's way since the last displacement, less this one's."""
        self._way_apart = miss + self._way_apart * (rejections > 1)
        if rejections >= DISPUTE:
            self._disputed_way += self._way_apart
            self._way_apart[:] = 0.0
        # The IMU has the casting vote. If it felt what the aid says, as on a train, that stays.
        if rejections == DISPUTE and len(aids) == 1 and aids[0].watch.has_pulled(miss):
            aids[0].watch.convict(stamp)

    def _compare(self, tracker: AttitudeTracker, aid: Aid, stamp: int) -> None:
        state, kept = self._state, math.exp(-BLOCK / MEMORY)
        (force, sigma), velocity = tracker.resting_force, state.part(VELOCITY).copy()
        self._gains *= kept
        self._gains[0] += BLOCK * state.acceleration(force)
        self._gains[1] += BLOCK * aid.watch.bent
        self._gains[2] += velocity - self._velocity
        self._sigma = kept * self._sigma + BLOCK * math.hypot(sigma, FORCE_FLOOR)
        self._velocity = velocity
        # All three must show it, since the tracker takes a smooth speeding up for a tilt too.
        beyond, bent, gained = (self._gains @ self._gains[0]).tolist()
        unfelt = min(beyond, min(bent, gained) / CONFIRMING) / math.sqrt(beyond + 1e-9)
        self._suspected = unfelt > SUSPICION * self._sigma + SPEED_FLOOR
        if unfelt > CERTAINTY * self._sigma + SPEED_FLOOR or (self._suspected and self._disputed):
            aid.watch.convict(stamp)
        elif self._suspected:
            self._unfelt_way += BLOCK * self._gains[0]
        elif unfelt < SPEED_FLOOR:  # It was the tracker that erred.
            self._unfelt_way[:] = 0.0

    def _restart(self) -> None:
        self._disputed_way += self._unfelt_way
        self._unfelt_way[:] = 0.0
        self._gains, self._sigma = np.zeros((3, 3)), 0.0
        self._velocity, self._suspected = self._state.part(VELOCITY).copy(), False
