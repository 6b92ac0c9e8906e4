"""The three nodes' trajectory beside the baselines, on one recording with a reference."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from gyronet_ros.displacement.measurement import UPDATE_PERIOD, Displacement
from gyronet_ros.displacement.tuning import Tuner
from gyronet_ros.ekf import output
from gyronet_ros.ekf.map_frame import best_odometry
from gyronet_ros.ekf.odometer import Odometer
from gyronet_ros.errors import RecordingError
from gyronet_ros.evaluation.error_series import ErrorSeries
from gyronet_ros.evaluation.tables import Scores, Table, mean_scores
from gyronet_ros.evaluation.trajectory_metrics import Comparison
from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.imu.stream import StreamGuard
from gyronet_ros.recordings.referenced import Referenced

TRUTH, STILL, NETWORK, FILTER = "truth", "standing still", "network", "/odom"
GLOBAL, WRONG = "/odometry/global", "confidently wrong"


@dataclass(frozen=True)
class OdometryResult:
    name: str
    scores: Scores
    coverage: dict[str, float]
    paths: dict[str, np.ndarray]  # By method, and the truth: positions aligned at the start.
    series: ErrorSeries


def evaluate_odometry(
    recording: Referenced, odometer: Odometer, tuner: Tuner | None = None
) -> OdometryResult:
    """The truth reaches the estimator only through a `tuner`."""
    stamps: list[int] = []
    outputs, best, oks, displacements, attitudes = [], [], [], [], []
    for stamp in odometer.run(StreamGuard().run([recording.imu])):
        for prediction in odometer.predictions:
            assert odometer.estimator
            displacements.append(prediction.displacement)
            attitudes.append(odometer.estimator.rotation_world_imu)
        if not stamps or stamp // UPDATE_PERIOD > stamps[-1] // UPDATE_PERIOD:
            stamps.append(stamp)
            outputs.append(odometer.ekf.odometry())
            best.append(best_odometry(odometer.ekf)[:7])
            oks.append(odometer.ok)
        if tuner and odometer.predictions:
            index, truth = np.searchsorted(recording.imu.stamps, stamp), recording.truth
            if recording.known[index]:
                tuner.add_pose(stamp, np.r_[truth.positions[index], truth.quaternions[index]])
                tuner.add_prediction(odometer.predictions[-1])
                tuner.learn()
    if len(stamps) < 100:
        raise RecordingError(f"{recording.name} is too short to score odometry on")
    odometry, reference = np.array(outputs), recording.truth[recording.known]
    filtered = PoseSeries(np.array(stamps), odometry[:, :3], odometry[:, 3:7])
    window, known = odometer.ekf.window, reference.at(filtered.stamps)[1]
    estimates = {
        STILL: PoseSeries(filtered.stamps, 0 * filtered.positions, filtered.quaternions),
        **({NETWORK: _chained(displacements, attitudes, window)} if displacements else {}),
        FILTER: filtered,
        GLOBAL: PoseSeries.usable(filtered.stamps, np.array(best)),
    }
    compared = {name: Comparison(poses, reference) for name, poses in estimates.items()}
    scores: Scores = {name: asdict(comparison.scores()) for name, comparison in compared.items()}
    scores[STILL]["yaw"] = None
    coverage = _displacement_coverage(recording, displacements, window) if displacements else {}
    coverage |= _filter_coverage(compared[FILTER], odometry[known], np.array(oks)[known])
    if displacements:
        coverage["unfamiliar"] = 100 * odometer.unfamiliar_windows / odometer.windows
    paths = {x: compared[x].aligned_positions() for x in (NETWORK, FILTER) if x in compared}
    paths[TRUTH] = compared[FILTER].truth.positions
    return OdometryResult(
        recording.name,
        scores,
        coverage,
        paths,
        ErrorSeries.of(filtered.stamps, odometry, reference),
    )


def odometry_tables(results: Sequence[OdometryResult]) -> list[Table]:
    means, names = (
        mean_scores([result.scores for result in results]),
        [*(result.name for result in results), "mean"],
    )
    each = {
        method: [
            f"{scores['ate']:.2f} / {scores['rte5']:.2f}"
            for scores in (*(result.scores[method] for result in results), means[method])
        ]
        for method in means
    }
    others = {method: [scores["drift"], scores["yaw"]] for method, scores in means.items()}
    coverage = {key: [result.coverage[key] for result in results] for key in results[0].coverage}
    return [
        Table("ATE / RTE5, m", names, each),
        Table("Mean over the recordings", ["drift, % of path", "yaw error, degrees"], others),
        Table(
            "Errors inside the stated sigma, and the status, %",
            names,
            {key: [f"{x:.1f}" for x in (*row, np.mean(row))] for key, row in coverage.items()},
        ),
    ]


def _chained(
    displacements: Sequence[Displacement], attitudes: Sequence[np.ndarray], window: int
) -> PoseSeries:
    """Each displacement as the present velocity, turned by the tracker's attitude."""
    at_end = np.array([each.vector @ each.rotation_start_end for each in displacements])
    steps = np.einsum("nij,nj->ni", np.array(attitudes), at_end) * UPDATE_PERIOD / window
    stamps = np.array([each.stamp for each in displacements])
    return PoseSeries(
        stamps, np.cumsum(steps, axis=0), Rotation.from_matrix(np.array(attitudes)).as_quat()
    )


def _displacement_coverage(
    recording: Referenced, displacements: Sequence[Displacement], window: int
) -> dict[str, float]:
    ends = np.array([each.stamp for each in displacements])
    errors = [each.vector for each in displacements] - recording.displacements(ends - window, ends)
    sizes = np.abs(errors) / np.sqrt([each.covariance.diagonal() for each in displacements])
    sizes = sizes[np.isfinite(sizes[:, 0])]
    return {
        f"displacement {axis}, {sigmas} sigma": float(100 * np.mean(column <= sigmas))
        for sigmas in (1, 3)
        for axis, column in zip("xyz", sizes.T, strict=True)
    }


def _filter_coverage(
    comparison: Comparison, odometry: np.ndarray, ok: np.ndarray
) -> dict[str, float]:
    """A span's sigma is the integral of the velocity's, as /odom publishes it."""
    pose, twist = (
        odometry[:, part].reshape(-1, 6, 6)[:, :3, :3]
        for part in (output.POSE_COVARIANCE, output.TWIST_COVARIANCE)
    )
    attitudes = comparison.estimate.rotations.as_matrix()
    speed_sigma = np.sqrt(np.einsum("nij,njk,nik->ni", attitudes, twist, attitudes))
    periods = np.gradient(comparison.estimate.stamps - comparison.estimate.stamps[0]) / SECOND
    summed = np.cumsum(speed_sigma * periods[:, None], axis=0)
    span_sigma = summed[comparison.ends] - summed[comparison.starts]
    errors = np.linalg.norm(comparison.aligned_positions() - comparison.truth.positions, axis=1)
    spans_inside = (np.abs(comparison.span_errors()) <= 3 * span_sigma).all(axis=1)
    poses_inside = errors <= 3 * np.sqrt(np.einsum("nii->n", pose))
    return {
        "/odom over 5 s, 3 sigma": float(100 * spans_inside.mean()),
        "/odom position, 3 sigma": float(100 * poses_inside.mean()),
        "status OK": float(100 * ok.mean()),
        WRONG: float(100 * np.mean(ok & ~poses_inside)),
    }
