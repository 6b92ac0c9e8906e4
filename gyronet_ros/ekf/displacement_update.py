"""A displacement between two clones. A part of its error lasts, and is a state."""

import numpy as np

from gyronet_ros.displacement.measurement import Displacement
from gyronet_ros.ekf.clones import Clones
from gyronet_ros.ekf.settings import EkfSettings
from gyronet_ros.ekf.state import PERSISTENT, EkfState
from gyronet_ros.imu.compiled import compiled
from gyronet_ros.imu.kalman import (
    add,
    bias_variance,
    invert,
    observe,
    place,
    unlearn_bias,
    variance_of,
)
from gyronet_ros.imu.rotations import apply, length, product

FLYING = 0.15  # m
VERTICAL = 0.3  # of the lasting error's sigma: held-out flights show little along the vertical.


class DisplacementUpdate:
    def __init__(
        self,
        state: EkfState,
        clones: Clones,
        displacement: Displacement,
        window: int,
        settings: EkfSettings,
        offset: bool,
    ) -> None:
        stamp, vector, covariance, _ = displacement
        self._state, self._inflation = state, settings.overlap_inflation
        state.settle()
        predicted, jacobian = state.displacement(clones.slot(stamp - window), clones.slot(stamp))
        variances, axes = np.linalg.eigh(covariance)
        self.largest_sigma = float(variances[2]) ** 0.5
        self._rows, self._residual, self.chi_square = _whitened(
            state.mean,
            state.covariance,
            jacobian,
            np.array([vector, predicted]),
            np.ascontiguousarray(axes.T / np.sqrt(variances)[:, None]),
            np.ascontiguousarray(axes.T * settings.persistent_share**0.5),
            np.array([clones.rotation(stamp - window).T, clones.rotation(stamp - window // 2)]),
            state.offset,
            offset,
        )
        self._start, self._covariance = clones.rotation(stamp - window), covariance
        self.miss = self._start @ (predicted - vector)  # In the world frame.

    @property
    def covariance(self) -> np.ndarray:
        """Of the displacement, in the world frame."""
        return np.asarray(self._start @ self._covariance @ self._start.T)

    def fused(self) -> np.ndarray:
        """The state's error."""
        state = self._state
        error, up = np.zeros(len(state.mean)), state.rotations[0][2]
        unknown = bias_variance(state.covariance, up)
        for row, value in zip(self._rows, self._residual.tolist(), strict=True):
            observe(state.covariance, error, row, value, self._inflation)
        unlearn_bias(state.covariance, error, up, unknown)
        return error


@compiled
def _whitened(
    mean: np.ndarray,
    covariance: np.ndarray,
    jacobian: np.ndarray,
    vectors: np.ndarray,
    whitening: np.ndarray,
    lasting: np.ndarray,
    turns: np.ndarray,
    offset_at: int,
    has_offset: bool,
) -> tuple[np.ndarray, np.ndarray, float]:
    """The Jacobian, the residual and its chi-square. `vectors` are the measured and the predicted
    one; `turns` go from the world to the window's start, and from its middle to the world."""
    rows, residual = product(whitening, jacobian), apply(whitening, vectors[0] - vectors[1])
    flattened = turns[1].copy()
    flattened[2] *= VERTICAL
    place(rows, 0, PERSISTENT, product(lasting, product(turns[0], flattened)))
    flattened[2] = 0.0
    level = product(turns[0], flattened)
    # On the ground, a network ignores drag.
    if has_offset and length(apply(level.T.copy(), vectors[0])) > FLYING:
        place(rows, 0, offset_at, product(whitening, level))
    cross, spread = product(rows, covariance), np.eye(3)
    for axis in range(3):
        for other in range(3):
            for first in (PERSISTENT, offset_at):
                residual[axis] -= rows[axis, first + other] * mean[first + other]
        add(spread[axis], apply(cross, rows[axis]), 1.0)
    invert(spread)
    return rows, residual, variance_of(spread, residual)
