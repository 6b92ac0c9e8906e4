"""The Kalman update that the compiled filters share."""

import math

import numpy as np

from gyronet_ros.imu.compiled import compiled, vectorised

# How the error state of both filters begins. The attitude's error is in the world frame.
ATTITUDE, GYRO_BIAS, VELOCITY, ACCEL_BIAS = 0, 3, 6, 9
OUTLIER = 4.0  # The chi-square beyond which a robust measurement counts for less.


@vectorised
def observe(
    covariance: np.ndarray, error: np.ndarray, row: np.ndarray, residual: float, variance: float
) -> None:
    """Fuse one scalar, residual = row @ true error + noise, into `error` and `covariance`."""
    size = len(error)
    cross = np.zeros(size)
    for state in range(size):
        if row[state] != 0.0:
            residual -= row[state] * error[state]
            for other in range(size):
                cross[other] += row[state] * covariance[state, other]
    for state in range(size):
        variance += row[state] * cross[state]
    # Scaled once, so that the covariance stays symmetric to the last bit.
    deviation = np.sqrt(variance)
    for state in range(size):
        cross[state] /= deviation
    for state in range(size):
        error[state] += cross[state] * residual / deviation
        for other in range(size):
            covariance[state, other] -= cross[state] * cross[other]


@compiled
def observe_state(
    covariance: np.ndarray, error: np.ndarray, state: int, residual: float, variance: float
) -> None:
    row = np.zeros(len(error))
    row[state] = 1.0
    observe(covariance, error, row, residual, variance)


@compiled
def variance_of(covariance: np.ndarray, row: np.ndarray) -> float:
    total = 0.0
    for state in range(len(row)):
        if row[state] != 0.0:
            for other in range(len(row)):
                total += row[state] * covariance[state, other] * row[other]
    return total


def narrow_to(
    covariance: np.ndarray, error: np.ndarray, row: np.ndarray, residual: float, limit: float
) -> None:
    """As `observe`, but only so far that the variance of row @ error is `limit`. So an estimate
    from elsewhere counts once, however often it is heard."""
    if (variance := variance_of(covariance, row)) > 1.01 * limit:
        observe(covariance, error, row, residual, limit * variance / (variance - limit))


@compiled
def observe_robustly(
    covariance: np.ndarray, error: np.ndarray, row: np.ndarray, residual: float, variance: float
) -> tuple[float, float]:
    """As `observe`, with heavy tails. Returns the residual's variance and chi-square."""
    spread, left = variance_of(covariance, row) + variance, residual
    for state in range(len(row)):
        left -= row[state] * error[state]
    observe(covariance, error, row, residual, variance + max(left**2 / OUTLIER - spread, 0.0))
    return spread, left**2 / spread


@compiled
def forget(covariance: np.ndarray, first: int, count: int, deviation: float) -> None:
    """Make `count` states from `first` on independent of all others, with that deviation."""
    for state in range(first, first + count):
        for other in range(len(covariance)):
            covariance[state, other] = covariance[other, state] = 0.0
        covariance[state, state] = deviation**2


@compiled
def shear(covariance: np.ndarray, target: int, source: int, matrix: np.ndarray) -> None:
    """The errors from `target` on gain `matrix` times those from `source` on."""
    gained = np.zeros(len(matrix))
    for columns in (False, True):
        for state in range(len(covariance)):
            for down in range(matrix.shape[0]):
                gained[down] = 0.0
                for across in range(matrix.shape[1]):
                    at = (state, source + across) if columns else (source + across, state)
                    gained[down] += matrix[down, across] * covariance[at]
            for down in range(matrix.shape[0]):
                at = (state, target + down) if columns else (target + down, state)
                covariance[at] += gained[down]


@compiled
def place(matrix: np.ndarray, row: int, column: int, block: np.ndarray) -> None:
    """A slice assignment, which numba would take seconds to compile."""
    for down in range(block.shape[0]):
        for across in range(block.shape[1]):
            matrix[row + down, column + across] = block[down, across]


@compiled
def add(target: np.ndarray, values: np.ndarray, factor: float) -> None:
    for index in range(len(target)):
        target[index] += factor * values[index]


@compiled
def widen(covariance: np.ndarray, first: int, variance: float) -> None:
    """Add process noise to the three states from `first` on."""
    for state in range(first, first + 3):
        covariance[state, state] += variance


def at_least(covariance: np.ndarray, variances: np.ndarray | float) -> None:
    covariance += np.diag((variances - covariance.diagonal()).clip(0.0))


@compiled
def bias_variance(covariance: np.ndarray, axis: np.ndarray) -> float:
    """Of the gyro's bias about `axis`."""
    total = 0.0
    for row in range(3):
        for column in range(3):
            total += axis[row] * covariance[GYRO_BIAS + row, GYRO_BIAS + column] * axis[column]
    return total


@vectorised
def unlearn_bias(covariance: np.ndarray, error: np.ndarray, up: np.ndarray, before: float) -> None:
    """Take back what an update learned of the gyro's bias about `up`, whose variance was `before`.

    That bias shows so faintly that a walk in circles, or a network's errors, would set it.
    """
    follows, learned, after = np.zeros(len(error)), 0.0, bias_variance(covariance, up)
    for axis in range(3):
        add(follows, covariance[GYRO_BIAS + axis], up[axis])
        learned += error[GYRO_BIAS + axis] * up[axis]
    add(error, follows, -learned / after)
    follows *= np.sqrt(max(before - after, 0.0)) / after
    for state in range(len(error)):
        add(covariance[state], follows, follows[state])


@vectorised
def invert(matrix: np.ndarray) -> float:
    """In place, for a positive definite one; returns the log of its determinant."""
    logarithm = 0.0
    for pivot in range(len(matrix)):
        value = max(matrix[pivot, pivot], 1e-30)
        logarithm += np.log(value)
        matrix[pivot, pivot] = 1.0
        for column in range(len(matrix)):
            matrix[pivot, column] /= value
        for row in range(len(matrix)):
            if row != pivot:
                factor, matrix[row, pivot] = matrix[row, pivot], 0.0
                for column in range(len(matrix)):
                    matrix[row, column] -= factor * matrix[pivot, column]
    return logarithm


@compiled
def log_likelihood(variance: float, size: float) -> float:
    """Of a residual with that variance and chi-square, by Student's t."""
    return -0.5 * math.log(variance) - 3.0 * math.log1p(size / OUTLIER)


def chi_square(error: np.ndarray, covariance: np.ndarray) -> float:
    return _chi_square(np.array(error, float), np.array(covariance, float, order="C"))


@compiled
def _chi_square(error: np.ndarray, covariance: np.ndarray) -> float:
    invert(covariance)
    return variance_of(covariance, error)
