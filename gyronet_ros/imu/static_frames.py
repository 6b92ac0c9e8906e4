"""The fixed links of a TF tree, for the lever arms of aids."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from gyronet_ros.errors import SettingError
from gyronet_ros.imu.mounting import Mounting


class StaticFrames:
    def __init__(self) -> None:
        self._links: dict[str, tuple[str, Mounting]] = {}  # By child: its parent, and its pose.
        self.revision = 0

    def add(self, transforms: Iterable[Any]) -> None:
        """geometry_msgs/TransformStamped, from rclpy or from a bag."""
        self.revision += 1
        for each in transforms:
            place, turn = each.transform.translation, each.transform.rotation
            with suppress(SettingError):
                pose = Mounting.of(
                    np.array([place.x, place.y, place.z, turn.x, turn.y, turn.z, turn.w])
                )
                self._links[each.child_frame_id.lstrip("/")] = (
                    each.header.frame_id.lstrip("/"),
                    pose,
                )

    def pose(self, frame: str, within: str) -> Mounting | None:
        above = self._ancestors(within)
        for name, pose in self._ancestors(frame).items():
            if name in above and frame:
                return pose.then(above[name].inverse())
        return None

    def _ancestors(self, frame: str) -> dict[str, Mounting]:
        """The frame's pose in itself, and in each above it."""
        found = {frame: Mounting()}
        while frame in self._links and self._links[frame][0] not in found:
            parent, pose = self._links[frame]
            found[parent], frame = found[frame].then(pose), parent
        return found
