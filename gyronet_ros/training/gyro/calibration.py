"""The fixed linear calibration: Gyro-Net's starting point, and the baseline it has to beat."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from gyronet_ros.errors import RecordingError
from gyronet_ros.gyro.model import LinearCalibration
from gyronet_ros.imu import rotations
from gyronet_ros.recordings.referenced import Referenced
from gyronet_ros.training.gyro.start import Start

SPANS = (0.5, 2.0, 8.0, 32.0)  # s over which turns are compared
REFERENCE_NOISE = 2e-3  # rad
DRIFT = 5e-4  # rad/sqrt(s): what no constant calibration explains
MATRIX_PRIOR = 0.03  # Keeps an axis that was never turned about at the identity.
_SHARED, _OWN = 9, 4  # Unknowns: the matrix; and each recording's offset and clock error.


def fit_calibration(
    recordings: Sequence[Referenced], longest_span: float = SPANS[-1], start: Start | None = None
) -> tuple[LinearCalibration, np.ndarray]:
    """The calibration, and each recording's own offset.

    Gauss-Newton with those offsets free, so that the turn-on bias doesn't bend the matrix.
    """
    count, (matrix, sigmas) = len(recordings), (np.eye(3), np.full(_SHARED, MATRIX_PRIOR))
    if start:
        matrix, sigmas = start.gyro.matrix, start.gyro_sigmas.ravel()
    expected = np.r_[(matrix - np.eye(3)).ravel(), np.zeros(_OWN * count)]
    unknowns, prior = expected.copy(), np.r_[sigmas, np.tile([1, 1, 1, 0.02], count)] ** -2.0
    # Short spans first: over long ones an uncorrected bias wraps the error around.
    allowed = [span for span in SPANS if span <= longest_span]
    for spans in (SPANS[:1], SPANS[:2], allowed, allowed):
        information, gradient = np.diag(prior), prior * (expected - unknowns)
        for index, recording in enumerate(recordings):
            columns = np.r_[:_SHARED, _SHARED + _OWN * index + np.arange(_OWN)]
            jacobian, errors = _linearise(recording, unknowns[columns], spans)
            information[np.ix_(columns, columns)] += jacobian.T @ jacobian
            gradient[columns] += jacobian.T @ errors
        unknowns += np.linalg.solve(information, gradient)
    offsets = unknowns[_SHARED:].reshape(-1, _OWN)[:, :3]
    matrix = np.eye(3) + unknowns[:_SHARED].reshape(3, 3)
    return LinearCalibration(matrix, offsets.mean(axis=0)), offsets


def _linearise(
    recording: Referenced, unknowns: np.ndarray, spans: Sequence[float]
) -> tuple[np.ndarray, np.ndarray]:
    """Weighted errors of the integrated turn over each span, and their Jacobian."""
    imu, seconds = recording.imu, recording.imu.seconds
    rates = imu.gyro + imu.gyro @ unknowns[:9].reshape(3, 3).T + unknowns[9:12]
    attitudes = rotations.integrate(seconds, rates)
    effects = np.concatenate(
        [np.einsum("nij,nk->nijk", attitudes, imu.gyro).reshape(-1, 3, 9), attitudes], axis=2
    )
    effects = np.cumsum(effects * np.gradient(seconds)[:, None, None], axis=0)
    world_rates = np.einsum("nij,nj->ni", attitudes, rates)
    effects = np.concatenate([effects, world_rates[:, :, None]], axis=2)
    difference = recording.truth.rotations * Rotation.from_matrix(attitudes).inv()

    jacobians, errors = [], []
    for span in spans:
        starts = np.arange(0, len(imu), max(1, round(0.1 * imu.rate)))
        ends = np.searchsorted(seconds, seconds[starts] + span)
        starts, ends = starts[ends < len(imu)], ends[ends < len(imu)]
        usable = recording.continuous(starts, ends)
        if not usable.any():
            continue
        starts, ends = starts[usable], ends[usable]
        jacobian = effects[ends] - effects[starts]
        error = (difference[starts].inv() * difference[ends]).as_rotvec()
        error -= jacobian[:, :, 12] * unknowns[12]
        sizes = np.linalg.norm(error, axis=1)
        weights = (1 + (sizes / (3 * np.median(sizes) + 1e-12)) ** 2) ** -0.5
        weights /= np.sqrt(REFERENCE_NOISE**2 + DRIFT**2 * span)
        jacobians.append((jacobian * weights[:, None, None]).reshape(-1, _SHARED + _OWN))
        errors.append((error * weights[:, None]).ravel())
    if not errors:
        raise RecordingError(
            f"{recording.name} has no {spans[0]:g} s with a reference at both ends"
        )
    return np.vstack(jacobians), np.concatenate(errors)
