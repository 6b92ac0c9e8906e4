"""`gyronet correct` and `gyronet odometry`: the nodes' work, on a recording."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np

from gyronet_ros.cli.options import PATH, Input, settings_options
from gyronet_ros.ekf.filter import WARM_UP
from gyronet_ros.ekf.odometer import Odometer
from gyronet_ros.ekf.settings import EkfSettings
from gyronet_ros.errors import RecordingError
from gyronet_ros.files import refuse_overwriting
from gyronet_ros.gyro.cleaner import ImuCleaner
from gyronet_ros.imu.stream import Accepted, StreamGuard
from gyronet_ros.models.backends import BackendSettings
from gyronet_ros.models.choice import ModelChoice
from gyronet_ros.recordings import bag_writer
from gyronet_ros.recordings.bags import BagRecording
from gyronet_ros.recordings.text_files import write_imu_csv, write_tum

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

    def clean(rows: Iterable[tuple[int, np.ndarray, Any]]) -> Iterator[Accepted]:
        for accepted in cleaner.run(guard.run_rows(rows)):
            if track_bias:
                accepted = accepted._replace(sample=np.r_[cleaner.rates, accepted.sample[3:]])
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
    if cleaner.doubt and not track_bias:
        logger.warning("%s", cleaner.doubt)
    _conclude(f"{count} samples", output, guard)


@click.command()
@click.argument("source", metavar="RECORDING")
@click.option("-o", "--output", type=PATH, required=True, help="The trajectory, as a TUM file")
@click.option("--imu-yaml", type=PATH, help="The IMU's noise, in Kalibr's format")
@settings_options("models", ModelChoice)
@settings_options("backend", BackendSettings)
@settings_options("reading", Input)
def odometry(
    source: str,
    output: Path,
    imu_yaml: Path | None,
    models: ModelChoice,
    backend: BackendSettings,
    reading: Input,
) -> None:
    """Estimate a recording's trajectory from its IMU alone, as the three nodes would."""
    recording = reading.open(source)
    refuse_overwriting([output], [*recording.files(), *models.files(), imu_yaml])
    settings = EkfSettings().with_kalibr(imu_yaml) if imu_yaml else EkfSettings()
    model, guard = models.load_displacement(backend), StreamGuard(reading)
    odometer = Odometer(models.load_gyro(backend), model, settings)

    def poses() -> Iterator[tuple[int, np.ndarray]]:
        found = False
        for stamp in odometer.run(guard.run(recording.chunks())):
            found = True
            yield stamp, odometer.ekf.odometry()[:7]
        if not found:
            raise RecordingError(
                f"{source} ends within the {WARM_UP / 1e9:g} s that the start takes"
            )

    count = write_tum(output, poses())
    for warning in odometer.warnings():
        logger.warning("%s", warning)
    _conclude(f"{count} poses", output, guard)


def _conclude(written: str, output: Path, guard: StreamGuard) -> None:
    if guard.summary():
        logger.warning("%s", guard.summary())
    logger.info("wrote %s to %s", written, output)
