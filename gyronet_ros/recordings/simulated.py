"""The built-in flights, named `sim:SEED` or `sim:SEED:SECONDS`."""

import re
from collections.abc import Iterator
from pathlib import Path

from gyronet_ros.errors import RecordingError
from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.recordings.base import Recording
from gyronet_ros.recordings.simulator import simulate_flight

PREFIX = "sim:"
MAX_DURATION = 3600  # s


class SimulatedRecording(Recording):
    def __init__(self, name: str) -> None:
        super().__init__(Path(name), name)
        match = re.fullmatch(PREFIX + r"(\d+)(?::(\d+))?", name)
        if not match or not 1 <= int(match[2] or 60) <= MAX_DURATION:
            raise RecordingError(
                f"{name}: write sim:SEED or sim:SEED:SECONDS, up to {MAX_DURATION}"
            )
        self._imu, self._truth = simulate_flight(int(match[1]), float(match[2] or 60))

    def rows(self) -> Iterator[tuple[int, list[float]]]:
        return ((stamp, sample.tolist()) for stamp, sample in self._imu)

    def reference(self) -> PoseSeries:
        return self._truth
