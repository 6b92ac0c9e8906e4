"""The public splits, and models trained on them that are kept between runs."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from gyronet_ros.models.store import CARD, model_folder
from gyronet_ros.recordings.formats import open_recording
from gyronet_ros.recordings.referenced import Referenced, load_referenced
from gyronet_ros.training.config import data_set_of, find_recordings, load_config
from gyronet_ros.training.parts import train_part, training_settings


@dataclass(frozen=True)
class Workbench:
    data: Path | None
    work: Path

    def recordings(self, patterns: Sequence[str]) -> list[Referenced]:
        return [
            _load(source, data_set_of(source, self.data))
            for source in find_recordings(patterns, self.data)
        ]

    def model(self, config_name: str, part: str, **overrides: Any) -> str:
        """The folder of a part trained by that config. The shipped one serves if it is the same."""
        config = load_config(config_name)
        settings = training_settings(part, config, overrides)
        changes = [f"{name}={value}" for name, value in overrides.items()]
        folder = self.work / "_".join([config_name, *changes])
        for candidate in (model_folder(config_name, part), folder):
            card = candidate / part / CARD
            stored = card.is_file() and json.loads(card.read_text())["settings"]
            if stored and settings.from_mapping(stored) == settings:
                return str(candidate)
        validation = self.recordings(config.validation)
        held_out = {recording.name for recording in validation}
        rest = [each for each in self.recordings(config.recordings) if each.name not in held_out]
        command = f"gyronet train {part} --config {config_name} --set {' --set '.join(changes)}"
        train_part(rest, validation, settings, config, command, folder)
        return str(folder)


@cache
def _load(source: str, data_set: str) -> Referenced:
    return replace(load_referenced(open_recording(source)), data_set=data_set)
