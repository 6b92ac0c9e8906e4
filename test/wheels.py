"""Simulated vehicles that roll."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation
from support import steady, stream

from gyronet_ros.ekf.odometer import Odometer
from gyronet_ros.evaluation.trajectory_metrics import Comparison
from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.imu.samples import GRAVITY, ImuSeries
from gyronet_ros.models.rolling import load_rolling_network
from gyronet_ros.recordings.referenced import Referenced

RATE = 50
ERRORS = [0.004, -0.003, 0.002, 0.08, -0.06, 0.1]
ASKEW = Rotation.from_rotvec([0.9, -1.7, 0.6])


def rolled(legs, arm=(0.0, 0.0, 0.0), mounting=None, bumps=1.0, easing=0.7, lift=None):
    """Each leg is (s, m/s, rad/s). The IMU sits at `arm` from the axle, and has biases."""
    wanted = np.vstack([np.tile(leg[1:], (round(leg[0] * RATE), 1)) for leg in legs]).astype(float)
    speeds, turns = gaussian_filter1d(wanted, easing * RATE, 0, mode="nearest", truncate=2).T
    shakes = np.random.default_rng(0).normal(size=(len(speeds), 3))
    shakes = gaussian_filter1d(shakes, 3.0, axis=0) * bumps * np.sqrt(np.abs(speeds) / 8)[:, None]
    yaws = np.cumsum(turns) / RATE
    body = Rotation.from_euler("ZYX", np.column_stack([yaws, 0.008 * shakes[:, :2]]))
    ahead = speeds[:, None] * np.column_stack([np.cos(yaws), np.sin(yaws), 0 * yaws])
    positions = np.cumsum(ahead, axis=0) / RATE + body.apply(arm)
    positions[:, 2] += 0.003 * shakes[:, 2] + (lift(np.arange(len(yaws)) / RATE) if lift else 0)
    attitudes = body * (mounting or Rotation.identity())
    rates = np.pad((attitudes[:-2].inv() * attitudes[2:]).as_rotvec(), ((1, 1), (0, 0)), "edge")
    bends = np.pad(np.diff(positions, 2, axis=0), ((1, 1), (0, 0)), "edge") * RATE**2
    true = np.hstack([rates * RATE / 2, attitudes.inv().apply(bends + [0, 0, GRAVITY])])
    noise = steady(len(yaws) / RATE, accel=(0, 0, 0), rate=RATE)
    imu = ImuSeries(noise.stamps, noise.samples + true + ERRORS)
    recording = Referenced.of("", imu, PoseSeries(imu.stamps, positions, attitudes.as_quat()))
    return recording, speeds


TOWN = [(6, 0, 0), (10, 8, 0), (5, 6, 0.3), (10, 10, 0), (5, 5, -0.3), (8, 9, 0.05), (9, 0, 0)]
ROOM = [(4, 0, 0), (6, 0.6, 0), (3, 0, 0.6), (5, 0.6, 0.4), (5, 0.4, -0.5), (6, 0.6, 0), (4, 0, 0)]


def car(legs=TOWN, **options):
    return rolled(legs, (1.2, 0.3, 0.6), easing=1.2, **options)[0]


def robot(legs=ROOM, **options):
    return rolled(legs, (0.2, 0.05, 0.2), easing=0.25, **options)[0]


class Ride:
    def __init__(self, recording, *aids, model="wheeled"):
        self.odometer = Odometer(None, None, aids=aids, rolling=load_rolling_network(model))
        rows = [
            (stamp, self.odometer.ekf.odometry(), self.odometer.ok, self.odometer.ekf.warning)
            for stamp in self.odometer.run(stream(recording.imu))
        ]
        stamps, self.odometry, self.ok, self.warnings = map(np.array, zip(*rows, strict=True))
        poses = PoseSeries(stamps, self.odometry[:, :3], self.odometry[:, 3:7])
        self.compared = compared = Comparison(poses, recording.truth)
        self.errors = np.linalg.norm(
            compared.aligned_positions() - compared.truth.positions, axis=1
        )
        self.way = np.linalg.norm(np.diff(compared.truth.positions[::10], axis=0), axis=1).sum()
        sigmas = np.sqrt(self.odometry[:, [7, 14, 21]].sum(axis=1))
        self.confidently_wrong = np.mean(self.ok & (self.errors > 3 * sigmas + 0.02))
