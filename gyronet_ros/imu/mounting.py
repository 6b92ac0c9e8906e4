"""The IMU's pose on the frame that carries it."""

from dataclasses import dataclass, field

import numpy as np
from transforms3d.euler import euler2quat
from transforms3d.quaternions import quat2mat

from gyronet_ros.errors import SettingError

FORMS = "x y z roll pitch yaw (m and rad, as in URDF), or x y z qx qy qz qw"
FARTHEST = 1e8  # m: beyond any map of the Earth


@dataclass(frozen=True)
class Mounting:
    rotation_base_imu: np.ndarray = field(default_factory=lambda: np.eye(3))
    imu_in_base: np.ndarray = field(default_factory=lambda: np.zeros(3))  # m

    @classmethod
    def parse(cls, text: str) -> "Mounting":
        try:
            numbers = [float(word) for word in text.replace(",", " ").strip("[] ").split()]
        except ValueError:
            numbers = [np.nan]
        if len(numbers) not in (0, 6, 7) or not np.isfinite(numbers).all():
            raise SettingError(f"a mounting is {FORMS}, not {text!r}")
        if len(numbers) == 6:
            if np.abs(numbers[3:]).max() > 2 * np.pi + 0.01:
                raise SettingError(
                    f"a mounting's angles are in rad, and {text!r} looks like degrees"
                )
            numbers[3:] = np.roll(euler2quat(*numbers[3:], axes="sxyz"), -1)
        return cls.of(np.array(numbers)) if numbers else cls()

    @classmethod
    def of(cls, pose: np.ndarray) -> "Mounting":
        """From x y z qx qy qz qw: the IMU's pose in the base frame."""
        if not (np.abs(pose) < FARTHEST).all():
            raise SettingError(f"the pose {pose.tolist()} is out of range")
        if abs(np.linalg.norm(pose[3:]) - 1) > 0.02:
            raise SettingError(f"the quaternion {pose[3:].tolist()} is not of length 1")
        return cls.unchecked(pose)

    @classmethod
    def unchecked(cls, pose: np.ndarray) -> "Mounting":
        return cls(quat2mat(np.roll(pose[3:], 1)), pose[:3].copy())

    def inverse(self) -> "Mounting":
        return Mounting(self.rotation_base_imu.T.copy(), -self.imu_in_base @ self.rotation_base_imu)

    def then(self, outer: "Mounting") -> "Mounting":
        """The same pose, in the frame in which `outer` gives this one's base."""
        rotation = outer.rotation_base_imu
        return Mounting(
            rotation @ self.rotation_base_imu, rotation @ self.imu_in_base + outer.imu_in_base
        )
