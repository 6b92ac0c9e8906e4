"""A reference of positions alone, or of wheel speeds alone, completed by the IMU's own attitude."""

import logging
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from gyronet_ros.displacement.measurement import UPDATE_PERIOD
from gyronet_ros.ekf.map_frame import map_pose
from gyronet_ros.ekf.odometer import Odometer
from gyronet_ros.ekf.reading import AidSource, Kind, Reading, RecordedAid
from gyronet_ros.ekf.rolling_network import RollingNetwork
from gyronet_ros.errors import RecordingError
from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.imu.samples import SECOND, ImuSeries
from gyronet_ros.imu.stream import StreamGuard
from gyronet_ros.recordings.driving import Speeds, drive, placed_among

logger = logging.getLogger(__name__)

FEWEST = 100  # poses
MOSTLY = 0.7  # of the time that the reference covers, for which the vehicle must roll
STRIDE, AROUND = 20, 200  # poses: a stretch of the track, and 1 sigma of those that give a heading
OFFSETS = range(-SECOND, SECOND + 1, UPDATE_PERIOD)
SAME_TRACK = 0.2  # of the stretches' length, by which the two may differ


class Positions(NamedTuple):
    stamps: np.ndarray
    values: np.ndarray  # m, with z up

    def at(self, stamps: np.ndarray) -> np.ndarray:
        """NaN outside them, and in their gaps."""
        own, wanted, whole = placed_among(self.stamps, stamps)
        found = CubicSpline(own, self.values, extrapolate=False)(wanted)
        found[~whole] = np.nan
        return np.asarray(found)


PartialReference = Positions | Speeds


def completed(name: str, imu: ImuSeries, reference: PartialReference) -> PoseSeries:
    speeds = reference if isinstance(reference, Speeds) else Speeds.along(*reference)
    covered = np.isfinite(speeds.at(imu.stamps)).mean()
    if not covered:
        raise RecordingError("the reference doesn't cover the IMU's time span")
    driven = drive(imu, speeds, RollingNetwork.untrained())
    own = driven.poses[np.isfinite(speeds.at(driven.poses.stamps))]
    rolls = len(own) > max(FEWEST, MOSTLY * covered * len(driven.rows))
    if isinstance(reference, Speeds):
        if not rolls:
            raise RecordingError("the IMU doesn't move as a vehicle at these wheel speeds would")
        logger.info("%s: the path is the wheels' speed along the IMU's heading", name)
        return own
    if rolls:
        misfit, offset = min((_along_track(own, reference, x)[0], x) for x in OFFSETS)
        if misfit < SAME_TRACK:
            logger.info("%s: it rolls along its track; time offset %.2f s", name, offset / SECOND)
            return _along_track(own, reference, offset)[1]
    logger.info("%s: the heading is found from its accelerations", name)
    return _aided(imu, reference)


def _along_track(own: PoseSeries, track: Positions, offset: int) -> tuple[float, PoseSeries]:
    """Its poses on the track, with the heading that fits it thereabouts; and the misfit."""
    true = track.at(own.stamps + offset)
    known = np.isfinite(true[:, 0])
    own, true = own[known], true[known]
    level = (each[:, :2] @ [1.0, 1j] for each in (own.positions, true))
    mine, theirs = (np.pad(x[STRIDE:] - x[:-STRIDE], STRIDE // 2, "edge") for x in level)
    angles = np.angle(gaussian_filter1d(mine.conj() * theirs, AROUND))
    misses = np.abs(mine * np.exp(1j * angles) - theirs)
    turned = Rotation.from_rotvec(angles[:, None] * [0.0, 0.0, 1.0]) * own.rotations
    misfit = misses.mean() / (np.abs(theirs).mean() + 1e-9)
    return float(misfit), PoseSeries(own.stamps, true, turned.as_quat())


def _aided(imu: ImuSeries, track: Positions) -> PoseSeries:
    rows = zip(track.stamps.tolist(), track.values, strict=True)
    readings = (Reading(stamp, Kind.POSITION, values) for stamp, values in rows)
    odometer = Odometer(None, None, aids=[RecordedAid(AidSource("", absolute=True), readings)])
    stamps, poses = [0], []
    for stamp in odometer.run(StreamGuard().run([imu])):
        aids, due = odometer.ekf.aids_in_use, stamp // UPDATE_PERIOD > stamps[-1] // UPDATE_PERIOD
        if aids and due and (pose := map_pose(odometer.ekf)) is not None:
            stamps.append(stamp)
            poses.append(np.r_[aids[0].delay, pose[3:]])
    if len(poses) < FEWEST:
        raise RecordingError(
            "the positions never show the IMU's heading; check that they belong to this "
            "recording and share its clock, and speed up, brake and turn"
        )
    found, times = np.array(poses), np.array(stamps[1:])
    true = track.at(times - round(found[-1, 0] * SECOND))
    return PoseSeries.usable(times, np.hstack([true, found[:, 1:]]))
