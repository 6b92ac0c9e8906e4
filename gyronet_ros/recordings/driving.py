"""A recording through the filter, as a vehicle on wheels whose speed is known."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from gyronet_ros.displacement.measurement import UPDATE_PERIOD
from gyronet_ros.ekf.filter import Ekf
from gyronet_ros.ekf.map_frame import best_odometry
from gyronet_ros.ekf.rolling_network import RollingNetwork
from gyronet_ros.ekf.rolling_update import ROLLING_PERIOD, Told
from gyronet_ros.ekf.settings import EkfSettings
from gyronet_ros.imu.poses import MAX_GAP_PERIODS, PoseSeries
from gyronet_ros.imu.resampling import Resampler
from gyronet_ros.imu.samples import SECOND, ImuSeries
from gyronet_ros.imu.stream import Continuity, StreamGuard

SPEED_SIGMA, SPEED_SHARE = 0.05, 0.03  # m/s, and of the speed
LATE = SECOND // 5  # by which a speed may be
SMOOTHING = 0.1  # s, 1 sigma


class Speeds(NamedTuple):
    stamps: np.ndarray
    values: np.ndarray  # m/s
    signed: bool  # Whether they are negative in reverse.

    @classmethod
    def along(cls, stamps: np.ndarray, positions: np.ndarray) -> "Speeds":
        periods = np.diff(stamps) / SECOND
        usual = float(np.median(periods))
        velocities = np.diff(positions, axis=0) / periods[:, None]
        velocities = gaussian_filter1d(velocities, SMOOTHING / usual, axis=0, mode="nearest")
        whole = periods <= MAX_GAP_PERIODS * usual
        middles = stamps[:-1] + np.diff(stamps) // 2
        return cls(middles[whole], np.linalg.norm(velocities[whole], axis=1), False)

    def at(self, stamps: np.ndarray) -> np.ndarray:
        """NaN outside them, and in their gaps."""
        own, wanted, whole = placed_among(self.stamps, stamps)
        return np.where(whole, np.interp(wanted, own, self.values, np.nan, np.nan), np.nan)


def placed_among(own: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Both as s since the first of `own`; and whether each wanted one is clear of its gaps."""
    own, wanted = (own - own[0]) / SECOND, (wanted - own[0]) / SECOND
    steps = np.diff(own)
    step = np.interp(wanted, own[:-1], np.arange(len(steps))).astype(int)
    return own, wanted, steps[step] <= MAX_GAP_PERIODS * np.median(steps)


class Drive(NamedTuple):
    """With a row for each of the filter's update periods."""

    rows: ImuSeries  # The mean samples.
    speeds: np.ndarray
    slips: np.ndarray  # The sideslip and the lift, in m/s; NaN where it didn't roll.
    poses: PoseSeries  # Where it did.

    @property
    def rolled(self) -> float:
        """The share of the time."""
        return len(self.poses) / len(self.rows)


def mean_rows(imu: ImuSeries) -> ImuSeries:
    resampler, rows = Resampler(UPDATE_PERIOD), []
    for accepted in StreamGuard().run([imu]):
        if accepted.continuity is not Continuity.NEXT:
            resampler.restart()
        rows += resampler.push(accepted.stamp, accepted.sample)
    return ImuSeries.of([stamp for stamp, _ in rows], [row for _, row in rows])


def drive(imu: ImuSeries, speeds: Speeds, network: RollingNetwork) -> Drive:
    ekf, rows = Ekf(EkfSettings(), UPDATE_PERIOD, rolling=network), mean_rows(imu)
    told, slips = speeds.at(rows.stamps), np.full((len(rows), 2), np.nan)
    changes = np.nan_to_num(speeds.at(rows.stamps + LATE) - speeds.at(rows.stamps - LATE))
    variances = SPEED_SIGMA**2 + (SPEED_SHARE * told) ** 2 + changes**2
    stamps, poses, index = [], [], 0
    for accepted in StreamGuard().run([imu]):
        if index == len(rows):
            break
        due = accepted.stamp >= rows.stamps[index]
        if due and ekf.rolling and rows.stamps[index] % ROLLING_PERIOD == 0:
            ekf.rolling.told = Told(told[index], variances[index], speeds.signed)
        ekf.push(accepted)
        outcome = ekf.rolling.outcome if ekf.rolling and ekf.rolling.check.fits else None
        if due and ekf.ready and outcome:
            slips[index] = outcome.slips
            stamps.append(accepted.stamp)
            poses.append(best_odometry(ekf)[:7])
        index = int(np.searchsorted(rows.stamps, accepted.stamp, "right")) if due else index
    found = PoseSeries.usable(np.array(stamps, dtype=np.int64), np.reshape(poses, (-1, 7)))
    return Drive(rows, told, slips, found)
