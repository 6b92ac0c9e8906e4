"""Which model each part comes from."""

from dataclasses import dataclass
from pathlib import Path

from gyronet_ros.errors import ModelError
from gyronet_ros.gyro import model as gyro
from gyronet_ros.model_store import has_part, model_folder, shipped_names
from gyronet_ros.odometry import model as displacement
from gyronet_ros.settings import Settings, plain

NONE = "none"


@dataclass(frozen=True)
class ModelChoice(Settings):
    model: str = plain("", "A shipped name or a folder; sets both parts")
    gyro_model: str = plain("", "The gyro part alone; none leaves the gyro as it is")
    displacement_model: str = plain("", "The displacement part alone")

    def files(self) -> list[Path]:
        """What the models are read from."""
        names = (self.model, self.gyro_model, self.displacement_model)
        found = []
        for path in (model_folder(name, "*") for name in names if name.lower() not in ("", NONE)):
            folder = path.parent if path.is_file() else path
            found += [path / gyro.PART, path / displacement.PART, *folder.glob("*.pt")]
            found += [path] if path.is_file() else []
            found.append(folder / displacement.TLIO_PARAMETERS)
        return found

    def load_gyro(self) -> gyro.GyroModel | None:
        """None unless one is asked for: a gyro model belongs to one physical IMU."""
        name = self.gyro_model or self.model
        if name.lower() in ("", NONE):
            return None
        if not self.gyro_model and not has_part(name, gyro.PART) and _has_displacement(name):
            return None
        return gyro.load_gyro_model(name)

    @property
    def offers_displacement(self) -> bool:
        if self.displacement_model:
            return self.displacement_model.lower() != NONE
        return self.model.lower() not in ("", NONE) and _has_displacement(self.model)

    def load_displacement(self) -> displacement.DisplacementModel:
        name = self.displacement_model or self.model
        if name.lower() in ("", NONE):
            names = ", ".join(shipped_names(displacement.PART))
            raise ModelError(f"odometry needs a model: set model to a folder, or one of {names}")
        return displacement.load_displacement_model(name)


def _has_displacement(name: str) -> bool:
    return displacement.is_from_tlio(name) or has_part(name, displacement.PART)
