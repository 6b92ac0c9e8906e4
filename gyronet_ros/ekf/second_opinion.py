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
DOUBT, CERTAINTY = 0.75, 1.5  # times the tracker's sigma, held all the while


class SecondOpinion:
    # In m/s, what the filter has gained: beyond the tracker, by the aid's doing, and in all.
    _gains: np.ndarray
    _sigma: float  # The tracker's, likewise.
    _velocity: np.ndarray

    def __init__(self, state: EkfState) -> None:
        self._state, self._rejections, self._contested = state, 0, False
        # The way by the aid, less by the displacements in a dispute, and before it; by the tracker.
        self._disputed_way, self._way_apart, self._doubted_way = np.zeros((3, 3))
        self._restart()

    @property
    def way_in_doubt(self) -> np.ndarray | None:
        """In m, in the world frame; None if there has never been any."""
        return self._disputed_way + self._doubted_way if self._contested else None

    @property
    def warning(self) -> str:
        if self._rejections >= DISPUTE:
            return "the displacements disagree with the aid, which is followed"
        return (
            "the aid keeps gaining speed that the IMU hasn't felt, and is followed" * self._doubted
        )

    def forget_way(self) -> None:
        self._disputed_way[:] = self._doubted_way[:] = 0.0

    def hear_tracker(self, tracker: AttitudeTracker, aids: Sequence[Aid], stamp: int) -> None:
        """After each of its blocks. Two aids that agree need no second opinion."""
        if len(aids) != 1:
            self._restart()
            return
        state, kept = self._state, math.exp(-BLOCK / MEMORY)
        (force, sigma), velocity = tracker.resting_force, state.part(VELOCITY).copy()
        self._gains *= kept
        self._gains[0] += BLOCK * state.acceleration(force)
        self._gains[1] += BLOCK * aids[0].watch.bent
        self._gains[2] += velocity - self._velocity
        self._sigma = kept * self._sigma + BLOCK * math.hypot(sigma, FORCE_FLOOR)
        self._velocity = velocity
        # All three must show it, since the tracker takes a smooth speeding up for a tilt too.
        beyond, bent, gained = (self._gains @ self._gains[0]).tolist()
        unfelt = min(beyond, min(bent, gained) / CONFIRMING) / math.sqrt(beyond + 1e-9)
        self._doubted = unfelt > DOUBT * self._sigma + SPEED_FLOOR
        self._contested |= self._doubted
        if unfelt > CERTAINTY * self._sigma + SPEED_FLOOR or (
            self._doubted and self._rejections >= DISPUTE
        ):
            aids[0].watch.convict(stamp)
        elif self._doubted:
            self._doubted_way += BLOCK * self._gains[0]
        elif unfelt < SPEED_FLOOR:  # It was the tracker that erred.
            self._doubted_way[:] = 0.0

    def hear_displacement(self, miss: np.ndarray | None, aids: Sequence[Aid], stamp: int) -> None:
        """`miss` is the filter's way since the last one, less this one's; None if that fits."""
        if miss is None or not aids:
            self._rejections, self._way_apart[:] = 0, 0.0
            return
        self._rejections += 1
        self._way_apart += miss
        if self._rejections >= DISPUTE:
            self._disputed_way += self._way_apart
            self._way_apart[:], self._contested = 0.0, True
        # The IMU has the casting vote. If it felt what the aid says, as on a train, that stays.
        if self._rejections == DISPUTE and len(aids) == 1 and aids[0].watch.has_pulled(miss):
            aids[0].watch.convict(stamp)

    def _restart(self) -> None:
        self._disputed_way += self._doubted_way
        self._doubted_way[:] = 0.0
        self._gains, self._sigma = np.zeros((3, 3)), 0.0
        self._velocity, self._doubted = self._state.part(VELOCITY).copy(), False
