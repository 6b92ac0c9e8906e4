"""The heading of a frame of which only positions are known, from how they and the filter move."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gyronet_ros.ekf.state import EkfState
from gyronet_ros.imu.kalman import ACCEL_BIAS, ATTITUDE, GYRO_BIAS
from gyronet_ros.imu.samples import GRAVITY, SECOND

SPACING, FIXES, FEWEST = SECOND * 9 // 20, 24, 5
OLD_SPACING, OLD_FIXES = 8 * SECOND, 20  # A slow robot takes minutes to outrun a receiver's drift.
# The variances of a fix, and of their drift in a second. A receiver that smooths has mostly drift.
NOISES = np.kron(1e-4 * 2.5 ** np.arange(15)[:, None], [[2.0, 0.1], [1.0, 1.0], [0.1, 1.0]])
ANY_SPEED = 30.0  # m/s
WANDER = 0.05  # m/s/sqrt(s) by which the filter's velocity may stray from a smooth error
STRAYS_FOR = 5.0  # s, on wheels
UNDER_WAY = 4.0  # The speed's chi-square beyond which it is known not to be in reverse.
FOUND, ANY_ANGLE = 0.3, np.pi**2  # rad, 1 sigma; and a variance


class _Row(NamedTuple):
    """The means over some fixes."""

    stamp: int
    fix: np.ndarray
    own: np.ndarray


class _OwnErrors(NamedTuple):
    """The variances of the filter's level motion, were its heading right."""

    speeds: list[float]  # Each is tried.
    force: float
    tipping: float  # These two are of its rates.
    turning: float
    stretched: bool  # On wheels, a wrong speed stretches its path, but turns nothing.


class Fit(NamedTuple):
    angle: float = 0.0  # From the filter's world to the fixes' frame.
    variance: float = np.inf
    veered: float = 0.0  # The variance by which the angle has changed since those fixes.
    noise: np.ndarray = NOISES[-1]
    surprises: np.ndarray = np.zeros(len(NOISES))  # Each one's negative log odds.


class HeadingSearch:
    def __init__(self, earlier: "HeadingSearch | None" = None) -> None:
        """An earlier one has had a useless path, but the same receiver."""
        self._prior = (earlier.fit if earlier else Fit()).surprises
        self._rows: deque[_Row] = deque(maxlen=FIXES)
        self._old_rows: deque[_Row] = deque(maxlen=OLD_FIXES)
        self._batch: list[_Row] = []
        self._closed_at = 0
        self.fit: Fit = Fit()

    @property
    def found(self) -> bool:
        return self.fit.variance < FOUND**2

    def step_variance(self, seconds: float) -> float:
        """Of the way between two fixes, on each axis. Zero until they have shown it."""
        return float(self.fit.noise @ [2.0, seconds]) * (len(self._rows) >= FEWEST)

    def velocity_miss(self, rotation_world_map: np.ndarray) -> np.ndarray:
        """The fixes' less the filter's, over the last second or so."""
        (start, first, own_first), (end, last, own_last) = self._rows[-3], self._rows[-1]
        apart = rotation_world_map @ (last - first) - (own_last - own_first)
        return np.asarray(apart * SECOND / (end - start))

    def observe(
        self, stamp: int, fix: np.ndarray, own: np.ndarray, state: EkfState, rolls: bool
    ) -> None:
        rows, old = self._rows, self._old_rows
        self._batch.append(_Row(stamp, fix, own))
        if stamp - self._closed_at < SPACING:
            return
        if not rolls:
            old.clear()
        elif len(rows) == FIXES and (not old or rows[0].stamp - old[-1].stamp >= OLD_SPACING):
            old.append(rows[0])
        stamps, fixes, owns = map(np.array, zip(*self._batch, strict=True))
        middle = stamp + round(np.mean(stamps - stamp))
        rows.append(_Row(middle, fixes.mean(axis=0), owns.mean(axis=0)))
        self._batch, self._closed_at = [], stamp
        if len(rows) < FEWEST:
            return
        errors = _errors(state, rolls)
        self.fit = _fit(rows, len(stamps), errors, self._prior)
        if old and errors.stretched and not self.found:
            longer = _fit([*old, *rows], len(stamps), errors, self._prior)
            self.fit = min(self.fit, longer, key=lambda fit: fit.variance)


def _fit(rows: Sequence[_Row], count: int, errors: _OwnErrors, prior: np.ndarray) -> Fit:
    """Each row has `count` fixes. Level positions are complex, so that a turn is a factor."""
    stamps, fixes, owns = (np.subtract(x[:-1], x[-1]) for x in zip(*rows, strict=True))
    pair, ages = np.column_stack([x[:, :2] @ [1, 1j] for x in (fixes, owns)]), -stamps / SECOND
    noises = np.array([(np.eye(len(ages)) + 1.0) / count, np.minimum.outer(ages, ages)])
    covariances = np.tensordot(NOISES, noises, 1) + _wander(ages, errors.stretched)
    covariances += errors.force * np.outer(ages**2, ages**2) / 4
    covariances += GRAVITY**2 * errors.tipping * np.outer(ages**3, ages**3) / 36
    covariances = np.concatenate([covariances + x * np.outer(ages, ages) for x in errors.speeds])
    products = pair.conj().T @ np.linalg.solve(covariances, pair.view(float)[None]).view(complex)
    squares, own_squares, agreements = products[:, 0, 0], products[:, 1, 1], products[:, 1, 0]
    scales = abs(agreements) / (own_squares.real + 1e-9) if errors.stretched else 1.0
    sureness = scales * abs(agreements)
    surprises = 0.5 * (squares + scales**2 * own_squares).real - sureness
    surprises += np.linalg.slogdet(covariances)[1] + np.tile(prior, len(errors.speeds))
    # The angle and the scale are fitted too, and with few rows they take up much of the noise.
    surprises += 0.5 * np.log1p(ANY_ANGLE * sureness)
    surprises += 0.5 * np.log1p(own_squares.real) * errors.stretched
    best = surprises.argmin()
    chances, apart = (
        np.exp(surprises[best] - surprises),
        np.angle(agreements * agreements[best].conj()),
    )
    variances = 1.0 / (sureness + 1.0 / ANY_ANGLE) + apart**2
    angle, veered = float(np.angle(agreements[best])), errors.turning * np.mean(ages**2)
    # As for Student's t: with few rows, a fit that looks sure has often met little of the noise.
    variance = float(chances @ variances / chances.sum()) * (len(rows) - 2) / (len(rows) - 4)
    by_noise = surprises.reshape(-1, len(NOISES)).min(axis=0) - surprises[best]
    return Fit(angle, variance, veered, NOISES[best % len(NOISES)], by_noise)


def _wander(ages: np.ndarray, on_wheels: bool) -> np.ndarray:
    """The covariance of the path, if the velocity walks; on wheels, it also comes back."""
    younger, older = np.minimum.outer(ages, ages), np.maximum.outer(ages, ages)
    if not on_wheels:
        return np.asarray(WANDER**2 * younger**2 * (3 * older - younger) / 6)
    first, last = np.exp(-younger / STRAYS_FOR), np.exp(-older / STRAYS_FOR)
    shape = younger / STRAYS_FOR - 1.0 + first + last
    shape -= 0.5 * (np.exp((younger - older) / STRAYS_FOR) + first * last)
    return np.asarray(WANDER**2 * STRAYS_FOR**3 * shape)


def _errors(state: EkfState, rolls: bool) -> _OwnErrors:
    rotation, (velocity, rows) = state.rotations[0], state.own_velocity()
    speeds, forces, rates = (
        rotation @ each @ rotation.T
        for each in (rows @ state.covariance @ rows.T, *map(state.block, (ACCEL_BIAS, GYRO_BIAS)))
    )
    (across, along), square = np.linalg.eigvalsh(speeds[:2, :2]), velocity @ velocity
    veering = rates[2, 2] * square
    if rolls and square > UNDER_WAY * along:
        return _OwnErrors([across], veering, 0.0, rates[2, 2], True)
    tilt, speed, force, tipping = (
        each.diagonal()[:2].max() for each in (state.block(ATTITUDE), speeds, forces, rates)
    )
    force += GRAVITY**2 * tilt + veering
    return _OwnErrors([speed, ANY_SPEED**2], force, tipping, rates[2, 2], False)
