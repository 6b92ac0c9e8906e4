"""Putting a reference on the IMU's clock and axes, by comparing its turns with the gyro's."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import binary_dilation, median_filter
from scipy.optimize import minimize_scalar
from scipy.spatial.transform import Rotation

from gyronet_ros.errors import RecordingError
from gyronet_ros.imu import rotations
from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.imu.samples import SECOND, ImuSeries

MAX_OFFSET = 1.0  # s
SPAN = (
    0.1  # s over which turns are compared: long against a reference's noise, short against motion
)
MIN_OVERLAP = 5.0  # s
MIN_EXCITATION = 0.01  # rad/s about the second most used axis
MAX_UNEXPLAINED = 0.7  # share of the typical turn
GLITCH_ANGLE = np.radians(3.0)
GLITCH_DISTANCE = 0.05  # m


@dataclass(frozen=True)
class Alignment:
    time_offset: float  # s: reference time = IMU time + time_offset
    rotation_body_imu: Rotation  # "body" is the frame that the reference tracks

    def apply(self, reference: PoseSeries) -> PoseSeries:
        return PoseSeries(
            reference.stamps - round(self.time_offset * SECOND),
            reference.positions,
            (reference.rotations * self.rotation_body_imu).as_quat(),
        )


def estimate_alignment(imu: ImuSeries, reference: PoseSeries) -> Alignment:
    times = (reference.stamps - imu.stamps[0]) / SECOND
    stride = max(1, round(SPAN / np.median(np.diff(times))))
    starts, ends = times[:-stride], times[stride:]
    seconds = imu.seconds
    usable = (starts > MAX_OFFSET) & (ends < seconds[-1] - MAX_OFFSET)
    usable &= ends - starts < 2 * np.median(ends - starts)
    usable[np.flatnonzero(usable)[np.arange(usable.sum()) % max(1, stride // 2) != 0]] = False
    if usable.sum() < 20 or np.ptp(starts[usable]) < MIN_OVERLAP:
        raise RecordingError(
            f"the reference (from {times[0]:.1f} s to {times[-1]:.1f} s) and the IMU (from 0 to "
            f"{seconds[-1]:.1f} s) overlap too little; their clocks must agree within "
            f"{MAX_OFFSET:g} s"
        )
    attitudes = reference.rotations
    starts, ends = starts[usable], ends[usable]
    turns = (attitudes[:-stride][usable].inv() * attitudes[stride:][usable]).as_rotvec()
    reference_rates = turns / (ends - starts)[:, None]
    steps = 0.5 * (imu.gyro[1:] + imu.gyro[:-1]) * np.diff(seconds)[:, None]
    angles = np.vstack([np.zeros(3), np.cumsum(steps, axis=0)]).T.copy()

    def gyro_rates(offset: float) -> np.ndarray:
        changes = [
            np.interp(ends - offset, seconds, angle) - np.interp(starts - offset, seconds, angle)
            for angle in angles
        ]
        return np.column_stack(changes) / (ends - starts)[:, None]

    def misfit(offset: float) -> float:
        return _fit_rotation(gyro_rates(offset), reference_rates)[1]

    grid = np.arange(-MAX_OFFSET, MAX_OFFSET, 0.025)
    coarse = min(grid, key=misfit)
    bounds = (coarse - 0.025, coarse + 0.025)
    offset = float(minimize_scalar(misfit, bounds=bounds, method="bounded").x)
    rates = gyro_rates(offset)
    rotation, residual = _fit_rotation(rates, reference_rates)
    if np.sqrt(np.linalg.eigvalsh(np.cov(rates.T))[1].clip(0)) < MIN_EXCITATION:
        raise RecordingError("the IMU turns about one axis at most, which leaves its mounting open")
    if residual > MAX_UNEXPLAINED * _typical(rates - np.median(rates, axis=0)):
        raise RecordingError(
            "the reference doesn't turn as the gyro does; check that it belongs to this "
            f"recording, that the gyro is in rad/s, and that the clocks agree "
            f"{MAX_OFFSET:g} s"
        )
    return Alignment(offset, rotation)


def without_glitches(imu: ImuSeries, reference: PoseSeries) -> PoseSeries:
    """An aligned reference without the poses that briefly leave the gyro's attitude or the path."""
    reference = reference[
        (reference.stamps >= imu.stamps[0]) & (reference.stamps <= imu.stamps[-1])
    ]
    integrated = Rotation.from_matrix(rotations.integrate(imu.seconds, imu.gyro))
    by_gyro, _ = PoseSeries(imu.stamps, imu.accel, integrated.as_quat()).at(reference.stamps)
    # Gyro drift changes this difference slowly; a swapped or lost marker makes it jump.
    difference = (reference.rotations * by_gyro.rotations.inv()).as_matrix().reshape(-1, 9)
    rate = SECOND / np.median(np.diff(reference.stamps))
    turned = _departure(difference, round(rate)) / np.sqrt(2)
    moved = _departure(reference.positions, round(0.05 * rate))
    glitches = (turned > max(GLITCH_ANGLE, 5 * np.median(turned))) | (moved > GLITCH_DISTANCE)
    return reference[~binary_dilation(glitches)]


def _departure(values: np.ndarray, half_window: int) -> np.ndarray:
    size = 2 * max(1, half_window) + 1
    usual = np.column_stack([median_filter(column, size, mode="nearest") for column in values.T])
    return np.linalg.norm(values - usual, axis=1)


def _fit_rotation(source: np.ndarray, target: np.ndarray) -> tuple[Rotation, float]:
    """The rotation from source to target, despite a bias and outliers; and its misfit."""
    weights = 1 / (1 + (np.linalg.norm(target, axis=1) / (3 * _typical(source) + 1e-9)) ** 4)
    for _ in range(3):
        centred = [rates - np.average(rates, axis=0, weights=weights) for rates in (source, target)]
        left, _, right = np.linalg.svd((centred[1] * weights[:, None]).T @ centred[0])
        matrix = left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right
        errors = centred[1] - centred[0] @ matrix.T
        weights = 1 / (1 + (np.linalg.norm(errors, axis=1) / (_typical(errors) + 1e-9)) ** 2)
    return Rotation.from_matrix(matrix), _typical(errors)


def _typical(vectors: np.ndarray) -> float:
    """A mean length that ignores glitches, yet still sees motion in a recording with long rests."""
    lengths = np.linalg.norm(vectors, axis=1)
    return float(np.minimum(lengths, np.quantile(lengths, 0.9)).mean())
