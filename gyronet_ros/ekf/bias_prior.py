"""What the filter expects of the gyro's bias, which a gyro model may narrow at any time."""

import numpy as np

from gyronet_ros.ekf.state import EkfState
from gyronet_ros.imu.kalman import GYRO_BIAS, observe_state, widen

SHIFT, MODELLED_SHIFT = 1.5e-3, 7e-4  # rad/s between rest and motion, 1 sigma


class GyroBiasPrior:
    def __init__(self, sigma: float) -> None:
        self._sigma, self._shift = np.full(3, sigma), SHIFT

    def start(self, state: EkfState) -> None:
        state.block(GYRO_BIAS)[:] = np.diag(self._sigma**2)

    def narrow(self, state: EkfState, sigma: np.ndarray) -> None:
        """A narrower prior is one more measurement."""
        state.settle()
        error = np.zeros(len(state.mean))
        for axis in np.flatnonzero(sigma < self._sigma).tolist():
            variance = 1 / (sigma[axis] ** -2 - self._sigma[axis] ** -2)
            residual = -state.mean[GYRO_BIAS + axis]
            observe_state(state.covariance, error, GYRO_BIAS + axis, residual, variance)
        state.correct(error)
        self._sigma, self._shift = sigma, MODELLED_SHIFT

    def get_under_way(self, state: EkfState) -> None:
        """Shaking and warming shift the bias."""
        missing = self._shift**2 - state.block(GYRO_BIAS).diagonal().max()
        widen(state.covariance, GYRO_BIAS, max(0.0, missing))
