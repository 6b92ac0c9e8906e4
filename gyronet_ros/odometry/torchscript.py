"""NET1's TorchScript back end, for our files and upstream TLIO's."""

import numpy as np
import torch

from gyronet_ros.model_store import TORCHSCRIPT
from gyronet_ros.odometry.model import DisplacementModel
from gyronet_ros.torch_support import load_torchscript


class TorchScriptBackend:
    def __init__(self, model: DisplacementModel, device: str) -> None:
        path = model.part.verified(TORCHSCRIPT) if model.part else model.tlio_file
        assert path, "only a stored model has a TorchScript file"
        self.name = f"torchscript on {device}"
        self._network = load_torchscript(path, device)
        self._device = device

    def predict(self, window: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = torch.tensor(window.T[None].copy(), dtype=torch.float32, device=self._device)
        with torch.inference_mode(), torch.jit.optimized_execution(False):
            output = self._network(values)
        if isinstance(output, dict):
            output = output["pred"], output["pred_log_std"]
        displacement, log_sigma = (np.array(part.reshape(3).tolist()) for part in output)
        return displacement, log_sigma
