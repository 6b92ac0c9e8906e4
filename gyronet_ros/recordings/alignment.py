"""Putting a reference on the IMU's clock and axes, by comparing its turns with the gyro's."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import polar
from scipy.ndimage import binary_dilation, median_filter
from scipy.optimize import minimize_scalar
from scipy.spatial.transform import Rotation

from gyronet_ros.errors import RecordingError
from gyronet_ros.imu import rotations
from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.imu.rotations import levelled
from gyronet_ros.imu.samples import GRAVITY, SECOND, ImuSeries

MAX_OFFSET = 1.0  # s
SPAN = (
    0.1  # s over which turns are compared: long against a reference's noise, short against motion
)
MIN_OVERLAP = 5.0  # s
FORCE_SPAN = 0.3  # s between the three poses of a second difference
MAX_HEADING_SIGMA = 0.1  # rad
MIN_EXCITATION = 0.02  # rad/s about the second most used axis
ANY_SCALE = 0.05  # A gyro's error, 1 sigma.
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
    if residual > MAX_UNEXPLAINED * _typical(rates - np.median(rates, axis=0)):
        raise RecordingError(
            "the reference doesn't turn as the gyro does; check that it belongs to this "
            f"recording, that the gyro is in rad/s, and that the clocks agree "
            f"{MAX_OFFSET:g} s"
        )
    variances, axes = np.linalg.eigh(np.cov(rates.T))
    if variances[1] < MIN_EXCITATION**2:
        return _with_heading_from_forces(imu, reference, Alignment(offset, rotation), axes[:, 2])
    return Alignment(offset, _despite_scales(rotation, rates, reference_rates))


def _despite_scales(rotation: Rotation, source: np.ndarray, target: np.ndarray) -> Rotation:
    """A gyro whose axes differ in scale bends the best rotation, by degrees. This unbends it."""
    source = source - np.median(source, axis=0)
    misses = rotation.inv().apply(target - np.median(target, axis=0)) - source
    design, matrix = np.c_[source, np.ones(len(source))], np.zeros((4, 3))
    for _ in range(3):
        sizes = np.linalg.norm(left := misses - design @ matrix, axis=1)
        weighted = design.T / ((2 * _typical(left)) ** 2 + sizes**2 + 1e-12)
        matrix = np.linalg.solve(weighted @ design + np.eye(4) / ANY_SCALE**2, weighted @ misses)
    return rotation * Rotation.from_matrix(polar(np.eye(3) + matrix[:3].T)[0])


def _with_heading_from_forces(
    imu: ImuSeries, reference: PoseSeries, rough: Alignment, axis: np.ndarray
) -> Alignment:
    """A ground vehicle turns about one axis, and the gyro can't tell the mounting about that.

    Speeding up and cornering can. In the plane, as complex numbers: force = turn * the
    reference's force + a bias + the lever arm's swing.
    """
    poses, known = rough.apply(reference).at(imu.stamps)
    step, plane = max(2, round(FORCE_SPAN * imu.rate)), levelled(axis)
    middles, gaps = np.arange(step, len(imu) - step, step), np.cumsum(~known)
    middles = middles[gaps[middles + step] == gaps[middles - step]]
    positions, triangle = poses.positions, np.bartlett(2 * step + 1) / step
    bend = positions[middles + step] - 2 * positions[middles] + positions[middles - step]
    expected = poses.rotations[middles].inv().apply(bend * (imu.rate / step) ** 2 + [0, 0, GRAVITY])
    rate, to_complex = imu.gyro @ axis, plane[0] + 1j * plane[1]
    swing = 1j * np.gradient(rate) * imu.rate - rate**2
    force, swing = (
        np.convolve(x, triangle, "same")[middles] for x in (imu.accel @ to_complex, swing)
    )
    design = np.column_stack([expected @ to_complex, swing, np.ones(len(middles))])
    weights = 1 / (1 + (np.abs(design[:, 0]) / (3 * np.abs(force).max(initial=0.1))) ** 4)
    for _ in range(5):
        covariance = np.linalg.inv(design.conj().T * weights @ design + 1e-6 * np.eye(3))
        solution = covariance @ (design.conj().T * weights @ force)
        misses = np.abs(force - design @ solution)
        weights = 1 / ((2 * np.median(misses) + 0.01) ** 2 + misses**2)
    turn = solution[0]
    if not (0.5 < abs(turn) < 1.5 and np.sqrt(covariance[0, 0].real) < MAX_HEADING_SIGMA):
        raise RecordingError(
            "the IMU turns about one axis at most and hardly accelerates, which leaves its "
            "mounting open; speed up and slow down, or tilt it"
        )
    rotation = rough.rotation_body_imu * Rotation.from_rotvec(-np.angle(turn) * axis)
    return Alignment(rough.time_offset, rotation)


def without_glitches(imu: ImuSeries, reference: PoseSeries) -> PoseSeries:
    """An aligned reference without the poses that briefly leave the gyro's attitude or the path."""
    reference = reference[
        (reference.stamps >= imu.stamps[0]) & (reference.stamps <= imu.stamps[-1])
    ]
    # Gyro drift changes this difference slowly; a swapped or lost marker makes it jump.
    difference = _beside_gyro(imu, reference)[0].rotations.as_matrix().reshape(-1, 9)
    rate = SECOND / np.median(np.diff(reference.stamps))
    turned = _departure(difference, round(rate)) / np.sqrt(2)
    moved = _departure(reference.positions, round(0.05 * rate))
    glitches = (turned > max(GLITCH_ANGLE, 5 * np.median(turned))) | (moved > GLITCH_DISTANCE)
    return reference[~binary_dilation(glitches)]


def at_samples(imu: ImuSeries, reference: PoseSeries) -> tuple[PoseSeries, np.ndarray]:
    """An aligned reference at each sample, and where it is known.

    Between two poses it turns as the gyro does. A straight line would cut the corners of fast
    turns, and so pass for an error of the gyro's scale.
    """
    difference, integrated = _beside_gyro(imu, reference)
    poses, known = difference.at(imu.stamps)
    return PoseSeries(imu.stamps, poses.positions, (poses.rotations * integrated).as_quat()), known


def _beside_gyro(imu: ImuSeries, reference: PoseSeries) -> tuple[PoseSeries, Rotation]:
    """The reference with the integrated gyro's attitude taken out, and that attitude."""
    integrated = Rotation.from_matrix(rotations.integrate(imu.seconds, imu.gyro))
    by_gyro, _ = PoseSeries(imu.stamps, imu.accel, integrated.as_quat()).at(reference.stamps)
    difference = (reference.rotations * by_gyro.rotations.inv()).as_quat()
    return PoseSeries(reference.stamps, reference.positions, difference), integrated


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
