"""`gyronet evaluate` and `gyronet inspect`."""

import logging
from functools import partial
from pathlib import Path

import click

from gyronet_ros.cli.options import (
    PATH,
    Input,
    aid_mountings_option,
    data_option,
    files_of,
    one_for_each,
    references_option,
    settings_options,
)
from gyronet_ros.ekf.geodesy import LocalPlane
from gyronet_ros.ekf.odometer import Odometer
from gyronet_ros.errors import RecordingError, SettingError
from gyronet_ros.evaluation.gyro_evaluation import evaluate_gyro
from gyronet_ros.evaluation.inspection import inspect_recording, write_kalibr
from gyronet_ros.evaluation.odometry_evaluation import evaluate_odometry
from gyronet_ros.evaluation.outages import evaluate_outages, reference_aid
from gyronet_ros.evaluation.report import Report
from gyronet_ros.files import refuse_overwriting, replacing
from gyronet_ros.models.backends import BackendSettings
from gyronet_ros.models.choice import ModelChoice
from gyronet_ros.models.vehicle import load_lesson
from gyronet_ros.recordings.aids import open_aid
from gyronet_ros.recordings.bags import AmbiguousTopicError
from gyronet_ros.recordings.formats import open_recording
from gyronet_ros.training.config import config_file, find_recordings, load_config

logger = logging.getLogger(__name__)


@click.command()
@click.argument("sources", metavar="[RECORDING]...", nargs=-1)
@references_option
@click.option(
    "--aid",
    "aid_names",
    multiple=True,
    metavar="FILE_OR_TOPIC",
    help="Whose outages are scored; once, or once for each recording. Default: the reference",
)
@aid_mountings_option
@click.option("--test-split", metavar="CONFIG", help="Score the test recordings of this config")
@data_option
@click.option("--json", "json_path", type=PATH, help="Write the scores here too")
@click.option("-o", "--html", "html_path", type=PATH, help="Write a report with plots here")
@settings_options("models", ModelChoice)
@settings_options("backend", BackendSettings)
@settings_options("reading", Input)
def evaluate(
    sources: tuple[str, ...],
    references: tuple[str, ...],
    aid_names: tuple[str, ...],
    aid_mountings: tuple[str, ...],
    test_split: str | None,
    data: Path | None,
    json_path: Path | None,
    html_path: Path | None,
    models: ModelChoice,
    backend: BackendSettings,
    reading: Input,
) -> None:
    """Score the gyro against a reference; and odometry and outages, given a model or an aid."""
    config = load_config(test_split)
    paths = [*sources, *find_recordings(config.test, data)]
    if not paths:
        raise SettingError("name the recordings to score, or a --test-split")
    opened = [reading.open(path) for path in paths]
    names = aid_names or ([] if sources else _present(config.test_aids, data))
    aids = one_for_each(names, len(paths), "--aid", "recording")
    mountings = one_for_each(aid_mountings, len(paths), "--aid-mounting", "recording")
    inputs = [*files_of(opened), *references, *aids, *models.files(), config_file(test_split)]
    refuse_overwriting([json_path, html_path], inputs)
    gyro_model = models.load_gyro(backend)
    model = models.load_displacement(backend) if models.offers_displacement else None
    report = Report(f"gyronet evaluate {models.model}".strip())
    lesson, rolling = load_lesson(models), models.load_rolling()
    odometer = partial(Odometer, gyro_model, model, rolling=rolling)
    each = zip(reading.referenced(opened, references), paths, opened, aids, mountings, strict=True)
    for recording, path, source, name, mounting in each:
        logger.info("scoring %s", recording.name)
        aid = open_aid(name, source, mounting, LocalPlane()) if name else None
        if not (aid or models.offers_odometry):
            recording.require_attitude()
        if not recording.own_attitude:
            report.gyro.append(evaluate_gyro(recording, gyro_model))
            folder = Path(path).absolute().parent.name
            report.folders.append(folder if Path(path).exists() else "simulated")
        if aid or models.offers_odometry:
            recording.require_positions()
            if model or rolling:
                report.odometry.append(evaluate_odometry(recording, odometer()))
            aided = odometer(aids=[aid or reference_aid(recording)], lesson=lesson)
            try:
                report.outages.append(evaluate_outages(recording, aided))
            except RecordingError as error:
                if aid:
                    raise
                logger.warning("%s", error)
    click.echo(report.text())
    for target, content in ((json_path, report.json), (html_path, report.html)):
        if target:
            with replacing(target) as draft:
                draft.write_text(content(), encoding="utf-8")


def _present(patterns: tuple[str, ...], data: Path | None) -> list[str]:
    """A config's aids. Without them the test split is still worth scoring."""
    try:
        return find_recordings(patterns, data)
    except SettingError as error:
        logger.warning("%s. The reference stands in for the aid", error)
        return []


@click.command()
@click.argument("source", metavar="RECORDING")
@click.option(
    "-o", "--output", type=PATH, help="Write a Kalibr imu.yaml here, and a plot beside it"
)
@settings_options("reading", Input)
def inspect(source: str, output: Path | None, reading: Input) -> None:
    """Tell what a recording holds and what is wrong with it; from a long rest, the IMU's noise."""
    try:
        recordings = [reading.open(source)]
    except AmbiguousTopicError as error:
        if output or reading.topic:
            raise
        recordings = [open_recording(source, each, reading.stamp_source) for each in error.topics]
    if output:
        refuse_overwriting([output, output.with_suffix(".png")], recordings[0].files())
    inspections = [inspect_recording(recording, reading) for recording in recordings]
    click.echo("\n\n".join(inspection.text() for inspection in inspections))
    if output:
        from gyronet_ros.evaluation.plots import allan_figure, save_figure

        (found,) = inspections
        if not found.allan:
            raise RecordingError(f"no {output.name}: the noise {found.facts['noise']}")
        save_figure(allan_figure(found.allan), output.with_suffix(".png"))
        write_kalibr(output, found.allan, found.rate)
        logger.info("wrote %s and %s", output, output.with_suffix(".png"))
