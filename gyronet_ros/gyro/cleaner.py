"""What `gyro_node` computes: `/imu/clean` first, then `/imu/attitude`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from gyronet_ros.errors import ModelError
from gyronet_ros.gyro.corrector import GyroCorrector
from gyronet_ros.gyro.model import GyroModel
from gyronet_ros.imu.grades import TURN_ON_SIGMA, ModelFit
from gyronet_ros.imu.kalman import chi_square
from gyronet_ros.imu.rotations import length
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.imu.shift import NO_SHIFT, NOTICE
from gyronet_ros.imu.stream import Accepted, Continuity
from gyronet_ros.imu.tracker import BLOCK, AttitudeTracker, TrackerSettings
from gyronet_ros.settings import Settings, choice

# /imu/clean moves onto a new turn-on bias only this soon after the start. Later, a filter
# downstream has learned the difference for itself, and a move would hurt it.
START_UP = SECOND * 3 // 2, 5 * SECOND
TOLERANCE, SIGNIFICANT = 1e-3, 20.0  # rad/s on top of the spread that training saw; chi-square
FORCE_TOLERANCE = 0.1  # m/s^2 by which an accelerometer's bias changes from day to day
USELESS = 3 * TURN_ON_SIGMA  # rad/s: a model that leaves this much is as good as another IMU's.
BATCH = 17  # samples through the network at once: its cache stays warm, and none waits long.
CONFIRMATION = SECOND  # for which the tracker must find a model wrong


@dataclass(frozen=True)
class CleanerSettings(Settings):
    on_wrong_model: str = choice(
        "disable",
        ("disable", "hold", "ignore"),
        "disable fades the correction out, or onto the first rest's bias; hold never moves it",
    )


class ImuCleaner:
    """Call `clean`, publish, then call `track`: nothing that can wait delays `/imu/clean`.

    The tracker owns the bias. A model's guess is a prior of the tracker's, and goes onto
    `/imu/clean` for as long as the tracker doesn't rule it out.
    """

    _refused: bool
    _ramp: np.ndarray

    def __init__(
        self,
        model: GyroModel | None,
        settings: CleanerSettings | None = None,
        tracker: TrackerSettings | None = None,
    ) -> None:
        self._on_wrong_model = (settings or CleanerSettings()).on_wrong_model
        self.corrector = GyroCorrector(model) if model else None
        self.tracker = AttitudeTracker(
            tracker, model.bias_prior if model else None, model.sensor_prior if model else None
        )
        self.bias_sigma = model.bias_prior.sigma if model else np.zeros(3)  # To expect on clean.
        if model and not model.offset_on_clean:
            self.bias_sigma = np.hypot(self.bias_sigma, model.weights["offset"])
        self._unheard: list[Accepted] = []
        self._start(0)

    @property
    def wrong_model(self) -> str:
        """Why the model is no longer applied; empty while it is."""
        if not (self._refused and self.corrector):
            return ""
        size = np.degrees(np.linalg.norm(self.tracker.bias - self.corrector.bias))
        return (
            f"the gyro model is for another IMU: its bias is {size:.1f} deg/s off. Make one for "
            "this IMU with `gyronet calibrate` or `gyronet train gyro`, or use no gyro model"
        )

    @property
    def warning(self) -> str:
        """Why `/imu/clean` is worse than its model's card says; empty if it isn't."""
        if self._on_wrong_model == "ignore" or self._refused:
            return ""
        if (left := self._force_left()) is not None:
            return (
                f"the accelerometer is {length(left):.1f} m/s^2 off its model's calibration; "
                "calibrate this IMU with `gyronet calibrate`"
            )
        if (left := self._left()) is None:
            return ""
        return (
            f"the gyro's bias has left its model's range: imu/clean keeps "
            f"{np.degrees(np.linalg.norm(left)):.1f} deg/s, which imu/attitude removes"
        )

    @property
    def recentred(self) -> bool:
        """Whether `/imu/clean` has moved onto the bias that the first rest showed."""
        return bool(self.shift.target.any()) and not self._refused

    def clean(self, accepted: Accepted) -> np.ndarray:
        if not self.corrector:
            return accepted.sample
        stamp, sample = accepted.stamp, accepted.sample
        if accepted.continuity is Continuity.START:
            self._start(stamp)
        corrected = self.corrector.for_clean(sample, self._ramp, self._ramped(stamp))
        if self.shift is not NO_SHIFT:
            corrected[:3] += self.shift.at(stamp)
            if self._refused:
                added = np.r_[self.corrector.turned(sample), corrected[3:] - sample[3:]]
                corrected -= self.shift.progress(stamp) * added
        return corrected

    def track(self, accepted: Accepted) -> None:
        if not self.corrector:
            self.tracker.update(accepted)
            return
        if accepted.continuity is Continuity.START:
            self.tracker.expect_bias(self.corrector.fixed_bias)
        corrected = self.tracker.update(self.corrector.for_tracker(accepted))
        self._unheard.append(accepted)
        due = corrected or accepted.continuity is not Continuity.NEXT
        if due or len(self._unheard) == BATCH:
            for each in self._unheard:
                self.corrector.observe(each)
            self._unheard.clear()
        if due:
            self.tracker.expect_bias(self.corrector.bias)
            if self._on_wrong_model != "ignore":
                self._follow_verdict(self.corrector, accepted.stamp)
            if not self._refused:
                self._ramp[0] += self._ramped(accepted.stamp) * (self._ramp[1] - self._ramp[0])
                self._ramp[1], self._ramp_at = self.corrector.steady_offset, accepted.stamp

    def run(self, stream: Iterable[Accepted]) -> Iterator[Accepted]:
        """A whole recording, cleaned. Offline, a wrong model is refused."""
        for accepted in stream:
            clean = self.clean(accepted)
            if accepted.usable:
                self.track(accepted)
            if self._refused:
                raise ModelError(self.wrong_model)
            yield Accepted(accepted.stamp, clean, *accepted[2:])

    def _start(self, stamp: int) -> None:
        self._started_at = self._fitted_at = self._ramp_at = stamp
        # The offset on /imu/clean goes from the first row to the second within a block.
        self._ramp = np.zeros((2, 3)) + (self.corrector.fixed_offset if self.corrector else 0.0)
        self.shift, self._refused = NO_SHIFT, False

    def _ramped(self, stamp: int) -> float:
        return min((stamp - self._ramp_at) / (BLOCK * SECOND), 1.0)

    def _left(self, shifted: bool = True) -> np.ndarray | None:
        """The bias that `/imu/clean` keeps, if it is more than its model should leave."""
        if not self.corrector:
            return None
        tracker, bias = self.tracker, np.r_[self.tracker.bias, 0.0, 0.0, 0.0]
        left = self.corrector.for_clean(bias, self._ramp)[:3] + shifted * self.shift.target
        spread = tracker.bias_covariance + np.diag(self.bias_sigma**2 + TOLERANCE**2)
        return left if chi_square(left, spread) > SIGNIFICANT else None

    def _force_left(self) -> np.ndarray | None:
        if not (self.corrector and self.corrector.accelerometer):
            return None
        error, covariance = self.tracker.accel_error
        left = error + self.corrector.accelerometer.offset
        spread = covariance + FORCE_TOLERANCE**2 * np.eye(3)
        return left if chi_square(left, spread) > SIGNIFICANT else None

    def _follow_verdict(self, corrector: GyroCorrector, stamp: int) -> None:
        fit, target = self.tracker.model_fit, None
        left = None if fit is ModelFit.APPLIED else self._left()
        if fit is not ModelFit.ANOTHER_IMU and (left is None or length(left) < USELESS):
            self._fitted_at = stamp
        if self._refused:
            return
        if stamp - self._fitted_at >= CONFIRMATION:
            self._refused, target = True, -corrector.for_clean(np.zeros(6), self._ramp)[:3]
        elif self.shift.target.any():
            if self._left() is not None and self._left(shifted=False) is None:
                target = np.zeros(3)  # That rest was a turn.
        elif (
            START_UP[0] <= stamp - self._started_at <= START_UP[1]
            and self._fitted_at == stamp
            and self.tracker.at_rest
            and (left := self._left()) is not None
        ):
            target = -left
        if target is not None and self._on_wrong_model == "disable":
            self.shift = self.shift.moved(stamp + NOTICE, target)
