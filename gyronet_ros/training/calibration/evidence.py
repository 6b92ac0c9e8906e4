"""What the stretches say of the calibration, once their poses are eliminated: linear algebra."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from gyronet_ros.training.calibration.parameters import BIASES, COUNT, sigmas

# Grades of each sensor, 1 sigma: of a scale, a misalignment and a bias in rad/s or m/s^2.
GYROS = ((0.05, 0.01, 0.1), (0.015, 0.005, 0.1), (0.003, 0.002, 0.1))
ACCELEROMETERS = ((0.03, 0.01, 0.8), (0.01, 0.005, 0.25), (0.003, 0.002, 0.05))
# How the gyro's bias may differ between recordings, rad/s. The accelerometer's goes with it.
TURN_ONS, ACCEL_TURN_ON = (1e-4, 5e-4, 2e-3, 6e-3), (0.01, 10.0)  # m/s^2, and more per rad/s
DRIFT = 0.3  # of that, between the stretches of one recording
EVERYTHING = np.ones(COUNT, dtype=bool)


class Prior(NamedTuple):
    gyro: tuple[float, float, float] = GYROS[0]
    accelerometer: tuple[float, float, float] = ACCELEROMETERS[0]
    turn_on: float = TURN_ONS[-1]

    @property
    def bias_spreads(self) -> np.ndarray:
        return np.repeat([self.turn_on, ACCEL_TURN_ON[0] + ACCEL_TURN_ON[1] * self.turn_on], 3)


class Estimate(NamedTuple):
    values: np.ndarray
    sigmas: np.ndarray


@dataclass(frozen=True)
class Evidence:
    """A stretch's chi-square is [c, 1] @ form @ [c, 1], where c is the calibration that it has."""

    forms: Sequence[np.ndarray]
    recordings: Sequence[int]

    def likeliest_prior(self) -> Prior:
        turn_ons = TURN_ONS if len(self.forms) > 1 else TURN_ONS[:1]  # One differs from none.
        candidates = map(Prior._make, product(GYROS, ACCELEROMETERS, turn_ons))
        return min(candidates, key=self.surprise)

    def surprise(self, prior: Prior) -> float:
        """-2 log likelihood, whatever the calibration is."""
        form, occam = self.shared(prior)
        own = sigmas(prior.gyro, prior.accelerometer)
        left, more = _marginalised(form, np.eye(COUNT), own)
        return float(left[-1, -1]) + occam + more

    def shared(self, prior: Prior) -> tuple[np.ndarray, float]:
        """One form for all, with the biases free to differ; and what that freedom costs."""
        total, occam = np.zeros((COUNT + 1, COUNT + 1)), 0.0
        for recording in set(self.recordings):
            form, cost = self._of_recording(recording, prior)
            form, more = _marginalised(form, _BIASES, prior.bias_spreads)
            total, occam = total + form, occam + cost + more
        return total, occam

    def estimate(self, prior: Prior, free: np.ndarray = EVERYTHING) -> Estimate:
        """What isn't `free` is held at no correction."""
        form, own = self.shared(prior)[0], sigmas(prior.gyro, prior.accelerometer)
        covariance = np.linalg.inv((form[:-1, :-1] + np.diag(own**-2.0))[np.ix_(free, free)])
        values, deviations = np.zeros((2, COUNT))
        values[free] = -covariance @ form[:-1, -1][free]
        deviations[free] = np.sqrt(covariance.diagonal())
        return Estimate(values, deviations)

    def misfit(self, prior: Prior, values: np.ndarray) -> float:
        """The chi-square of a calibration that was found elsewhere."""
        return float(np.r_[values, 1.0] @ self.shared(prior)[0] @ np.r_[values, 1.0])

    def each(self, prior: Prior) -> list[np.ndarray]:
        """Every stretch's own calibration."""
        values, spreads = self.estimate(prior).values, prior.bias_spreads
        by_recording = {
            recording: _with_own_biases(self._of_recording(recording, prior)[0], values, spreads)
            for recording in set(self.recordings)
        }
        return [
            _with_own_biases(form, by_recording[recording], DRIFT * spreads)
            for form, recording in zip(self.forms, self.recordings, strict=True)
        ]

    def _of_recording(self, recording: int, prior: Prior) -> tuple[np.ndarray, float]:
        parts = [
            _marginalised(form, _BIASES, DRIFT * prior.bias_spreads)
            for form, own in zip(self.forms, self.recordings, strict=True)
            if own == recording
        ]
        return np.sum([form for form, _ in parts], axis=0), sum(cost for _, cost in parts)


_BIASES = np.eye(COUNT)[:, BIASES]


def _marginalised(
    form: np.ndarray, directions: np.ndarray, spreads: np.ndarray
) -> tuple[np.ndarray, float]:
    """Over Gaussian changes along `directions`; and the log determinant that this brings."""
    cross = form[:, :-1] @ (directions * spreads)
    inner = (directions * spreads).T @ cross[:-1] + np.eye(len(spreads))
    return form - cross @ np.linalg.solve(inner, cross.T), float(np.linalg.slogdet(inner)[1])


def _with_own_biases(form: np.ndarray, values: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    inner = form[BIASES, BIASES] + np.diag(spreads**-2.0)
    return np.asarray(values - _BIASES @ np.linalg.solve(inner, form[BIASES] @ np.r_[values, 1.0]))
