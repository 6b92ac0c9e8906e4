"""The `gyronet` command."""

import logging
import sys

import click

from gyronet_ros import __version__
from gyronet_ros.cli.calibrating import calibrate
from gyronet_ros.cli.compiling import compile_ahead
from gyronet_ros.cli.learning import adapt, train
from gyronet_ros.cli.live import benchmark, demo
from gyronet_ros.cli.navigating import odometry
from gyronet_ros.cli.processing import attitude, correct
from gyronet_ros.cli.scoring import evaluate, inspect
from gyronet_ros.cli.study import study


@click.group(
    commands=[
        inspect,
        calibrate,
        correct,
        attitude,
        odometry,
        train,
        adapt,
        evaluate,
        benchmark,
        demo,
        study,
        compile_ahead,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__)
def gyronet() -> None:
    """Learned gyro correction and inertial odometry.

    A RECORDING is an ASL folder, an IMU .csv, a ROS 1 or ROS 2 bag, a PX4 .ulg, a TUM-VIE, TLIO
    or OxIOD sequence, or sim:SEED for a simulated flight.
    """


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("gyronet_ros").setLevel(logging.INFO)
    try:
        gyronet(prog_name="gyronet", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        raise KeyboardInterrupt from None
