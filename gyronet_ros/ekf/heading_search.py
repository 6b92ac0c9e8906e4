"""The heading of a frame of which only positions are known, from how they and the filter move."""

from collections import deque
from itertools import product
from typing import NamedTuple

import numpy as np

from gyronet_ros.ekf.state import EkfState
from gyronet_ros.imu.kalman import ACCEL_BIAS, ATTITUDE, GYRO_BIAS
from gyronet_ros.imu.samples import GRAVITY, SECOND

SPACING, FIXES, FEWEST = SECOND * 9 // 20, 24, 5
NOISES = 0.01 * 3.0 ** np.arange(7)  # m: of a fix, and of their drift in a second
ANY_SPEED = 30.0  # m/s
WANDER = 0.05  # m/s/sqrt(s) by which the filter's velocity may stray from a smooth error
UNDER_WAY = 4.0  # The speed's chi-square beyond which it is known not to be in reverse.
FOUND = 0.1  # rad, 1 sigma


class _OwnErrors(NamedTuple):
    """The variances of the filter's level motion, were its heading right."""

    speeds: list[float]  # Each is tried.
    force: float
    tipping: float  # These two are of its rates.
    turning: float
    stretched: bool  # On wheels, a wrong speed stretches its path, but turns nothing.


class HeadingSearch:
    """Horizontal positions are complex numbers, so that a turn is a factor."""

    def __init__(self) -> None:
        self._rows: deque[tuple[int, np.ndarray, np.ndarray]] = deque(maxlen=FIXES)
        self._batch: list[tuple[int, np.ndarray, np.ndarray]] = []  # A row is their mean.
        self._closed_at = 0
        self.angle, self.variance = 0.0, np.inf  # From the filter's world to the fixes' frame.
        self.noise = NOISES[-1]
        self.drift = 0.0  # The variance by which the angle has changed since those fixes.

    @property
    def found(self) -> bool:
        return bool(self.variance < FOUND**2)

    def velocity_miss(self, rotation_world_map: np.ndarray) -> np.ndarray:
        """The fixes' less the filter's, over the last second or so."""
        (start, first, own_first), (end, last, own_last) = self._rows[-3], self._rows[-1]
        apart = rotation_world_map @ (last - first) - (own_last - own_first)
        return np.asarray(apart * SECOND / (end - start))

    def observe(
        self, stamp: int, fix: np.ndarray, own: np.ndarray, state: EkfState, rolls: bool
    ) -> None:
        self._batch.append((stamp, fix, own))
        if stamp - self._closed_at < SPACING:
            return
        stamps, fixes, owns = map(np.array, zip(*self._batch, strict=True))
        count, middle = len(stamps), stamp + round(np.mean(stamps - stamp))
        self._rows.append((middle, fixes.mean(axis=0), owns.mean(axis=0)))
        self._batch, self._closed_at = [], stamp
        if len(self._rows) < FEWEST:
            return
        stamps, fixes, owns = (np.subtract(x[:-1], x[-1]) for x in zip(*self._rows, strict=True))
        fixes, owns = fixes[:, :2] @ [1, 1j], owns[:, :2] @ [1, 1j]
        ages = -stamps / SECOND
        younger, older = np.minimum.outer(ages, ages), np.maximum.outer(ages, ages)
        speeds, force, tipping, turning, stretched = _errors(state, rolls)
        self.drift = turning * np.mean(ages**2)
        own_errors = (
            force * np.outer(ages**2, ages**2) / 4
            + GRAVITY**2 * tipping * np.outer(ages**3, ages**3) / 36
            + WANDER**2 * younger**2 * (3 * older - younger) / 6
        )
        fits = []
        for noise, speed in product(NOISES, speeds):
            covariance = own_errors + speed * np.outer(ages, ages)
            covariance += noise**2 * (np.eye(len(ages)) + 1.0 + younger) / count
            pair = np.column_stack([fixes, owns])
            products = pair.conj().T @ np.linalg.solve(covariance, pair)
            own_square = products[1, 1].real
            scale = abs(products[1, 0]) / (own_square + 1e-9) if stretched else 1.0
            agreement = scale * products[1, 0]
            surprise = 0.5 * (products[0, 0].real + scale**2 * own_square) - abs(agreement)
            fits.append((surprise + np.linalg.slogdet(covariance)[1], noise, agreement))
        best, self.noise, agreement = min(fits, key=lambda fit: fit[0])
        self.angle = float(np.angle(agreement))
        # As sure as the least sure of the explanations that fit.
        sure = min(abs(each) for surprise, _, each in fits if surprise < best + 3.0)
        self.variance = 1.0 / max(sure, 1e-9)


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
