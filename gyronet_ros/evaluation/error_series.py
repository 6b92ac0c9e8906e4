"""The errors of /odom over time, beside the sigmas that it states."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from gyronet_ros.ekf import output
from gyronet_ros.evaluation.trajectory_metrics import Comparison
from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.imu.samples import SECOND

QUANTITIES = ("position error, m", "height error, m", "velocity error, m/s")
VELOCITY_SPAN = SECOND // 10  # to each side, over which the reference gives one


@dataclass(frozen=True)
class ErrorSeries:
    seconds: np.ndarray
    errors: np.ndarray  # (N, 3), by QUANTITIES; the position's is horizontal.
    sigmas: np.ndarray
    bridging: np.ndarray  # Whether the aid was withheld.
    paths: dict[str, np.ndarray]  # Positions, aligned at the start.
    attitudes: Rotation  # The true ones.

    @classmethod
    def of(
        cls,
        stamps: np.ndarray,
        odometry: np.ndarray,
        reference: PoseSeries,
        bridging: np.ndarray | None = None,
    ) -> "ErrorSeries":
        """From rows of nav_msgs/Odometry's numbers."""
        compared = Comparison(PoseSeries(stamps, odometry[:, :3], odometry[:, 3:7]), reference)
        known = reference.at(stamps)[1]
        stamps, odometry, truth = stamps[known], odometry[known], compared.truth
        (before, from_known), (after, to_known) = (
            reference.at(stamps + sign * VELOCITY_SPAN) for sign in (-1, 1)
        )
        velocity = (after.positions - before.positions) * SECOND / (2 * VELOCITY_SPAN)
        speed_error = odometry[:, output.TWIST][:, :3] - truth.rotations.inv().apply(velocity)
        speed_error[~(from_known & to_known)] = np.nan
        error = compared.aligned_positions() - truth.positions
        pose, twist = (
            odometry[:, x][:, ::7] for x in (output.POSE_COVARIANCE, output.TWIST_COVARIANCE)
        )
        errors = [np.linalg.norm(x, axis=1) for x in (error[:, :2], error[:, 2:], speed_error)]
        variances = pose[:, :2].sum(axis=1), pose[:, 2], twist[:, :3].sum(axis=1)
        return cls(
            (stamps - stamps[0]) / SECOND,
            np.column_stack(errors),
            np.sqrt(np.column_stack(variances)),
            np.zeros(len(stamps), bool) if bridging is None else bridging[known],
            {"truth": truth.positions, "/odom": compared.aligned_positions()},
            truth.rotations,
        )
