"""OxIOD sequences: `imuN.csv` beside `viN.csv`, matching row by row."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.imu.samples import GRAVITY, SECOND
from gyronet_ros.recordings.base import Recording
from gyronet_ros.recordings.tables import Table

PERIOD = SECOND // 100  # The time column is rounded beyond use, so rows are counted.
IMU_COLUMNS = 16


def is_oxiod(path: Path) -> bool:
    if not re.fullmatch(r"imu\d+\.csv", path.name):
        return False
    table = Table(path, min_columns=7)
    return not table.header and table.width == IMU_COLUMNS


class OxiodRecording(Recording):
    reference_is_aligned = False

    def __init__(self, path: Path) -> None:
        folders = [part for part in path.resolve().parts[-4:-1] if part != "syn"]
        super().__init__(path, "/".join([*folders, path.stem]))
        self._vicon = path.with_name(path.name.replace("imu", "vi"))

    def rows(self) -> Iterator[tuple[int, list[float]]]:
        table = Table(self.path, IMU_COLUMNS)
        for index, (number, cells) in enumerate(table.rows(range(4, 13))):
            values = table.numbers(number, cells)
            # iOS splits the reading into gravity and the rest, in g, with the opposite sign.
            force = [-GRAVITY * (values[3 + axis] + values[6 + axis]) for axis in range(3)]
            yield index * PERIOD, values[:3] + force

    def files(self) -> list[Path]:
        return [self.path, self._vicon]

    def reference(self) -> PoseSeries | None:
        if not self._vicon.is_file():
            return None
        table = Table(self._vicon, min_columns=9)
        poses = np.array([table.numbers(*row) for row in table.rows(range(2, 9))])
        return PoseSeries.usable(np.arange(len(poses)) * PERIOD, poses)
