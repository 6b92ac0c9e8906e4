"""`gyronet correct` and `attitude`: gyro_node's work, on a recording."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np

from gyronet_ros.cli.options import PATH, Input, settings_options
from gyronet_ros.files import refuse_overwriting
from gyronet_ros.gyro.cleaner import ImuCleaner
from gyronet_ros.gyro.series import AttitudeLog
from gyronet_ros.imu.stream import Accepted, StreamGuard, as_option
from gyronet_ros.models.backends import BackendSettings
from gyronet_ros.models.choice import ModelChoice
from gyronet_ros.recordings import bag_writer
from gyronet_ros.recordings.bags import BagRecording
from gyronet_ros.recordings.text_files import write_attitudes, write_imu_csv

logger = logging.getLogger(__name__)


@click.command()
@click.argument("source", metavar="RECORDING")
@click.option("-o", "--output", type=PATH, required=True, help="A .csv file, or a new ROS 2 bag")
@click.option("--track-bias", is_flag=True, help="Give /imu/attitude's rates, not /imu/clean's")
@click.option("--output-topic", help="In a bag, keep the raw IMU and add the clean one as this")
@settings_options("models", ModelChoice)
@settings_options("backend", BackendSettings)
@settings_options("reading", Input)
def correct(
    source: str,
    output: Path,
    track_bias: bool,
    output_topic: str | None,
    models: ModelChoice,
    backend: BackendSettings,
    reading: Input,
) -> None:
    """Clean a recording's IMU, as gyro_node would."""
    recording = reading.open(source)
    refuse_overwriting([output], [*recording.files(), *models.files()])
    cleaner, guard = ImuCleaner(models.load_gyro(backend)), StreamGuard(reading)
    warning = ""

    def clean(rows: Iterable[tuple[int, np.ndarray, Any]]) -> Iterator[Accepted]:
        nonlocal warning
        for accepted in cleaner.run(guard.run_rows(rows)):
            if track_bias:
                warning = cleaner.tracker.warning or warning
                accepted = accepted._replace(
                    sample=np.r_[cleaner.tracker.rates, accepted.sample[3:]]
                )
            yield accepted

    stream = clean((*row, None) for chunk in recording.chunks() for row in chunk)
    if output.suffix.lower() == ".csv":
        count = write_imu_csv(output, ((each.stamp, each.sample) for each in stream))
    elif isinstance(recording, BagRecording):
        count = bag_writer.copy_with_clean_imu(recording, output, output_topic, reading, clean)
    else:
        topic = output_topic or bag_writer.CLEAN_TOPIC
        count = bag_writer.write_imu_bag(output, topic, recording.imu_frame, stream)
    if not cleaner.corrector and not track_bias:
        logger.info("no gyro model, so the samples are checked but unchanged")
    if cleaner.recentred:
        logger.info("the gyro's bias is not the one that the model saw; the first rest's is used")
    warnings = [
        warning,
        cleaner.warning * (not track_bias),
        recording.sign_problem(reading.to_si[-1]),
    ]
    conclude(f"{count} samples", output, guard, warnings)


@click.command()
@click.argument("source", metavar="RECORDING")
@click.option("-o", "--output", type=PATH, required=True, help="A .csv file")
@settings_options("models", ModelChoice)
@settings_options("backend", BackendSettings)
@settings_options("reading", Input)
def attitude(
    source: str, output: Path, models: ModelChoice, backend: BackendSettings, reading: Input
) -> None:
    """Write a recording's orientation, its sigmas and its status, as gyro_node would give them."""
    recording = reading.open(source)
    refuse_overwriting([output], [*recording.files(), *models.files()])
    guard, sign_problem = StreamGuard(reading), recording.sign_problem(reading.to_si[-1])
    log = AttitudeLog(ImuCleaner(models.load_gyro(backend)), guard)
    attitudes = log.run(guard.run_leniently(recording.chunks()))
    if sign_problem:
        attitudes = (each._replace(ok=False) for each in attitudes)
    count = write_attitudes(output, attitudes)
    conclude(f"{count} attitudes", output, guard, [*log.findings.values(), sign_problem])


def conclude(written: str, output: Path, guard: StreamGuard, warnings: Iterable[str]) -> None:
    for problem in filter(None, [*warnings, *guard.problems()]):
        logger.warning("%s", as_option(problem))
    logger.info("wrote %s to %s", written, output)
