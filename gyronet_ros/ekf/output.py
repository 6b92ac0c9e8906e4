"""From the IMU's state to the pose and twist of the frame that it is mounted on."""

import numpy as np

from gyronet_ros.ekf.state import CORE, POSITION, EkfState
from gyronet_ros.imu.compiled import compiled
from gyronet_ros.imu.kalman import ATTITUDE, GYRO_BIAS, VELOCITY, add, place, widen
from gyronet_ros.imu.mounting import Mounting
from gyronet_ros.imu.rotations import apply, product, quaternion, skew

# The 85 numbers of a nav_msgs/Odometry, in its order.
POSE, POSE_COVARIANCE, TWIST, TWIST_COVARIANCE = (
    slice(0, 7),
    slice(7, 43),
    slice(43, 49),
    slice(49, 85),
)
VARIANCE_FLOOR = 1e-9  # Keeps a covariance invertible at the moment when the pose is set.


def odometry(
    state: EkfState, mounting: Mounting, gyro: np.ndarray, gyro_variance: float, lag: np.ndarray
) -> np.ndarray:
    """The position is `lag` short of the filter's, and its covariance allows for that."""
    return _odometry(
        state.rotations[0],
        state.mean,
        state.covariance,
        gyro,
        gyro_variance,
        lag,
        mounting.rotation_base_imu,
        mounting.imu_in_base,
    )


@compiled
def _odometry(
    rotation_world_imu: np.ndarray,
    mean: np.ndarray,
    covariance: np.ndarray,
    gyro: np.ndarray,
    gyro_variance: float,
    lag: np.ndarray,
    rotation_base_imu: np.ndarray,
    imu_in_base: np.ndarray,
) -> np.ndarray:
    rotation_base_world = product(rotation_base_imu, rotation_world_imu.T.copy())
    rotation_world_base = rotation_base_world.T.copy()
    arm = apply(rotation_world_base, imu_in_base)
    velocity = mean[VELOCITY : VELOCITY + 3]
    rate = apply(rotation_base_imu, gyro[:3] - mean[GYRO_BIAS : GYRO_BIAS + 3])
    speed = apply(rotation_base_world, velocity) + apply(skew(imu_in_base), rate)

    jacobian = np.zeros((12, CORE))
    place(jacobian, 0, POSITION, np.eye(3))
    place(jacobian, 0, ATTITUDE, skew(arm))
    place(jacobian, 3, ATTITUDE, np.eye(3))
    place(jacobian, 6, VELOCITY, rotation_base_world)
    place(jacobian, 6, ATTITUDE, product(rotation_base_world, skew(velocity)))
    place(jacobian, 6, GYRO_BIAS, product(skew(-imu_in_base), rotation_base_imu))
    place(jacobian, 9, GYRO_BIAS, -rotation_base_imu)
    core = covariance[:CORE, :CORE].copy()
    widen(core, GYRO_BIAS, gyro_variance)  # A sample's noise acts on the twist as the bias does.
    spread = product(jacobian, product(jacobian, core).T.copy())

    result = np.empty(85)
    result[3], result[4], result[5], result[6] = quaternion(rotation_world_base)
    for axis in range(3):
        result[axis] = mean[POSITION + axis] - arm[axis] - lag[axis]
        add(spread[axis, :3], lag, lag[axis])
        result[43 + axis], result[46 + axis] = speed[axis], rate[axis]
    for row in range(6):
        for column in range(row + 1):
            for first, at in ((7, 0), (49, 6)):
                value = spread[at + row, at + column] + VARIANCE_FLOOR * (row == column)
                result[first + 6 * row + column] = result[first + 6 * column + row] = value
    return result
