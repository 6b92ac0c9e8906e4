"""A model's gyro part: the calibration of both sensors, and Gyro-Net if it has one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from gyronet_ros.gyro.kernel import CompiledGyroNet
from gyronet_ros.imu.grades import SensorPrior
from gyronet_ros.imu.tracker import BiasPrior

FIXED_SHAPES = {"calibration": (3, 3), "offset": (3,)}
FITTED_MATRIX = 0.001  # 1 sigma, of each entry that a reference has shown
# A matrix this near the identity gains a filter like OpenVINS nothing, and can hurt it in fast
# turns. It must earn its place on /imu/clean.
SLIGHT = 0.005
POOLING, SMOOTHING = 5.0, 120.0  # s of motion


def is_slight(matrix: np.ndarray) -> bool:
    return bool(np.abs(matrix - np.eye(3)).max() < SLIGHT)


class Backend(Protocol):
    name: str

    def step(self, sample: np.ndarray, gain: float, count: int) -> np.ndarray:
        """The network's output. `count` 0 restarts the windows, and `gain` 1 the pooling."""


@dataclass(frozen=True)
class LinearCalibration:
    """corrected = matrix @ measured + offset"""

    matrix: np.ndarray
    offset: np.ndarray  # rad/s or m/s^2, the mean over recordings

    @classmethod
    def neutral(cls) -> "LinearCalibration":
        return cls(np.eye(3), np.zeros(3))

    def apply(self, measured: np.ndarray) -> np.ndarray:
        return measured @ self.matrix.T + self.offset


@dataclass(frozen=True)
class GyroModel:
    weights: dict[str, np.ndarray]  # With no network, `calibration` and `offset` alone.
    rate: float  # Hz
    pooling: float  # s of motion
    smoothing: float  # s of motion
    bias_prior: BiasPrior
    fixed_calibration: LinearCalibration  # The baseline, fitted on the same recordings.
    matrix_on_clean: bool = True  # Else only /imu/attitude gets the learned matrix.
    offset_on_clean: bool = True  # Likewise.
    create_backend: Callable[[Mapping[str, np.ndarray]], Backend] = CompiledGyroNet
    accelerometer: LinearCalibration | None = None
    matrix_sigma: np.ndarray = field(default_factory=lambda: np.full((3, 3), FITTED_MATRIX))

    @classmethod
    def fixed(cls, gyro: LinearCalibration, prior: BiasPrior, rate: float) -> "GyroModel":
        weights = {"calibration": gyro.matrix, "offset": gyro.offset}
        return cls(weights, rate, POOLING, SMOOTHING, prior, gyro)

    @property
    def has_network(self) -> bool:
        return self.weights.keys() != FIXED_SHAPES.keys()

    @property
    def sensor_prior(self) -> SensorPrior:
        accel_bias = -self.accelerometer.offset if self.accelerometer else None
        return SensorPrior(self.weights["calibration"].astype(float), self.matrix_sigma, accel_bias)
