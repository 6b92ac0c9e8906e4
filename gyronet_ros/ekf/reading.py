"""What an aid tells the filter: a VIO, lidar or wheel odometry, or a GNSS receiver."""

import enum
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gyronet_ros.imu.mounting import FARTHEST, Mounting

MOST_AIDS = 16
UNKNOWN_VARIANCE = 1e3  # Odometry nodes state this much or more once they are lost.


class Kind(enum.Enum):
    POSE = enum.auto()  # x y z qx qy qz qw, in a fixed frame of the aid's own
    TWIST = enum.auto()  # Linear and angular velocity, along the aid's own axes
    POSITION = enum.auto()  # x y z, in a fixed frame with z up


class Reading(NamedTuple):
    stamp: int
    kind: Kind
    values: np.ndarray
    variance: float = 0.0  # As stated, of x; 0 if it isn't.

    @property
    def planar(self) -> bool:
        """Whether it knows no roll or pitch, as wheels and 2D lidars don't."""
        return self.kind is Kind.TWIST or not (self.values[3] or self.values[4])

    @property
    def null(self) -> bool:
        """Whether the aid says that it has no estimate."""
        values = self.values.tolist()
        if self.variance >= UNKNOWN_VARIANCE or not all(abs(each) < FARTHEST for each in values):
            return True
        return self.kind is Kind.POSE and abs(math.hypot(*values[3:]) ** 2 - 1.0) > 0.2


@dataclass(frozen=True)
class AidSource:
    name: str
    mounting: Mounting | None = None  # The IMU's pose in the aid's frame, if it is known.
    absolute: bool = False  # Whether its poses are in the map's frame.

    def in_map(self, kind: Kind | None) -> bool:
        return kind is Kind.POSITION or (kind is Kind.POSE and self.absolute)

    def same_as(self, other: "AidSource") -> bool:
        mine, theirs = (
            np.c_[each.rotation_base_imu, each.imu_in_base].round(6).tolist() if each else None
            for each in (self.mounting, other.mounting)
        )
        return (self.absolute, mine) == (other.absolute, theirs)


class RecordedAid(NamedTuple):
    source: AidSource
    readings: Iterable[Reading]  # In the order of their stamps.
