"""`gyronet odometry`: the three nodes' work, on a recording."""

import logging
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

from gyronet_ros.cli.options import (
    PATH,
    Input,
    aid_mountings_option,
    one_for_each,
    settings_options,
)
from gyronet_ros.cli.processing import conclude
from gyronet_ros.displacement.remounting import RemountingSettings
from gyronet_ros.ekf.filter import WARM_UP, Ekf
from gyronet_ros.ekf.geodesy import LocalPlane
from gyronet_ros.ekf.map_frame import best_odometry, map_pose
from gyronet_ros.ekf.odometer import Odometer
from gyronet_ros.ekf.reading import MOST_AIDS
from gyronet_ros.ekf.settings import EkfSettings
from gyronet_ros.errors import RecordingError, SettingError
from gyronet_ros.files import refuse_overwriting
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.imu.stream import Accepted, StreamGuard
from gyronet_ros.models.backends import BackendSettings
from gyronet_ros.models.choice import ModelChoice, no_displacement_model
from gyronet_ros.models.store import VEHICLE
from gyronet_ros.models.vehicle import check_savable, load_lesson, save_lesson
from gyronet_ros.recordings.aids import open_aid
from gyronet_ros.recordings.text_files import write_tum

logger = logging.getLogger(__name__)


@click.command()
@click.argument("source", metavar="RECORDING")
@click.option("-o", "--output", type=PATH, required=True, help="The trajectory, as a TUM file")
@click.option(
    "--aid",
    "aid_names",
    multiple=True,
    metavar="FILE_OR_TOPIC",
    help="Poses, twists or positions to follow while they are good; any number of times",
)
@aid_mountings_option
@click.option("--datum", default="", help="GNSS' origin, 'lat lon alt'; else the first fix")
@click.option("--save-model", type=PATH, help="Store what the aids have taught in this folder")
@click.option("--global", "with_steps", is_flag=True, help="Give odometry/global, which steps")
@click.option("--imu-yaml", type=PATH, help="The IMU's noise, in Kalibr's format")
@settings_options("remounting", RemountingSettings)
@settings_options("models", ModelChoice)
@settings_options("backend", BackendSettings)
@settings_options("reading", Input)
def odometry(
    source: str,
    output: Path,
    aid_names: tuple[str, ...],
    aid_mountings: tuple[str, ...],
    datum: str,
    save_model: Path | None,
    with_steps: bool,
    imu_yaml: Path | None,
    remounting: RemountingSettings,
    models: ModelChoice,
    backend: BackendSettings,
    reading: Input,
) -> None:
    """Estimate a recording's trajectory from its IMU and any aids, as the nodes would."""
    recording, plane, lesson = reading.open(source), LocalPlane(datum), load_lesson(models)
    inputs = [*recording.files(), *aid_names, imu_yaml]
    refuse_overwriting([output], [*inputs, *models.files()])
    if not (aid_names or models.offers_odometry):
        raise no_displacement_model()
    if len(aid_names) > MOST_AIDS or (save_model and not aid_names):
        raise SettingError(
            f"give --aid up to {MOST_AIDS} times, and for --save-model at least once"
        )
    if save_model:
        refuse_overwriting([output, save_model / VEHICLE], inputs)
        check_savable(save_model, models)
    mountings = one_for_each(aid_mountings, len(aid_names), "--aid-mounting", "aid")
    odometer = Odometer(
        models.load_gyro(backend),
        models.load_displacement(backend) if models.offers_displacement else None,
        EkfSettings().with_kalibr(imu_yaml) if imu_yaml else None,
        remounting,
        [open_aid(name, recording, x, plane) for name, x in zip(aid_names, mountings, strict=True)],
        lesson,
        models.load_rolling(),
    )
    guard = StreamGuard(reading)
    count = write_tum(output, _poses(odometer, guard.run(recording.chunks()), source, with_steps))
    if aid_names:
        logger.info("%s", odometer.journal.summary())
    if plane.datum:
        logger.info("the poses are east, north and up of the datum %.9f %.9f %.3f", *plane.datum)
    warnings = [*odometer.warnings(), recording.sign_problem(reading.to_si[-1])]
    conclude(f"{count} poses", output, guard, warnings)
    if save_model:
        save_lesson(odometer.navigator.learner.lesson, save_model, models)
        logger.info("stored the vehicle's law in %s", save_model)


def _poses(
    odometer: Odometer, stream: Iterator[Accepted], source: str, with_steps: bool
) -> Iterator[tuple[int, np.ndarray]]:
    """With an absolute aid they are in its frame, and begin with it."""
    absolute = any(each.source.absolute for each in odometer.ekf.aiding.channels)
    relative = best_odometry if with_steps else Ekf.odometry
    for stamp in odometer.run(stream):
        pose = map_pose(odometer.ekf) if absolute else relative(odometer.ekf)[:7]
        if pose is not None:
            yield stamp, pose
    ekf = odometer.ekf
    if not odometer.has_been_ready:
        raise RecordingError(
            f"{source} ends within the {WARM_UP / SECOND:g} s that the start takes"
        )
    for channel in ekf.aiding.channels:
        if channel.source.name not in odometer.journal.heard:
            raise RecordingError(
                f"the aid {channel.source.name} has no usable reading within the IMU's time, which "
                f"ends at {ekf.stamp / SECOND:.3f} s; both must be on one clock"
            )
