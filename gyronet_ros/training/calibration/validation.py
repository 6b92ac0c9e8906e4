"""Which part of a solution to keep: what the motion shows, and what holds on data left out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gyronet_ros.training.calibration import parameters
from gyronet_ros.training.calibration.evidence import EVERYTHING, Evidence, Prior
from gyronet_ros.training.calibration.parameters import (
    ACCEL_BIAS,
    ACCEL_MATRIX,
    GYRO_BIAS,
    GYRO_MATRIX,
)
from gyronet_ros.training.calibration.solver import Solver

FOLDS = 4
# A parameter is shown if its sigma is below this, or if it stands out from its sigma.
SHOWN, STANDS_OUT = parameters.sigmas((0.01, 0.007, np.inf), (0.01, 0.007, 0.15)), 4.0
LEARNED = np.sqrt(0.5)  # Of the prior's sigma: in any case the data must know as much as it does.
UNCALIBRATED = "uncalibrated"


def _without(*parts: slice) -> np.ndarray:
    free = EVERYTHING.copy()
    for part in parts:
        free[part] = False
    return free


CANDIDATES = {
    UNCALIBRATED: ~EVERYTHING,
    "gyro bias": _without(GYRO_MATRIX, ACCEL_MATRIX, ACCEL_BIAS),
    "gyro": _without(ACCEL_MATRIX, ACCEL_BIAS),
    "gyro bias and accelerometer": _without(GYRO_MATRIX),
    "gyro and accelerometer": EVERYTHING,
}


@dataclass(frozen=True)
class Validated:
    content: str  # One of CANDIDATES.
    values: np.ndarray  # Zero where it is left alone.
    sigmas: np.ndarray  # With nothing left alone.
    shown: np.ndarray
    misfits: dict[str, np.ndarray]  # By candidate: each fold's chi-square when it is held out.
    by_fold: np.ndarray  # The values without each fold.
    turn_on: float  # rad/s by which the gyro's bias differs between the recordings


def validate(solver: Solver) -> Validated:
    evidence, prior, shares = solver.evidence(), solver.prior, list(solver.shares(FOLDS))
    others = [_joined(shares[:index] + shares[index + 1 :]) for index in range(FOLDS)]
    widest = Prior(turn_on=prior.turn_on)  # A good grade narrows a sigma, but shows nothing.
    by_fold, vaguer = np.swapaxes([each.estimate(widest) for each in others], 0, 1)
    whole = _joined(shares).estimate(widest)
    # The sigmas are widened as far as leaving out a fold moves the values more than they promise.
    promised = (vaguer**2 - whole.sigmas**2).sum(axis=0) + 1e-18
    widening = np.sqrt(max(1.0, np.mean(((by_fold - whole.values) ** 2).sum(axis=0) / promised)))
    shown = _shown(evidence, widest, widening)
    misfits = {
        name: np.array(
            [
                held_out.misfit(prior, fitted.estimate(prior, free & shown).values)
                for fitted, held_out in zip(others, shares, strict=True)
            ]
        )
        for name, free in CANDIDATES.items()
    }
    content = min(misfits, key=lambda name: misfits[name].sum())
    values = solver.evidence(exact=True).estimate(prior, CANDIDATES[content] & shown).values
    sigmas = widening * evidence.estimate(widest).sigmas
    return Validated(content, values, sigmas, shown, misfits, by_fold, prior.turn_on)


def _shown(evidence: Evidence, prior: Prior, widening: float) -> np.ndarray:
    """One at a time: of two parameters that only show together, the second is then known."""
    values, sigmas = evidence.estimate(prior)
    before = parameters.sigmas(prior.gyro, prior.accelerometer)
    free: np.ndarray = widening * sigmas < np.maximum(LEARNED * before, np.abs(values) / STANDS_OUT)
    free[GYRO_BIAS] = True
    while True:
        values, sigmas = evidence.estimate(prior, free)
        vagueness = widening * sigmas / np.maximum(SHOWN, np.abs(values) / STANDS_OUT)
        if vagueness.max() <= 1.0:
            return free
        free[vagueness.argmax()] = False


def _joined(parts: Sequence[Evidence]) -> Evidence:
    forms = [form for part in parts for form in part.forms]
    return Evidence(forms, [recording for part in parts for recording in part.recordings])
