"""`gyronet calibrate`."""

import logging
from pathlib import Path

import click

from gyronet_ros.cli.options import PATH, Input, files_of, settings_options
from gyronet_ros.cli.provenance import command_line, names
from gyronet_ros.errors import RecordingError
from gyronet_ros.files import check_replaceable, refuse_overwriting
from gyronet_ros.imu.stream import StreamGuard, as_option
from gyronet_ros.models.store import GYRO
from gyronet_ros.recordings.base import Recording
from gyronet_ros.training.calibration.advice import advice
from gyronet_ros.training.calibration.kalibr import check_writable, write_intrinsics
from gyronet_ros.training.calibration.part import calibrated, check_calibratable, store_calibration
from gyronet_ros.training.calibration.stretches import Stretch, stretches_of
from gyronet_ros.training.config import TrainingConfig

logger = logging.getLogger(__name__)

PLOT = "calibration.png"
MAX_SAMPLES, MAX_SECONDS = 2_000_000, 3600.0  # of all the recordings together


@click.command()
@click.argument("sources", metavar="RECORDING...", nargs=-1, required=True)
@click.option("-o", "--output", type=PATH, required=True, help="The model's folder")
@click.option("--kalibr", type=PATH, help="Write the matrices here too, for an OpenVINS IMU chain")
@settings_options("reading", Input)
def calibrate(sources: tuple[str, ...], output: Path, kalibr: Path | None, reading: Input) -> None:
    """Find both sensors' scales, misalignments and biases from an IMU turned by hand."""
    from gyronet_ros.evaluation.plots import save_figure
    from gyronet_ros.training.calibration import report

    opened = [reading.open(source) for source in sources]
    refuse_overwriting([output / GYRO, output / PLOT, kalibr], files_of(opened))
    check_calibratable(output)
    check_replaceable(output / PLOT)
    if kalibr:
        check_writable(kalibr, output / GYRO)
    stretches = _stretches(opened, reading)
    found = calibrated(stretches)
    command = command_line(["calibrate", *names(sources)])
    provenance = TrainingConfig().provenance([each.name for each in opened], command)
    store_calibration(found, stretches, provenance, output)
    save_figure(report.figure(found, stretches), output / PLOT)
    if kalibr:
        write_intrinsics(kalibr, found.values)
    click.echo("\n".join(table.text() for table in report.tables(found)))
    click.echo(f"stored in {output / GYRO}: {found.content}; plotted in {output / PLOT}")
    if more := advice(found):
        click.echo(f"To do better, add a recording in which you {more}.")


def _stretches(recordings: list[Recording], reading: Input) -> list[Stretch]:
    series, found = [each.imu(MAX_SAMPLES) for each in recordings], []
    seconds = sum(len(imu) / imu.rate for imu in series if imu.stamps[-1] > imu.stamps[0])
    if sum(map(len, series)) > MAX_SAMPLES or seconds > MAX_SECONDS:
        raise RecordingError(
            f"the recordings are over the limit of {MAX_SAMPLES:,} samples or "
            f"{MAX_SECONDS / 60:g} minutes; a few minutes are enough"
        )
    for index, (recording, imu) in enumerate(zip(recordings, series, strict=True)):
        guard = StreamGuard(reading)
        found += stretches_of(guard.run([imu]), index)
        sign_problem = as_option(recording.sign_problem(reading.to_si[-1]))
        if fault := guard.faults.get("disagreement") or sign_problem:
            raise RecordingError(f"{recording.name}: {fault}")
        for problem in guard.problems():
            logger.warning("%s: %s", recording.name, problem)
    return found
