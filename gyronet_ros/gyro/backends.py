"""Two ways to run one streamed step of Gyro-Net."""

from typing import Protocol

import numpy as np

from gyronet_ros.backend_settings import BackendSettings
from gyronet_ros.gyro import kernel
from gyronet_ros.gyro.model import GyroModel


class Backend(Protocol):
    name: str

    def step(self, sample: np.ndarray, gain: float, count: int) -> np.ndarray:
        """The network's output. `count` 0 restarts the windows, and `gain` 1 the pooling."""


class CompiledBackend:
    name = "compiled"

    def __init__(self, model: GyroModel) -> None:
        self._weights = kernel.pack(model.weights)
        self._cache = np.zeros(kernel.CACHE_SIZE, dtype=np.float32)
        self._output = np.zeros(3)

    def step(self, sample: np.ndarray, gain: float, count: int) -> np.ndarray:
        if gain == 1.0:  # Rounding would leave a trace of the last run in the pooled features.
            self._cache[:] = 0.0
        kernel.step(self._weights, self._cache, count, sample, gain, self._output)
        return self._output


def create_backend(model: GyroModel, settings: BackendSettings) -> Backend:
    if settings.uses_torch:
        from gyronet_ros.gyro.torchscript import TorchScriptBackend

        return TorchScriptBackend(model, settings.device)
    return CompiledBackend(model)
