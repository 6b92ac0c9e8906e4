"""Input that makes an estimator load its compiled code before the first real sample."""

from collections.abc import Iterator

import numpy as np

from gyronet_ros.displacement.estimator import DisplacementEstimator
from gyronet_ros.displacement.measurement import UPDATE_PERIOD, Displacement
from gyronet_ros.ekf.filter import Ekf
from gyronet_ros.ekf.navigator import Navigator
from gyronet_ros.ekf.output import Ahead
from gyronet_ros.ekf.reading import AidSource, Kind, Reading
from gyronet_ros.ekf.rolling_network import RollingNetwork
from gyronet_ros.ekf.settings import EkfSettings
from gyronet_ros.gyro.cleaner import ImuCleaner
from gyronet_ros.imu.kalman import invert, observe_robustly
from gyronet_ros.imu.plausibility import ExtraNoise
from gyronet_ros.imu.rotations import length, quaternion
from gyronet_ros.imu.samples import GRAVITY, SECOND
from gyronet_ros.imu.stream import Accepted, StreamGuard

SECONDS = 3.4  # Long enough for a rest, and for the check on the axes.


def rehearse_cleaner(cleaner: ImuCleaner) -> None:
    for accepted in _rehearsal(SECONDS):
        cleaner.clean(accepted)
        cleaner.track(accepted)
    quaternion(cleaner.tracker.orientation()[0])
    length(cleaner.tracker.rates)


def rehearse_estimator(estimator: DisplacementEstimator) -> None:
    for accepted in _rehearsal(estimator.model.spec.window + estimator.model.spec.past + 0.2):
        estimator.push(accepted)
    quaternion(estimator.rotation_world_imu)


def rehearse_ekf(settings: EkfSettings, rolling: RollingNetwork | None) -> None:
    ekf = Ekf(settings, 2 * UPDATE_PERIOD, aids=[AidSource("")], rolling=rolling)
    ekf.expect_bias(np.full(3, 1e-6))
    navigator = Navigator(ekf)
    for accepted in _rehearsal(SECONDS):
        navigator.push(accepted)
        navigator.fuse(Displacement(accepted.stamp, np.zeros(3), np.eye(3), np.eye(3)))
        navigator.aid(0, Reading(accepted.stamp, Kind.POSE, np.eye(7)[6]))
    ekf.odometry(ahead=Ahead(np.zeros(6), 0.01, False))
    invert(np.eye(3))  # Only motion calls for these two.
    observe_robustly(np.eye(3), np.zeros(3), np.ones(3), 0.0, 1.0)


def _rehearsal(seconds: float) -> Iterator[Accepted]:
    """A rest at 50 Hz, with a noisy sample, that ends in a gap."""
    guard, steps = StreamGuard(), round(50 * seconds)
    for step in (*range(steps), steps + 50, steps + 51):
        sample = np.array([0.0, 0.0, 0.0, 0.0, 0.0, GRAVITY])
        for accepted in guard.push(SECOND + step * SECOND // 50, sample):
            yield (
                accepted._replace(extra_noise=ExtraNoise(1e-9, 1e-9, False))
                if step == 5
                else accepted
            )
