"""The orientation on /imu/attitude beside VQF's, and whether its covariance is honest."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from gyronet_ros.evaluation.attitude_metrics import SETTLING, rms, tilt_errors
from gyronet_ros.evaluation.tables import Cell, Scores, Table, mean_scores
from gyronet_ros.gyro.series import CleanedSeries
from gyronet_ros.recordings.referenced import Referenced

RAW, ATTITUDE = "raw", "/imu/attitude"
OURS, VQF = "/imu/attitude's orientation", "VQF's orientation"
TILT_ALLOWANCE, HEADING_ALLOWANCE = 1.0, 2.0  # degrees, for the reference's own error


@dataclass(frozen=True)
class Honesty:
    """After SETTLING. Shares of the time are in percent, and angles in degrees."""

    status_ok: float
    confidently_wrong: float  # Beyond 3 sigma, in tilt or heading, with the status OK.
    tilt_sigma: float  # The median.
    heading_sigma: float
    heading: float  # The RMS error.


def score_honesty(recording: Referenced, cleaned: CleanedSeries) -> Honesty | None:
    known = recording.known
    if not (used := recording.imu.seconds[known] >= SETTLING).any():
        return None
    estimate = Rotation.from_matrix(cleaned.rotations)
    apart = (estimate[known] * recording.truth.rotations[known].inv()).as_quat()
    headings = 2 * np.arctan2(apart[:, 2], apart[:, 3])
    heading = np.degrees(np.abs(np.angle(np.exp(1j * (headings - headings[0])))))[used]
    sigmas, ok = np.degrees(cleaned.sigmas[known][used]), cleaned.ok[known][used]
    tilt_sigma = np.sqrt(np.mean(sigmas[:, :2] ** 2, axis=1))
    wrong = tilt_errors(recording, estimate) > 3 * tilt_sigma + TILT_ALLOWANCE
    wrong |= heading > 3 * sigmas[:, 2] + HEADING_ALLOWANCE
    return Honesty(
        status_ok=100 * float(ok.mean()),
        confidently_wrong=100 * float(np.mean(wrong & ok)),
        tilt_sigma=float(np.median(tilt_sigma)),
        heading_sigma=float(np.median(sigmas[:, 2])),
        heading=rms(heading),
    )


def suite_table(results: Sequence[tuple[str, Scores]]) -> Table:
    """From each recording's set and scores: the mean over each set."""
    sets = defaultdict(list)
    for name, scores in results:
        sets[name].append(scores)
    rows: dict[str, list[Cell]] = {}
    ratios = []
    for name, each in sets.items():
        means = mean_scores(each)
        ours, vqf = means[OURS], means.get(VQF, {})
        if ratio := _ratio(ours["tilt"], vqf.get("tilt")):
            ratios.append(ratio)
        rows[name] = [
            *(ours["tilt"], vqf.get("tilt"), ratio),
            *(means[ATTITUDE]["aoe"], ours["aoe"], vqf.get("aoe"), means[RAW]["aoe"]),
            *(ours["confidently_wrong"], ours["status_ok"]),
            _ratio(ours["tilt_sigma"], ours["tilt"]),
            _ratio(ours["heading_sigma"], ours["heading"]),
        ]
    if len(ratios) > 1:
        rows["geometric mean"] = [None, None, float(np.exp(np.log(ratios).mean())), *[None] * 8]
    columns = ["tilt", "VQF's", "ratio", "AOE, rates", "AOE, orientation", "VQF's", "raw gyro's"]
    columns += ["confidently wrong, %", "OK, %", "sigma / RMS, tilt", "heading"]
    return Table("/imu/attitude by folder, degrees", columns, rows)


def _ratio(first: float | None, second: float | None) -> float | None:
    return first / second if first and second else None
