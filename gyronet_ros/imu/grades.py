"""How good the sensors are, and whether a model is theirs: one likelihood test for both.

The tracker's filter has the widest prior. A narrower prior is the same as one more measurement of
its parameters, so each grade's likelihood and estimate follow from that one filter, at any time.
Nothing is decided for good, and no filter is swapped.
"""

import enum
from typing import NamedTuple

import numpy as np

from gyronet_ros.imu.compiled import vectorised
from gyronet_ros.imu.kalman import add, invert
from gyronet_ros.imu.rotations import length
from gyronet_ros.imu.tracker_state import ACCEL_BIAS, GYRO_MATRIX, TURN_ON_BIAS

ANY_BIAS, ANY_TURN = 0.15, 0.1  # rad/s, 1 sigma
# Each grade's sigmas, and its odds before any data.
NO_BIAS = 3e-4  # rad/s
GYRO_BIASES = {NO_BIAS: 6.0, 0.006: 1.0, 0.025: 1.0, 0.08: 2.0}
# An IMU that calibrates itself by gravity, as a phone does, keeps a bias about the vertical alone.
# That is 0.006 rad/s RMS. The grade has about a quarter of the odds, which halves its sigma.
SELF_CALIBRATED = 0.012, 3.0
GYRO_SCALES = {(0.003, 0.003): 1.0, (0.02, 0.01): 1.0, (0.06, 0.02): 0.5}  # and misalignments
# While a platform stays upright, no motion shows a gyro's scale, about any axis.
UPRIGHT_SCALE, UNSEEN_SCALE = 0.018, 3e-4
UPRIGHT_MISALIGNMENT = 0.005  # rad: nor does it show the gyro's grade, so one prior serves all.
ACCELEROMETERS = {(0.03, 0.003): 1.0, (0.25, 0.02): 1.0, (0.8, 0.05): 0.1}  # m/s^2, and the scale
TURNING_ODDS = 0.01  # That what looks like the first rest is a steady turn.
# A model's own bias, and the same IMU's after a power cycle. A rest overrules the first even about
# the vertical, or a model could do worse than none.
MODEL_ODDS, MODEL_TURNING_ODDS = 1000.0, 1e-5
TURN_ON_SIGMA, TURN_ON_ODDS = 0.01, 30.0
SURE = 0.99
# A rest is a turn or it isn't. The mean of both would let a parked robot's heading drift.
DECISIVENESS = 3.0


class ModelFit(enum.Enum):
    APPLIED = enum.auto()
    ANOTHER_TURN_ON = enum.auto()
    ANOTHER_IMU = enum.auto()


class SensorPrior(NamedTuple):
    """What a model knows beyond the gyro's bias."""

    matrix: np.ndarray  # The gyro's.
    matrix_sigma: np.ndarray
    accel_bias: np.ndarray | None  # m/s^2, after the accelerometer's matrix


class Grades(NamedTuple):
    """A Gaussian prior in each row, for the states from `first` on."""

    first: int
    widest: np.ndarray
    means: np.ndarray
    sigmas: np.ndarray
    odds: np.ndarray
    decisiveness: float = 1.0  # The estimate weighs them by this power of their probabilities.
    doubts: int = 0  # So many rows come first that widen the covariance, but move no estimate.


def _matrix_sigmas(scale: float, misalignment: float) -> np.ndarray:
    return np.where(np.eye(3), scale, misalignment).ravel()


WIDEST = {
    TURN_ON_BIAS: np.array([ANY_BIAS, ANY_BIAS, ANY_BIAS, ANY_TURN]),
    GYRO_MATRIX: _matrix_sigmas(*max(GYRO_SCALES)),
    ACCEL_BIAS: np.repeat(max(ACCELEROMETERS), [3, 1]),
}
DOUBTS = 2  # The first rows of `bias_grades`: a self-calibrated IMU's.
ANY_IMU = slice(0, DOUBTS + 2 * len(GYRO_BIASES))
MODEL, ANOTHER_TURN_ON = (slice(ANY_IMU.stop + at, ANY_IMU.stop + at + 2) for at in (0, 2))
TURNING = slice(1, None, 2)


def accelerometer_grades(model_bias: np.ndarray | None = None) -> Grades:
    """A model's bias centres all but the widest."""
    sigmas = [np.repeat(grade, [3, 1]) for grade in ACCELEROMETERS]
    grades = _grades(ACCEL_BIAS, sigmas, list(ACCELEROMETERS.values()))
    grades.means[:-1, :3] = 0.0 if model_bias is None else model_bias
    return grades


def matrix_grades(model: SensorPrior | None = None) -> Grades:
    """With a model's matrix, that alone."""
    if model is None:
        sigmas = [_matrix_sigmas(*grade) for grade in GYRO_SCALES]
        return _grades(GYRO_MATRIX, sigmas, list(GYRO_SCALES.values()))
    known = _grades(
        GYRO_MATRIX, [np.minimum(model.matrix_sigma.ravel(), WIDEST[GYRO_MATRIX] / 2)], [1.0]
    )
    return known._replace(means=(model.matrix - np.eye(3)).reshape(1, 9))


def either(model: Grades, others: Grades) -> Grades:
    return model._replace(
        means=np.vstack([model.means, others.means]),
        sigmas=np.vstack([model.sigmas, others.sigmas]),
        odds=np.r_[TURN_ON_ODDS * model.odds, others.odds],
    )


def upright_grades() -> Grades:
    """For `stand_upright`."""
    return _grades(GYRO_MATRIX, [np.full(9, UNSEEN_SCALE)], [1.0])


@vectorised
def stand_upright(sigmas: np.ndarray, up: np.ndarray) -> None:
    """A vehicle's small tilts go with its acceleration, and would pass for an error of scale.

    They also cost little if there is one. So only turns about `up` may be measured wrongly.
    It sets the `sigmas` of `upright_grades`.
    """
    shares = (up / length(up)) ** 2
    for row in range(3):
        size = UPRIGHT_MISALIGNMENT + (UPRIGHT_SCALE - UPRIGHT_MISALIGNMENT) * shares[row]
        for column in range(3):
            sigmas[0, 3 * row + column] = max(size * shares[column] ** 2, UNSEEN_SCALE)


@vectorised
def self_calibrate(sigmas: np.ndarray, up: np.ndarray) -> None:
    """Sets that grade's `sigmas` among those of `bias_grades`."""
    for axis in range(3):
        left = SELF_CALIBRATED[0] * abs(up[axis]) / length(up)
        sigmas[:DOUBTS, axis] = max(left, NO_BIAS)


def bias_grades(model_sigma: np.ndarray | None = None) -> Grades:
    """Each grade twice: with the rests true ones, and with them steady turns.

    A self-calibrated IMU is only a doubt: in motion, any long bend would pass for its bias.
    """
    any_imu = SELF_CALIBRATED, *GYRO_BIASES.items()
    kinds = [(np.full(3, sigma), odds, TURNING_ODDS) for sigma, odds in any_imu]
    if model_sigma is not None:
        kinds.append((model_sigma, MODEL_ODDS, MODEL_TURNING_ODDS))
        kinds.append((np.hypot(model_sigma, TURN_ON_SIGMA), TURN_ON_ODDS, TURNING_ODDS))
    sigmas = [np.r_[sigma, turn] for sigma, *_ in kinds for turn in (1e-5, ANY_TURN)]
    odds = [odds * share for _, odds, turning in kinds for share in (1.0, turning)]
    return _grades(TURN_ON_BIAS, sigmas, odds)._replace(decisiveness=DECISIVENESS, doubts=DOUBTS)


def model_fit(last: ModelFit, chances: list[float]) -> ModelFit:
    """It changes only once the last verdict is all but ruled out."""
    rows = (MODEL, ANOTHER_TURN_ON, ANY_IMU)
    found = {fit: sum(chances[part]) for fit, part in zip(ModelFit, rows, strict=True)}
    if found[ModelFit.APPLIED] > 0.9:
        return ModelFit.APPLIED
    if found[last] > 1 - SURE:
        return last
    return ModelFit.ANOTHER_IMU if found[ModelFit.ANOTHER_IMU] > SURE else ModelFit.ANOTHER_TURN_ON


def bias_density(grades: Grades, bias: np.ndarray) -> float:
    """How usual such a bias is, up to a factor."""
    sigmas = grades.sigmas[:, :3]
    sizes = ((bias - grades.means[:, :3]) / sigmas) ** 2
    densities = grades.odds * (np.exp(-0.5 * sizes) / sigmas).prod(axis=1)
    return float(densities[grades.doubts :].sum())


def _grades(first: int, sigmas: list[np.ndarray], odds: list[float]) -> Grades:
    narrower = np.minimum(sigmas, 0.999 * WIDEST[first])
    return Grades(first, WIDEST[first], np.zeros(narrower.shape), narrower, np.array(odds))


@vectorised
def narrow(mean: np.ndarray, covariance: np.ndarray, grades: Grades) -> np.ndarray:
    """Replace the widest prior by the grades' mixture; returns the probability of each, were
    there no doubts."""
    first, (count, size) = grades.first, grades.sigmas.shape
    weights, misses = np.empty(count), np.empty(size)
    pulls, precisions = np.zeros((count, size)), np.empty((count, size, size))
    for grade in range(count):
        precision, likelihood = precisions[grade], np.log(grades.odds[grade])
        for row in range(size):
            own, widest = grades.sigmas[grade, row] ** 2, grades.widest[row] ** 2
            noise = own * widest / (widest - own)
            value = grades.means[grade, row] * noise / own
            for column in range(size):
                precision[row, column] = covariance[first + row, first + column]
            precision[row, row] += noise
            misses[row] = value - mean[first + row]
            likelihood += 0.5 * (np.log(noise + widest) + value**2 / (noise + widest))
        likelihood -= 0.5 * invert(precision)
        for row in range(size):
            for column in range(size):
                pulls[grade, row] += precision[row, column] * misses[column]
            likelihood -= 0.5 * pulls[grade, row] * misses[row]
        weights[grade] = likelihood
    _normalise(weights)
    chances = weights.copy()
    chances[: grades.doubts] = 0.0
    says = chances**grades.decisiveness
    _merge(mean, covariance, first, weights, says / says.sum(), pulls, precisions)
    return chances / chances.sum()


@vectorised
def _merge(
    mean: np.ndarray,
    covariance: np.ndarray,
    first: int,
    weights: np.ndarray,
    says: np.ndarray,
    pulls: np.ndarray,
    precisions: np.ndarray,
) -> None:
    """All the grades' Kalman updates together, by their `says`; and the covariance about that."""
    count, size = pulls.shape
    pull, cross, gain = np.zeros(size), np.zeros((size, len(mean))), np.zeros((size, len(mean)))
    for grade in range(count):
        add(pull, pulls[grade], says[grade])
    for row in range(size):
        add(cross[row], covariance[first + row], 1.0)
        add(mean, cross[row], pull[row])
    for row in range(size):
        for column in range(size):
            shrinking = 0.0
            for grade in range(count):
                apart = (pulls[grade, row] - pull[row]) * (pulls[grade, column] - pull[column])
                shrinking += weights[grade] * (precisions[grade, row, column] - apart)
            add(gain[row], cross[column], shrinking)
    for row in range(size):
        for state in range(len(mean)):
            add(covariance[state], gain[row], -cross[row, state])


@vectorised
def _normalise(weights: np.ndarray) -> None:
    """From log likelihoods to probabilities."""
    best, total = weights[0], 0.0
    for weight in weights:
        best = max(best, weight)
    for index in range(len(weights)):
        weights[index] = np.exp(weights[index] - best)
        total += weights[index]
    for index in range(len(weights)):
        weights[index] /= total
