"""What a good aid teaches of the displacements, and whose the filter then gets."""

from collections import deque
from typing import NamedTuple

import numpy as np

from gyronet_ros.displacement.measurement import UPDATE_PERIOD, Displacement
from gyronet_ros.ekf.filter import Ekf
from gyronet_ros.ekf.network_record import NetworkRecord
from gyronet_ros.ekf.vehicle_law import INDEPENDENT, Example, VehicleLaw, inputs_of
from gyronet_ros.imu.rotations import length
from gyronet_ros.imu.samples import SECOND

SPACING = 4 * UPDATE_PERIOD  # between two examples
PERIOD = SPACING / SECOND
KEPT = 55  # lessons, and windows: as far back as a wrong aid is undone
SLOWEST = 0.1  # m/s
VAGUEST = 0.15, 0.15  # An example's sigma: in m, and as a share of it
SURE = 2.0  # sigmas: a filter that runs away must not take its own speed for the law's excuse.
BETTER = 0.6  # of the network's error, for the law to take its place


class Lesson(NamedTuple):
    stamp: int
    law: VehicleLaw
    record: NetworkRecord
    window: float  # s that the displacements span


class Learner:
    def __init__(self, window: float, stored: Lesson | None = None) -> None:
        fits = stored and stored.window == window
        first = stored if stored and fits else Lesson(0, VehicleLaw(), NetworkRecord(), window)
        self._lessons = deque([first._replace(stamp=0)], maxlen=KEPT)
        self._inputs: deque[tuple[int, np.ndarray]] = deque(maxlen=KEPT)
        self._network: deque[Displacement] = deque(maxlen=KEPT)

    @property
    def lesson(self) -> Lesson:
        return self._lessons[-1]

    @property
    def law(self) -> VehicleLaw:
        return self._lessons[-1].law

    @property
    def record(self) -> NetworkRecord:
        return self._lessons[-1].record

    def law_in_use(self, now: int) -> bool:
        if not self._has_network(now):
            return self.law.predicts_well
        better = self.law.error_variance < BETTER**2 * self.record.squares[2]
        return self.law.predicts_well and bool(better)

    def forget_since(self, stamp: int) -> None:
        while len(self._lessons) > 1 and self._lessons[-1].stamp >= stamp:
            self._lessons.pop()

    def judged(self, displacement: Displacement, ekf: Ekf) -> Displacement | None:
        """The network's, with the covariance that it has earned; None if the law does better."""
        if not displacement.sound:
            return displacement
        self._network.append(displacement)
        if self.law_in_use(ekf.stamp) and not ekf.rolls:
            return None
        up = ekf.clones.rotation(displacement.stamp - ekf.window)[2]
        earlier = self._lessons[0].record  # As with the law, one that an aid can't have spoiled.
        record = earlier if ekf.aids_in_use and earlier.settled else self.record
        return displacement._replace(covariance=record.widened(displacement.covariance, up))

    def follow(self, ekf: Ekf) -> Displacement | None:
        """Call it after each of the filter's clones. Returns the law's, if that is in use."""
        clones, window = ekf.clones, ekf.window
        end, oldest_end = clones.stamps[-1], clones.stamps[0] + window
        if end < oldest_end:
            return None
        inputs = inputs_of(clones.samples(end - window, end))
        self._inputs.append((end, inputs))
        due = oldest_end % SPACING == 0 and oldest_end > self._lessons[-1].stamp
        if due and not ekf.second_opinion.may_be_running_away(end):  # It would learn that.
            self._learn(ekf, oldest_end)
        # An aid is checked by a law that it has had no time to spoil.
        earlier = self._lessons[0].law
        checks = ekf.aids_in_use and earlier.predicts_well and not self._has_network(end)
        if not (checks or self.law_in_use(end)) or ekf.at_rest:
            return None
        middle = clones.rotation(end - window // 2)
        vector, covariance = (earlier if checks else self.law).predict(inputs, middle[2])
        if not ekf.aids_in_use:
            way, sigma = _way(ekf, end)
            covariance = covariance * self.law.outrun(max(length(way) - SURE * sigma, 0.0))
        turn = clones.rotation(end - window).T @ middle
        return Displacement(end, turn @ vector, turn @ covariance @ turn.T, np.eye(3))

    def _has_network(self, now: int) -> bool:
        return bool(self._network) and now - self._network[-1].stamp <= SECOND

    def _learn(self, ekf: Ekf, end: int) -> None:
        clones, start = ekf.clones, end - ekf.window
        inputs = dict(self._inputs).get(end)
        if inputs is None or not any(aid.covers(start, end) for aid in ekf.aids_in_use):
            return
        moved, sigma = _way(ekf, end)
        slow = length(moved) < SLOWEST * ekf.window / SECOND
        if slow or sigma > VAGUEST[0] + VAGUEST[1] * length(moved):
            return
        middle = clones.rotation(end - ekf.window // 2)
        turn = middle.T @ clones.rotation(start)
        example, record = Example(inputs, turn @ moved, middle[2]), self.record
        for said in (each for each in self._network if each.stamp == end):
            record = record.after(
                example, turn @ said.vector, turn @ said.covariance @ turn.T, PERIOD
            )
        earlier = self._lessons[max(len(self._lessons) - round(INDEPENDENT / PERIOD), 0)].law
        self._lessons.append(
            Lesson(end, self.law.after(example, PERIOD, earlier), record, self.lesson.window)
        )


def _way(ekf: Ekf, end: int) -> tuple[np.ndarray, float]:
    """The filter's own displacement over the window, and its sigma."""
    moved, jacobian = ekf.state.displacement(
        ekf.clones.slot(end - ekf.window), ekf.clones.slot(end)
    )
    return moved, float(np.sum(jacobian @ ekf.state.covariance * jacobian)) ** 0.5
