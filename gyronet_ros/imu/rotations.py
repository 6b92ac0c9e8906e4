"""Rotation matrices for the compiled loops. Whole series use scipy's Rotation instead."""

import math

import numpy as np

from gyronet_ros.imu.compiled import compiled


@compiled
def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """A matrix product that skips zeros, and keeps BLAS and its threads out of the nodes."""
    result = np.zeros((left.shape[0], right.shape[1]))
    for row in range(left.shape[0]):
        for inner in range(left.shape[1]):
            factor = left[row, inner]
            if factor != 0.0:
                for column in range(right.shape[1]):
                    result[row, column] += factor * right[inner, column]
    return result


@compiled
def apply(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    result = np.zeros(matrix.shape[0])
    for row in range(matrix.shape[0]):
        for column in range(matrix.shape[1]):
            result[row] += matrix[row, column] * vector[column]
    return result


@compiled
def length(vector: np.ndarray) -> float:
    total = 0.0
    for value in vector:
        total += value * value
    return math.sqrt(total)


@compiled
def skew(vector: np.ndarray) -> np.ndarray:
    x, y, z = vector[0], vector[1], vector[2]
    return np.array(((0.0, -z, y), (z, 0.0, -x), (-y, x, 0.0)))


@compiled
def exp(rotation_vector: np.ndarray) -> np.ndarray:
    angle = max(length(rotation_vector), 1e-30)
    first = math.sin(angle) / angle
    second = 2.0 * (math.sin(0.5 * angle) / angle) ** 2
    x, y, z = rotation_vector[0], rotation_vector[1], rotation_vector[2]
    xy, xz, yz = second * x * y, second * x * z, second * y * z
    return np.array(
        (
            (1.0 - second * (y * y + z * z), xy - first * z, xz + first * y),
            (xy + first * z, 1.0 - second * (x * x + z * z), yz - first * x),
            (xz - first * y, yz + first * x, 1.0 - second * (x * x + y * y)),
        )
    )


@compiled
def log(rotation: np.ndarray) -> np.ndarray:
    x, y, z, w = quaternion(rotation)
    sine = max(math.sqrt(x * x + y * y + z * z), 1e-30)
    return np.array((x, y, z)) * (2.0 * math.atan2(sine, w) / sine)


@compiled
def turn(rotation: np.ndarray, x: float, y: float, z: float) -> None:
    """`rotation @ exp([x, y, z])` in place, by Rodrigues' formula on each row."""
    square = x * x + y * y + z * z
    if square < 1e-4:
        first, second = 1.0 - square / 6 * (1.0 - square / 20), 0.5 - square / 24
    else:
        angle = math.sqrt(square)
        first, second = math.sin(angle) / angle, (1.0 - math.cos(angle)) / square
    for row in range(3):
        a, b, c = rotation[row, 0], rotation[row, 1], rotation[row, 2]
        along, kept = second * (a * x + b * y + c * z), 1.0 - second * square
        rotation[row, 0] = kept * a + first * (b * z - c * y) + along * x
        rotation[row, 1] = kept * b + first * (c * x - a * z) + along * y
        rotation[row, 2] = kept * c + first * (a * y - b * x) + along * z


@compiled
def levelled(up: np.ndarray) -> np.ndarray:
    """The smallest rotation that turns `up` onto the world's z axis."""
    sideways = math.hypot(up[0], up[1])
    angle = math.atan2(sideways, up[2])
    if sideways < 1e-12:
        return exp(np.array((angle, 0.0, 0.0)))
    return exp(np.array((angle * up[1] / sideways, -angle * up[0] / sideways, 0.0)))


def heading(rotation: np.ndarray) -> float:
    """The angle of the turn about the vertical that is nearest to it."""
    return math.atan2(rotation[1, 0] - rotation[0, 1], rotation[0, 0] + rotation[1, 1])


@compiled
def quaternion(rotation: np.ndarray) -> tuple[float, float, float, float]:
    """x y z w, with w >= 0, from the largest component for precision."""
    r = rotation
    xy, xz, yz = r[0, 1] + r[1, 0], r[0, 2] + r[2, 0], r[1, 2] + r[2, 1]
    wx, wy, wz = r[2, 1] - r[1, 2], r[0, 2] - r[2, 0], r[1, 0] - r[0, 1]
    trace = r[0, 0] + r[1, 1] + r[2, 2]
    largest = max(trace, r[0, 0], r[1, 1], r[2, 2])
    if largest == trace:
        x, y, z, w = wx, wy, wz, 1.0 + trace
    elif largest == r[0, 0]:
        x, y, z, w = 1.0 + 2.0 * largest - trace, xy, xz, wx
    elif largest == r[1, 1]:
        x, y, z, w = xy, 1.0 + 2.0 * largest - trace, yz, wy
    else:
        x, y, z, w = xz, yz, 1.0 + 2.0 * largest - trace, wz
    norm = math.copysign(math.sqrt(x * x + y * y + z * z + w * w), w)
    return x / norm, y / norm, z / norm, w / norm


@compiled
def integrate(seconds: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """(N, 3, 3): the attitude at each sample relative to the first, by the midpoint rule."""
    attitudes = np.empty((len(seconds), 3, 3))
    attitude = np.eye(3)
    for index in range(len(seconds)):
        if index > 0:
            half_step = 0.5 * (seconds[index] - seconds[index - 1])
            attitude = product(attitude, exp((rates[index - 1] + rates[index]) * half_step))
        for row in range(3):
            for column in range(3):
                attitudes[index, row, column] = attitude[row, column]
    return attitudes
