"""Training configs: which recordings, what to say of them in the card, and the settings."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gyronet_ros import __version__
from gyronet_ros.errors import SettingError
from gyronet_ros.files import read_yaml, shipped
from gyronet_ros.recordings.simulated import PREFIX
from gyronet_ros.settings import Settings, plain


@dataclass(frozen=True)
class TrainingConfig(Settings):
    imu: str = plain("not stated", "The physical IMU")
    motion: str = plain("not stated", "The vehicle or the kind of motion")
    data: str = plain("the user's own recordings", "The training data and its credit")
    terms: str = plain("not stated", "The terms of that data")
    recordings: tuple[str, ...] = plain((), "Paths or patterns below the data folder")
    validation: tuple[str, ...] = plain((), "Those of them that are held out in place of the folds")
    not_rolling: tuple[str, ...] = plain((), "Of other platforms, for the rolling part to tell")
    test: tuple[str, ...] = plain((), "What `evaluate --test-split` scores; never trained on")
    test_aids: tuple[str, ...] = plain((), "For each of those, the aid whose outages are scored")
    gyro: dict[str, Any] = plain({}, "Settings of the gyro part")
    displacement: dict[str, Any] = plain({}, "Settings of the displacement part")
    rolling: dict[str, Any] = plain({}, "Settings of the rolling part")

    def provenance(self, recordings: list[str], command: str) -> dict[str, Any]:
        """How a card opens."""
        return {
            "imu": self.imu,
            "motion": self.motion,
            "training_data": self.data,
            "terms": self.terms,
            "recordings": recordings,
            "command": command,
            "trained_with": f"gyronet_ros {__version__}",
        }


def find_recordings(patterns: Iterable[str], data_folder: Path | None) -> list[str]:
    sources = []
    for pattern in map(str, patterns):
        if pattern.startswith(PREFIX) or Path(pattern).is_absolute():
            sources.append(pattern)
        elif found := sorted((data_folder or Path()).glob(pattern)):
            sources += map(str, found)
        else:
            raise SettingError(f"no {pattern} in {data_folder or 'this folder'}; set --data")
    return sources


def data_set_of(source: str, data_folder: Path | None) -> str:
    """The folder just below the data folder; empty for a recording that lies elsewhere."""
    path, top = Path(source), data_folder or Path()
    return path.relative_to(top).parts[0] if top in path.parents else ""


def config_file(name: str | None) -> Path | None:
    """From a shipped config's name, or a path."""
    if name is None:
        return None
    known = {path.stem: path for path in (shipped("config") / "training").glob("*.yaml")}
    path = known.get(name, Path(name))
    if not path.is_file():
        raise SettingError(f"no config {name!r}: give a file, or one of {', '.join(sorted(known))}")
    return path


def load_config(name: str | None) -> TrainingConfig:
    """None gives the defaults."""
    path = config_file(name)
    return TrainingConfig.from_mapping(read_yaml(path)) if path else TrainingConfig()
