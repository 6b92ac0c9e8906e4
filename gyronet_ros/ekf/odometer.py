"""The three nodes in one loop, for recordings."""

from collections.abc import Iterable, Iterator

from gyronet_ros.displacement.estimator import DisplacementEstimator, Prediction
from gyronet_ros.displacement.model import DisplacementModel
from gyronet_ros.displacement.remounting import RemountingSettings
from gyronet_ros.ekf.filter import Ekf
from gyronet_ros.ekf.settings import EkfSettings
from gyronet_ros.gyro.cleaner import ImuCleaner
from gyronet_ros.gyro.model import GyroModel
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.imu.stream import Accepted, StreamGuard


class Odometer:
    def __init__(
        self,
        gyro_model: GyroModel | None,
        model: DisplacementModel,
        settings: EkfSettings | None = None,
        remounting: RemountingSettings | None = None,
    ) -> None:
        self.gyro_model = gyro_model
        self.cleaner = ImuCleaner(gyro_model)
        self.estimator = DisplacementEstimator(model, remounting=remounting)
        self.ekf = Ekf(settings or EkfSettings(), round(model.spec.window * SECOND))
        if gyro_model:
            self.ekf.expect_bias(self.cleaner.bias_sigma)
        self.predictions: list[Prediction] = []  # Those that the last sample completed.
        self._last_doubts = [""] * 3
        self._judged_at = 0
        self.windows = self.unfamiliar_windows = 0

    def run(self, stream: Iterable[Accepted]) -> Iterator[int]:
        """Yields each stamp for which `ekf.odometry()` has a pose."""
        guard = StreamGuard()  # The later nodes judge /imu/clean for themselves.
        for clean in self.cleaner.run(stream):
            for accepted in guard.push(clean.stamp, clean.sample):
                if not accepted.usable:
                    continue
                accepted = self.cleaner.shift.undone(accepted)
                self.ekf.push(accepted)
                self.predictions = self.estimator.push(accepted)
                for prediction in self.predictions:
                    self.ekf.fuse(prediction.displacement)
                    self.windows += 1
                    self.unfamiliar_windows += self.estimator.novelty > 1.0
                if not 0 <= accepted.stamp - self._judged_at < SECOND:
                    self._judged_at = accepted.stamp
                    self._note_doubts()
                if self.ekf.ready:
                    yield accepted.stamp

    def warnings(self) -> list[str]:
        """What the nodes' diagnostics would have said: the last doubt of each estimator."""
        self._note_doubts()
        return [doubt for doubt in (*self._last_doubts, self.estimator.doubt) if doubt]

    def _note_doubts(self) -> None:
        doubts = self.cleaner.doubt, self.cleaner.tracker.doubt, self.ekf.doubt
        self._last_doubts = [new or old for new, old in zip(doubts, self._last_doubts, strict=True)]
