"""imu/raw in; imu/clean and imu/attitude out."""

import math
from operator import add

import numpy as np
from geometry_msgs.msg import Vector3
from sensor_msgs.msg import Imu

from gyronet_ros.ekf.rehearsal import rehearse_cleaner
from gyronet_ros.gyro.cleaner import CleanerSettings, ImuCleaner
from gyronet_ros.imu.rotations import quaternion
from gyronet_ros.imu.sign_check import SignCheck
from gyronet_ros.imu.stream import Accepted
from gyronet_ros.imu.tracker import TrackerSettings
from gyronet_ros.models.backends import BackendSettings
from gyronet_ros.models.choice import ModelChoice
from gyronet_ros.nodes import wire
from gyronet_ros.nodes.clean_shift import ShiftPublisher
from gyronet_ros.nodes.health import Finding, error, warning
from gyronet_ros.nodes.imu_node import ImuNode
from gyronet_ros.nodes.parameters import InputSettings
from gyronet_ros.nodes.runtime import LATCHED, OUTPUT, run_nodes

NOMINAL_RATE = 200.0  # Hz, for a rate's variance where the driver gives none


class GyroNode(ImuNode):
    def __init__(self) -> None:
        super().__init__("gyro_node")
        self._choice, reading = self.declare(ModelChoice), self.declare(InputSettings)
        self._settings, tracker = self.declare(CleanerSettings), self.declare(TrackerSettings)
        self._model = self._choice.load_gyro(self.declare(BackendSettings))
        self._cleaner = ImuCleaner(self._model, self._settings, tracker)
        rehearse_cleaner(self._cleaner)
        self._variance_scale = None if (reading.to_si == 1).all() else reading.to_si[::3] ** 2
        variance = tracker.gyro_noise_density**2 * NOMINAL_RATE
        self._rate_noise = (variance * np.eye(3)).ravel().tolist()
        self._clean = self.create_publisher(Imu, "imu/clean", OUTPUT)
        self._attitude = self.create_publisher(Imu, "imu/attitude", OUTPUT)
        self._bias_sigma = self.create_publisher(Vector3, "imu/clean_bias_sigma", LATCHED)
        if self._model:
            x, y, z = self._cleaner.bias_sigma.tolist()
            self._bias_sigma.publish(Vector3(x=x, y=y, z=z))
        self._shifts = ShiftPublisher(self)
        self._sign_check = SignCheck("its messages' own orientation")
        self._last: Accepted | None = None
        self._sent: list[float] | None = None  # Its numbers on imu/clean, if that is read.
        self.listen("imu/raw", reading)

    def pass_on(self, accepted: Accepted) -> np.ndarray:
        self._last, self._cleaned = accepted, self._cleaner.clean(accepted)
        self._sent = None
        if self._clean.get_subscription_count():
            self._sent = self._numbers(accepted)
            data = wire.IMU_NUMBERS.pack(*self._sent)
            self._clean.publish(wire.stamped(accepted.stamp, (self.frame,), data))
        return self._cleaned

    def estimate(self, accepted: Accepted) -> None:
        self._cleaner.track(accepted)
        self._shifts.announce(self._cleaner.shift)
        if not self._attitude.get_subscription_count():
            return
        numbers, tracker = self._sent or self._numbers(accepted), self._cleaner.tracker
        given = numbers[wire.GYRO_COVARIANCE]
        noise = given if given[0] > 0 else self._rate_noise
        rotation, covariance = tracker.orientation()
        numbers[wire.ORIENTATION] = quaternion(rotation)
        numbers[wire.ORIENTATION_COVARIANCE] = covariance.ravel().tolist()
        numbers[wire.GYRO] = tracker.rates.tolist()
        numbers[wire.GYRO_COVARIANCE] = list(
            map(add, noise, tracker.bias_covariance.ravel().tolist())
        )
        data = wire.IMU_NUMBERS.pack(*numbers)
        self._attitude.publish(wire.stamped(accepted.stamp, (self.frame,), data))

    def tick(self) -> None:
        if self._last:
            given, force = self._last.payload, self._last.sample[3:]
            variance = given[wire.ORIENTATION_COVARIANCE.start]
            self._sign_check.observe_message(given[wire.ORIENTATION], variance, force)
        super().tick()

    def findings(self) -> list[Finding]:
        if not self._last:  # The cleaner's state is still the rehearsal's.
            return []
        cleaner = self._cleaner
        wrong = (
            cleaner.wrong_model
            and f"{cleaner.wrong_model}. The correction is {self._model_state()}"
        )
        warnings = cleaner.warning, cleaner.tracker.warning, self._sign_check.problem
        return [error(wrong), *map(warning, warnings)]

    def values(self) -> dict[str, object]:
        corrector, tracker = self._cleaner.corrector, self._cleaner.tracker
        return {
            "model": self._choice.gyro_model or self._choice.model,
            "model_state": self._model_state(),
            "backend": corrector.backend.name if corrector and corrector.backend else "none",
            "resampling": bool(corrector and corrector.rate_matcher.resampling),
            "at_rest": tracker.at_rest,
            "tracked_bias_rad_s": " ".join(f"{value:.6f}" for value in tracker.bias),
        }

    def _model_state(self) -> str:
        if self._cleaner.wrong_model:
            return "held constant" if self._settings.on_wrong_model == "hold" else "disabled"
        if self._cleaner.recentred:
            return "recentred"
        return "applied" if self._model else "none"

    def _numbers(self, accepted: Accepted) -> list[float]:
        """Of its message on imu/clean."""
        numbers, sample = list(accepted.payload), self._cleaned.tolist()
        if self._variance_scale is not None or not math.isfinite(sum(numbers)):
            self._sanitise(numbers)
        numbers[wire.GYRO], numbers[wire.ACCEL] = sample[:3], sample[3:]
        return numbers

    def _sanitise(self, numbers: list[float]) -> None:
        """The fields that pass through: in SI units, and marked unknown where not finite."""
        if not all(map(math.isfinite, numbers[: wire.GYRO.start])):
            numbers[: wire.GYRO.start] = wire.NO_ORIENTATION
        scales = (1.0, 1.0) if self._variance_scale is None else self._variance_scale.tolist()
        for part, scale in zip((wire.GYRO_COVARIANCE, wire.ACCEL_COVARIANCE), scales, strict=True):
            if numbers[part.start] != -1.0:
                numbers[part] = [value * scale for value in numbers[part]]
            if not all(map(math.isfinite, numbers[part])):
                numbers[part] = [0.0] * 9


def main() -> None:
    run_nodes(lambda: [GyroNode()])
