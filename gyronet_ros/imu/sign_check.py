"""An accelerometer that reports -g looks like an IMU upside down. Only outside knowledge tells."""

from collections.abc import Sequence

import numpy as np

from gyronet_ros.imu.rotations import length

OPPOSED, MEMORY, FEWEST = -0.7, 20, 3  # The mean cosine; over how many looks; and at least.
ADVICE = "if its driver reports -g at rest, set accel_sign to reversed"


class SignCheck:
    def __init__(self, source: str) -> None:
        self._source, self._agreement, self._looks = source, 0.0, 0

    @property
    def problem(self) -> str:
        if self._looks < FEWEST or self._agreement > OPPOSED:
            return ""
        return f"by the accelerometer the IMU is upside down, against {self._source}; {ADVICE}"

    def observe(self, up: np.ndarray, force: np.ndarray) -> None:
        """Both in the IMU's frame."""
        if 0.0 < (size := length(up) * length(force)) < np.inf:
            self._looks = min(self._looks + 1, MEMORY)
            self._agreement += (float(up @ force) / size - self._agreement) / self._looks

    def observe_message(
        self, quaternion: Sequence[float], variance: float, force: np.ndarray
    ) -> None:
        """From an Imu's own orientation, unless that is marked unknown or was never filled in."""
        x, y, z, w = quaternion
        if variance > 0 or (variance == 0 and (x or y or z)):
            up = 2 * (x * z - w * y), 2 * (y * z + w * x), w * w + z * z - x * x - y * y
            self.observe(np.array(up), force)
