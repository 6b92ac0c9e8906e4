"""Displacements as they come: early, late, or not from a displacement_node at all."""

from collections import Counter, deque
from collections.abc import Iterator

from gyronet_ros.displacement.measurement import Displacement
from gyronet_ros.ekf.aiding import LATENESS


class DisplacementQueue:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()  # By what became of them.
        self.taken_until = 0  # The filter sets it.
        self._early: deque[Displacement] = deque(maxlen=200)

    def admits(self, displacement: Displacement, now: int) -> bool:
        """Whether it can be fused now. One that is ahead of the IMU is kept for `due`."""
        stamp = displacement.stamp
        if not displacement.sound:
            self.counts["invalid"] += 1
        elif stamp > now:
            while self._early and self._early[-1].stamp >= stamp:  # Time went back.
                self._early.pop()
            self._early.append(displacement)
        elif stamp <= self.taken_until or stamp < now - LATENESS:
            self.counts["late"] += 1
        else:
            return True
        return False

    def due(self, now: int) -> Iterator[Displacement]:
        while self._early and self._early[0].stamp <= now:
            yield self._early.popleft()
