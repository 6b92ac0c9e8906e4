"""The three nodes in one loop, for recordings."""

from collections.abc import Iterable, Iterator, Sequence

from gyronet_ros.displacement.estimator import DisplacementEstimator, Prediction
from gyronet_ros.displacement.measurement import are_due
from gyronet_ros.displacement.model import DisplacementModel
from gyronet_ros.displacement.remounting import RemountingSettings
from gyronet_ros.ekf import status
from gyronet_ros.ekf.aiding import LATENESS
from gyronet_ros.ekf.filter import Ekf
from gyronet_ros.ekf.journal import Journal
from gyronet_ros.ekf.learner import Lesson
from gyronet_ros.ekf.navigator import Navigator
from gyronet_ros.ekf.reading import Reading, RecordedAid
from gyronet_ros.ekf.rolling import SEEKING
from gyronet_ros.ekf.rolling_network import RollingNetwork
from gyronet_ros.ekf.settings import EkfSettings
from gyronet_ros.gyro.cleaner import ImuCleaner
from gyronet_ros.gyro.model import GyroModel
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.imu.stream import Accepted, StreamGuard


class Odometer:
    def __init__(
        self,
        gyro_model: GyroModel | None,
        model: DisplacementModel | None,
        settings: EkfSettings | None = None,
        remounting: RemountingSettings | None = None,
        aids: Sequence[RecordedAid] = (),
        lesson: Lesson | None = None,
        rolling: RollingNetwork | None = None,
    ) -> None:
        self.cleaner = ImuCleaner(gyro_model)
        self.estimator = DisplacementEstimator(model, remounting=remounting) if model else None
        window = model.spec.window if model else lesson.window if lesson else 1.0
        sources = [aid.source for aid in aids]
        ekf = Ekf(settings or EkfSettings(), round(window * SECOND), aids=sources, rolling=rolling)
        ekf.expect_offset(model.offset_sigma if model else 0.0)
        if gyro_model:
            ekf.expect_bias(self.cleaner.bias_sigma)
        self.navigator, self.journal = Navigator(ekf, lesson), Journal()
        self._readings = [iter(aid.readings) for aid in aids]
        self._next = [next(each, None) for each in self._readings]
        self._predicted: list[Prediction] = []
        # What the last sample brought.
        self.accepted: Accepted | None = None
        self.predictions: list[Prediction] = []
        self.readings: list[tuple[int, Reading]] = []
        self._last_warnings = [""] * 4
        self._judged_at, self.has_been_ready = 0, False
        self.windows = self.unfamiliar_windows = 0

    @property
    def ekf(self) -> Ekf:
        return self.navigator.ekf

    @property
    def ok(self) -> bool:
        """Whether the status of the odometry's nodes would be."""
        ekf, own = self.ekf, self.estimator.warning if self.estimator else ""
        sound = status.mode(ekf) in (status.Mode.AIDED, status.Mode.UNAIDED)
        return sound and not (
            own or ekf.warning or ekf.remounted.warning or status.aid_problems(ekf)
        )

    def run(self, stream: Iterable[Accepted]) -> Iterator[int]:
        """Yields each stamp for which `ekf.odometry()` has a pose."""
        # The later nodes judge /imu/clean for themselves. With no model, they find the same.
        guard = StreamGuard() if self.cleaner.corrector else None
        for clean in self.cleaner.run(stream):
            for accepted in guard.push(clean.stamp, clean.sample) if guard else [clean]:
                if accepted.usable:
                    self._step(self.cleaner.shift.undone(accepted))
                    if self.ekf.ready:
                        self.has_been_ready = True
                        yield accepted.stamp

    def feed(self, navigator: Navigator, displacements: bool = True, aids: bool = True) -> None:
        """Give it what the last sample brought."""
        assert self.accepted
        navigator.push(self.accepted)
        for prediction in self.predictions if displacements else ():
            navigator.fuse(prediction.displacement)
        for index, reading in self.readings if aids else ():
            navigator.aid(index, reading)

    def warnings(self) -> list[str]:
        """What the nodes' diagnostics would have said: the last warning of each estimator."""
        self._note_warnings()
        own = self.estimator.warning if self.estimator else ""
        return [
            warning for warning in (*self._last_warnings, own, *self.journal.problems()) if warning
        ]

    def _step(self, accepted: Accepted) -> None:
        last = self.accepted.stamp if self.accepted else 0
        self.accepted, self.readings = accepted, list(self._due(accepted.stamp))
        if self.estimator:
            self._predicted += self.estimator.push(accepted)
            self.predictions = []
            if are_due(last, accepted.stamp):
                self.predictions, self._predicted = self._predicted, []
            self.windows += len(self.predictions)
            self.unfamiliar_windows += len(self.predictions) * (self.estimator.novelty > 1.0)
        self.feed(self.navigator)
        if not 0 <= accepted.stamp - self._judged_at < SECOND // 5:
            self._judged_at = accepted.stamp
            self._note_warnings()
            if self._readings and self.ekf.ready:
                self.journal.note(self.ekf)

    def _due(self, now: int) -> Iterator[tuple[int, Reading]]:
        for index, readings in enumerate(self._readings):
            while (reading := self._next[index]) and reading.stamp <= now:
                self._next[index] = next(readings, None)
                if reading.stamp >= now - LATENESS:
                    yield index, reading

    def _note_warnings(self) -> None:
        ekf = self.ekf
        warnings = (
            self.cleaner.warning,
            self.cleaner.tracker.warning,
            ekf.warning,
            ekf.remounted.warning,
        )
        self._last_warnings = [
            new or old * (old != SEEKING)  # That one is over once it passes.
            for new, old in zip(warnings, self._last_warnings, strict=True)
        ]
