"""What the tracker does for each sample: turn the attitude, and sum up a block for its filter."""

from typing import NamedTuple

import numpy as np

from gyronet_ros.imu import vibration
from gyronet_ros.imu.compiled import compiled
from gyronet_ros.imu.kalman import add
from gyronet_ros.imu.rotations import length, turn
from gyronet_ros.imu.tracker_state import GYRO_BIAS, GYRO_MATRIX

# rad. Smaller turns to and fro go with a gait or a lean, and would pass for an error of scale.
WOBBLE = 0.3


class Block(NamedTuple):
    """Integrals over time. R is the attitude, and w the measured rate less the bias."""

    measured: np.ndarray  # (7,): of 1, then of the sample
    rotation: np.ndarray  # (3, 3): of R
    rotated_rate: np.ndarray  # (3,): of R @ w
    large_turns: np.ndarray  # (3, 9): of R[i, j] * w[k], with only what of w goes beyond WOBBLE
    force: np.ndarray  # (3,): of R @ the measured force
    turning: np.ndarray  # (1,): of the squared rate


BLOCK_SIZE = 50


@compiled
def as_block(sums: np.ndarray) -> Block:
    """One array holds it, since numba takes microseconds to type a NamedTuple at each call."""
    rotation, large_turns = sums[7:16].reshape((3, 3)), sums[19:46].reshape((3, 9))
    return Block(sums[:7], rotation, sums[16:19], large_turns, sums[46:49], sums[49:])


@compiled
def correct_rate(rate: np.ndarray, measured: np.ndarray, estimate: np.ndarray) -> None:
    for axis in range(3):
        rate[axis] = 0.0
        for other in range(3):
            factor = estimate[GYRO_MATRIX + 3 * axis + other] + (axis == other)
            rate[axis] += factor * (measured[other] - estimate[GYRO_BIAS + other])


@compiled
def integrate(
    sums: np.ndarray,
    rotation: np.ndarray,
    estimate: np.ndarray,
    slack: np.ndarray,
    last: np.ndarray,
    sample: np.ndarray,
    period: float,
    shaking: float,
) -> float:
    """By the midpoint rule. Returns `shaking`, the power of the vibration, brought up to date.

    `slack` is the turn that hasn't yet gone beyond WOBBLE.
    """
    block, middle, rate = as_block(sums), np.empty(6), np.empty(3)
    block.measured[0] += period
    for axis in range(6):
        middle[axis] = 0.5 * (last[axis] + sample[axis])
        block.measured[1 + axis] += middle[axis] * period
    correct_rate(rate, middle, estimate)
    turn(rotation, rate[0] * period, rate[1] * period, rate[2] * period)
    for axis in range(3):
        slack[axis] += (middle[axis] - estimate[GYRO_BIAS + axis]) * period
    beyond = max(0.0, 1.0 - WOBBLE / (length(slack) + 1e-12))
    for row in range(3):
        block.turning[0] += rate[row] ** 2 * period
        for column in range(3):
            swept = rotation[row, column] * period
            block.rotation[row, column] += swept
            block.force[row] += swept * sample[3 + column]
            block.rotated_rate[row] += swept * (middle[column] - estimate[GYRO_BIAS + column])
            for axis in range(3):
                block.large_turns[row, 3 * column + axis] += (
                    rotation[row, column] * slack[axis] * beyond
                )
    add(slack, slack, -beyond)
    return vibration.power(shaking, last, sample, period)
