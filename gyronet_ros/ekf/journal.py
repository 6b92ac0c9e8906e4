"""What `ekf_node`'s status would have said of the aids, over a recording."""

import re
from collections import Counter, defaultdict

from gyronet_ros.ekf import status
from gyronet_ros.ekf.filter import Ekf
from gyronet_ros.imu.samples import SECOND


class Journal:
    def __init__(self) -> None:
        self.seconds: defaultdict[status.Mode, float] = defaultdict(float)
        self.heard: set[str] = set()  # The aids that have given a usable reading.
        self._stamps: tuple[int, int] | None = None  # The first, and the last.
        self._first: dict[str, str] = {}  # By kind of problem.
        self._counts: Counter[str] = Counter()
        self._present: set[str] = set()

    def note(self, ekf: Ekf) -> None:
        first, last = self._stamps or (ekf.started_at, ekf.stamp)
        self._stamps = first, ekf.stamp
        self.seconds[status.mode(ekf)] += max(ekf.stamp - last, 0) / SECOND
        self.heard |= {x.source.name for x in ekf.aiding.channels if x.newest is not None}
        problems = {re.sub(r"by [\d.]+ m", "", text): text for text in status.aid_problems(ekf)}
        for kind in problems.keys() - self._present:
            self._first.setdefault(
                kind, f"at {(ekf.stamp - first) / SECOND:.1f} s {problems[kind]}"
            )
            self._counts[kind] += 1
        self._present = set(problems)

    def summary(self) -> str:
        return ", ".join(
            f"{mode.value} for {self.seconds[mode]:.0f} s"
            for mode in status.Mode
            if mode in self.seconds
        )

    def problems(self) -> list[str]:
        return [
            text + (f" ({self._counts[kind]} times in all)" if self._counts[kind] > 1 else "")
            for kind, text in self._first.items()
        ]
