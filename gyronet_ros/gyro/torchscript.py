"""Gyro-Net's TorchScript back end."""

import numpy as np
import torch

from gyronet_ros.gyro.model import GyroModel
from gyronet_ros.model_store import TORCHSCRIPT
from gyronet_ros.torch_support import load_torchscript


class TorchScriptBackend:
    def __init__(self, model: GyroModel, device: str) -> None:
        assert model.part, "only a stored model has a TorchScript file"
        self.name = f"torchscript on {device}"
        self._network = load_torchscript(model.part.verified(TORCHSCRIPT), device)
        self._device = device

    def step(self, sample: np.ndarray, gain: float, count: int) -> np.ndarray:
        values = torch.tensor([*sample.tolist(), gain], dtype=torch.float32, device=self._device)
        # The optimising executor would stall a live stream whenever it meets a new branch.
        with torch.inference_mode(), torch.jit.optimized_execution(False):
            output = self._network.step(values[:6], values[6:], count == 0)
        return np.array(output.tolist())
