"""`gyronet compile`."""

import click

from gyronet_ros.displacement.estimator import DisplacementEstimator
from gyronet_ros.ekf.rehearsal import rehearse_cleaner, rehearse_ekf, rehearse_estimator
from gyronet_ros.ekf.rolling_network import RollingNetwork
from gyronet_ros.ekf.settings import EkfSettings
from gyronet_ros.gyro.cleaner import ImuCleaner
from gyronet_ros.models.displacement import load_displacement_model
from gyronet_ros.models.gyro import load_gyro_model
from gyronet_ros.models.store import DISPLACEMENT, shipped_names


@click.command("compile")
def compile_ahead() -> None:
    """Compile all that the nodes run, for any model, so that their first start is quick."""
    click.echo("1 of 3: gyro_node", err=True)
    for model in (None, load_gyro_model("demo")):
        rehearse_cleaner(ImuCleaner(model))
    click.echo("2 of 3: displacement_node", err=True)
    for name in shipped_names(DISPLACEMENT):
        rehearse_estimator(DisplacementEstimator(load_displacement_model(name)))
    click.echo("3 of 3: ekf_node", err=True)
    for rolling in (None, RollingNetwork.untrained()):
        rehearse_ekf(EkfSettings(), rolling)
    click.echo("compiled; run this again after an upgrade")
