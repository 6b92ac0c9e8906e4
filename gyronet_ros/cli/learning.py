"""`gyronet train` and `gyronet adapt`."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import yaml

from gyronet_ros.cli.options import (
    PATH,
    Input,
    data_option,
    files_of,
    references_option,
    settings_options,
)
from gyronet_ros.cli.provenance import command_line, names
from gyronet_ros.errors import SettingError
from gyronet_ros.evaluation.tables import Table
from gyronet_ros.files import real, refuse_overwriting, replacing
from gyronet_ros.models.backends import DEVICES
from gyronet_ros.models.choice import ModelChoice
from gyronet_ros.models.gyro import stored_accelerometer
from gyronet_ros.models.store import DISPLACEMENT, GYRO, model_folder
from gyronet_ros.recordings.referenced import Referenced
from gyronet_ros.training.config import config_file, find_recordings, load_config
from gyronet_ros.training.displacement.adaptation import adapt_displacement_part


@click.command()
@click.argument("part", type=click.Choice([GYRO, DISPLACEMENT]))
@click.argument("sources", metavar="[RECORDING]...", nargs=-1)
@click.option("-o", "--output", type=PATH, required=True, help="The model's folder")
@references_option
@click.option("--config", "config_name", help="A shipped config's name, or a YAML file")
@data_option
@click.option("--seed", type=int, help="Seed of everything random")
@click.option("--steps", type=int, help="Optimiser steps")
@click.option("--set", "changes", multiple=True, metavar="NAME=VALUE", help="Any other setting")
@click.option("--device", type=click.Choice(DEVICES), default="cpu")
@settings_options("reading", Input)
def train(
    part: str,
    sources: tuple[str, ...],
    output: Path,
    references: tuple[str, ...],
    config_name: str | None,
    data: Path | None,
    seed: int | None,
    steps: int | None,
    changes: tuple[str, ...],
    device: str,
    reading: Input,
) -> None:
    """Train one part of a model, and keep the other. The same command resumes it."""
    from gyronet_ros.training.parts import train_part, training_settings

    config = load_config(config_name)
    given = {"seed": seed, "steps": steps, **dict(map(_parsed, changes))}
    overrides = {name: value for name, value in given.items() if value is not None}
    settings = training_settings(part, config, overrides)
    paths = sources or find_recordings(config.recordings, data)
    held_out = [] if sources else find_recordings(config.validation, data)
    if not paths:
        raise SettingError("name the recordings to train on, or a --config that lists them")
    opened = [reading.open(path) for path in paths if path not in held_out]
    trained_on = len(opened)
    opened += [reading.open(path) for path in held_out]
    inputs = [*files_of(opened), *references, config_file(config_name)]
    refuse_overwriting([output / part], inputs)
    recordings = list(reading.referenced(opened, references))
    words = ["train", part, *names(sources), *names(references, "--reference")]
    words += names([config_name] if config_name else [], "--config")
    words += [word for item in overrides.items() for word in ("--set", "{}={}".format(*item))]
    if part == DISPLACEMENT:
        recordings = _as_cleaned(recordings, output)
    split = recordings[:trained_on], recordings[trained_on:]
    card = train_part(*split, settings, config, command_line(words), output, device)
    _show(card, output / part)


@click.command()
@click.argument("sources", metavar="RECORDING...", nargs=-1, required=True)
@click.option("--model", required=True, help="The model to start from: a shipped name or a folder")
@click.option("-o", "--output", type=PATH, required=True, help="The adapted model's folder")
@references_option
@settings_options("reading", Input)
def adapt(
    sources: tuple[str, ...], model: str, output: Path, references: tuple[str, ...], reading: Input
) -> None:
    """Fine-tune NET2 and the covariance to your own motion, on recordings with a reference."""
    folder = model_folder(model, DISPLACEMENT)
    opened = [reading.open(source) for source in sources]
    inputs: list[Path | str] = [*files_of(opened), *references, *ModelChoice(model).files()]
    refuse_overwriting([output / DISPLACEMENT], inputs)
    gyro_folder = output if real(output / GYRO).exists() else folder
    recordings = _as_cleaned(list(reading.referenced(opened, references)), gyro_folder)
    words = ["adapt", *names(sources), *names([model], "--model")]
    provenance = {
        "recordings": [recording.name for recording in recordings],
        "command": command_line([*words, *names(references, "--reference")]),
    }
    adaptation = adapt_displacement_part(model, recordings, provenance, output)
    if (folder / GYRO).is_dir() and not real(output / GYRO).exists():
        with replacing(output / GYRO) as draft:
            shutil.copytree(folder / GYRO, draft)
    _show(adaptation, output / DISPLACEMENT)


def _as_cleaned(recordings: list[Referenced], model: Path) -> list[Referenced]:
    """With the accelerometer as that model's `/imu/clean` has it."""
    if not (accelerometer := stored_accelerometer(model)):
        return recordings
    return [
        replace(each, imu=each.imu.with_accel(accelerometer.apply(each.imu.accel)))
        for each in recordings
    ]


def _parsed(change: str) -> tuple[str, Any]:
    name, equals, value = change.partition("=")
    try:
        if equals and value:
            return name.strip(), yaml.safe_load(value)
    except yaml.YAMLError:
        pass
    raise SettingError(f"--set takes NAME=VALUE, not {change!r}")


def _show(card: dict[str, Any], folder: Path) -> None:
    for metric, scores in card["scores"].items():
        click.echo(Table("Validation", [metric], {name: [x] for name, x in scores.items()}).text())
    click.echo(f"stored in {folder}: {card['content']}")
