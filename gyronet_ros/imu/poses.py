"""Timed poses: ground truth, a reference, or an estimate."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from gyronet_ros.imu.samples import SECOND

MAX_GAP_PERIODS = 3.5  # A longer gap between poses is not interpolated.


@dataclass(frozen=True)
class PoseSeries:
    stamps: np.ndarray  # (N,) int64, ns, increasing
    positions: np.ndarray  # (N, 3), m
    quaternions: np.ndarray  # (N, 4), world from body

    @classmethod
    def usable(cls, stamps: np.ndarray, poses: np.ndarray) -> "PoseSeries":
        """From rows of position and quaternion, without those that a tracker writes when lost."""
        sound = np.isfinite(poses).all(axis=1)
        sound[sound] = np.abs(np.linalg.norm(poses[sound, 3:], axis=1) - 1) < 0.1
        stamps, first = np.unique(stamps[sound], return_index=True)
        poses = poses[sound][first]
        return cls(
            stamps, poses[:, :3], poses[:, 3:] / np.linalg.norm(poses[:, 3:], axis=1)[:, None]
        )

    def __len__(self) -> int:
        return len(self.stamps)

    def __getitem__(self, selection: slice | np.ndarray) -> "PoseSeries":
        return PoseSeries(
            self.stamps[selection], self.positions[selection], self.quaternions[selection]
        )

    @property
    def rotations(self) -> Rotation:
        return Rotation.from_quat(self.quaternions)

    def at(self, stamps: np.ndarray) -> tuple["PoseSeries", np.ndarray]:
        """The poses interpolated to `stamps`, and which of them lie outside any gap."""
        own = (self.stamps - self.stamps[0]) / SECOND
        wanted = (stamps - self.stamps[0]) / SECOND
        inside = np.clip(wanted, 0.0, own[-1])
        steps = np.diff(own)
        interval = np.clip(np.searchsorted(own, inside) - 1, 0, len(steps) - 1)
        on_a_pose = np.minimum(inside - own[interval], own[interval + 1] - inside) < 1e-5
        bridged = steps[interval] <= MAX_GAP_PERIODS * np.median(steps)
        known = (np.abs(wanted - inside) < 1e-5) & (bridged | on_a_pose)
        positions = np.column_stack([np.interp(inside, own, axis) for axis in self.positions.T])
        return PoseSeries(stamps, positions, Slerp(own, self.rotations)(inside).as_quat()), known
