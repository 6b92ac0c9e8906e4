"""The accelerometer's calibration, from the second differences of a reference's positions."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag
from scipy.ndimage import convolve1d

from gyronet_ros.gyro.model import LinearCalibration
from gyronet_ros.imu.samples import GRAVITY
from gyronet_ros.recordings.referenced import Referenced
from gyronet_ros.training.gyro.start import Start

STEP = 0.5  # s between the three poses of a second difference
ALIKE = 10.0  # A reference's tilt errors last, so this many differences count as one.
FEWEST = 10  # differences in a recording
ANY_ACCELEROMETER = np.r_[np.where(np.eye(3), 0.03, 0.01).ravel(), 1.0, 1.0, 1.0]  # 1 sigma
TURN_ON = 0.05  # m/s^2 by which a recording's bias differs
# The reference's own errors, 1 sigma: its gravity in m/s^2, its lever arm in m, and its scale.
REFERENCE = np.array([0.5, 0.5, 0.02, 0.3, 0.3, 0.3, 0.1])
_IDENTITY = np.r_[np.eye(3).ravel(), np.zeros(3)]


class Differences:
    """By recording: `observed` = `sensor` @ (matrix - identity, offset) + `own` @ its errors."""

    def __init__(self, recording: Referenced) -> None:
        imu, truth, step = recording.imu, recording.truth, max(2, round(STEP * recording.imu.rate))
        middles = np.arange(step, len(imu) - step, step // 2)
        unknown = np.cumsum(~recording.known | np.isnan(truth.positions[:, 0]))
        span = (imu.seconds[middles + step] - imu.seconds[middles - step]) / 2
        usable = unknown[middles + step] == np.r_[0, unknown][middles - step]
        usable &= np.abs(span * imu.rate / step - 1) < 0.02
        middles, span, attitudes = middles[usable], span[usable], truth.rotations.as_matrix()

        def curvature(values: np.ndarray) -> np.ndarray:
            bend = values[middles + step] - 2 * values[middles] + values[middles - step]
            return np.asarray((bend.T / span**2).T)

        def mean(values: np.ndarray) -> np.ndarray:
            return np.asarray(convolve1d(values, np.bartlett(2 * step + 1) / step, axis=0)[middles])

        acceleration = curvature(truth.positions)
        by_matrix = mean((attitudes[..., None] * imu.accel[:, None, None]).reshape(-1, 3, 9))
        self.observed = acceleration + np.array([0, 0, GRAVITY]) - by_matrix @ _IDENTITY[:9]
        self.sensor = np.concatenate([by_matrix, mean(attitudes)], axis=2)
        self._up_and_arm = np.dstack(
            [np.tile(np.eye(3), (len(middles), 1, 1)), curvature(attitudes)]
        )

    def __len__(self) -> int:
        return len(self.observed)

    def own(self, values: np.ndarray) -> np.ndarray:
        """The scale goes with the IMU's acceleration. The reference's noisy one would shrink it."""
        acceleration = self.sensor @ (values + _IDENTITY) - np.array([0.0, 0.0, GRAVITY])
        return np.dstack([self._up_and_arm, acceleration])

    def error(self, calibration: LinearCalibration | None) -> float:
        """The median of what is left, in m/s^2."""
        values = _values(calibration)
        left, own = self.observed - self.sensor @ values, self.own(values)
        return float(
            np.median(np.linalg.norm(left - own @ _robust_fit(own, left, REFERENCE), axis=1))
        )


def fit_accelerometer(
    recordings: Sequence[Referenced], start: Start | None = None, scales: bool = True
) -> LinearCalibration | None:
    """None if the references have too few positions. Without `scales`, the offset alone."""
    if not (parts := [each for each in map(Differences, recordings) if len(each) >= FEWEST]):
        return None
    values = expected = _values(start.accelerometer if start else None)
    sensor = np.concatenate([part.sensor for part in parts])
    shared = start.accel_sigmas if start and start.accelerometer else ANY_ACCELEROMETER
    shared = shared * np.repeat([1.0 if scales else 1e-6, 1.0], [9, 3])
    sigmas = np.r_[shared, np.tile(np.r_[np.full(3, TURN_ON), REFERENCE], len(parts))]
    observed = np.concatenate([part.observed for part in parts]) - sensor @ expected
    for _ in range(3):
        own = [np.dstack([x.sensor[..., 9:], x.own(values)]).reshape(3 * len(x), -1) for x in parts]
        design = np.dstack([sensor, block_diag(*own).reshape(len(sensor), 3, -1)])
        values = expected + _robust_fit(design, observed, sigmas)[:12]
    return LinearCalibration(np.eye(3) + values[:9].reshape(3, 3), values[9:])


def _values(calibration: LinearCalibration | None) -> np.ndarray:
    calibration = calibration or LinearCalibration.neutral()
    return np.asarray(np.r_[(calibration.matrix - np.eye(3)).ravel(), calibration.offset])


def _robust_fit(design: np.ndarray, observed: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
    solution, rows = np.zeros(len(sigmas)), design.reshape(-1, len(sigmas))
    for _ in range(6):
        misses = np.linalg.norm(observed - design @ solution, axis=1)
        weights = 3 / ALIKE / ((np.median(misses) + 0.005) ** 2 + misses**2)
        weighted = rows.T * np.repeat(weights, 3)
        solution = np.linalg.solve(
            weighted @ rows + np.diag(sigmas**-2.0), weighted @ observed.ravel()
        )
    return solution
