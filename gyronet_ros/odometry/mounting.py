"""From the IMU's state to the pose and twist of the frame that it is mounted on."""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from gyronet_ros.errors import SettingError
from gyronet_ros.imu.compiled import compiled
from gyronet_ros.imu.kalman import ATTITUDE, GYRO_BIAS, VELOCITY, add, place, widen
from gyronet_ros.imu.rotations import apply, product, quaternion, skew
from gyronet_ros.odometry.ekf_state import CORE, POSITION, EkfState

# The 85 numbers of a nav_msgs/Odometry, in its order.
POSE, POSE_COVARIANCE, TWIST, TWIST_COVARIANCE = (
    slice(0, 7),
    slice(7, 43),
    slice(43, 49),
    slice(49, 85),
)
VARIANCE_FLOOR = 1e-9  # Keeps a covariance invertible at the moment when the pose is set.


@dataclass(frozen=True)
class Mounting:
    rotation_base_imu: np.ndarray = field(default_factory=lambda: np.eye(3))
    imu_in_base: np.ndarray = field(default_factory=lambda: np.zeros(3))  # m

    @classmethod
    def parse(cls, text: str) -> "Mounting":
        try:
            numbers = [float(word) for word in text.replace(",", " ").strip("[] ").split()]
        except ValueError:
            raise SettingError(f"a mounting is x y z qx qy qz qw, not {text!r}") from None
        return cls.of(np.array(numbers)) if numbers else cls()

    @classmethod
    def of(cls, pose: np.ndarray) -> "Mounting":
        """From x y z qx qy qz qw: the IMU's pose in the base frame."""
        if pose.shape != (7,) or not np.isfinite(pose).all():
            raise SettingError("a pose is seven numbers: x y z qx qy qz qw")
        if abs(np.linalg.norm(pose[3:]) - 1) > 0.02:
            raise SettingError(f"the quaternion {pose[3:].tolist()} is not of length 1")
        return cls(np.ascontiguousarray(Rotation.from_quat(pose[3:]).as_matrix()), pose[:3].copy())

    def odometry(
        self, state: EkfState, gyro: np.ndarray, gyro_variance: float, lag: np.ndarray
    ) -> np.ndarray:
        """The position is `lag` short of the filter's, and its covariance allows for that."""
        return _odometry(
            state.rotations[0],
            state.mean,
            state.covariance,
            gyro,
            gyro_variance,
            lag,
            self.rotation_base_imu,
            self.imu_in_base,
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
