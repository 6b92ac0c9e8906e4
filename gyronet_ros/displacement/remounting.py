"""A body-frame model on an IMU whose axes are swapped or flipped from those it was trained on."""

import numpy as np
from scipy.spatial.transform import Rotation

KEEP_WITHIN = np.cos(np.radians(18.0))
MEMORY = 2400  # updates: two minutes
_AXIS_SWAPS = Rotation.create_group("O").as_matrix().round()


class Remounting:
    """Picks, of the 24 ways to swap axes, the one that puts the usual up where the model has it."""

    def __init__(self, usual_up: np.ndarray) -> None:
        self._usual_up = usual_up
        self._up, self._count = np.zeros(3), 0
        self.rotation_model_imu = np.eye(3)

    def observe(self, up: np.ndarray) -> None:
        self._count = min(self._count + 1, MEMORY)
        self._up += (up - self._up) / self._count
        direction = self._up / (np.linalg.norm(self._up) + 1e-12)
        if self._usual_up @ direction > KEEP_WITHIN:
            self.rotation_model_imu = np.eye(3)
        elif (
            self._usual_up @ self.rotation_model_imu @ direction < KEEP_WITHIN or self._count < 200
        ):
            fits = _AXIS_SWAPS @ direction @ self._usual_up
            # A vehicle that merely leans far fits no swap well, and keeps its axes.
            swapped = fits.max() > np.cos(np.radians(10.0))
            self.rotation_model_imu = (
                _AXIS_SWAPS[fits.argmax()] if swapped else self.rotation_model_imu
            )
