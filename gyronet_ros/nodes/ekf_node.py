"""imu/clean, imu/displacement and any aids in; odom and TF out."""

import math
from pathlib import Path

import numpy as np
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import PoseWithCovarianceStamped, Vector3
from nav_msgs.msg import Odometry
from std_msgs.msg import Float64
from std_srvs.srv import Trigger

from gyronet_ros.displacement.measurement import UPDATE_PERIOD, Displacement
from gyronet_ros.ekf import status
from gyronet_ros.ekf.filter import UNHELD, Ekf
from gyronet_ros.ekf.navigator import Navigator
from gyronet_ros.ekf.reading import AidSource, Reading
from gyronet_ros.ekf.rehearsal import rehearse_ekf
from gyronet_ros.ekf.settings import EkfSettings
from gyronet_ros.errors import GyronetError, SettingError
from gyronet_ros.imu.mounting import Mounting
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.imu.sign_check import SignCheck
from gyronet_ros.imu.stream import Accepted, Continuity
from gyronet_ros.imu.tracker import TrackerSettings
from gyronet_ros.models.choice import ModelChoice
from gyronet_ros.models.vehicle import check_savable, load_lesson, save_lesson
from gyronet_ros.nodes import wire
from gyronet_ros.nodes.aid_inputs import AidInputs
from gyronet_ros.nodes.clean_shift import ShiftListener
from gyronet_ros.nodes.ekf_views import EkfViews
from gyronet_ros.nodes.health import Finding, error, notice, warning
from gyronet_ros.nodes.imu_node import ImuNode
from gyronet_ros.nodes.map_output import MapOutput
from gyronet_ros.nodes.parameters import AidSettings, InputSettings, OutputSettings
from gyronet_ros.nodes.runtime import INPUT, LATCHED, OUTPUT, run_nodes
from gyronet_ros.nodes.set_pose import PoseRequests
from gyronet_ros.nodes.tf_link import TfLink

OWN_FRAME = "gyronet_imu"
BESIDE_AN_AID = "odometry/filtered"  # The output, where `odom` is an aid.
DISPLACEMENTS = "imu/displacement"
MAX_WINDOW = 4 * SECOND


class EkfNode(ImuNode):
    def __init__(self, in_memory: bool = False, hears_displacements: bool = True) -> None:
        super().__init__("ekf_node")
        # TF is shared by all namespaces, so each stack needs frames of its own.
        prefix = f"{self.get_namespace().strip('/')}/".lstrip("/")
        self._output = output = self.declare(OutputSettings, odom_frame=f"{prefix}odom")
        settings = self.declare(EkfSettings)
        self._settings = (
            settings.with_kalibr(Path(output.imu_yaml)) if output.imu_yaml else settings
        )
        child = output.base_frame or prefix + OWN_FRAME
        if output.odom_frame in ("", child):
            raise SettingError("odom_frame must be set, and differ from base_frame")
        if output.mounting and not output.base_frame:
            raise SettingError("mounting needs base_frame, the frame in which it is given")
        self._tracking, self._models = self.declare(TrackerSettings), self.declare(ModelChoice)
        aiding = self.declare(AidSettings)
        if aiding.aids and aiding.map_frame in ("", child, output.odom_frame):
            raise SettingError("map_frame must be set, and differ from odom_frame and base_frame")
        self._aids, self._lesson = (
            AidInputs(self, aiding, self._on_reading),
            load_lesson(self._models),
        )
        self._sources = [AidSource(each.topic) for each in self._aids.inputs]
        self._described: dict[int, object] = {}
        self._rolling = self._models.load_rolling()
        rehearse_ekf(self._settings, self._rolling)
        self._told: dict[str, object] = {"mount": Mounting.parse(output.mounting)}
        window = output.window or (self._lesson.window if self._lesson else 1.0)
        self._start_filter(round(window * SECOND))
        self._mounted = bool(output.mounting or not output.base_frame)
        self._frames = (output.odom_frame.encode(), child.encode())
        self._window_problem = ""
        self._needs_displacements = not (self._sources or self._lesson or self._rolling)
        self._heard: int | None = None  # The filter's stamp at the last displacement.

        self._tf = TfLink(self, output.odom_frame, child, output.publish_tf, not self._mounted)
        self._views, self._requests = EkfViews(self, output), PoseRequests(self, output.odom_frame)
        self._map = MapOutput(self, aiding.map_frame, output, child, bool(self._sources))
        self._odom = self.create_publisher(Odometry, self._odom_topic(), OUTPUT)
        if hears_displacements:  # Else they come through `fuse`.
            self.create_subscription(
                PoseWithCovarianceStamped, DISPLACEMENTS, self._on_displacement, INPUT, raw=True
            )
        self.create_subscription(Duration, "imu/displacement_window", self._on_window, LATCHED)
        self.create_subscription(Float64, "imu/displacement_offset_sigma", self._on_offset, LATCHED)
        self.create_subscription(Vector3, "imu/clean_bias_sigma", self._on_bias_sigma, LATCHED)
        self._save_to = aiding.save_model
        if self._save_to:
            check_savable(Path(self._save_to), self._models)
        self.create_service(Trigger, "~/save_model", self._on_save)
        self._shifts, self._sign_check = ShiftListener(self), SignCheck("its mounting")
        self.listen("imu/clean", InputSettings(), in_memory)

    def fuse(self, displacement: Displacement) -> None:
        self._heard = self._navigator.ekf.stamp
        if not self._window_problem:
            self._navigator.fuse(displacement)

    def estimate(self, accepted: Accepted) -> None:
        if accepted.continuity is Continuity.START:
            self._heard = None
            self._views.clear()
        ekf, accepted = self._navigator.ekf, self._shifts.shift.undone(accepted)
        odometry = ekf.foresee(accepted) if self._mounted and not self._requests.waiting else None
        if odometry is not None and not self._publish(accepted.stamp, odometry):
            return
        self._navigator.push(accepted)
        ekf = self._navigator.ekf
        if not (ekf.ready and self._mounted):
            return
        if odometry is None:
            if wanted := self._requests.take():
                self._navigator.set_pose(*wanted)
                self._views.clear()
            odometry = ekf.odometry()
            if not self._publish(accepted.stamp, odometry):
                return
        self._map.show(ekf, odometry)
        self._views.show(ekf, odometry)

    def tick(self) -> None:
        self._tf.tick()
        self._aids.discover()
        self._map.tick()
        ekf = self._navigator.ekf
        if not self._mounted:
            frame = self._imu_frame
            found = Mounting() if frame == self._output.base_frame else self._tf.mounting(frame)
            if found:
                self._tell("mount", found)
                self._mounted = True
                if ekf.ready:
                    self._navigator.set_pose(np.zeros(3), np.eye(3))
        elif self._output.base_frame and ekf.ready:
            up = ekf.mounting.rotation_base_imu[2]
            self._sign_check.observe(up, ekf.tracker.window.mean[3:])
        super().tick()

    def findings(self) -> list[Finding]:
        ekf = self._navigator.ekf
        found = [error(self._window_problem), error(self._tf.conflict)]
        found += [warning(self._requests.problem), *(error(x.problem) for x in self._aids.inputs)]
        if not ekf.ready:
            return found
        if not self._mounted:
            frames = f"{self._output.base_frame} to {self._imu_frame!r}"
            found.append(error(f"no odometry: TF has no transform from {frames}; or set mounting"))
        silent = self._heard is None or ekf.stamp - self._heard > UNHELD // 2
        if silent and self._needs_displacements:
            found.append(warning(f"nothing on {self.resolve_topic_name(DISPLACEMENTS)}"))
        mode, summary = status.mode(ekf), status.summary(ekf, self._navigator.by_law)
        if mode is status.Mode.LOST:
            found.append(error(f"{summary}, and TF is withheld"))
        else:
            found.append(warning(summary) if mode is status.Mode.BRIDGING else notice(summary))
        warnings = [
            *status.aid_problems(ekf),
            ekf.warning,
            ekf.remounted.warning,
            self._sign_check.problem,
        ]
        return [*found, *map(warning, warnings), warning(self._map.conflict)]

    def values(self) -> dict[str, object]:
        ekf, law = self._navigator.ekf, self._navigator.learner.law
        counts = ("fused", "at rest", "gliding", "rejected", "late", "invalid", "lock-out")
        mode = status.mode(ekf)
        values: dict[str, object] = {
            "ready": ekf.ready,
            "mode": mode.value,
            "bridging_s": f"{status.seconds_unaided(ekf) * (mode is not status.Mode.AIDED):.1f}",
            "unconfirmed_m": f"{ekf.second_opinion.position_spread.trace() ** 0.5:.1f}",
            "at_rest": ekf.at_rest,
            "window_s": ekf.window / SECOND,
            "vehicle_law": f"{law.error_variance**0.5:.2f} m" if law.predicts_well else "none",
            **{f"displacements {name}": ekf.counts[name] for name in counts},
        }
        if ekf.rolling:
            values |= status.rolling_values(ekf.rolling)
        for channel in ekf.aiding.channels:
            values |= {
                f"{channel.source.name} {x}": y for x, y in status.aid_values(channel).items()
            }
        if datum := self._aids.plane.datum:
            values["datum"] = "{:.9f} {:.9f} {:.3f}".format(*datum)
        return values

    @property
    def _imu_frame(self) -> str:
        return self.frame.decode(errors="replace").lstrip("/")

    def _publish(self, stamp: int, odometry: np.ndarray) -> bool:
        """Whether it was fit for that."""
        if not math.isfinite(sum(odometry.tolist())):
            self.get_logger().error("the filter has diverged, and starts afresh")
            self.reset()
            return False
        numbers, ekf = odometry.tobytes(), self._navigator.ekf
        self._odom.publish(wire.stamped(stamp, self._frames, numbers))
        if ekf.held or status.mode(ekf) is not status.Mode.LOST:
            self._tf.publish(stamp, numbers[: 7 * 8])
        return True

    def _odom_topic(self) -> str:
        aids = {source.name for source in self._sources}
        topic = BESIDE_AN_AID if self.resolve_topic_name("odom") in aids else "odom"
        for own in {self.resolve_topic_name(x) for x in (topic, MapOutput.TOPIC)} & aids:
            raise SettingError(f"{own} is this node's own output, and can't be an aid; remap it")
        if topic != "odom":
            self.get_logger().info(f"odom is an aid, so the odometry goes to {topic}")
        return topic

    def _start_filter(self, window: int) -> None:
        ekf = Ekf(self._settings, window, self._tracking, self._sources, self._rolling)
        self._navigator = Navigator(ekf, self._lesson)
        for method, argument in self._told.items():
            self._navigator.call(method, argument)

    def _tell(self, method: str, argument: object) -> None:
        """A filter with another window is told it too."""
        self._told[method] = argument
        self._navigator.call(method, argument)

    def _on_reading(self, index: int, reading: Reading) -> None:
        if not (self._mounted and self._received):
            return
        tree, mounting = self._tf.static, self._navigator.ekf.mounting
        known = self._aids.inputs[index].frames, self.frame, tree.revision
        if self._described.get(index) != known:
            self._described[index] = known
            base = self._output.base_frame, mounting
            source = self._aids.source(index, self._imu_frame, base, tree)
            if not source.same_as(self._sources[index]):
                self._sources[index] = source
                self._navigator.call("describe_aid", index, source)
        self._navigator.aid(index, reading)

    def _on_displacement(self, data: bytes) -> None:
        self.fuse(Displacement(*wire.read_displacement(data), np.eye(3)))

    def _on_window(self, message: Duration) -> None:
        window, own = wire.stamp_of(message), self._navigator.ekf.window
        self._window_problem, self._needs_displacements = "", True
        if window == own:
            return
        if self._output.window or window % UPDATE_PERIOD or not 0 < window <= MAX_WINDOW:
            self._window_problem = (
                f"displacements are ignored: their window is {window / SECOND:g} s, and the "
                f"filter's is {own / SECOND:g} s; set window to 0 to follow theirs"
            )
            return
        self.get_logger().info(
            f"the displacements' window is {window / SECOND:g} s; starting with it"
        )
        self._start_filter(window)
        self.reset()

    def _on_offset(self, message: Float64) -> None:
        if 0.0 <= message.data < 1e3:
            self._tell("expect_offset", message.data)

    def _on_bias_sigma(self, message: Vector3) -> None:
        sigma = np.array([message.x, message.y, message.z])
        if ((sigma > 1e-7) & (sigma < 1.0)).all():
            self._tell("expect_bias", sigma)

    def _on_save(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        try:
            if not self._save_to:
                raise SettingError("start the node with save_model set to a folder")
            save_lesson(self._navigator.learner.lesson, Path(self._save_to), self._models)
            response.success, response.message = True, f"stored in {self._save_to}"
        except GyronetError as problem:
            response.success, response.message = False, str(problem)
        return response


def main() -> None:
    run_nodes(lambda: [EkfNode()])
