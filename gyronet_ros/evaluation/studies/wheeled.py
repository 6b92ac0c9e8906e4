"""`wheeled` after a brief aid and across GNSS outages; and robots with models of their own."""

from collections.abc import Iterator, Sequence

import numpy as np

from gyronet_ros.ekf.odometer import Odometer
from gyronet_ros.ekf.reading import AidSource, Kind, Reading, RecordedAid
from gyronet_ros.ekf.rolling_network import RollingNetwork
from gyronet_ros.errors import RecordingError
from gyronet_ros.evaluation import outages
from gyronet_ros.evaluation.studies import platforms
from gyronet_ros.evaluation.studies.workbench import Workbench
from gyronet_ros.evaluation.tables import Table
from gyronet_ros.evaluation.trajectory_metrics import Comparison
from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.imu.stream import StreamGuard
from gyronet_ros.models.choice import NONE, ModelChoice
from gyronet_ros.models.rolling import load_rolling_network
from gyronet_ros.models.store import DISPLACEMENT, ROLLING
from gyronet_ros.recordings.referenced import Referenced
from gyronet_ros.training.config import load_config
from gyronet_ros.training.displacement.part import train_displacement_part
from gyronet_ros.training.displacement.settings import DisplacementTraining
from gyronet_ros.training.rolling.part import adapt_rolling_part

AIDED_FOR = 10 * SECOND


def tables(bench: Workbench) -> Iterator[Table]:
    config, network = load_config("wheeled"), load_rolling_network("wheeled")

    def of(data_set: str, patterns: Sequence[str]) -> list[Referenced]:
        return bench.recordings([each for each in patterns if each.startswith(data_set)])

    drives = of("kitti", config.test)
    rows = {}
    for name, model in (("no model", None), ("wheeled", network)):
        errors = [segment_errors(each, model) for each in drives]
        rows[name] = [float(np.mean(each)) for each in (*errors, np.concatenate(errors))]
    names = [*(each.name[-4:] for each in drives), "all"]
    yield Table("KITTI, aided for the first 10 s: error over 100 to 800 m, %", names, rows)
    for data_set in ("kitti", "rtkx"):
        results = [x for each in of(data_set, config.test) if (x := without_gnss(each, network))]
        table = outages.outage_tables(results)[0]
        bridged = np.concatenate([each.errors[:, -1] for each in results])
        median = {"/odom's median": np.nanmedian(bridged, axis=0).tolist()}
        yield Table(f"{data_set}: {table.title}", table.columns, {**table.rows, **median})
    own = {}
    for data_set in ("fetch_robot", "morpinet"):
        folder = bench.work / f"wheeled_{data_set}"
        if not (folder / ROLLING).exists():
            adapt_rolling_part("wheeled", of(data_set, config.recordings), {}, folder)
        if not (folder / DISPLACEMENT).exists():
            train_displacement_part(
                of(data_set, config.recordings), DisplacementTraining(), {}, folder
            )
        for name, network_too in (("adapted", NONE), ("with a displacement part too", "")):
            models = ModelChoice(str(folder), displacement_model=network_too)
            own[f"{data_set}, {name}"] = platforms.row(of(data_set, config.test), models)
    yield Table("With a model of their own", platforms.COLUMNS, own)


def segment_errors(recording: Referenced, network: RollingNetwork | None) -> np.ndarray:
    (source, readings), end = outages.reference_aid(recording), recording.imu.stamps[0] + AIDED_FOR
    aid = RecordedAid(source, [each for each in readings if each.stamp < end])
    odometer, stamps, poses = Odometer(None, None, aids=[aid], rolling=network), [], []
    for index, stamp in enumerate(odometer.run(StreamGuard().run([recording.imu]))):
        if stamp >= end and index % 10 == 0:
            stamps.append(stamp)
            poses.append(odometer.ekf.odometry()[:7])
    estimate = PoseSeries.usable(np.array(stamps), np.array(poses))
    return Comparison(estimate, recording.truth[recording.known]).segment_errors()


def without_gnss(recording: Referenced, network: RollingNetwork) -> outages.OutageResult | None:
    """With the true positions as fixes, at 1 Hz. None if the drive is too short."""
    truth = recording.truth[recording.known]
    truth = truth[np.unique(truth.stamps // SECOND, return_index=True)[1]]
    rows = zip(truth.stamps.tolist(), truth.positions, strict=True)
    aid = RecordedAid(AidSource("GNSS"), [Reading(x, Kind.POSITION, place) for x, place in rows])
    try:
        return outages.evaluate_outages(
            recording, Odometer(None, None, aids=[aid], rolling=network)
        )
    except RecordingError:
        return None
