"""Simulated aids, their faults, and a way to run the filter on them."""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation
from support import flight, moving, stream

from gyronet_ros.ekf import status
from gyronet_ros.ekf.map_frame import map_odometry
from gyronet_ros.ekf.odometer import Odometer
from gyronet_ros.ekf.reading import AidSource, Kind, Reading, RecordedAid
from gyronet_ros.imu.mounting import Mounting
from gyronet_ros.imu.samples import SECOND, ImuSeries
from gyronet_ros.models.displacement import load_displacement_model
from gyronet_ros.models.gyro import load_gyro_model
from gyronet_ros.recordings.referenced import Referenced
from gyronet_ros.recordings.simulator import FIRST_STAMP

FLIGHT = flight(0, 45.0, 50.0)
ELSEWHERE = Mounting.parse("30 -20 5 0 0 2.2")  # The truth's frame, in an aid's.


def drive(seconds=70, speed=6.0, start=4.0):
    """A car on a winding road. It sets off at `start`, and its IMU has biases and shakes."""
    times = np.arange(50 * seconds) / 50
    ramp = np.clip((times - start) / 5, 0, 1)
    speeds = speed * ramp**2 * (3 - 2 * ramp) * (1 + 0.3 * np.sin(0.25 * times))
    rates = np.outer(0.04 * speeds * np.sin(0.3 * times), [0, 0, 1])
    rates[:, :2] = 0.02 * ramp[:, None] * np.sin(times[:, None] * [3.1, 4.3])
    forward = moving(rates, rate=50).truth.rotations.apply([1, 0, 0])
    velocities = speeds[:, None] * forward
    recording = moving(rates, np.gradient(velocities, times, axis=0), rate=50)
    steps = 0.01 * (velocities[1:] + velocities[:-1])
    recording.truth.positions[:] = np.cumsum([np.zeros(3), *steps], axis=0)
    errors = [0.003, -0.002, 0.004, 0.05, -0.04, 0.06]
    imu = ImuSeries(recording.imu.stamps, recording.imu.samples + errors)
    return Referenced("drive", imu, recording.truth, recording.known)


def _carried(recording, rate, mounting):
    stamps = np.arange(FIRST_STAMP + 7_000_000, recording.imu.stamps[-1], SECOND // rate)
    truth, pose = recording.truth.at(stamps)[0], Mounting.parse(mounting)
    rotations = truth.rotations * Rotation.from_matrix(pose.rotation_base_imu)
    return stamps, truth.positions + truth.rotations.apply(pose.imu_in_base), rotations


def vio(recording, rate=20, mounting="", frame=ELSEWHERE, jitter=0.003):
    stamps, positions, rotations = _carried(recording, rate, mounting)
    random, turn = np.random.default_rng(1), Rotation.from_matrix(frame.rotation_base_imu)
    drift = np.cumsum(random.normal(0, 0.01 / np.sqrt(rate), positions.shape), axis=0)
    positions = random.normal(turn.apply(positions) + frame.imu_in_base + drift, jitter)
    values = np.hstack([positions, (turn * rotations).as_quat()])
    return [Reading(stamp, Kind.POSE, x) for stamp, x in zip(stamps.tolist(), values, strict=True)]


def fixes(recording, rate=5, mounting="", jitter=0.02):
    poses = vio(recording, rate, mounting, jitter=jitter)
    return [Reading(each.stamp, Kind.POSITION, each.values[:3]) for each in poses]


def drifting(readings, seed, sigma=1.5, memory=30.0):
    """As an ordinary receiver's fixes do."""
    kept = np.exp(-(seconds(readings[1]) - seconds(readings[0])) / memory)
    steps = np.random.default_rng(seed).normal(0, sigma * np.sqrt(1 - kept**2), (len(readings), 3))
    drifts = lfilter([1], [1, -kept], steps, axis=0)
    return [x._replace(values=x.values + y) for x, y in zip(readings, drifts, strict=True)]


def twists(recording, rate=20, mounting="", scale=1.0, turn_scale=1.0):
    stamps, positions, rotations = _carried(recording, 100, mounting)
    linear = rotations.inv().apply(np.gradient(positions, 0.01, axis=0))
    angular = (rotations[:-2].inv() * rotations[2:]).as_rotvec() / 0.02
    values = np.hstack([scale * linear[1:-1], turn_scale * angular])
    values += np.random.default_rng(2).normal(0, 0.01, values.shape)
    rows = list(zip(stamps[1:-1].tolist(), values, strict=True))[:: 100 // rate]
    return [Reading(stamp, Kind.TWIST, x) for stamp, x in rows]


def wheel_poses(recording, **errors):
    """On a plane, as a base's driver adds them up."""
    readings, place, yaw, last = [], np.zeros(3), 0.0, None
    for stamp, _, values, _ in twists(recording, **errors):
        if last is not None:
            turn, way = 0.025 * (values[5] + last[5]), 0.025 * (values[0] + last[0])
            place = place + way * np.array([np.cos(yaw + turn / 2), np.sin(yaw + turn / 2), 0])
            yaw += turn
        last = values
        readings.append(
            Reading(stamp, Kind.POSE, np.r_[place, 0, 0, np.sin(yaw / 2), np.cos(yaw / 2)])
        )
    return readings


def seconds(reading):
    return (reading.stamp - FIRST_STAMP) / SECOND


def spoiled(readings, start, end, change):
    """`change` gives a reading's new values, or None to drop it."""
    changed = [x._replace(values=change(x)) if start <= seconds(x) < end else x for x in readings]
    return [each for each in changed if each.values is not None]


def without(readings, start, end):
    return spoiled(readings, start, end, lambda _: None)


def running_away(readings, start, end=np.inf, direction=(0.8, 0, 0)):
    def change(reading):
        away = 0.5 * (min(seconds(reading), end) - start) ** 2 * np.array(direction)
        return reading.values + np.pad(away, (0, len(reading.values) - 3))

    return spoiled(readings, start, np.inf, change)


class Run(NamedTuple):
    stamps: np.ndarray
    odometry: np.ndarray
    modes: np.ndarray
    said: list
    in_map: np.ndarray  # NaN while there is no such pose.
    odometer: Odometer

    @property
    def seconds(self):
        return (self.stamps - FIRST_STAMP) / SECOND

    def index(self, seconds):
        return min(np.searchsorted(self.seconds, seconds), len(self.stamps) - 1)

    def error(self, recording, start, end):
        """Of the way between two times, in m."""
        rows = [self.index(start), self.index(end)]
        truth, poses = recording.truth.at(self.stamps[rows])[0], self.odometry[rows]
        apart = (Rotation.from_quat(poses[0, 3:7]) * truth.rotations[0].inv()).as_quat()
        moved = Rotation.from_quat(apart * [0, 0, 1, 1]).apply(np.diff(truth.positions, axis=0))
        return np.linalg.norm(np.diff(poses[:, :3], axis=0) - moved)

    def largest_step(self):
        """In m/s and rad/s: how far the pose moves beyond what its twist says."""
        periods = np.diff(self.seconds)[:, None]
        attitudes = Rotation.from_quat(self.odometry[:, 3:7])
        moved = np.diff(self.odometry[:, :3], axis=0) / periods
        turned = (attitudes[1:] * attitudes[:-1].inv()).as_rotvec() / periods
        linear, angular = (
            attitudes.apply(self.odometry[:, at : at + 3].copy())[:-1] for at in (43, 46)
        )
        return np.linalg.norm(moved - linear, axis=1).max(), np.abs(turned - angular)[:, 2].max()


def run(imu, *aids, model=None, mountings=(), absolute=False):
    given = [Mounting.parse(x).inverse() for x in mountings] or [None] * len(aids)
    recorded = [
        RecordedAid(AidSource(f"aid{index}", mounting, absolute), readings)
        for index, (readings, mounting) in enumerate(zip(aids, given, strict=True))
    ]
    parts = (load_gyro_model(model), load_displacement_model(model)) if model else (None, None)
    odometer, rows = Odometer(*parts, aids=recorded), []
    for stamp in odometer.run(stream(imu)):
        ekf = odometer.ekf
        said = "; ".join(
            [status.summary(ekf, odometer.navigator.by_law), *status.aid_problems(ekf)]
        )
        in_map = map_odometry(ekf)
        in_map = np.full(85, np.nan) if in_map is None else in_map
        rows.append((stamp, ekf.odometry(), status.mode(ekf).value, said, in_map))
    stamps, odometry, modes, said, in_map = zip(*rows, strict=True)
    return Run(*map(np.array, (stamps, odometry, modes)), said, np.array(in_map), odometer)
