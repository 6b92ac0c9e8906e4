"""Windows for the rolling network, remade as those of other vehicles and IMUs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.fft import dct, idct

from gyronet_ros.displacement.measurement import UPDATE_PERIOD
from gyronet_ros.ekf.rolling_network import LOWEST_SPEED, OUTPUTS, ROWS, features
from gyronet_ros.errors import RecordingError
from gyronet_ros.imu.samples import ImuSeries
from gyronet_ros.recordings.driving import Drive

STILL, UNTURNED = 0.03, 0.06  # m/s and rad/s, below which a vehicle stands
BEFORE, AHEAD = 15, 5  # rows between which the change of speed is taken
ROUGH = 8  # The first cosine that is the road's, not the driver's: 2 Hz.
NOISES, BIAS = np.repeat([6e-4, 6e-3], 3), 0.015  # of a usual IMU's row; rad/s
FEWEST = 100  # windows


class Examples(NamedTuple):
    inputs: np.ndarray
    targets: np.ndarray  # By output: 1 or 0, the log speed, or an error. NaN where none applies.

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        return cls(*(np.vstack(column) for column in zip(*parts, strict=True)))


def rolling_examples(
    drives: Sequence[Drive], count: int, size_spread: float, random: np.random.Generator
) -> Examples:
    rows = ImuSeries.joined(each.rows for each in drives)
    speeds, slips = (
        np.concatenate([getattr(x, name) for x in drives]) for name in ("speeds", "slips")
    )
    ends = _whole(rows)
    ends = ends[np.isfinite(speeds[ends - BEFORE] + speeds[ends] + speeds[ends + AHEAD])]
    if len(ends) < FEWEST:
        raise RecordingError("too little of the recordings has a reference; record for longer")
    ends = random.choice(ends, count)
    windows, sizes, roughness = _remade(rows, ends, size_spread, random)
    recent = ends[:, None] + np.arange(-4, 1)
    stands = np.abs(speeds[recent]).max(axis=1) < STILL
    stands &= np.linalg.norm(rows.gyro[recent].mean(axis=1), axis=1) < UNTURNED
    targets = np.full((count, OUTPUTS), np.nan)
    targets[:, 0], targets[:, 1] = 1.0, stands
    targets[:, 2] = np.log(sizes * np.abs(speeds[ends]) + LOWEST_SPEED)
    targets[:, 4] = sizes * (speeds[ends + AHEAD] - speeds[ends - BEFORE])
    targets[stands, 2:] = np.nan
    targets[:, 5:] = slips[ends] * (sizes * np.sqrt(roughness))[:, None]
    return Examples(features(windows), targets)


def other_examples(rows: ImuSeries, count: int, random: np.random.Generator) -> Examples:
    """Of platforms that don't roll. At rest they are like any that does, and are left out."""
    ends = random.choice(_whole(rows), count)
    windows, _, _ = _remade(rows, ends, 0.3, random)
    moving = windows[..., :3].std(axis=1).max(axis=1) > UNTURNED
    targets = np.full((moving.sum(), OUTPUTS), np.nan)
    targets[:, 0] = 0.0
    return Examples(features(windows[moving]), targets)


def _whole(rows: ImuSeries) -> np.ndarray:
    ends = np.arange(ROWS, len(rows) - AHEAD)
    spans = rows.stamps[ends + AHEAD] - rows.stamps[ends - ROWS]
    return np.asarray(ends[spans == (ROWS + AHEAD) * UPDATE_PERIOD])


def _remade(
    rows: ImuSeries, ends: np.ndarray, spread: float, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A larger vehicle turns as fast, and accelerates more. Also its size and its roughness."""
    count = len(ends)
    sizes, roughness = random.lognormal(0.0, spread, (2, count))
    cosines = dct(rows.samples[ends[:, None] + np.arange(1 - ROWS, 1)], axis=1, norm="ortho")
    cosines[:, 1:, 3:] *= sizes[:, None, None]
    cosines[:, ROUGH:] *= roughness[:, None, None]
    windows = idct(cosines, axis=1, norm="ortho")
    noises = NOISES * random.lognormal(0.0, 0.3, (count, 1, 6))
    noises *= random.lognormal(0.0, 0.9, (count, 1, 1)) * min(2 * spread, 1.0)
    windows += noises * random.normal(size=windows.shape)
    windows[..., :3] += random.normal(0.0, BIAS, (count, 1, 3))
    return windows, sizes, roughness
