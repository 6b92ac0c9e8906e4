"""Which model each part comes from. The launch files ask too, and may have no numba."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from gyronet_ros.errors import ModelError
from gyronet_ros.models import tlio
from gyronet_ros.models.backends import BackendSettings
from gyronet_ros.models.store import (
    DISPLACEMENT,
    GYRO,
    PARTS,
    ROLLING,
    VEHICLE,
    has_part,
    model_folder,
    shipped_names,
)
from gyronet_ros.settings import Settings, plain

if TYPE_CHECKING:
    from gyronet_ros.displacement.model import DisplacementModel
    from gyronet_ros.ekf.rolling_network import RollingNetwork
    from gyronet_ros.gyro.model import GyroModel

NONE = "none"


@dataclass(frozen=True)
class ModelChoice(Settings):
    model: str = plain("", "A shipped name or a folder; sets all parts")
    gyro_model: str = plain("", "The gyro part alone; none leaves the gyro as it is")
    displacement_model: str = plain("", "The displacement part alone")

    def files(self) -> list[Path]:
        """What the models are read from."""
        found = []
        for name in filter(_is_named, (self.model, self.gyro_model, self.displacement_model)):
            path = model_folder(name, "*")
            found += [*(path / part for part in PARTS), *tlio.export_files(path)]
        return found

    @property
    def gyro_name(self) -> str:
        """Empty unless one is asked for: a gyro model belongs to one physical IMU."""
        name = self.gyro_model or self.model
        if not _is_named(name):
            return ""
        if (
            not self.gyro_model
            and not has_part(name, GYRO)
            and (_has_displacement(name) or self.offers_law or self.offers_rolling)
        ):
            return ""
        return name

    def load_gyro(self, backend: BackendSettings | None = None) -> "GyroModel | None":
        from gyronet_ros.models.gyro import load_gyro_model

        return load_gyro_model(name, backend) if (name := self.gyro_name) else None

    @property
    def offers_displacement(self) -> bool:
        if self.displacement_model:
            return _is_named(self.displacement_model)
        return _is_named(self.model) and _has_displacement(self.model)

    @property
    def offers_law(self) -> bool:
        return _is_named(self.model) and has_part(self.model, VEHICLE)

    @property
    def offers_rolling(self) -> bool:
        return _is_named(self.model) and has_part(self.model, ROLLING)

    @property
    def offers_odometry(self) -> bool:
        """With no aid."""
        return self.offers_displacement or self.offers_law or self.offers_rolling

    def load_rolling(self) -> "RollingNetwork | None":
        from gyronet_ros.models.rolling import load_rolling_network

        return load_rolling_network(self.model) if self.offers_rolling else None

    def parts(self) -> dict[str, str]:
        """The model that each of the trained parts comes from; empty for none."""
        displacement = (self.displacement_model or self.model) * self.offers_displacement
        rolling = self.model * self.offers_rolling
        return {GYRO: self.gyro_name, DISPLACEMENT: displacement, ROLLING: rolling}

    def load_displacement(self, backend: BackendSettings | None = None) -> "DisplacementModel":
        from gyronet_ros.models.displacement import load_displacement_model

        name = self.displacement_model or self.model
        if not _is_named(name):
            raise no_displacement_model()
        return load_displacement_model(name, backend)


def no_displacement_model() -> ModelError:
    names = ", ".join(sorted({*shipped_names(DISPLACEMENT), *shipped_names(ROLLING)}))
    return ModelError(f"odometry needs an aid or a model: set model to a folder, or one of {names}")


def _is_named(name: str) -> bool:
    return name.lower() not in ("", NONE)


def _has_displacement(name: str) -> bool:
    return tlio.is_export(model_folder(name, DISPLACEMENT)) or has_part(name, DISPLACEMENT)
