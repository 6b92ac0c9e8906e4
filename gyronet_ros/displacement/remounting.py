"""A body-frame model on an IMU whose axes are swapped or flipped from those it was trained on."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from gyronet_ros.imu.mounting import Mounting
from gyronet_ros.imu.rotations import length
from gyronet_ros.settings import Settings, plain

KEEP_WITHIN, FITS_WITHIN = np.cos(np.radians(18.0)), np.cos(np.radians(10.0))
MEMORY, SETTLED = 2400, 200  # updates: two minutes, and ten seconds
_UNTURNED = np.eye(3)
_AXIS_SWAPS = Rotation.create_group("O").as_matrix().round()


@dataclass(frozen=True)
class RemountingSettings(Settings):
    remounting: str = plain(
        "", "The IMU's pose in the frame of the model's training IMU, written as mounting is"
    )


class Remounting:
    """Unless told, picks of the 24 ways to swap axes one that puts up where the model has it.

    Gravity can't tell forward from backward, so a pick is never made in silence.
    """

    def __init__(self, usual_up: np.ndarray, settings: RemountingSettings | None = None) -> None:
        given = settings.remounting if settings else ""
        self._usual_up, self._given = usual_up, bool(given)
        self._up, self._count = np.zeros(3), 0
        self.rotation_model_imu = Mounting.parse(given).rotation_base_imu
        self.guessed = self.ambiguous = False

    @property
    def warning(self) -> str:
        if not self.guessed:
            return ""
        guess = "forward is unknown" if self.ambiguous else "its axes are taken to be swapped"
        return f"the IMU is mounted otherwise than in training, and {guess}; set remounting"

    def observe(self, up: np.ndarray) -> None:
        if self._given:
            return
        self._count = min(self._count + 1, MEMORY)
        self._up += (up - self._up) / self._count
        direction = self._up / (length(self._up) + 1e-12)
        if self._usual_up @ direction > KEEP_WITHIN:
            self.rotation_model_imu, self.guessed, self.ambiguous = _UNTURNED, False, False
        elif (
            self._usual_up @ self.rotation_model_imu @ direction < KEEP_WITHIN
            or self._count < SETTLED
        ):
            fits = _AXIS_SWAPS @ direction @ self._usual_up
            # A vehicle that merely leans far fits no swap well, and keeps its axes.
            if fits.max() > FITS_WITHIN:
                self.rotation_model_imu = _AXIS_SWAPS[fits.argmax()]
                self.guessed, self.ambiguous = True, (fits > KEEP_WITHIN).sum() > 1
