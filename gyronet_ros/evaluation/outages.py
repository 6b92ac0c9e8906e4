"""When the aid stops: copies of the aided filter go on without it, beside baselines."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from gyronet_ros.ekf import output
from gyronet_ros.ekf.map_frame import map_pose
from gyronet_ros.ekf.navigator import Navigator
from gyronet_ros.ekf.odometer import Odometer
from gyronet_ros.ekf.position_aid import PositionAid
from gyronet_ros.ekf.reading import AidSource, Kind, Reading, RecordedAid
from gyronet_ros.errors import RecordingError
from gyronet_ros.evaluation.error_series import ErrorSeries
from gyronet_ros.evaluation.tables import Table
from gyronet_ros.evaluation.trajectory_metrics import Comparison
from gyronet_ros.imu.mounting import Mounting
from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.imu.rotations import exp, heading
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.imu.stream import StreamGuard
from gyronet_ros.recordings.referenced import Referenced

LENGTHS = (1, 2, 5, 10, 30)  # s
FROZEN, HELD, COASTING, BRIDGED = METHODS = (
    "freezing the pose",
    "holding the velocity",
    "coasting",
    "/odom",
)
LEAD_IN, SPACING, MOST = 10 * SECOND, 7 * SECOND, 24  # aided before the first; between two; in all
SHOWN, SHOWN_EVERY = 10 * SECOND, 30 * SECOND  # The outages of the run that is plotted.
SAMPLING = SECOND // 20


@dataclass(frozen=True)
class OutageResult:
    name: str
    aid: str
    errors: np.ndarray  # (outages, METHODS, LENGTHS), in m; NaN beyond the reference.
    inside: np.ndarray  # (outages, LENGTHS): 1 if /odom's is within 3 sigma on each axis.
    aided: dict[str, float | None]
    series: ErrorSeries
    global_errors: np.ndarray  # (outages, LENGTHS): of odometry/global, with fixes; else NaN.


@dataclass
class _Outage:
    stamp: int
    start: np.ndarray  # /odom's numbers
    in_map: np.ndarray | None  # The global pose, if fixes give the heading.
    filters: list[Navigator]  # Coasting, and bridging; until the last length is over.
    ends: list[tuple[int, np.ndarray, np.ndarray]] = field(default_factory=list)
    ends_in_map: list[np.ndarray | None] = field(default_factory=list)

    def follow(self, odometer: Odometer, stamp: int) -> None:
        coasting, bridging = self.filters
        odometer.feed(bridging, aids=False)
        odometer.feed(coasting, displacements=False, aids=False)
        if stamp < self.stamp + LENGTHS[len(self.ends)] * SECOND:
            return
        ekf, pose = bridging.ekf, Mounting.unchecked(self.start[:7])
        held = pose.rotation_base_imu @ self.start[output.TWIST][:3] * (stamp - self.stamp) / SECOND
        filtered = [x.ekf.odometry()[:3] - pose.imu_in_base for x in self.filters]
        aid, turn = ekf.aiding.last_used(), ekf.frame.rotation
        spread = turn @ aid.covariance_since_anchor()[0] @ turn.T if aid else np.eye(3) * np.nan
        self.ends.append((stamp, np.array([np.zeros(3), held, *filtered]), spread.diagonal()))
        self.ends_in_map.append(map_pose(ekf))
        if len(self.ends) == len(LENGTHS):
            self.filters = []

    def scores(self, reference: PoseSeries, map_turn: float) -> tuple[np.ndarray, np.ndarray]:
        """The truth is turned to /odom's heading at the outage's start. With fixes, it is turned
        as `map -> odom` was then, so that the heading's error counts."""
        errors, inside = (
            np.full((len(METHODS), len(LENGTHS)), np.nan),
            np.full(len(LENGTHS), np.nan),
        )
        truth, known = reference.at(np.array([self.stamp, *(end[0] for end in self.ends)]))
        own = Mounting.unchecked(self.start[:7]).rotation_base_imu
        angle = heading(own @ truth.rotations[0].as_matrix().T)
        if self.in_map is not None:
            angle = heading(own @ Mounting.unchecked(self.in_map).rotation_base_imu.T) - map_turn
        turn = exp(np.array([0.0, 0.0, angle]))
        for index, (_, moved, variances) in enumerate(self.ends):
            if known[0] and known[index + 1]:
                misses = moved - turn @ (truth.positions[index + 1] - truth.positions[0])
                errors[:, index] = np.linalg.norm(misses, axis=1)
                inside[index] = (misses[-1] ** 2 <= 9 * variances).all()
        return errors, inside

    def global_errors(self, reference: PoseSeries, map_turn: float) -> np.ndarray:
        """Unlike /odom, that pose takes each correction at once."""
        errors, turn = np.full(len(LENGTHS), np.nan), exp(np.array([0.0, 0.0, map_turn]))
        truth, known = reference.at(np.array([self.stamp, *(end[0] for end in self.ends)]))
        for index, end in enumerate(self.ends_in_map):
            if self.in_map is not None and end is not None and known[0] and known[index + 1]:
                way = truth.positions[index + 1] - truth.positions[0]
                errors[index] = np.linalg.norm(turn @ (end - self.in_map)[:3] - way)
        return errors


def reference_aid(recording: Referenced) -> RecordedAid:
    """A recording's own reference, thinned to the filter's rate."""
    truth = recording.truth[recording.known]
    truth = truth[np.unique(truth.stamps // SAMPLING, return_index=True)[1]]
    rows = zip(truth.stamps.tolist(), np.hstack([truth.positions, truth.quaternions]), strict=True)
    readings = [Reading(stamp, Kind.POSE, values) for stamp, values in rows]
    return RecordedAid(AidSource("the reference"), readings)


def evaluate_outages(recording: Referenced, odometer: Odometer) -> OutageResult:
    """`odometer` has the aids. The truth reaches it only if it is one of them."""
    reference, names = (
        recording.truth[recording.known],
        [x.source.name for x in odometer.ekf.aiding.channels],
    )
    spacing = max(SPACING, int(np.ptp(recording.imu.stamps)) // MOST)
    outages: list[_Outage] = []
    rows: list[tuple[int, np.ndarray, bool, np.ndarray, bool]] = []
    readings = []
    shown, first, due = odometer.navigator, 0, 0
    for stamp in odometer.run(StreamGuard().run([recording.imu])):
        aided = bool(odometer.ekf.aids_in_use)
        readings += [reading for index, reading in odometer.readings if not index]
        withheld = bool(first) and (stamp - first + SHOWN) % SHOWN_EVERY >= SHOWN_EVERY - SHOWN
        if first:
            odometer.feed(shown, aids=not withheld)
        elif aided:
            shown, first, due = odometer.navigator.branch(), stamp, stamp + LEAD_IN
        for outage in (each for each in outages if each.filters):
            outage.follow(odometer, stamp)
        if aided and stamp >= due:
            ekf, filters = odometer.ekf, [odometer.navigator.branch(x) for x in (True, False)]
            fixed = any(isinstance(aid, PositionAid) for aid in ekf.aids_in_use)
            outages.append(
                _Outage(stamp, ekf.odometry(), map_pose(ekf) if fixed else None, filters)
            )
            due = stamp + spacing
        if first and (not rows or stamp // SAMPLING > rows[-1][0] // SAMPLING):
            rows.append((stamp, odometer.ekf.odometry()[:7], aided, shown.ekf.odometry(), withheld))
    map_turn = _map_turn(outages, reference)
    scores = [outage.scores(reference, map_turn) for outage in outages]
    if not any(np.isfinite(inside).any() for _, inside in scores):
        raise RecordingError(
            f"{recording.name}: {', '.join(names)} is not good for the "
            f"{LEAD_IN // SECOND + 1} s that scoring an outage takes. "
            f"{'; '.join(odometer.journal.problems())}".strip()
        )
    stamps, poses, in_use, numbers, shaded = map(np.array, zip(*rows, strict=True))
    alive = stamps <= readings[-1].stamp
    followed = PoseSeries(stamps, poses[:, :3], poses[:, 3:])[alive]
    aided_scores = {
        "rte5": Comparison(followed, reference).scores().rte5,
        "aid_rte5": _own_rte5(readings, reference),
        "not_in_use_percent": float(100 * np.mean(~in_use[alive])),
    }
    errors, inside = map(np.array, zip(*scores, strict=True))
    series = ErrorSeries.of(stamps, numbers, reference, shaded)
    in_map = np.array([outage.global_errors(reference, map_turn) for outage in outages])
    return OutageResult(
        recording.name, ", ".join(names), errors, inside, aided_scores, series, in_map
    )


def pooled(results: Sequence[OutageResult]) -> dict[str, list[float | None]]:
    """By method and length: the RMS error over all outages."""
    squares = np.concatenate([result.errors for result in results]) ** 2
    return {
        method: [None if mean is None else mean**0.5 for mean in _means(squares[:, index])]
        for index, method in enumerate(METHODS)
    }


def share_inside(results: Sequence[OutageResult]) -> list[float | None]:
    return _means(100 * np.concatenate([result.inside for result in results]))


def outage_tables(results: Sequence[OutageResult]) -> list[Table]:
    inside = np.concatenate([result.inside for result in results])
    in_map = _means(np.concatenate([result.global_errors for result in results]) ** 2)
    rows: dict[str, Sequence[float | str | None]] = {
        **pooled(results),
        **({"/odometry/global": [x and x**0.5 for x in in_map]} if any(in_map) else {}),
        "/odom inside 3 sigma, %": [
            None if x is None else f"{x:.1f}" for x in share_inside(results)
        ],
        "outages": [str(count) for count in np.isfinite(inside).sum(axis=0)],
    }
    names = {
        "rte5": "/odom's RTE5, m",
        "aid_rte5": "the aid's own, m",
        "not_in_use_percent": "aid not in use, %",
    }
    aided = {name: [result.aided[key] for result in results] for key, name in names.items()}
    means = _means(np.array(list(aided.values()), dtype=float).T)
    return [
        Table("RMS error across an outage of the aid, m", [f"{x} s" for x in LENGTHS], rows),
        Table(
            "While the aid is there",
            [*(result.name for result in results), "mean"],
            {name: [*row, mean] for (name, row), mean in zip(aided.items(), means, strict=True)},
        ),
    ]


def _map_turn(outages: Sequence[_Outage], reference: PoseSeries) -> float:
    """From the fixes' frame to the reference's, about the vertical, by their tracks."""
    fixes = [(each.stamp, each.in_map[:2]) for each in outages if each.in_map is not None]
    if not fixes:
        return 0.0
    stamps, places = map(np.array, zip(*fixes, strict=True))
    truth, known = reference.at(stamps)
    own, true = (np.diff(each[known, :2] @ [1.0, 1j]) for each in (places, truth.positions))
    return float(np.angle(np.vdot(own, true)))


def _means(values: np.ndarray) -> list[float | None]:
    known = (column[np.isfinite(column)] for column in values.T)
    return [float(each.mean()) if len(each) else None for each in known]


def _own_rte5(readings: Sequence[Reading], reference: PoseSeries) -> float | None:
    poses = [each for each in readings if each.kind is Kind.POSE]
    if len(poses) < 2:
        return None
    stamps, values = np.array([x.stamp for x in poses]), np.array([x.values for x in poses])
    try:
        return Comparison(PoseSeries.usable(stamps, values), reference).scores().rte5
    except RecordingError:  # Its stamps give no span of 5 s.
        return None
