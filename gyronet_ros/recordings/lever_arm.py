"""Where the IMU sits on the body that a reference tracks, and where that reference's up is."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import convolve1d
from scipy.spatial.transform import Rotation

from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.imu.rotations import levelled
from gyronet_ros.imu.samples import GRAVITY, ImuSeries

STEP = 0.25  # s between the three poses of a second difference
ARM_PRIOR, BIAS_PRIOR, GRAVITY_PRIOR = 1.0, 0.1, 10.0  # m, m/s^2, m/s^2
DETERMINED = 0.1  # m, 1 sigma
LEVEL_ENOUGH = np.radians(3.0)  # An accelerometer's bias mimics less tilt than this.


@dataclass(frozen=True)
class LeverArm:
    body_in_imu: np.ndarray  # m: the tracked point, along the IMU's axes
    sigma: float  # m, in the direction that the motion shows least
    up: np.ndarray  # In the reference's world.

    def apply(self, reference: PoseSeries) -> PoseSeries:
        """The IMU's own poses, in a world whose z axis is up."""
        positions = reference.positions - reference.rotations.apply(self.body_in_imu)
        tilted = self.up[2] < np.cos(LEVEL_ENOUGH)
        turn = Rotation.from_matrix(levelled(self.up) if tilted else np.eye(3))
        return PoseSeries(
            reference.stamps, turn.apply(positions), (turn * reference.rotations).as_quat()
        )


def estimate_lever_arm(imu: ImuSeries, reference: PoseSeries) -> LeverArm:
    """`reference` is on the IMU's clock and axes.

    A second difference of its positions is the accelerometer's, plus the swing of the arm.
    """
    poses, known = reference.at(imu.stamps)
    step = max(2, round(STEP * imu.rate))
    middles = np.arange(step, len(imu) - step, step)
    gaps = np.cumsum(~known)
    middles = middles[(gaps[middles + step] == gaps[middles - step]) & known[middles - step]]
    span = (imu.seconds[middles + step] - imu.seconds[middles - step]) / 2
    regular = np.abs(span * imu.rate / step - 1) < 0.05
    middles, span = middles[regular], span[regular]
    if len(middles) < 10:
        return LeverArm(np.zeros(3), ARM_PRIOR, np.array([0.0, 0.0, 1.0]))
    triangle = np.bartlett(2 * step + 1) / step

    def curvature(values: np.ndarray) -> np.ndarray:
        bend = values[middles + step] - 2 * values[middles] + values[middles - step]
        return np.asarray((bend.T / span**2).T)

    matrices = poses.rotations.as_matrix()
    force = convolve1d(poses.rotations.apply(imu.accel), triangle, axis=0)[middles]
    observed = curvature(poses.positions) - force + [0.0, 0.0, GRAVITY]
    columns = curvature(matrices), -convolve1d(matrices, triangle, axis=0)[middles]
    design = np.concatenate([*columns, np.tile(-np.eye(3), (len(middles), 1, 1))], axis=2)
    prior = np.diag(np.repeat([ARM_PRIOR, BIAS_PRIOR, GRAVITY_PRIOR], 3) ** -2.0)
    weights = np.ones(len(middles))
    for _ in range(5):
        covariance = np.linalg.inv(np.einsum("n,nij,nik->jk", weights, design, design) + prior)
        solution = covariance @ np.einsum("n,nij,ni->j", weights, design, observed)
        misses = np.linalg.norm(observed - design @ solution, axis=1)
        weights = 1 / ((2 * np.median(misses) + 0.01) ** 2 + misses**2)
    up = solution[6:] + [0.0, 0.0, GRAVITY]
    variances, directions = np.linalg.eigh(covariance[:3, :3])
    shown = directions[:, variances < DETERMINED**2]
    return LeverArm(shown @ shown.T @ solution[:3], variances[-1] ** 0.5, up / np.linalg.norm(up))
