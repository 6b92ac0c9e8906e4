"""`gyronet study`."""

from importlib import import_module
from pathlib import Path

import click

from gyronet_ros.cli.options import PATH, data_option

STUDIES = ("platforms", "wheeled", "seeds", "gyro-paper", "connections", "rlio", "own-reference")


@click.command()
@click.argument("name", type=click.Choice(STUDIES))
@data_option
@click.option("--work", type=PATH, required=True, help="A folder for the models that it trains")
def study(name: str, data: Path | None, work: Path) -> None:
    """Train and score what one table of docs/results.md needs. The same command resumes it."""
    from gyronet_ros.evaluation.studies.workbench import Workbench

    module = import_module(f"gyronet_ros.evaluation.studies.{name.replace('-', '_')}")
    for table in module.tables(Workbench(data, work)):
        click.echo(table.text())
