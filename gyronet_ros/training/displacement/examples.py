"""Recordings with a reference, prepared so that windows can be drawn from them quickly."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from scipy.ndimage import gaussian_filter1d

from gyronet_ros.displacement.levelling import Leveller
from gyronet_ros.displacement.measurement import UPDATE_PERIOD
from gyronet_ros.displacement.windows import WindowSpec
from gyronet_ros.imu.samples import GRAVITY
from gyronet_ros.imu.stream import StreamGuard
from gyronet_ros.recordings.referenced import Referenced

SLOW = 0.25  # s, 1 sigma: what is slower than this is the path, and what is faster is gait.
MAX_SPEED = 60.0  # m/s. More is a jump of the reference.


@dataclass(frozen=True)
class Examples:
    """One entry for each row that the leveller gives."""

    stamps: np.ndarray
    samples: np.ndarray
    rotations: np.ndarray  # The tracker's attitude, as at run time.
    age: np.ndarray  # Rows since the last start or gap.
    known: np.ndarray
    true_positions: np.ndarray
    true_rotations: np.ndarray
    slow_motion: np.ndarray  # The path's velocity and acceleration, in the IMU's frame.
    data_set: np.ndarray  # A number that the rows of one data set share.

    @classmethod
    def of(cls, recording: Referenced, period: int, gravity: float | None = GRAVITY) -> "Examples":
        recording.require_positions()
        leveller, guard = Leveller(period, gravity), StreamGuard()
        rows = [row for accepted in guard.run([recording.imu]) for row in leveller.push(accepted)]
        stamps, samples, rotations, first = map(np.array, zip(*rows, strict=True))
        indices = np.arange(len(rows))
        age = indices - np.maximum.accumulate(np.where(first, indices, 0))
        truth, known = recording.truth[recording.known].at(stamps)
        step = period * 1e-9
        slow = [
            gaussian_filter1d(truth.positions, SLOW / step, axis=0, mode="nearest"),
        ]
        for _ in range(2):
            slow.append(np.gradient(slow[-1], step, axis=0))
        known &= np.linalg.norm(slow[1], axis=1) < MAX_SPEED
        motion = np.hstack([truth.rotations.inv().apply(vectors) for vectors in slow[1:]])
        matrices = truth.rotations.as_matrix()
        data_set = np.full(len(rows), zlib.crc32(recording.data_set.encode()))
        true = known, truth.positions, matrices, motion
        return cls(stamps, samples, rotations, age, *true, data_set)

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        names = [field.name for field in fields(cls)]
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    def update_rows(self, spec: WindowSpec) -> np.ndarray:
        """The rows at which the estimator would give a displacement."""
        return np.flatnonzero((self.stamps % UPDATE_PERIOD == 0) & (self.age >= spec.rows))

    def displacements(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """In the IMU's frame at the start; NaN where the reference is missing."""
        change = self.true_positions[ends] - self.true_positions[starts]
        change[~(self.known[starts] & self.known[ends])] = np.nan
        result: np.ndarray = np.einsum("nji,nj->ni", self.true_rotations[starts], change)
        return result

    def windows(self, spec: WindowSpec, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Unaugmented inputs, and true displacements in the network's frame."""
        rows = ends[:, None] + np.arange(1 - spec.rows, 1)
        inputs, rotation_net_start = spec.view(self.samples[rows], self.rotations[rows])
        targets = self.displacements(ends - spec.window_rows, ends)
        return inputs, np.einsum("nij,nj->ni", rotation_net_start, targets)
