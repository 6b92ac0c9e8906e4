"""The poses of the recent past that the filter keeps, and the IMU's pose at any time among them."""

from collections import deque
from typing import NamedTuple

import numpy as np

from gyronet_ros.displacement.measurement import UPDATE_PERIOD
from gyronet_ros.ekf.state import POSITION, EkfState, clone_position
from gyronet_ros.imu.kalman import ATTITUDE, VELOCITY, add, widen
from gyronet_ros.imu.rotations import exp, log, product
from gyronet_ros.imu.samples import SECOND

PERIOD = UPDATE_PERIOD / SECOND


class Instant(NamedTuple):
    """Between two clones. Rates are in the world frame."""

    rotation: np.ndarray
    position: np.ndarray
    rate: np.ndarray
    velocity: np.ndarray
    inertial: np.ndarray  # The position with no correction ever applied.
    corrected_by: np.ndarray  # m/s: the velocity, less the one that goes with that.
    turned: float  # rad about the vertical so far, by the gyro with its bias.
    jacobian: np.ndarray  # (6, states), of the attitude and the position


class Clones:
    def __init__(self, state: EkfState) -> None:
        self._state = state
        self._inertial = np.zeros((state.clones, 3))
        self._turns, self._turned = [0.0] * state.clones, 0.0
        self._samples, self._integral = np.zeros((state.clones, 6)), np.zeros(6)
        self.stamps: deque[int] = deque(maxlen=state.clones)

    def slot(self, stamp: int) -> int:
        return stamp // UPDATE_PERIOD % self._state.clones

    def rotation(self, stamp: int) -> np.ndarray:
        return np.asarray(self._state.rotations[1 + self.slot(stamp)])

    def samples(self, start: int, end: int) -> np.ndarray:
        """The mean sample of each update period between two clones."""
        last = np.arange(start // UPDATE_PERIOD, end // UPDATE_PERIOD) + 1
        return np.asarray(self._samples[last % self._state.clones])

    def integrate(self, sample: np.ndarray, period: float) -> None:
        add(self._integral, sample, period)

    def add(self, stamp: int) -> None:
        self._turned += float(self._integral[:3] @ self._state.rotations[0, 2])
        self._turns[self.slot(stamp)] = self._turned
        self._samples[self.slot(stamp)], self._integral = self._integral / PERIOD, np.zeros(6)
        self._state.clone(self.slot(stamp))
        self._inertial[self.slot(stamp)] = self._state.inertial[0]
        self.stamps.append(stamp)

    def positions(self) -> np.ndarray:
        """Rows of a position and its three sigmas, oldest first."""
        state, firsts = self._state, [clone_position(self.slot(each)) for each in self.stamps]
        rows = [[*state.part(at), *state.block(at).diagonal() ** 0.5] for at in firsts]
        return np.reshape(rows, (-1, 6))

    def at(self, stamp: int) -> Instant:
        """`stamp` must be after the oldest clone, and not after the newest."""
        state, before = self._state, (stamp - 1) // UPDATE_PERIOD * UPDATE_PERIOD
        share = (stamp - before) / UPDATE_PERIOD
        slots = self.slot(before), self.slot(before + UPDATE_PERIOD)
        first, last = (state.rotations[1 + slot] for slot in slots)
        start, end = (state.part(clone_position(slot)) for slot in slots)
        turn, jacobian = log(last @ first.T), np.zeros((6, len(state.mean)))
        for slot, weight in zip(slots, (1.0 - share, share), strict=True):
            at = clone_position(slot)
            np.fill_diagonal(jacobian[:, at - 3 : at + 3], weight)
        inertial = self._inertial[slots[0]]
        felt = self._inertial[slots[1]] - inertial
        return Instant(
            product(exp(share * turn), first),
            start + share * (end - start),
            turn / PERIOD,
            (end - start) / PERIOD,
            inertial + share * felt,
            (end - start - felt) / PERIOD,
            (1.0 - share) * self._turns[slots[0]] + share * self._turns[slots[1]],
            jacobian,
        )

    def widen_motion(self, now: int, span: int, speed: float, tilt: float | None = None) -> None:
        """Widen the velocity and the attitude by these sigmas, as of `span` ago."""
        tilt = min(0.03 * speed, 0.3) if tilt is None else tilt  # As if it took 3 s to get so.
        self._state.settle()
        effect = self.velocity_effect(now, now - span)
        self._state.covariance += effect @ effect.T * speed**2
        widen(self._state.covariance, ATTITUDE, tilt**2)

    def velocity_effect(self, now: int, since: int) -> np.ndarray:
        """Of a wrong velocity on all the states. It has been moving the clones too."""
        effect = np.zeros((len(self._state.mean), 3))
        effect[VELOCITY : VELOCITY + 3] = np.eye(3)
        clones = [(clone_position(self.slot(stamp)), stamp) for stamp in self.stamps]
        for first, stamp in [(POSITION, now), *clones]:
            effect[first : first + 3] = np.eye(3) * (stamp - since) / SECOND
        return effect
