"""Errors of an attitude that comes from integrating a gyro. docs/results.md defines each."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from gyronet_ros.imu import rotations
from gyronet_ros.recordings.referenced import Referenced

ROE_DISTANCES = (7, 21, 35)  # m
ROE_SAMPLES = 10
WANDER_SPAN = 3.0  # s
SETTLING = 5.0  # s that an orientation gets before its tilt counts


@dataclass(frozen=True)
class AttitudeScores:
    """In degrees, except for the ratio `wander`. None where the recording is too short."""

    aoe: float
    roll: float
    pitch: float
    yaw: float
    roe_distance: dict[int, float | None]
    roe_samples: float | None
    wander: float | None


def integrated(recording: Referenced, rates: np.ndarray) -> Rotation:
    return Rotation.from_matrix(rotations.integrate(recording.imu.seconds, rates))


def attitude_errors(recording: Referenced, estimate: Rotation) -> np.ndarray:
    """Rotation vectors in the world frame, in degrees, after aligning at the first true pose."""
    truth, estimate = recording.truth.rotations[recording.known], estimate[recording.known]
    return np.degrees((truth[0] * estimate[0].inv() * estimate * truth.inv()).as_rotvec())


def tilt_errors(recording: Referenced, estimate: Rotation) -> np.ndarray:
    """In degrees, after SETTLING."""
    if not (used := recording.known & (recording.imu.seconds >= SETTLING)).any():
        return np.zeros(0)
    ups = [each[used].inv().apply([0, 0, 1.0]) for each in (estimate, recording.truth.rotations)]
    return np.degrees(np.arccos(np.sum(ups[0] * ups[1], axis=1).clip(-1, 1)))


def aoe(recording: Referenced, rates: np.ndarray) -> float:
    return rms(attitude_errors(recording, integrated(recording, rates)))


def rms(errors: np.ndarray) -> float:
    """Of the rows' lengths."""
    return float(np.sqrt(np.sum(errors**2) / len(errors)))


def score_attitude(recording: Referenced, estimate: Rotation) -> AttitudeScores:
    errors = attitude_errors(recording, estimate)
    samples = np.arange(len(recording.imu))
    tens = samples[::ROE_SAMPLES]
    short_errors = _relative_errors(recording, estimate, tens, tens + ROE_SAMPLES)
    travelled = np.r_[0, np.linalg.norm(np.diff(recording.truth.positions[tens], axis=0), axis=1)]
    travelled = np.interp(samples, tens, np.nancumsum(travelled))
    roe_distance: dict[int, float | None] = {}
    for distance in ROE_DISTANCES:
        ends = np.searchsorted(travelled, travelled[tens] + distance)
        sizes = np.linalg.norm(_relative_errors(recording, estimate, tens, ends), axis=1)
        roe_distance[distance] = float(np.median(sizes)) if len(sizes) else None
    raw_wander = _wander(recording, integrated(recording, recording.imu.gyro))
    return AttitudeScores(
        aoe=rms(errors),
        roll=rms(errors[:, 0]),
        pitch=rms(errors[:, 1]),
        yaw=rms(errors[:, 2]),
        roe_distance=roe_distance,
        roe_samples=rms(short_errors) if len(short_errors) else None,
        wander=_wander(recording, estimate) / raw_wander if raw_wander else None,
    )


def _relative_errors(
    recording: Referenced, estimate: Rotation, starts: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """The error of the turn over each usable span, in the body frame, in degrees."""
    starts, ends = starts[ends < len(recording.imu)], ends[ends < len(recording.imu)]
    usable = recording.continuous(starts, ends)
    if not usable.any():
        return np.zeros((0, 3))
    starts, ends, truth = starts[usable], ends[usable], recording.truth.rotations
    true_turn = truth[starts].inv() * truth[ends]
    return np.degrees((true_turn.inv() * estimate[starts].inv() * estimate[ends]).as_rotvec())


def _wander(recording: Referenced, estimate: Rotation) -> float:
    """The RMS, about its own mean, of the rate error averaged over WANDER_SPAN."""
    starts = np.arange(0, len(recording.imu) - ROE_SAMPLES, ROE_SAMPLES)
    errors = _relative_errors(recording, estimate, starts, starts + ROE_SAMPLES)
    window = max(1, round(WANDER_SPAN * recording.imu.rate / ROE_SAMPLES))
    if len(errors) <= window:
        return 0.0
    sums = np.cumsum(errors, axis=0)
    averaged = sums[window:] - sums[:-window]
    return rms(averaged - averaged.mean(axis=0))
