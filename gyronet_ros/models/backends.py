"""Where a network runs."""

from dataclasses import dataclass

from gyronet_ros.errors import SettingError
from gyronet_ros.settings import Settings, choice

BACKENDS = ("auto", "compiled", "torchscript")
DEVICES = ("cpu", "cuda")


@dataclass(frozen=True)
class BackendSettings(Settings):
    backend: str = choice("auto", BACKENDS, "compiled needs no torch; auto picks it on the CPU")
    device: str = choice("cpu", DEVICES, "cuda runs the TorchScript back end on the GPU")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.backend == "compiled" and self.device != "cpu":
            raise SettingError("the compiled back end runs on the CPU; use backend auto for cuda")

    @property
    def uses_torch(self) -> bool:
        return self.backend == "torchscript" or self.device != "cpu"
