"""The IMU's pose on the frame that carries it."""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from gyronet_ros.errors import SettingError


@dataclass(frozen=True)
class Mounting:
    rotation_base_imu: np.ndarray = field(default_factory=lambda: np.eye(3))
    imu_in_base: np.ndarray = field(default_factory=lambda: np.zeros(3))  # m

    @classmethod
    def parse(cls, text: str) -> "Mounting":
        try:
            numbers = [float(word) for word in text.replace(",", " ").strip("[] ").split()]
        except ValueError:
            raise SettingError(f"a mounting is x y z qx qy qz qw, not {text!r}") from None
        return cls.of(np.array(numbers)) if numbers else cls()

    @classmethod
    def of(cls, pose: np.ndarray) -> "Mounting":
        """From x y z qx qy qz qw: the IMU's pose in the base frame."""
        if pose.shape != (7,) or not np.isfinite(pose).all():
            raise SettingError("a pose is seven numbers: x y z qx qy qz qw")
        if abs(np.linalg.norm(pose[3:]) - 1) > 0.02:
            raise SettingError(f"the quaternion {pose[3:].tolist()} is not of length 1")
        return cls(np.ascontiguousarray(Rotation.from_quat(pose[3:]).as_matrix()), pose[:3].copy())
