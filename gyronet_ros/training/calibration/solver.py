"""Gauss-Newton on the calibration and on every pose of every stretch."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from gyronet_ros.training.calibration.evidence import Evidence, Prior
from gyronet_ros.training.calibration.parameters import COUNT, GYRO_BIAS
from gyronet_ros.training.calibration.smoother import Smoother
from gyronet_ros.training.calibration.stretches import SHORTEST, STEP, Stretch

# rad/s/sqrt(Hz). From a noise that forgives any first guess, down for as long as that is likelier.
GYRO_NOISES = (1e-2, 4e-3, 2e-3, 1e-3, 5e-4, 2.5e-4, 1.2e-4)
ITERATIONS, LAST_ITERATIONS = 2, 4  # for each of them, and with exact derivatives


class Solver:
    def __init__(self, stretches: Sequence[Stretch]) -> None:
        self.smoothers = [Smoother(each) for each in stretches]
        self.prior, self.gyro_noise = Prior(), GYRO_NOISES[0]
        self._values = np.zeros((len(stretches), COUNT))
        self._values[:, GYRO_BIAS] = [each.bias for each in stretches]
        for smoother, own in zip(self.smoothers, self._values, strict=True):
            smoother.linearise(own)

    def solve(self) -> None:
        for self.gyro_noise, lower in pairwise((*GYRO_NOISES, GYRO_NOISES[-1])):
            for _ in range(ITERATIONS):
                self._iterate(exact=False)
            for smoother in self.smoothers:
                smoother.learn_reach()
            if self._surprise(lower) >= self._surprise(self.gyro_noise):
                break
        self.prior = self.evidence().likeliest_prior()
        for _ in range(LAST_ITERATIONS):
            self._iterate(exact=True)

    def evidence(self, exact: bool = False) -> Evidence:
        return _eliminated(self.smoothers, self._values, self.gyro_noise, exact)[0]

    def shares(self, count: int) -> Iterator[Evidence]:
        """Consecutive parts of the data, cut apart, each with as much of the motion."""
        stretches = [each.stretch for each in self.smoothers]
        moved = np.cumsum(np.concatenate([~each.resting for each in stretches]))
        starts = np.cumsum([0, *map(len, stretches)])
        inner = np.searchsorted(moved, np.arange(1, count) * moved[-1] / count)
        for edges in pairwise([0, *inner, starts[-1]]):
            ends = np.clip(np.subtract.outer(edges, starts[:-1]), 0, np.diff(starts)).T
            kept = np.flatnonzero(np.diff(ends)[:, 0] * STEP >= SHORTEST / 2)
            parts = [self.smoothers[index].part(*ends[index]) for index in kept]
            yield _eliminated(parts, self._values[kept], self.gyro_noise, False)[0]

    def _iterate(self, exact: bool) -> None:
        found = self.evidence(exact).each(self.prior)
        for smoother, own, better in zip(self.smoothers, self._values, found, strict=True):
            smoother.follow(better - own)
            smoother.linearise(better)
        self._values = np.array(found)

    def _surprise(self, gyro_noise: float) -> float:
        evidence, occam = _eliminated(self.smoothers, self._values, gyro_noise, False)
        return evidence.surprise(self.prior) + occam


def _eliminated(
    smoothers: Sequence[Smoother], values: np.ndarray, gyro_noise: float, exact: bool
) -> tuple[Evidence, float]:
    forms, total = [], 0.0
    for smoother, own in zip(smoothers, values, strict=True):
        form, occam = smoother.eliminate(gyro_noise, exact)
        to_change = np.block([[np.eye(COUNT), -own[:, None]], [np.zeros(COUNT), 1.0]])
        forms.append(to_change.T @ form @ to_change)
        total += occam
    return Evidence(forms, [each.stretch.recording for each in smoothers]), total
