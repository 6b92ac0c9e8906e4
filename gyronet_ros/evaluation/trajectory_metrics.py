"""Errors of an estimated trajectory. docs/results.md defines each."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from gyronet_ros.errors import RecordingError
from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.imu.samples import SECOND

RTE_SPAN = 5 * SECOND
SEGMENTS = range(100, 801, 100)  # m


@dataclass(frozen=True)
class TrajectoryScores:
    ate: float  # m
    rte5: float  # m
    drift: float  # % of the path's length, at its end
    yaw: float  # degrees, RMS


class Comparison:
    """An estimate beside the truth, at the estimate's stamps."""

    def __init__(self, estimate: PoseSeries, reference: PoseSeries) -> None:
        truth, known = reference.at(estimate.stamps)
        self.estimate, self.truth = estimate[known], truth[known]
        self.starts, self.ends = spans(self.estimate.stamps)
        if not len(self.starts):
            raise RecordingError("the estimate and the reference share less than 5 s")
        difference = (self.truth.rotations * self.estimate.rotations.inv()).as_matrix()
        # The turn about the vertical that fits best: Euler yaw is singular for an x-up IMU.
        self.headings = np.arctan2(
            difference[:, 1, 0] - difference[:, 0, 1], difference[:, 0, 0] + difference[:, 1, 1]
        )

    def aligned_positions(self) -> np.ndarray:
        """With position and yaw aligned at the first shared pose only."""
        moved = self.estimate.positions - self.estimate.positions[0]
        return np.asarray(_about_z(self.headings[:1])[0].apply(moved) + self.truth.positions[0])

    def span_errors(self) -> np.ndarray:
        """Of 5 s displacements, in the estimate's frame, with yaw aligned at each start."""
        estimated, true = (
            poses.positions[self.ends] - poses.positions[self.starts]
            for poses in (self.estimate, self.truth)
        )
        return np.asarray(estimated - _about_z(-self.headings[self.starts]).apply(true))

    def segment_errors(self) -> np.ndarray:
        """KITTI's: in % of each stretch of 100 to 800 m, with yaw aligned at its start."""
        truth, own = self.truth.positions, self.estimate.positions
        way = np.r_[0.0, np.linalg.norm(np.diff(truth, axis=0), axis=1).cumsum()]
        each_second, errors = np.unique(self.truth.stamps // SECOND, return_index=True)[1], []
        for length in SEGMENTS:
            starts = each_second[way[each_second] + length <= way[-1]]
            ends, turns = np.searchsorted(way, way[starts] + length), self.headings[starts]
            if len(starts):
                misses = (
                    _about_z(turns).apply(own[ends] - own[starts]) - truth[ends] + truth[starts]
                )
                errors.append(100 * np.linalg.norm(misses, axis=1) / length)
        return np.concatenate([np.zeros(0), *errors])

    def scores(self) -> TrajectoryScores:
        errors = np.linalg.norm(self.aligned_positions() - self.truth.positions, axis=1)
        _, coarse = np.unique(self.truth.stamps // (SECOND // 5), return_index=True)
        path = np.linalg.norm(np.diff(self.truth.positions[coarse], axis=0), axis=1).sum()
        yaw_errors = (self.headings - self.headings[0] + np.pi) % (2 * np.pi) - np.pi
        return TrajectoryScores(
            ate=float(np.sqrt(np.mean(errors**2))),
            rte5=float(np.sqrt(3 * np.mean(self.span_errors() ** 2))),
            drift=float(100 * errors[-1] / max(path, 1e-3)),
            yaw=float(np.degrees(np.sqrt(np.mean(yaw_errors**2)))),
        )


def spans(stamps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first and last index of every span of RTE_SPAN."""
    slack = SECOND // 40
    ends = np.searchsorted(stamps, stamps + RTE_SPAN - slack // 10).clip(max=len(stamps) - 1)
    whole = np.abs(stamps[ends] - stamps - RTE_SPAN) <= 2 * slack
    return np.flatnonzero(whole), ends[whole]


def _about_z(angles: np.ndarray) -> Rotation:
    return Rotation.from_rotvec(angles[:, None] * [0.0, 0.0, 1.0])
