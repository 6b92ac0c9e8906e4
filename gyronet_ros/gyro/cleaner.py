"""What `gyro_node` computes: `/imu/clean` first, then `/imu/attitude`."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gyronet_ros.errors import ModelError
from gyronet_ros.gyro.corrector import GyroCorrector
from gyronet_ros.gyro.model import GyroModel
from gyronet_ros.gyro.model_check import ANY_BIAS, ModelCheck
from gyronet_ros.gyro.recentring import Recentring
from gyronet_ros.imu.kalman import GYRO_BIAS, forget
from gyronet_ros.imu.rotations import exp, product
from gyronet_ros.imu.samples import SECOND, ImuSeries
from gyronet_ros.imu.stream import Accepted, Continuity, StreamGuard
from gyronet_ros.imu.tracker import AttitudeTracker, TrackerSettings
from gyronet_ros.settings import Settings, choice

FADE_OUT = SECOND  # over which a wrong model's correction is withdrawn
# Samples by which /imu/clean's offset trails the network's. So the network can run on a batch,
# unless /imu/attitude is asked for: with its weights in the cache it is five times faster.
BATCH = 16


@dataclass(frozen=True)
class CleanerSettings(Settings):
    on_wrong_model: str = choice(
        "disable",
        ("disable", "hold", "ignore"),
        "disable fades the correction out, or onto the first rest's bias; hold never moves it",
    )


class ImuCleaner:
    """Call `clean`, publish, then call `track`: nothing that can wait delays `/imu/clean`."""

    def __init__(
        self,
        model: GyroModel | None,
        settings: CleanerSettings | None = None,
        tracker: TrackerSettings | None = None,
    ) -> None:
        self._settings = settings or CleanerSettings()
        tracker = tracker or TrackerSettings()
        self.corrector = GyroCorrector(model) if model else None
        self._tracker = AttitudeTracker(tracker, model.bias_prior if model else None)
        self._latency = 0.0 if model else tracker.latency
        self._sigma = model.bias_prior.sigma if model else np.zeros(3)
        self._recentring = Recentring(0, self._sigma)
        self._check = None
        if model and self._settings.on_wrong_model != "ignore":
            self._check = ModelCheck(tracker, model.fixed_calibration.offset, self._sigma)
        self._refused_at: int | None = None
        self._drift_allowed = False
        self._tracked = np.zeros(6)
        self._waiting: list[Accepted] = []
        self._offsets: deque[np.ndarray] = deque()
        self._cleaned_at = 0

    @property
    def tracker(self) -> AttitudeTracker:
        self._catch_up()
        return self._check.tracker if self._check and self._check.wrong else self._tracker

    @property
    def rates(self) -> np.ndarray:
        """The last sample's true rate, as `/imu/attitude` has it."""
        bias = self.tracker.bias
        return self._tracked[:3] - bias

    @property
    def rotation_world_imu(self) -> np.ndarray:
        """The orientation on `/imu/attitude`."""
        rotation = self.tracker.rotation_world_imu
        return product(rotation, exp(self.rates * self._latency)) if self._latency else rotation

    @property
    def wrong_model(self) -> str:
        """Why the model is no longer applied; empty while it is."""
        if not self._check or not self._check.wrong:
            return ""
        size = np.degrees(np.linalg.norm(self._check.mismatch))
        return (
            f"the gyro model is for another IMU: its bias is {size:.1f} deg/s off. Train one for "
            "this IMU with `gyronet train gyro`, or use no gyro model"
        )

    @property
    def doubt(self) -> str:
        """Why `/imu/clean` is worse than its model's card says; empty if it isn't."""
        if not self._check or self.wrong_model:
            return ""
        left = self._tracker.bias - self._recentring.shift
        if not self._check.significant(left):
            return ""
        return (
            f"the gyro's bias has left its model's range: imu/clean keeps "
            f"{np.degrees(np.linalg.norm(left)):.1f} deg/s, which imu/attitude removes"
        )

    @property
    def recentred(self) -> bool:
        """Whether `/imu/clean` has moved onto the bias that the first rest showed."""
        return self._recentring.done

    @property
    def moved(self) -> bool:
        """Whether the bias that a later filter has learned of `/imu/clean` may no longer hold."""
        return self.recentred or bool(self._check and self._check.wrong)

    @property
    def bias_sigma(self) -> np.ndarray:
        """How much bias a later filter should expect on a model's `/imu/clean`, in rad/s."""
        return np.full(3, ANY_BIAS) if self.moved else self._sigma

    def clean(self, accepted: Accepted) -> np.ndarray:
        if not self.corrector:
            return accepted.sample
        if accepted.continuity is Continuity.START:
            self._catch_up()
            self._offsets = deque([self.corrector.fixed_offset] * BATCH)
            self._recentring = Recentring(accepted.stamp, self._sigma)
            self._refused_at, self._drift_allowed = None, False
        self._cleaned_at = accepted.stamp
        # The last one stays, for samples that are cleaned but not tracked.
        offset = self._offsets.popleft() if len(self._offsets) > 1 else self._offsets[0]
        corrected = self.corrector.for_clean(accepted.sample, offset)
        if self._refused_at is None or self._settings.on_wrong_model == "hold":
            return corrected
        share = max(0.0, 1 - (accepted.stamp - self._refused_at) / FADE_OUT)
        return accepted.sample + share * (corrected - accepted.sample)

    def track(self, accepted: Accepted) -> None:
        self._waiting.append(accepted)
        if len(self._waiting) >= BATCH - 1 or accepted.continuity is Continuity.START:
            self._catch_up()

    def run(self, stream: Iterable[Accepted]) -> Iterator[Accepted]:
        """A whole recording, cleaned. Offline, a wrong model is refused."""
        for accepted in stream:
            clean = self.clean(accepted)
            self.track(accepted)
            if self._refused_at is not None:
                break
            yield accepted._replace(sample=clean)
        self._catch_up()
        if self.wrong_model:
            raise ModelError(self.wrong_model)

    def _catch_up(self) -> None:
        waiting, self._waiting = self._waiting, []
        for accepted in waiting:
            self._tracked = accepted.sample
            if not self.corrector:
                self._tracker.update(accepted)
            elif self._trusts_model(accepted):
                self._follow_model(self.corrector, accepted)

    def _trusts_model(self, raw: Accepted) -> bool:
        if not self._check:
            return True
        self._check.update(raw)
        if self._check.wrong and self._refused_at is None:
            self._refused_at = self._cleaned_at
        # A first rest that has already shown the day's bias is kept.
        if self._check.drifted and not self._drift_allowed:
            self._drift_allowed = True
            if not self._check.significant(self._tracker.bias):
                drift = float(np.linalg.norm(self._check.mismatch))
                forget(self._tracker.covariance, GYRO_BIAS, 3, drift)
        return not self._check.wrong

    def _follow_model(self, corrector: GyroCorrector, raw: Accepted) -> None:
        corrector.observe(raw)
        self._tracked = corrector.for_tracker(raw.sample)
        self._tracker.update(raw._replace(sample=self._tracked), corrector.offset)
        if self._settings.on_wrong_model == "disable":
            self._recentring.update(raw.stamp, self._tracker)
        self._offsets.append(corrector.steady_offset - self._recentring.shift)


class CleanedSeries(NamedTuple):
    clean: np.ndarray  # (N, 3): the rates on /imu/clean
    tracked: np.ndarray  # (N, 3): the rates on /imu/attitude
    rotations: np.ndarray  # (N, 3, 3): the orientation on /imu/attitude


def clean_series(
    imu: ImuSeries,
    model: GyroModel | None,
    check_model: bool = True,
) -> CleanedSeries:
    """For a series that is already valid, so that every sample comes out."""
    settings = CleanerSettings(on_wrong_model="disable" if check_model else "ignore")
    cleaner = ImuCleaner(model, settings)
    result = CleanedSeries(imu.gyro.copy(), imu.gyro.copy(), np.tile(np.eye(3), (len(imu), 1, 1)))
    for index, accepted in enumerate(cleaner.run(StreamGuard().run([imu]))):
        result.clean[index], result.tracked[index] = accepted.sample[:3], cleaner.rates
        result.rotations[index] = cleaner.rotation_world_imu
    return result
