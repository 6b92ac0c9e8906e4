"""`gyro_node`'s outputs for a recording, with the status that it would have had."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from gyronet_ros.errors import ModelError
from gyronet_ros.gyro.cleaner import CleanerSettings, ImuCleaner
from gyronet_ros.gyro.model import GyroModel
from gyronet_ros.imu.recent_faults import RecentFaults
from gyronet_ros.imu.samples import SECOND, ImuSeries
from gyronet_ros.imu.stream import Accepted, Continuity, StreamGuard

STATUS_PERIOD = SECOND // 10


class Attitude(NamedTuple):
    stamp: int
    rotation_world_imu: np.ndarray
    sigmas: np.ndarray  # rad, about the world's axes
    ok: bool


class AttitudeLog:
    """Where the node would withhold the attitude, this repeats the last with a sigma of pi."""

    def __init__(self, cleaner: ImuCleaner, guard: StreamGuard) -> None:
        self._cleaner, self._guard = cleaner, guard
        self._judged_at, self._warned = 0, False
        self._faults = RecentFaults(guard)
        self.findings: dict[str, str] = {}  # The last of each kind.

    def run(self, stream: Iterable[Accepted]) -> Iterator[Attitude]:
        for accepted in stream:
            self._cleaner.clean(accepted)
            if accepted.usable:
                self._cleaner.track(accepted)
            yield self.after(accepted)

    def after(self, accepted: Accepted) -> Attitude:
        """Once the cleaner has had it."""
        if (
            not 0 <= accepted.stamp - self._judged_at < STATUS_PERIOD
            or accepted.extra_noise
            or accepted.continuity is not Continuity.NEXT
        ):
            self._judge(accepted.stamp)
        rotation, covariance = self._cleaner.tracker.orientation()
        sigmas = np.sqrt(covariance.diagonal()) if accepted.usable else np.full(3, np.pi)
        return Attitude(accepted.stamp, rotation, sigmas, accepted.usable and not self._warned)

    def _judge(self, stamp: int) -> None:
        cleaner, plausibility = self._cleaner, self._guard.plausibility
        found = {
            "input": plausibility.wrong_input,
            "model": cleaner.wrong_model or cleaner.warning,
            "turn": cleaner.tracker.warning,
        }
        self.findings |= {kind: text for kind, text in found.items() if text}
        recent = self._faults.at(stamp / SECOND)
        self._warned = bool(recent or plausibility.problem or any(found.values()))
        self._judged_at = stamp


class CleanedSeries(NamedTuple):
    clean: np.ndarray  # (N, 3): the rates on /imu/clean
    tracked: np.ndarray  # (N, 3): the rates on /imu/attitude
    rotations: np.ndarray  # (N, 3, 3): the orientation on /imu/attitude
    sigmas: np.ndarray  # (N, 3)
    ok: np.ndarray  # (N,)


def is_own_imu(imu: ImuSeries, model: GyroModel) -> bool:
    """Whether `gyro_node` would keep applying the model."""
    try:
        deque(ImuCleaner(model).run(StreamGuard().run([imu])), maxlen=0)
    except ModelError:
        return False
    return True


def clean_series(
    imu: ImuSeries, model: GyroModel | None, check_model: bool = True
) -> CleanedSeries:
    """For a series that is already valid, so that every sample comes out."""
    settings = CleanerSettings(on_wrong_model="disable" if check_model else "ignore")
    cleaner, guard, count = ImuCleaner(model, settings), StreamGuard(), len(imu)
    log, rotations = AttitudeLog(cleaner, guard), np.tile(np.eye(3), (count, 1, 1))
    sigmas, ok = np.full((count, 3), np.pi), np.zeros(count, dtype=bool)
    clean, tracked = imu.gyro.copy(), imu.gyro.copy()
    for index, accepted in enumerate(cleaner.run(guard.run([imu]))):
        clean[index], tracked[index] = accepted.sample[:3], cleaner.tracker.rates
        _, rotations[index], sigmas[index], ok[index] = log.after(accepted)
    return CleanedSeries(clean, tracked, rotations, sigmas, ok)
