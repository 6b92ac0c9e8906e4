"""RLIO's comparisons: with and without NET2, by loss and by tuning, on OxIOD."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from gyronet_ros.displacement.model import DisplacementModel
from gyronet_ros.displacement.net2 import Net2
from gyronet_ros.displacement.tuning import Tuner
from gyronet_ros.ekf.odometer import Odometer
from gyronet_ros.evaluation.odometry_evaluation import FILTER, STILL, evaluate_odometry
from gyronet_ros.evaluation.studies.workbench import Workbench
from gyronet_ros.evaluation.tables import Cell, Table, mean_scores
from gyronet_ros.models.displacement import load_displacement_model
from gyronet_ros.models.store import DISPLACEMENT
from gyronet_ros.recordings.referenced import Referenced
from gyronet_ros.training.config import load_config
from gyronet_ros.training.displacement.adaptation import adapt_displacement_part

TROLLEY_TRAINING = ["oxiod/trolley/data2/syn/imu[1-5].csv"]
TROLLEY_TEST = ["oxiod/trolley/data2/syn/imu6.csv", "oxiod/trolley/data1/syn/imu7.csv"]
# The shipped model is wider, trains for longer, and isn't in the paper's frame.
SMALL = {"steps": 3000, "width": 8, "net2": "always", "frame": "gravity", "past": 1.0}


def tables(bench: Workbench) -> Iterator[Table]:
    on_foot = [each for each in load_config("pedestrian").test if each.startswith("oxiod")]
    splits = [bench.recordings(on_foot), bench.recordings(TROLLEY_TEST)]
    rows: dict[str, list[Cell]] = {}
    for loss in ("mse", "likelihood"):
        base = bench.model("pedestrian", DISPLACEMENT, loss=loss, **SMALL)
        model = load_displacement_model(base)
        adapted = bench.work / f"trolley_{loss}"
        adapt_displacement_part(base, bench.recordings(TROLLEY_TRAINING), {}, adapted)
        variants = {
            "TLIO (NET1 alone)": (replace(model, net2=Net2.untrained()), False),
            "RLIO, base weights": (model, False),
            "RLIO, fine-tuned on the trolley": (load_displacement_model(str(adapted)), False),
            "RLIO, tuned in real time": (model, True),
        }
        for label, (variant, live) in variants.items():
            cells = [_scores(variant, split, live) for split in splits]
            rows.setdefault(STILL, [each[0] for each in cells])
            rows[f"{loss}: {label}"] = [each[1] for each in cells]
    yield Table("ATE / RTE5 through the filter, m", ["on foot", "trolley"], rows)


def _scores(model: DisplacementModel, recordings: Sequence[Referenced], live: bool) -> list[str]:
    each = []
    for recording in recordings:
        odometer = Odometer(None, model)
        assert odometer.estimator
        each.append(
            evaluate_odometry(recording, odometer, Tuner(odometer.estimator) if live else None)
        )
    means = mean_scores([result.scores for result in each])
    return [f"{means[name]['ate']:.2f} / {means[name]['rte5']:.2f}" for name in (STILL, FILTER)]
