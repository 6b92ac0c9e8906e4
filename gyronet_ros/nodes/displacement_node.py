"""imu/clean in; imu/displacement out, at 20 Hz."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from std_msgs.msg import Float64

from gyronet_ros.displacement.estimator import DisplacementEstimator
from gyronet_ros.displacement.measurement import Displacement, are_due
from gyronet_ros.displacement.remounting import RemountingSettings
from gyronet_ros.displacement.tuning import Tuner
from gyronet_ros.ekf.rehearsal import rehearse_estimator
from gyronet_ros.imu.mounting import Mounting
from gyronet_ros.imu.rotations import quaternion
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.imu.stream import Accepted, Continuity
from gyronet_ros.imu.tracker import TrackerSettings
from gyronet_ros.models.backends import BackendSettings
from gyronet_ros.models.choice import ModelChoice
from gyronet_ros.nodes import wire
from gyronet_ros.nodes.clean_shift import ShiftListener
from gyronet_ros.nodes.health import Finding, warning
from gyronet_ros.nodes.imu_node import ImuNode
from gyronet_ros.nodes.parameters import InputSettings, TuningSettings
from gyronet_ros.nodes.runtime import INPUT, LATCHED, OUTPUT, run_nodes

TURN_VARIANCE = 1e-4  # rad^2 over a window


class DisplacementNode(ImuNode):
    gathering = 0.025

    def __init__(self, in_memory: bool = False) -> None:
        """Beside other nodes it may turn out to have no model, and is then of no use."""
        super().__init__("displacement_node")
        self._choice, tuning = self.declare(ModelChoice), self.declare(TuningSettings)
        self.has_model = self._choice.offers_displacement
        if in_memory and not self.has_model:
            return
        model = self._choice.load_displacement(self.declare(BackendSettings))
        self._estimator = DisplacementEstimator(
            model, self.declare(TrackerSettings), self.declare(RemountingSettings)
        )
        rehearse_estimator(self._estimator)
        self._published = 0
        self._handed: list[Accepted] = []
        self._in_memory, self._restarts = in_memory, False
        self.on_displacement: Callable[[Displacement], None] = lambda _: None

        self._tuner = None
        if tuning.reference_topic:
            self._tuner = Tuner(self._estimator, Mounting.parse(tuning.reference_mounting))
            self._worker = ThreadPoolExecutor(max_workers=1)
            self._learning: Future[None] | None = None
            self.create_subscription(Odometry, tuning.reference_topic, self._on_reference, INPUT)
        self._publisher = self.create_publisher(
            PoseWithCovarianceStamped, "imu/displacement", OUTPUT
        )
        self._window = self.create_publisher(Duration, "imu/displacement_window", LATCHED)
        seconds, nanoseconds = divmod(round(model.spec.window * SECOND), SECOND)
        self._window.publish(Duration(sec=seconds, nanosec=nanoseconds))
        self._offset = self.create_publisher(Float64, "imu/displacement_offset_sigma", LATCHED)
        self._offset.publish(Float64(data=model.offset_sigma))
        self._shifts = ShiftListener(self)
        self.listen("imu/clean", InputSettings(), in_memory)

    def follow(self, leader: ImuNode, accepted: Accepted) -> None:
        """A sample that another node in this process has checked, since that is costly."""
        self.guard, self.frame = leader.guard, leader.frame
        if self._restarts and accepted.usable:
            accepted, self._restarts = accepted._replace(continuity=Continuity.START), False
        self._handed.append(accepted)

    def catch_up(self) -> None:
        """In a batch, once a displacement may be due."""
        if self._handed and are_due(self._stamp, self._handed[-1].stamp):
            self._heard_at, self._stamp = time.perf_counter(), self._handed[-1].stamp
            self._received += len(self._handed)
            for each in self._handed:
                if each.usable:
                    self.estimate(each)
            self._handed.clear()

    def reset(self) -> None:
        if self._in_memory:
            self._restarts = True
        else:
            super().reset()

    def estimate(self, accepted: Accepted) -> None:
        for prediction in self._estimator.push(self._shifts.shift.undone(accepted)):
            if self._publisher.get_subscription_count():
                self._publish(prediction.displacement)
            self.on_displacement(prediction.displacement)
            self._published += 1
            if self._tuner:
                self._tuner.add_prediction(prediction)

    def tick(self) -> None:
        if self._tuner and (self._learning is None or self._learning.done()):
            if self._learning:
                self._learning.result()
            self._learning = self._worker.submit(self._tuner.learn)
        super().tick()

    def findings(self) -> list[Finding]:
        return [warning(self._estimator.warning)] if self._published else []

    def values(self) -> dict[str, object]:
        return {
            "model": self._choice.displacement_model or self._choice.model,
            "backend": self._estimator.backend.name,
            "published": self._published,
            "novelty": f"{self._estimator.novelty:.2f}",
            "tuning_steps": self._tuner.learned if self._tuner else "off",
        }

    def _publish(self, displacement: Displacement) -> None:
        stamp, vector, covariance, turn = displacement
        spread = np.eye(6) * TURN_VARIANCE
        spread[:3, :3] = covariance
        numbers = np.concatenate((vector, quaternion(turn), spread.ravel())).tobytes()
        self._publisher.publish(wire.stamped(stamp, (self.frame + b"_window_start",), numbers))

    def _on_reference(self, message: Odometry) -> None:
        assert self._tuner
        self._tuner.add_pose(
            wire.stamp_of(message.header.stamp), wire.pose_numbers(message.pose.pose)
        )


def main() -> None:
    run_nodes(lambda: [DisplacementNode()])
