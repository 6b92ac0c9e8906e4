"""What Gyro-Net needs to run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gyronet_ros.gyro.kernel import CompiledGyroNet
from gyronet_ros.imu.tracker import BiasPrior


class Backend(Protocol):
    name: str

    def step(self, sample: np.ndarray, gain: float, count: int) -> np.ndarray:
        """The network's output. `count` 0 restarts the windows, and `gain` 1 the pooling."""


@dataclass(frozen=True)
class LinearCalibration:
    """corrected = matrix @ measured + offset"""

    matrix: np.ndarray
    offset: np.ndarray  # rad/s, the mean over recordings

    def apply(self, gyro: np.ndarray) -> np.ndarray:
        return gyro @ self.matrix.T + self.offset


@dataclass(frozen=True)
class GyroModel:
    weights: dict[str, np.ndarray]
    rate: float  # Hz
    pooling: float  # s of motion
    steadying: float  # s of motion
    bias_prior: BiasPrior
    fixed_calibration: LinearCalibration  # The baseline, fitted on the same recordings.
    matrix_on_clean: bool = True  # Else only /imu/attitude gets the learned matrix.
    create_backend: Callable[[Mapping[str, np.ndarray]], Backend] = CompiledGyroNet
