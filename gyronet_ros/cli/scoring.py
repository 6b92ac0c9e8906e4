"""`gyronet evaluate` and `gyronet inspect`."""

import logging
from pathlib import Path

import click

from gyronet_ros.cli.options import (
    PATH,
    Input,
    data_option,
    files_of,
    references_option,
    settings_options,
)
from gyronet_ros.ekf.odometer import Odometer
from gyronet_ros.errors import RecordingError, SettingError
from gyronet_ros.evaluation.gyro_evaluation import evaluate_gyro
from gyronet_ros.evaluation.inspection import inspect_recording, write_kalibr
from gyronet_ros.evaluation.odometry_evaluation import evaluate_odometry
from gyronet_ros.evaluation.report import Report
from gyronet_ros.files import refuse_overwriting, replacing
from gyronet_ros.models.backends import BackendSettings
from gyronet_ros.models.choice import ModelChoice
from gyronet_ros.recordings.bags import AmbiguousTopicError
from gyronet_ros.recordings.formats import open_recording
from gyronet_ros.training.config import config_file, find_recordings, load_config

logger = logging.getLogger(__name__)


@click.command()
@click.argument("sources", metavar="[RECORDING]...", nargs=-1)
@references_option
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
    test_split: str | None,
    data: Path | None,
    json_path: Path | None,
    html_path: Path | None,
    models: ModelChoice,
    backend: BackendSettings,
    reading: Input,
) -> None:
    """Score the gyro, and odometry if the model has that part, against a reference."""
    paths = [*sources, *find_recordings(load_config(test_split).test, data)]
    if not paths:
        raise SettingError("name the recordings to score, or a --test-split")
    opened = [reading.open(path) for path in paths]
    inputs = [*files_of(opened), *references, *models.files(), config_file(test_split)]
    refuse_overwriting([json_path, html_path], inputs)
    gyro_model = models.load_gyro(backend)
    model = models.load_displacement(backend) if models.offers_displacement else None
    report = Report(f"gyronet evaluate {models.model}".strip())
    report.folders = [
        Path(path).absolute().parent.name if Path(path).exists() else "simulated" for path in paths
    ]
    for recording in reading.referenced(opened, references):
        logger.info("scoring %s", recording.name)
        report.gyro.append(evaluate_gyro(recording, gyro_model))
        if model:
            recording.require_positions()
            odometer = Odometer(gyro_model, model)
            report.odometry.append(evaluate_odometry(recording, odometer))
    click.echo(report.text())
    for path, content in ((json_path, report.json), (html_path, report.html)):
        if path:
            with replacing(path) as draft:
                draft.write_text(content(), encoding="utf-8")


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
