"""A displacement between two clones. A part of its error lasts, and is a state."""

import numpy as np

from gyronet_ros.displacement.measurement import Displacement
from gyronet_ros.ekf.clones import Clones
from gyronet_ros.ekf.settings import EkfSettings
from gyronet_ros.ekf.state import CORE, PERSISTENT, EkfState
from gyronet_ros.imu.kalman import bias_variance, chi_square, observe, unlearn_bias
from gyronet_ros.imu.rotations import length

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
        whitening = axes.T / np.sqrt(variances)[:, None]
        to_start, middle = clones.rotation(stamp - window).T, clones.rotation(stamp - window // 2)
        self._rows = rows = whitening @ jacobian
        level, lasting = (to_start * [1.0, 1.0, up] @ middle for up in (0.0, VERTICAL))
        rows[:, PERSISTENT:CORE] = np.sqrt(settings.persistent_share) * axes.T @ lasting
        if offset and length(vector @ level) > FLYING:  # On the ground, a network ignores drag.
            rows[:, state.offset : state.offset + 3] = whitening @ level
        self._residual = whitening @ (vector - predicted)
        for first in (PERSISTENT, state.offset):
            self._residual -= rows[:, first : first + 3] @ state.part(first)
        self.chi_square = chi_square(self._residual, rows @ state.covariance @ rows.T + np.eye(3))
        self.miss = length(vector - predicted)

    def fused(self) -> np.ndarray:
        """The state's error."""
        state = self._state
        error, up = np.zeros(len(state.mean)), state.rotations[0][2]
        unknown = bias_variance(state.covariance, up)
        for row, value in zip(self._rows, self._residual, strict=True):
            observe(state.covariance, error, row, value, self._inflation)
        unlearn_bias(state.covariance, error, up, unknown)
        return error
