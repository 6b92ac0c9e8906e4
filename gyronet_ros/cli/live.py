"""`gyronet demo` and `gyronet benchmark`. They import ROS only once they need it."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from gyronet_ros.bench import commands, offline
from gyronet_ros.bench.outage import Outage
from gyronet_ros.cli.options import PATH, Input, references_option
from gyronet_ros.ekf.geodesy import LocalPlane
from gyronet_ros.errors import RecordingError
from gyronet_ros.evaluation.error_series import ErrorSeries
from gyronet_ros.evaluation.gyro_evaluation import ATTITUDE, CLEAN, RAW, gyro_tables, score_gyro
from gyronet_ros.evaluation.outages import reference_aid
from gyronet_ros.evaluation.tables import Table
from gyronet_ros.files import refuse_overwriting
from gyronet_ros.imu.stream import StreamGuard, longest_run
from gyronet_ros.models.backends import DEVICES
from gyronet_ros.models.choice import ModelChoice
from gyronet_ros.recordings.aids import read_aid

PARTS = ("sample", "commands", "nodes", "offline", "high-rate", "soak")


@click.command()
@click.argument("source", metavar="[RECORDING]", required=False)
@click.option("--model", help="Default: euroc for a recording, demo for the simulated flight")
@click.option("--topic", default="", help="The IMU's topic, in a bag that has several")
@references_option
@click.option("--aid", type=PATH, help="A VIO's poses, as a table; default: the reference")
@click.option("--rate", type=click.FloatRange(0.1, 20), default=3.0, help="Speed of the replay")
@click.option("-o", "--output", type=PATH, default="demo_output", help="The folder for the plot")
def demo(
    source: str | None,
    model: str | None,
    topic: str,
    references: tuple[str, ...],
    aid: Path | None,
    rate: float,
    output: Path,
) -> None:
    """Replay a recording through the real nodes, on loopback, and take their aid away for 10 s."""
    from gyronet_ros.bench.demo import replay_through_nodes
    from gyronet_ros.evaluation.plots import flight_figure, save_figure

    model, source = model or ("euroc" if source else "demo"), source or "sim:0"
    reading = Input(topic=topic)
    opened = reading.open(source)
    refuse_overwriting([output / "demo.png"], [*opened.files(), *references, aid])
    scored = bool(references or opened.reference())
    recording = next(reading.referenced([opened], references)) if scored else None
    raw = recording.imu if recording else longest_run(StreamGuard().run([opened.imu()]))
    readings = (
        read_aid(aid, LocalPlane())
        if aid
        else list(reference_aid(recording).readings)
        if recording
        else []
    )
    outage = Outage.amid(readings) if readings else None
    with TemporaryDirectory() as folder:
        table = outage.write(readings, Path(folder, "aid.tum")) if outage else None
        published = replay_through_nodes(source, topic, model, rate, len(raw), table)
    for line in published.log.splitlines():
        if "[INFO]" not in line and "nothing on" not in line and "waiting for" not in line:
            click.echo(line, err=True)
    click.echo(
        f"{opened.name}: {len(published.clean)} of {len(raw)} samples came out on /imu/clean\n"
    )
    gyro, paths = None, {"/odom": published.odometry[:, :3]}
    bridging = outage.covers(published.stamps) if outage else None
    if recording:
        streams = {RAW: raw, CLEAN: published.clean, ATTITUDE: published.attitude}
        if not all(len(each) for each in streams.values()):
            raise RecordingError(f"gyro_node withheld its output: {published.log}")
        rates = {
            name: np.column_stack(
                [np.interp(raw.stamps, each.stamps, axis) for axis in each.gyro.T]
            )
            for name, each in streams.items()
        }
        gyro = score_gyro(recording, rates, {})
        click.echo(gyro_tables([gyro])[0].text())
        assert outage
        reference = recording.truth[recording.known]
        series = ErrorSeries.of(published.stamps, published.odometry, reference, bridging)
        paths, bridging, scores = outage.scored(
            series, published.odometry[reference.at(published.stamps)[1]]
        )
        click.echo(scores.text())
    else:
        click.echo("the recording has no ground truth, so the trajectory is plotted but not scored")
    save_figure(flight_figure(opened.name, gyro, paths, bridging), output / "demo.png")
    click.echo(f"plot: {output / 'demo.png'}")


@click.command()
@click.argument("parts", metavar=f"[{'|'.join(PARTS)}]...", type=click.Choice(PARTS), nargs=-1)
@click.option(
    "--model", default="demo", help="The input is simulated, so demo is the one that fits"
)
@click.option("--seconds", type=click.FloatRange(1, 86_400), help="Data in each measurement")
@click.option("--device", type=click.Choice(DEVICES), default="cpu", help="For `sample`")
def benchmark(parts: tuple[str, ...], model: str, seconds: float | None, device: str) -> None:
    """Measure speed, as ratios within one run. Without a part: sample, commands and nodes."""

    def tables(part: str) -> Iterator[Table]:
        choice = ModelChoice(model)
        if part == "sample":
            yield offline.sample_table(model, device)
        elif part == "commands":
            choice.load_displacement()  # A wrong name is told here, and not by a subprocess.
            yield commands.command_table(model, seconds or 600)
            yield commands.tracker_table()
        elif part == "offline":
            hours = (seconds or 1200) / 3600
            yield offline.long_run_table(choice.load_gyro(), choice.load_displacement(), hours)
        else:
            from gyronet_ros.bench import live

            if part == "nodes":
                yield from live.node_tables(model, seconds or 20)
            elif part == "high-rate":
                yield from live.high_rate_tables(model, seconds or 60)
            else:
                yield live.soak_table(model, seconds or 1200)

    for part in parts or PARTS[:3]:
        for table in tables(part):
            click.echo(table.text())
