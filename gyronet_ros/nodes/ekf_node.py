"""imu/clean and imu/displacement in; odom and TF out."""

import math
from pathlib import Path

import numpy as np
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import PoseWithCovarianceStamped, Vector3
from nav_msgs.msg import Odometry

from gyronet_ros.displacement.measurement import UPDATE_PERIOD, Displacement
from gyronet_ros.ekf.filter import UNAIDED, Ekf
from gyronet_ros.ekf.rehearsal import rehearse_ekf
from gyronet_ros.ekf.settings import EkfSettings
from gyronet_ros.errors import SettingError
from gyronet_ros.imu.mounting import Mounting
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.imu.sign_check import SignCheck
from gyronet_ros.imu.stream import Accepted, Continuity
from gyronet_ros.imu.tracker import TrackerSettings
from gyronet_ros.nodes import wire
from gyronet_ros.nodes.clean_shift import ShiftListener
from gyronet_ros.nodes.ekf_views import EkfViews
from gyronet_ros.nodes.health import Finding, error, warning
from gyronet_ros.nodes.imu_node import ImuNode
from gyronet_ros.nodes.parameters import InputSettings, OutputSettings
from gyronet_ros.nodes.runtime import INPUT, LATCHED, OUTPUT, run_node
from gyronet_ros.nodes.tf_link import TfLink

OWN_FRAME = "gyronet_imu"
MAX_WINDOW = 4 * SECOND
POSITION_AND_YAW = [0, 1, 2, 5]
UNKNOWN_VARIANCE = np.array([1e6, 1e6, 1e6, 10.0])  # m^2 and rad^2: a kilometre, half a turn


class EkfNode(ImuNode):
    def __init__(self) -> None:
        super().__init__("ekf_node")
        # TF is shared by all namespaces, so each stack needs frames of its own.
        prefix = f"{self.get_namespace().strip('/')}/".lstrip("/")
        self._output = output = self.declare(OutputSettings, odom_frame=f"{prefix}odom")
        settings = self.declare(EkfSettings)
        settings = settings.with_kalibr(Path(output.imu_yaml)) if output.imu_yaml else settings
        child = output.base_frame or prefix + OWN_FRAME
        if output.odom_frame in ("", child):
            raise SettingError("odom_frame must be set, and differ from base_frame")
        if output.mounting and not output.base_frame:
            raise SettingError("mounting needs base_frame, the frame in which it is given")
        self._tracking = self.declare(TrackerSettings)
        rehearse_ekf(settings)
        self._ekf = Ekf(settings, round(output.window * SECOND) or SECOND, self._tracking)
        self._ekf.mounting = Mounting.parse(output.mounting)
        self._mounted = bool(output.mounting or not output.base_frame)
        self._frames = (output.odom_frame.encode(), child.encode())
        self._window_problem, self._pose_problem = "", ""
        self._bias_sigma: np.ndarray | None = None
        self._heard: int | None = None  # The filter's stamp at the last displacement.
        self._wanted_pose: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None

        self._tf = TfLink(self, output.odom_frame, child, output.publish_tf, not self._mounted)
        self._views = EkfViews(self, output)
        self._odom = self.create_publisher(Odometry, "odom", OUTPUT)
        self._displacements = self.create_subscription(
            PoseWithCovarianceStamped, "imu/displacement", self._on_displacement, INPUT, raw=True
        )
        self.create_subscription(Duration, "imu/displacement_window", self._on_window, LATCHED)
        self.create_subscription(Vector3, "imu/clean_bias_sigma", self._on_bias_sigma, LATCHED)
        self.create_subscription(PoseWithCovarianceStamped, "set_pose", self._on_set_pose, 1)
        self._shifts, self._sign_check = ShiftListener(self), SignCheck("its mounting")
        self.listen("imu/clean", InputSettings())

    def estimate(self, accepted: Accepted) -> None:
        ekf = self._ekf
        if accepted.continuity is Continuity.START:
            self._heard = None
            self._views.clear()
        ekf.push(self._shifts.shift.undone(accepted))
        if not (ekf.ready and self._mounted):
            return
        if self._wanted_pose:
            ekf.set_pose(*self._wanted_pose)
            self._wanted_pose = None
            self._views.clear()
        odometry = ekf.odometry()
        if not math.isfinite(odometry.sum()):
            self.get_logger().error("the filter has diverged, and starts afresh")
            self.reset()
            return
        numbers = odometry.tobytes()
        self._odom.publish(wire.stamped(accepted.stamp, self._frames, numbers))
        if ekf.aided:
            self._tf.publish(accepted.stamp, numbers[: 7 * 8])
        self._views.show(ekf, odometry)

    def tick(self) -> None:
        self._tf.tick()
        if not self._mounted:
            frame = self.frame.decode(errors="replace").lstrip("/")
            found = Mounting() if frame == self._output.base_frame else self._tf.mounting(frame)
            if found:
                self._ekf.mounting, self._mounted = found, True
                if self._ekf.ready:
                    self._ekf.set_pose(np.zeros(3), np.eye(3))
        elif self._output.base_frame and self._ekf.ready:
            up = self._ekf.mounting.rotation_base_imu[2]
            self._sign_check.observe(up, self._ekf.tracker.window.mean[3:])
        super().tick()

    def findings(self) -> list[Finding]:
        ekf = self._ekf
        found = [error(self._window_problem), error(self._tf.conflict), warning(self._pose_problem)]
        if not ekf.ready:
            return found
        if not self._mounted:
            frames = f"{self._output.base_frame} to {self.frame.decode(errors='replace')!r}"
            found.append(error(f"no odometry: TF has no transform from {frames}; or set mounting"))
        silent = self._heard is None or ekf.stamp - self._heard > UNAIDED // 2
        if silent:
            found.append(warning(f"nothing on {self._displacements.topic_name}"))
        if not ekf.aided:
            found.append(
                error("no usable displacements: the pose is running away, and TF is withheld")
            )
        return [*found, warning(ekf.doubt), warning(self._sign_check.problem)]

    def values(self) -> dict[str, object]:
        counts = ("fused", "at rest", "gliding", "rejected", "late", "invalid", "lock-out")
        return {
            "ready": self._ekf.ready,
            "at_rest": self._ekf.at_rest,
            "window_s": self._ekf.window / SECOND,
            **{f"displacements {name}": self._ekf.counts[name] for name in counts},
        }

    def _on_displacement(self, data: bytes) -> None:
        self._heard = self._ekf.stamp
        if not self._window_problem:
            self._ekf.fuse(Displacement(*wire.read_displacement(data), np.eye(3)))

    def _on_window(self, message: Duration) -> None:
        window, old = wire.stamp_of(message), self._ekf
        self._window_problem = ""
        if window == old.window:
            return
        if self._output.window or window % UPDATE_PERIOD or not 0 < window <= MAX_WINDOW:
            self._window_problem = (
                f"displacements are ignored: their window is {window / SECOND:g} s, and the "
                f"filter's is {old.window / SECOND:g} s; set window to 0 to follow theirs"
            )
            return
        self.get_logger().info(
            f"the displacements' window is {window / SECOND:g} s; starting with it"
        )
        self._ekf = Ekf(old.settings, window, self._tracking)
        self._ekf.mounting = old.mounting
        if self._bias_sigma is not None:
            self._ekf.expect_bias(self._bias_sigma)
        self.reset()

    def _on_bias_sigma(self, message: Vector3) -> None:
        sigma = np.array([message.x, message.y, message.z])
        if ((sigma > 1e-7) & (sigma < 1.0)).all():
            self._bias_sigma = sigma
            self._ekf.expect_bias(sigma)

    def _on_set_pose(self, message: PoseWithCovarianceStamped) -> None:
        try:
            if message.header.frame_id.lstrip("/") not in ("", self._output.odom_frame):
                raise SettingError(f"its frame must be {self._output.odom_frame}")
            known = _position_and_heading(np.reshape(message.pose.covariance, (6, 6)))
            pose = Mounting.of(wire.pose_numbers(message.pose.pose))
        except SettingError as problem:
            self._pose_problem = f"the last set_pose was ignored: {problem}"
            return
        self._pose_problem = ""
        self._wanted_pose = pose.imu_in_base, pose.rotation_base_imu, known


def _position_and_heading(covariance: np.ndarray) -> np.ndarray:
    """Their covariance, with an infinite variance for what the sender calls unknown."""
    known = covariance[POSITION_AND_YAW][:, POSITION_AND_YAW]
    unknown = known.diagonal() >= UNKNOWN_VARIANCE
    known[unknown], known[:, unknown] = 0.0, 0.0
    if (
        not (np.abs(known) < UNKNOWN_VARIANCE[0]).all()
        or np.linalg.eigvalsh(known + known.T)[0] < 0
    ):
        raise SettingError("its covariance is not positive semi-definite")
    return known + np.diag(np.where(unknown, np.inf, 0.0))


def main() -> None:
    run_node(EkfNode)
