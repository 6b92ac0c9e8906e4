"""The TorchScript back ends. Only this module of a running node imports torch."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch

from gyronet_ros.errors import ModelError, SettingError

warnings.filterwarnings("ignore", message=r"`torch\.jit\.\w+` is deprecated")


def checked_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise SettingError(f"device is cuda, but torch {torch.__version__} finds no GPU; use cpu")
    # TF32 keeps three digits, which would make a GPU's output differ from the CPU's.
    torch.backends.cudnn.allow_tf32 = False
    return torch.device(name)


def load_torchscript(path: Path, device: str) -> Any:
    target = checked_device(device)
    torch.set_num_threads(1)  # On one sample, more threads only spin.
    try:
        return torch.jit.load(str(path), map_location=target).eval()
    except RuntimeError as error:
        reason = str(error).strip().splitlines()[0]
        raise ModelError(f"torch {torch.__version__} can't load {path}: {reason}") from error


class _Scripted:
    def __init__(self, path: Path, device: str) -> None:
        self.name = f"torchscript on {device}"
        self._network = load_torchscript(path, device)
        self._device = device


class ScriptedGyroNet(_Scripted):
    def step(self, sample: np.ndarray, gain: float, count: int) -> np.ndarray:
        values = torch.tensor([*sample.tolist(), gain], dtype=torch.float32, device=self._device)
        # The optimising executor would stall a live stream whenever it meets a new branch.
        with torch.inference_mode(), torch.jit.optimized_execution(False):
            output = self._network.step(values[:6], values[6:], count == 0)
        return np.array(output.tolist())


class ScriptedResNet(_Scripted):
    """Ours, or upstream TLIO's."""

    def predict(self, window: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = torch.tensor(window.T[None].copy(), dtype=torch.float32, device=self._device)
        with torch.inference_mode(), torch.jit.optimized_execution(False):
            output = self._network(values)
        if isinstance(output, dict):
            output = output["pred"], output["pred_log_std"]
        # resnet_seq gives the displacement up to each row; the last is the whole window's.
        last = (part[..., -1] if part.dim() == 3 else part for part in output)
        displacement, log_sigma = (np.array(part.reshape(3).tolist()) for part in last)
        return displacement, log_sigma
