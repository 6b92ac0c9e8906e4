"""Two ways to run NET1 on one window."""

from typing import Protocol

import numpy as np

from gyronet_ros.backend_settings import BackendSettings
from gyronet_ros.errors import ModelError
from gyronet_ros.odometry.model import DisplacementModel
from gyronet_ros.odometry.resnet_kernel import CompiledResNet


class Backend(Protocol):
    name: str

    def predict(self, window: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Displacement and log sigma for one (rows, channels) window."""


def create_backend(model: DisplacementModel, settings: BackendSettings) -> Backend:
    """Runs it once, so that a model that doesn't fit its card fails now and not in flight."""
    backend: Backend
    if model.tlio_file and settings.backend == "compiled":
        raise ModelError("a file from TLIO runs only on the torchscript back end")
    try:
        if settings.uses_torch or model.tlio_file:
            from gyronet_ros.odometry.torchscript import TorchScriptBackend

            backend = TorchScriptBackend(model, settings.device)
        else:
            backend = CompiledResNet(model.net1)
        backend.predict(np.zeros((model.spec.rows, model.spec.channels)))
    except (KeyError, IndexError, ValueError, TypeError, RuntimeError) as error:
        reason = str(error).strip().splitlines()[-1]
        raise ModelError(f"the displacement network doesn't fit its window: {reason}") from error
    return backend
