"""How badly some seconds of samples fit any usual way of moving, if the gyro is read in one way.

The force adds up to a velocity. On the IMU's own axes that is simple on most platforms: about
constant for a walker, confined to one axis for a car, in step with the drag for a multirotor, and
the swing about a joint for a hand. A wrong gyro spills gravity into it.
"""

import numpy as np

from gyronet_ros.imu.compiled import compiled, vectorised
from gyronet_ros.imu.kalman import add, invert, widen
from gyronet_ros.imu.rotations import length, turn
from gyronet_ros.imu.samples import GRAVITY

# The unknowns, and their priors' sigmas: m/s, m/s^2, rad/s, m/s^2, m/s, m and s.
FIRST_VELOCITY, WEIGHT, GYRO_BIAS, ACCEL_BIAS, BODY_VELOCITY, LEVER_ARM, DRAG = range(0, 19, 3)
SIGMAS = np.repeat([30.0, 30.0, 0.03, 0.3, 10.0, 0.3, 20.0], [3, 3, 3, 3, 3, 3, 1])
UNKNOWNS = len(SIGMAS)
GRAVITY_SIGMA = 0.3  # m/s^2
INDEPENDENT = 10.0  # Velocities that a window is worth: neighbours are all but equal.
FIRST_SPREAD, LEAST_SPREAD = 0.1, 1e-3  # (m/s)^2
LEAST_TILTING = 1e-5  # rad^2
STRIDE = 4  # rows between two velocities


@compiled
def fit_velocity(rows: np.ndarray, reading: np.ndarray, iterations: int) -> tuple[float, float]:
    """The log of the volume that the misfits fill, and of the variance of the tilt.

    A row is a duration and the samples' integral over it. The rate is `reading` @ the gyro's.
    """
    count = len(rows) // STRIDE
    table = np.zeros((UNKNOWNS + 1, 3, count))  # Each unknown's effect, then the velocity.
    fit, precision, misfit = np.zeros(UNKNOWNS + 1), np.zeros((3, 3)), np.inf
    widen(precision, 0, 1.0 / FIRST_SPREAD)
    for _ in range(iterations):
        _tabulate(table, rows, reading, fit)
        surprise = _solve(table, precision, fit)
        misfit = min(misfit, _weigh(table, fit, precision) + surprise / INDEPENDENT)
    tilting = 1.0 + LEAST_TILTING
    for axis in range(3):
        up = 0.0
        for row in range(count):
            for other in range(3):
                up += table[FIRST_VELOCITY + other, axis, row] * fit[WEIGHT + other]
        tilting -= (up / count / length(fit[WEIGHT : WEIGHT + 3])) ** 2
    return misfit, np.log(tilting)


@compiled
def _tabulate(table: np.ndarray, rows: np.ndarray, reading: np.ndarray, fit: np.ndarray) -> None:
    """`bent` is what a bias does to the velocity, and `swept` the attitude's integral."""
    up, step, rate, velocity = np.zeros(3), np.zeros(3), np.zeros(3), np.zeros(3)
    bias, speed, solved = fit[GYRO_BIAS : GYRO_BIAS + 3], np.zeros(3), fit[UNKNOWNS] != 0.0
    rotation, swept, bent, time = np.zeros((3, 3)), np.zeros((3, 3)), np.zeros((3, 3)), 0.0
    widen(rotation, 0, 1.0)
    for index in range(len(rows)):
        for axis in range(3):
            up[axis] += rows[index, 4 + axis]
    up /= length(up)
    for line in range(table.shape[2]):
        force, began = np.zeros(3), time
        for index in range(line * STRIDE, (line + 1) * STRIDE):
            duration = rows[index, 0]
            time += duration
            for axis in range(3):
                rate[axis] = -bias[axis]
                force[axis] += rows[index, 4 + axis]
                for other in range(3):
                    rate[axis] += reading[axis, other] * rows[index, 1 + other] / duration
            x, y, z = rate[0] * duration / 2, rate[1] * duration / 2, rate[2] * duration / 2
            turn(rotation, x, y, z)
            for axis in range(3):
                step[axis] = 0.0
                for other in range(3):
                    step[axis] += rotation[axis, other] * rows[index, 4 + other]
                    swept[axis, other] += rotation[axis, other] * duration
            for axis in range(3):
                velocity[axis] += step[axis]
                after, last = (axis + 1) % 3, (axis + 2) % 3
                for other in range(3):
                    bent[axis, other] += swept[after, other] * step[last]
                    bent[axis, other] -= swept[last, other] * step[after]
            turn(rotation, x, y, z)
        thrust = force[0] * up[0] + force[1] * up[1] + force[2] * up[2]
        for axis in range(3 * solved):  # A bias also turns the axes that a car's speed is seen on.
            speed[axis] = velocity[axis] - fit[FIRST_VELOCITY + axis] - fit[WEIGHT + axis] * time
        for axis in range(3):
            seen = 0.0
            for other in range(3):
                by_gyro = by_accel = 0.0
                for world in range(3):
                    after, last = (world + 1) % 3, (world + 2) % 3
                    turned = swept[after, other] * speed[last] - swept[last, other] * speed[after]
                    by_gyro += rotation[world, axis] * (bent[world, other] - turned)
                    by_accel += rotation[world, axis] * swept[world, other]
                seen += rotation[other, axis] * velocity[other] + by_gyro * bias[other]
                table[FIRST_VELOCITY + other, axis, line] = rotation[other, axis]
                table[WEIGHT + other, axis, line] = rotation[other, axis] * time
                table[GYRO_BIAS + other, axis, line] = by_gyro
                table[ACCEL_BIAS + other, axis, line] = by_accel
            table[UNKNOWNS, axis, line], table[BODY_VELOCITY + axis, axis, line] = seen, 1.0
            table[LEVER_ARM + (axis + 2) % 3, axis, line] = rate[(axis + 1) % 3]
            table[LEVER_ARM + (axis + 1) % 3, axis, line] = -rate[(axis + 2) % 3]
            table[DRAG, axis, line] = (thrust * up[axis] - force[axis]) / (time - began)


@vectorised
def _solve(table: np.ndarray, precision: np.ndarray, fit: np.ndarray) -> float:
    """Weighted least squares into `fit`. Returns how far that is from the prior, as chi-square."""
    count = table.shape[2]
    normal, weighted = np.zeros((UNKNOWNS + 1, UNKNOWNS + 1)), np.empty(3 * count)
    flat = table.reshape((UNKNOWNS + 1, 3 * count))
    for row in range(UNKNOWNS):
        weighted[:] = 0.0
        for axis in range(3):
            for other in range(3):
                weight = precision[axis, other] * INDEPENDENT / count
                add(weighted[axis * count : (axis + 1) * count], table[row, other], weight)
        for column in range(row, UNKNOWNS + 1):
            total = 0.0
            for index in range(3 * count):
                total += weighted[index] * flat[column, index]
            normal[row, column] = normal[column, row] = total
    size = length(fit[WEIGHT : WEIGHT + 3])
    for axis in range(WEIGHT, WEIGHT + 3 * (size > 0.0)):
        along = fit[axis] / size / GRAVITY_SIGMA**2
        add(normal[axis, WEIGHT : WEIGHT + 3], fit[WEIGHT : WEIGHT + 3], along / size)
        normal[axis, UNKNOWNS] += along * GRAVITY
    covariance = np.empty((UNKNOWNS, UNKNOWNS))
    for row in range(UNKNOWNS):
        for column in range(UNKNOWNS):
            covariance[row, column] = normal[row, column] + (row == column) / SIGMAS[row] ** 2
    invert(covariance)
    fit[:] = 0.0
    for unknown in range(UNKNOWNS):
        add(fit[:UNKNOWNS], covariance[unknown], normal[unknown, UNKNOWNS])
    # Drag slows down. With the other sign it would excuse a multirotor's mirrored gyro.
    add(fit[:UNKNOWNS], covariance[DRAG], -min(fit[DRAG], 0.0) / covariance[DRAG, DRAG])
    surprise = ((length(fit[WEIGHT : WEIGHT + 3]) - GRAVITY) / GRAVITY_SIGMA) ** 2
    for unknown in range(UNKNOWNS):
        surprise += (fit[unknown] / SIGMAS[unknown]) ** 2
    return surprise


@vectorised
def _weigh(table: np.ndarray, fit: np.ndarray, precision: np.ndarray) -> float:
    """Sets the precision of the misfits, and returns the log of their covariance's determinant."""
    count, fit[UNKNOWNS] = table.shape[2], -1.0
    misses = np.zeros((3, count))
    for axis in range(3):
        for unknown in range(UNKNOWNS + 1):
            add(misses[axis], table[unknown, axis], fit[unknown])
        for other in range(axis + 1):
            total = LEAST_SPREAD * (axis == other)
            for line in range(count):
                total += misses[axis, line] * misses[other, line] / count
            precision[axis, other] = precision[other, axis] = total
    return invert(precision)
