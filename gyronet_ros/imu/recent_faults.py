"""For how long a stream's faults keep the status at WARN."""

import math

from gyronet_ros.imu.stream import StreamGuard

REMEMBERED = 5.0  # s
# A few missing samples are bridged, and the covariance has them. Many a driver loses some.
MISSING_REMEMBERED = 1.0


class RecentFaults:
    def __init__(self, guard: StreamGuard) -> None:
        self._guard, self._counts, self._missing = guard, (0, 0, 0, 0), 0
        self._until = -math.inf

    def at(self, seconds: float) -> str:
        """The guard's summary, if it has grown of late."""
        guard, missing = self._guard, self._guard.plausibility.missing
        counts = guard.dropped.total(), guard.plausibility.saturated, guard.gaps, guard.restarts
        if counts != self._counts:
            self._until = seconds + REMEMBERED
        elif missing != self._missing:
            self._until = max(self._until, seconds + MISSING_REMEMBERED)
        self._counts, self._missing = counts, missing
        return guard.summary() if seconds < self._until else ""
