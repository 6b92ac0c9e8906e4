"""What `ekf_node` computes: the filter, what its aids teach, and undoing an aid that went wrong."""

import pickle
from collections import deque
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from gyronet_ros.displacement.measurement import UPDATE_PERIOD, Displacement
from gyronet_ros.ekf.filter import Ekf
from gyronet_ros.ekf.learner import Learner, Lesson
from gyronet_ros.ekf.reading import Reading
from gyronet_ros.ekf.watch import UNNOTICED, Fault
from gyronet_ros.imu.kalman import VELOCITY
from gyronet_ros.imu.rotations import length
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.imu.stream import Accepted, Continuity

CHECKPOINTS = 10
MOST_CALLS = 100_000


class Checkpoint(NamedTuple):
    stamp: int
    ekf: bytes
    calls: list[tuple[str, tuple[Any, ...]]]  # That the filter has had since.


class Navigator:
    """All that changes the filter goes through `call`, so that it can be done over."""

    def __init__(self, ekf: Ekf, lesson: Lesson | None = None) -> None:
        self.ekf, self.learner = ekf, Learner(ekf.window / SECOND, lesson)
        self._learns = bool(lesson or ekf.aiding.channels)
        self._checkpoints: deque[Checkpoint] = deque(maxlen=CHECKPOINTS)
        self._followed = 0
        self.by_law = False
        self._aside = [False] * len(ekf.aiding.channels)

    def call(self, method: str, *arguments: Any) -> None:
        if self._checkpoints:
            self._checkpoints[-1].calls.append((method, arguments))
            if len(self._checkpoints[-1].calls) > MOST_CALLS:  # The IMU has stopped.
                self._checkpoints.clear()
        getattr(self.ekf, method)(*arguments)

    def push(self, accepted: Accepted) -> None:
        if accepted.continuity is Continuity.START:
            self._checkpoints.clear()
            self.learner = Learner(self.ekf.window / SECOND, self.learner.lesson)
        self.call("push", accepted)
        stamps = self.ekf.clones.stamps
        if not (self._learns and stamps):
            return
        if stamps[-1] != self._followed:
            self._follow_clone(stamps[-1])
        self._keep_checkpoint()

    def fuse(self, displacement: Displacement) -> None:
        if not self._learns:
            self.call("fuse", displacement)
        elif judged := self.learner.judged(displacement, self.ekf):
            self._fuse(judged, False)
            self._undo_faults()

    def aid(self, index: int, reading: Reading) -> None:
        self.call("aid", index, reading)
        self._undo_faults()

    def set_pose(self, *arguments: np.ndarray) -> None:
        self.ekf.set_pose(*arguments)
        self._checkpoints.clear()

    def branch(self, coasting: bool = False) -> "Navigator":
        """A copy, to see what an outage would do from here. Coasting, it has the IMU alone."""
        copy = Navigator(pickle.loads(pickle.dumps(self.ekf)), self.learner.lesson)
        copy.learner, copy._learns = deepcopy(self.learner), not coasting
        if coasting:
            copy.ekf.rolling = None
        copy.by_law, copy._followed, copy._aside = self.by_law, self._followed, list(self._aside)
        return copy

    def _follow_clone(self, stamp: int) -> None:
        self._followed = stamp
        displacement = self.learner.follow(self.ekf)
        if displacement and not self.ekf.rolls:
            self._fuse(displacement, True)
        elif displacement and self.ekf.aids_in_use and not self.ekf.displaced:
            self.call("compare", displacement)
        self._undo_faults()

    def _fuse(self, displacement: Displacement, by_law: bool) -> None:
        if by_law != self.by_law:
            self.by_law = by_law
            self.call("change_source", by_law)
        self.call("fuse", displacement)

    def _keep_checkpoint(self) -> None:
        now = self.ekf.stamp
        if not self.ekf.aids_in_use:
            self._checkpoints.clear()
        elif not self._checkpoints or _second(now) != _second(self._checkpoints[-1].stamp):
            self._checkpoints.append(Checkpoint(now, pickle.dumps(self.ekf), []))

    def _undo_faults(self) -> None:
        for index in range(len(self._aside)):
            aid = self.ekf.aiding.channels[index].aid
            was_aside, self._aside[index] = self._aside[index], bool(aid and aid.watch.fault)
            if aid and self._aside[index] and not was_aside and self._checkpoints:
                self._undo(index, aid.watch.calm_at)

    def _undo(self, index: int, calm_at: int | None) -> None:
        """Do the last seconds over, without that aid's readings from the start of its fault on."""
        since = self._checkpoints[0].stamp - SECOND if calm_at is None else calm_at - UNNOTICED
        starts = [at for at, each in enumerate(self._checkpoints) if each.stamp <= since]
        checkpoints = list(self._checkpoints)[max(starts, default=0) :]
        calls = [
            (method, arguments)
            for checkpoint in checkpoints
            for method, arguments in checkpoint.calls
            if not (method == "aid" and arguments[0] == index and arguments[1].stamp >= since)
        ]
        if calm_at is None:
            calls.insert(0, ("start_over", ()))
        aided, unaided = self.ekf, pickle.loads(checkpoints[0].ekf)
        for method, arguments in calls:
            getattr(unaided, method)(*arguments)
        aid = aided.aiding.channels[index].aid
        assert aid
        others = any(each is not aid for each in aided.aids_in_use)
        proven = aid.noise.acquainted or others or aided.tracker.window.quiet
        unproven = aid.watch.fault is Fault.RUNAWAY and not proven
        if calm_at is not None and (
            unproven or unaided.misfit > unaided.settings.gate > aided.misfit
        ):
            # The IMU is the suspect: it has yet to show its worth, or the displacements say so.
            speeds = (each.state.part(VELOCITY) for each in (aided, unaided))
            self.call("acquit", index, length(np.subtract(*speeds)))
            self._aside[index] = False
            return
        for _ in checkpoints[1:]:
            self._checkpoints.pop()
        self.ekf, checkpoints[0].calls[:] = unaided, calls
        self.call("set_aside", index, aid.watch.fault)
        self.call("continue_from", *aided.frame.published())
        self.learner.forget_since(since)


def _second(stamp: int) -> int:
    """Each has a checkpoint, between two updates: together, they would hold up the next sample."""
    return (stamp - UPDATE_PERIOD * 2 // 3) // SECOND
