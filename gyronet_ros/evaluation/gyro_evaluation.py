"""The gyro node's two outputs beside the baselines, on one recording with a reference."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from importlib.util import find_spec

import numpy as np
from scipy.spatial.transform import Rotation

from gyronet_ros.evaluation import attitude_metrics as metrics
from gyronet_ros.evaluation import attitude_suite as suite
from gyronet_ros.evaluation.attitude_suite import ATTITUDE, RAW
from gyronet_ros.evaluation.tables import Scores, Table, mean_scores
from gyronet_ros.gyro.model import GyroModel
from gyronet_ros.gyro.series import clean_series
from gyronet_ros.recordings.referenced import Referenced

FIXED, CLEAN = "fixed calibration", "/imu/clean"


@dataclass(frozen=True)
class GyroResult:
    name: str
    scores: Scores
    seconds: np.ndarray
    errors: dict[str, np.ndarray]  # By method: the error angle at `seconds`, in degrees.


def evaluate_gyro(recording: Referenced, model: GyroModel | None) -> GyroResult:
    cleaned, raw = clean_series(recording.imu, model), recording.imu.gyro
    rates, orientations = {RAW: raw}, {}
    if model:
        rates[FIXED] = model.fixed_calibration.apply(raw)
    if find_spec("vqf"):
        from vqf import VQF

        # Its bias estimate is limited to 2 deg/s, so it gets the mean training bias for free.
        gyro = raw + (model.fixed_calibration.offset if model else 0.0)
        output = VQF(1 / recording.imu.rate).updateBatch(gyro, recording.imu.accel.copy())
        rates["VQF's bias removed"] = gyro - output["bias"]
        orientations[suite.VQF] = Rotation.from_quat(np.roll(output["quat6D"], -1, axis=1))
    if model:
        rates[CLEAN] = cleaned.clean
    rates[ATTITUDE] = cleaned.tracked
    orientations[suite.OURS] = Rotation.from_matrix(cleaned.rotations)
    result, honesty = (
        score_gyro(recording, rates, orientations),
        suite.score_honesty(recording, cleaned),
    )
    for field in fields(suite.Honesty):
        result.scores[suite.OURS][field.name] = getattr(honesty, field.name, None)
    return result


def score_gyro(
    recording: Referenced, rates: Mapping[str, np.ndarray], orientations: Mapping[str, Rotation]
) -> GyroResult:
    estimates = {name: metrics.integrated(recording, values) for name, values in rates.items()}
    scores, errors = {}, {}
    for name, estimate in {**estimates, **orientations}.items():
        values = asdict(metrics.score_attitude(recording, estimate))
        distances = {f"roe_{key}m": value for key, value in values.pop("roe_distance").items()}
        tilts = metrics.tilt_errors(recording, estimate) if name in orientations else np.zeros(0)
        scores[name] = {**values, **distances, "tilt": metrics.rms(tilts) if len(tilts) else None}
        errors[name] = np.linalg.norm(metrics.attitude_errors(recording, estimate)[::10], axis=1)
    return GyroResult(recording.name, scores, recording.imu.seconds[recording.known][::10], errors)


def gyro_tables(results: Sequence[GyroResult]) -> list[Table]:
    means = mean_scores([result.scores for result in results])
    each = {
        method: [
            f"{scores['aoe']:.2f} / {scores['yaw']:.2f}"
            for scores in (*(result.scores[method] for result in results), means[method])
        ]
        for method in means
    }
    columns = {name: name for name in ("roll", "pitch", "yaw", "tilt")}
    columns |= {f"roe_{distance}m": f"ROE {distance} m" for distance in metrics.ROE_DISTANCES}
    columns |= {"roe_samples": f"ROE {metrics.ROE_SAMPLES} samples", "wander": "wander (ratio)"}
    rows = {method: [scores[key] for key in columns] for method, scores in means.items()}
    return [
        Table("AOE / its yaw part, degrees", [*(result.name for result in results), "mean"], each),
        Table("Mean errors over the recordings, degrees", list(columns.values()), rows),
    ]
