"""A table of IMU samples: which columns hold what, and in which units."""

import logging
import math
import re
from collections.abc import Iterator
from pathlib import Path

from gyronet_ros.errors import RecordingError
from gyronet_ros.imu.samples import GRAVITY
from gyronet_ros.imu.stream import Units
from gyronet_ros.recordings.base import Recording
from gyronet_ros.recordings.table_times import time_columns, timed_rows
from gyronet_ros.recordings.tables import Table

logger = logging.getLogger(__name__)

# What a header may state, without its punctuation, and the factor to SI units.
_GYRO_UNITS = {
    "rad(s|ps|sec|s1|persec)?": 1.0,
    "(deg|degree|degrees|°|º)(s|ps|sec|second|s1|persec)?|dps": math.pi / 180,
    "mrads": 1e-3,
    "mdps|mdegs": math.pi / 180e3,
    "rpm": math.pi / 30,
}
_ACCEL_UNITS = {
    "m(s2|ps2|ss|sec2)": 1.0,
    "g|gs": GRAVITY,
    "mg": GRAVITY / 1000,
    "fts2": 0.3048,
}
_UNSCALED = "lsb|counts?|adc"
_GYRO = "w|wrss|g|gyr|gyro|gyroscope|omega|angvel|.*angularvelocity"
_ACCEL = "a|arss|acc|accel|accelerometer|acceleration|alpha|linacc|.*linearacceleration"
_SENSORS = [
    (f"({names}){axis}", units)
    for names, units in ((_GYRO, _GYRO_UNITS), (_ACCEL, _ACCEL_UNITS))
    for axis in "xyz"
]
# `ros2 topic echo --csv` writes a message's fields in order, with no header.
ECHO_WIDTH, ECHO_TIME, ECHO_FRAME, ECHO_SAMPLE = 40, (0, 1), 2, (16, 17, 18, 28, 29, 30)


class ImuTable(Recording):
    """By the header's names, or without one as time, gyro, accelerometer."""

    def __init__(
        self,
        path: Path,
        units: Units | None = None,
        by_arrival: bool = False,
        time_unit: str | None = None,
    ) -> None:
        super().__init__(path, path.stem)
        self._table = table = Table(path, min_columns=6)
        self._time_unit = time_unit
        self._times, self._values, self._scales = [0], list(range(1, 7)), [1.0] * 6
        patterns = [f"{name}({'|'.join([*known, _UNSCALED])})?" for name, known in _SENSORS]
        if named := table.find(patterns):
            self._times, self._values = time_columns(table, named, by_arrival), named
            self._scales = self._stated_scales(units or Units())
        elif any(re.search("[a-z]", name, re.I) for name in table.header):
            raise RecordingError(
                f"{path}: no gyro and accelerometer among the columns {', '.join(table.header)}; "
                "name them time, gx, gy, gz, ax, ay, az"
            )
        elif table.width == ECHO_WIDTH:
            self._times, self._values = list(ECHO_TIME), list(ECHO_SAMPLE)
            self.imu_frame = next(table.rows([ECHO_FRAME]))[1][0]
        elif table.width == 6:
            raise RecordingError(f"{path} has six columns, and so no time; add it as the first")

    def rows(self) -> Iterator[tuple[int, list[float]]]:
        rows = timed_rows(self._table, self._times, self._values, self._time_unit)
        if set(self._scales) == {1.0}:
            return rows
        return ((t, [x * k for x, k in zip(row, self._scales, strict=True)]) for t, row in rows)

    def expected_samples(self) -> int:
        return self._table.estimated_rows()

    def _stated_scales(self, units: Units) -> list[float]:
        """From the header's units into `units`, which whoever reads the rows expects."""
        scales, overruled = [], []
        for column, (name, known), expected in zip(
            self._values, _SENSORS, abs(units.to_si), strict=True
        ):
            heading = self._table.header[column]
            bare = re.sub(r"[^a-z0-9°º]", "", heading.lower().replace("²", "2"))
            if re.fullmatch(f"{name}({_UNSCALED})", bare):
                raise RecordingError(f"{self.path}: {heading} is unscaled; convert it to SI units")
            stated = (x for unit, x in known.items() if re.fullmatch(f"{name}({unit})", bare))
            factor = next(stated, expected)
            # Writers put SI units into a header unasked, so there the user's word counts.
            if factor == 1.0 != expected:
                overruled.append(heading)
            scales.append(1.0 if factor == 1.0 else float(factor / expected))
        if overruled:
            logger.warning("%s: the unit that you set overrules %r", self.path, overruled[0])
        return scales
