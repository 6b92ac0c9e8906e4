"""`ekf_node`'s set_pose topic."""

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.node import Node

from gyronet_ros.errors import SettingError
from gyronet_ros.imu.mounting import Mounting
from gyronet_ros.nodes import wire

POSITION_AND_YAW = [0, 1, 2, 5]
UNKNOWN_VARIANCE = np.array([1e6, 1e6, 1e6, 10.0])  # m^2 and rad^2: a kilometre, half a turn

Request = tuple[np.ndarray, np.ndarray, np.ndarray]  # As `Ekf.set_pose` takes it.


class PoseRequests:
    def __init__(self, node: Node, frame: str) -> None:
        self._frame, self.problem = frame, ""
        self._wanted: Request | None = None
        node.create_subscription(PoseWithCovarianceStamped, "set_pose", self._on_pose, 1)

    @property
    def waiting(self) -> bool:
        return self._wanted is not None

    def take(self) -> Request | None:
        wanted, self._wanted = self._wanted, None
        return wanted

    def _on_pose(self, message: PoseWithCovarianceStamped) -> None:
        try:
            if message.header.frame_id.lstrip("/") not in ("", self._frame):
                raise SettingError(f"its frame must be {self._frame}")
            known = _position_and_heading(np.reshape(message.pose.covariance, (6, 6)))
            pose = Mounting.of(wire.pose_numbers(message.pose.pose))
        except SettingError as problem:
            self.problem = f"the last set_pose was ignored: {problem}"
            return
        self.problem, self._wanted = "", (pose.imu_in_base, pose.rotation_base_imu, known)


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
