"""`gyronet train` and `gyronet adapt`."""

import logging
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
from gyronet_ros.gyro.series import is_own_imu
from gyronet_ros.models.backends import DEVICES
from gyronet_ros.models.choice import ModelChoice
from gyronet_ros.models.gyro import stored_accelerometer
from gyronet_ros.models.store import DISPLACEMENT, GYRO, ROLLING, model_folder
from gyronet_ros.recordings.referenced import Referenced
from gyronet_ros.training.config import config_file, data_set_of, find_recordings, load_config
from gyronet_ros.training.displacement.adaptation import adapt_displacement_part
from gyronet_ros.training.rolling.part import adapt_rolling_part

logger = logging.getLogger(__name__)


@click.command()
@click.argument("part", type=click.Choice([GYRO, DISPLACEMENT, ROLLING]))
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
    """Train one part of a model, and keep the others. The same command resumes it."""
    from gyronet_ros.training.parts import train_part, training_settings

    config = load_config(config_name)
    given = {"seed": seed, "steps": steps, **dict(map(_parsed, changes))}
    overrides = {name: value for name, value in given.items() if value is not None}
    settings = training_settings(part, config, overrides)
    paths = sources or find_recordings(config.recordings, data)
    held_out = [] if sources else find_recordings(config.validation, data)
    if not paths:
        raise SettingError("name the recordings to train on, or a --config that lists them")
    paths = [path for path in paths if path not in held_out]
    trained_on, paths = len(paths), [*paths, *held_out]
    opened = [reading.open(path) for path in paths]
    inputs = [*files_of(opened), *references, config_file(config_name)]
    refuse_overwriting([output / part], inputs)
    recordings = [
        each if sources else replace(each, data_set=data_set_of(path, data))
        for each, path in zip(reading.referenced(opened, references), paths, strict=True)
    ]
    words = ["train", part, *names(sources), *names(references, "--reference")]
    words += names([config_name] if config_name else [], "--config")
    words += [word for item in overrides.items() for word in ("--set", "{}={}".format(*item))]
    if part == DISPLACEMENT:
        recordings = _as_cleaned(recordings, output)
    split = recordings[:trained_on], recordings[trained_on:]
    unlike = find_recordings(config.not_rolling, data) if part == ROLLING else []
    others = [reading.open(path).imu() for path in unlike]
    card = train_part(*split, settings, config, command_line(words), output, device, others)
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
    """Fine-tune a model to your own motion, on recordings with a reference."""
    choice = ModelChoice(model)
    part = ROLLING if choice.offers_rolling and not choice.offers_displacement else DISPLACEMENT
    opened = [reading.open(source) for source in sources]
    inputs: list[Path | str] = [*files_of(opened), *references, *choice.files()]
    refuse_overwriting([output / part], inputs)
    recordings, folder = list(reading.referenced(opened, references)), model_folder(model, part)
    inherits = not real(output / GYRO).exists() and _gyro_fits(choice, recordings)
    recordings = _as_cleaned(recordings, folder if inherits else output)
    words = ["adapt", *names(sources), *names([model], "--model")]
    provenance = {
        "recordings": [recording.name for recording in recordings],
        "command": command_line([*words, *names(references, "--reference")]),
    }
    adapt_part = adapt_rolling_part if part == ROLLING else adapt_displacement_part
    adaptation = adapt_part(model, recordings, provenance, output)
    if inherits:
        with replacing(output / GYRO) as draft:
            shutil.copytree(folder / GYRO, draft)
    _show(adaptation, output / part)


def _gyro_fits(choice: ModelChoice, recordings: list[Referenced]) -> bool:
    """A gyro part belongs to one physical IMU."""
    if not (model := choice.load_gyro()):
        return False
    if all(is_own_imu(each.imu, model) for each in recordings):
        return True
    logger.info("the gyro part of %s is another IMU's, and is left out", choice.model)
    return False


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
