"""From the IMU's state to the pose and twist of the frame that it is mounted on."""

from typing import NamedTuple

import numpy as np

from gyronet_ros.ekf.odom_frame import OdomFrame, ease
from gyronet_ros.ekf.state import CORE, POSITION, EkfState, move_on
from gyronet_ros.imu.compiled import compiled
from gyronet_ros.imu.kalman import ATTITUDE, GYRO_BIAS, VELOCITY, add, place, widen
from gyronet_ros.imu.mounting import Mounting
from gyronet_ros.imu.rotations import apply, exp, product, quaternion, skew

# The 85 numbers of a nav_msgs/Odometry, in its order.
POSE, POSE_COVARIANCE, TWIST, TWIST_COVARIANCE = (
    slice(0, 7),
    slice(7, 43),
    slice(43, 49),
    slice(49, 85),
)
VARIANCE_FLOOR = 1e-9  # Keeps a covariance invertible at the moment when the pose is set.


class Doubts(NamedTuple):
    """Beyond the filter's own covariance."""

    position: np.ndarray = np.zeros((3, 3))  # A covariance to add.
    velocity: np.ndarray = np.zeros(3)  # In the filter's world: it may be off by this.
    least_heading_variance: float = 0.0


NO_DOUBTS = Doubts()


class Ahead(NamedTuple):
    """A sample that the filter has yet to take."""

    sample: np.ndarray
    period: float  # s
    at_rest: bool


def odometry(
    state: EkfState,
    frame: OdomFrame,
    mounting: Mounting,
    gyro: np.ndarray,
    gyro_variance: float,
    doubts: Doubts = NO_DOUBTS,
    ahead: Ahead | None = None,
) -> np.ndarray:
    """Its covariance allows for how far the pose is from the filter's own."""
    rotation, mean, lag = state.rotations[0], state.mean, frame.lag
    if ahead:
        rotation, mean, lag = _moved_on(rotation, mean, lag, gyro, state.accel_scale, *ahead)
        gyro = ahead.sample
    return _odometry(
        rotation,
        mean,
        state.covariance,
        gyro,
        gyro_variance,
        frame.angle,
        frame.origin,
        lag,
        mounting.rotation_base_imu,
        mounting.imu_in_base,
        *doubts,
    )


@compiled
def _moved_on(
    rotation: np.ndarray,
    mean: np.ndarray,
    lag: np.ndarray,
    last: np.ndarray,
    accel_scale: float,
    sample: np.ndarray,
    period: float,
    at_rest: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rotation, mean, lag, between = rotation.copy(), mean[:CORE].copy(), lag.copy(), last.copy()
    for axis in range(6):
        between[axis] = 0.5 * (last[axis] + sample[axis]) / (accel_scale if axis > 2 else 1.0)
    move_on(rotation, mean, between, period)
    ease(lag, mean, period, at_rest)
    return rotation, mean, lag


@compiled
def _odometry(
    rotation_world_imu: np.ndarray,
    mean: np.ndarray,
    covariance: np.ndarray,
    gyro: np.ndarray,
    gyro_variance: float,
    angle: float,
    origin: np.ndarray,
    lag: np.ndarray,
    rotation_base_imu: np.ndarray,
    imu_in_base: np.ndarray,
    extra: np.ndarray,
    doubted: np.ndarray,
    least_heading_variance: float,
) -> np.ndarray:
    rotation_base_world = product(rotation_base_imu, rotation_world_imu.T.copy())
    turn = exp(np.array((0.0, 0.0, angle - lag[3])))
    rotation_odom_base = product(turn, rotation_base_world.T.copy())
    arm = apply(rotation_odom_base, imu_in_base)
    own = mean[POSITION : POSITION + 3]
    position = apply(exp(np.array((0.0, 0.0, angle))), own) + origin - lag[:3]
    velocity = mean[VELOCITY : VELOCITY + 3]
    rate = apply(rotation_base_imu, gyro[:3] - mean[GYRO_BIAS : GYRO_BIAS + 3])
    speed = apply(rotation_base_world, velocity) + apply(skew(imu_in_base), rate)

    jacobian = np.zeros((12, CORE))
    place(jacobian, 0, POSITION, turn)
    place(jacobian, 0, ATTITUDE, product(skew(arm), turn))
    place(jacobian, 3, ATTITUDE, turn)
    place(jacobian, 6, VELOCITY, rotation_base_world)
    place(jacobian, 6, ATTITUDE, product(rotation_base_world, skew(velocity)))
    place(jacobian, 6, GYRO_BIAS, product(skew(-imu_in_base), rotation_base_imu))
    place(jacobian, 9, GYRO_BIAS, -rotation_base_imu)
    core = covariance[:CORE, :CORE].copy()
    widen(core, GYRO_BIAS, gyro_variance)  # A sample's noise acts on the twist as the bias does.
    for axis in range(3):
        add(core[VELOCITY + axis, VELOCITY : VELOCITY + 3], doubted, doubted[axis])
    spread = product(jacobian, product(jacobian, core).T.copy())

    result = np.empty(85)
    result[3], result[4], result[5], result[6] = quaternion(rotation_odom_base)
    apart = position - own
    spread[5, 5] = max(spread[5, 5] + (angle - lag[3]) ** 2, least_heading_variance)
    for axis in range(3):
        result[axis] = position[axis] - arm[axis]
        add(spread[axis, :3], apart, apart[axis])
        add(spread[axis, :3], extra[axis], 1.0)
        result[43 + axis], result[46 + axis] = speed[axis], rate[axis]
    for row in range(6):
        for column in range(row + 1):
            for first, at in ((7, 0), (49, 6)):
                value = spread[at + row, at + column] + VARIANCE_FLOOR * (row == column)
                result[first + 6 * row + column] = result[first + 6 * column + row] = value
    return result
