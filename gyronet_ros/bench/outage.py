"""The outage of the aid that the demo shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from gyronet_ros.ekf import output
from gyronet_ros.ekf.reading import Reading
from gyronet_ros.errors import RecordingError
from gyronet_ros.evaluation.error_series import ErrorSeries
from gyronet_ros.evaluation.outages import BRIDGED, FROZEN, HELD, SHOWN
from gyronet_ros.evaluation.tables import Table
from gyronet_ros.imu.rotations import heading
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.recordings.text_files import write_tum


@dataclass(frozen=True)
class Outage:
    start: int
    end: int

    @classmethod
    def amid(cls, readings: Sequence[Reading]) -> "Outage":
        first, span = readings[0].stamp, readings[-1].stamp - readings[0].stamp
        return cls(first + span // 2, first + span // 2 + min(SHOWN, span // 3))

    def covers(self, stamps: np.ndarray) -> np.ndarray:
        return (self.start <= stamps) & (stamps < self.end)

    def write(self, readings: Sequence[Reading], path: Path) -> Path:
        write_tum(
            path, ((x.stamp, x.values) for x in readings if not self.start < x.stamp < self.end)
        )
        return path

    def scored(
        self, series: ErrorSeries, odometry: np.ndarray
    ) -> tuple[dict[str, np.ndarray], np.ndarray, Table]:
        """The paths before and in it, made to meet at its start; which part is in it; errors."""
        if not series.bridging.any():
            raise RecordingError("the reference has no pose within the aid's outage")
        (first, last), truth = np.flatnonzero(series.bridging)[[0, -1]], series.paths["truth"]
        seconds = series.seconds[last] - series.seconds[first]
        attitude = Rotation.from_quat(odometry[first, 3:7])
        turn = Rotation.from_rotvec(
            [0, 0, heading((series.attitudes[first] * attitude.inv()).as_matrix())]
        )
        path = truth[first] + turn.apply(odometry[:, :3] - odometry[first, :3])
        held = truth[first] + (turn * attitude).apply(odometry[first, output.TWIST][:3]) * seconds
        ends = {FROZEN: truth[first], HELD: held, BRIDGED: path[last]}
        rows = {name: [float(np.linalg.norm(end - truth[last]))] for name, end in ends.items()}
        shown = slice(max(0, 2 * first - last), last + 1)
        paths = {"truth": truth[shown], BRIDGED: path[shown], HELD: np.array([truth[first], held])}
        title = f"After {(self.end - self.start) / SECOND:.0f} s without the aid"
        return paths, series.bridging[shown], Table(title, ["error, m"], rows)
