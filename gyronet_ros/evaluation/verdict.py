"""How a report opens and ends: what the scores come to, and what each means."""

from collections.abc import Sequence

import numpy as np

from gyronet_ros.evaluation import outages
from gyronet_ros.evaluation.gyro_evaluation import ATTITUDE, CLEAN, RAW, GyroResult
from gyronet_ros.evaluation.odometry_evaluation import FILTER, STILL, OdometryResult
from gyronet_ros.evaluation.tables import mean_scores

GYRO_METRICS = {
    "AOE": "The RMS angle between the true attitude and the integrated rates, from a true start.",
    "yaw, roll, pitch": "The parts of that error about the world's axes.",
    "ROE": "The attitude error that builds up over a distance, or over ten samples.",
    "wander": "How much the bias moves, as a ratio to the raw gyro's. A VIO needs about 1.",
    "tilt": "The RMS angle between the estimated and the true vertical.",
    "VQF": "A public attitude filter, as a baseline, where it is installed.",
}
ODOMETRY_METRICS = {
    "ATE": "The RMS position error, with position and heading aligned at the start only.",
    "RTE5": "The RMS error of the way travelled in 5 s, with the heading aligned at its start.",
    "/odometry/global": "It takes in all that is learned of the past path at once, and so steps.",
    "drift": "The final position error, as a share of the path's length.",
    "inside 3 sigma": "The share of errors that the covariance allows. Honest is 95% or more.",
}
OUTAGE_METRICS = {
    "error across an outage": "The error of the way travelled since the aid stopped.",
    outages.FROZEN: "The pose stays where the aid left it.",
    outages.HELD: "The pose goes on in a straight line, at the aided filter's last velocity.",
    outages.COASTING: "The filter goes on with its learned biases, and no displacements.",
}


def gyro_verdict(results: Sequence[GyroResult]) -> str:
    scores = {
        name: each.get("aoe") for name, each in mean_scores([x.scores for x in results]).items()
    }
    outputs = [f"{scores[x]:.1f}° on {x}" for x in (CLEAN, ATTITUDE) if scores.get(x) is not None]
    if scores.get(RAW) is None:
        return ""
    both = " and ".join(outputs)
    return f"Integrated, the gyro is off by {scores[RAW]:.1f}° as it is, and by {both}."


def odometry_verdict(results: Sequence[OdometryResult]) -> str:
    means = mean_scores([result.scores for result in results])
    short, whole = (
        f"{means[FILTER][key]:.2f} m, {_against(means[FILTER][key], means[STILL][key], STILL)}"
        for key in ("rte5", "ate")
    )
    return (
        f"From the IMU alone, /odom is off over 5 s by {short}; and over the whole way by {whole}."
    )


def outage_verdict(results: Sequence[outages.OutageResult]) -> str:
    errors = outages.pooled(results)
    scored = [index for index, x in enumerate(errors[outages.BRIDGED][:4]) if x is not None]
    at = {method: row[scored[-1]] or 0.0 for method, row in errors.items()}
    ours, best = at.pop(outages.BRIDGED), min(at, key=at.__getitem__)
    inside = 100 * np.nanmean(np.concatenate([result.inside for result in results]))
    return (
        f"After {outages.LENGTHS[scored[-1]]} s without its aid ({results[0].aid}"
        f"{' and the like' * (len({x.aid for x in results}) > 1)}), /odom is off by {ours:.2f} m, "
        f"{_against(ours, at[best], f'the best baseline, {best}')}. Its covariance is "
        f"{'honest' if inside >= 95 else 'too small'}: {inside:.0f}% of errors are inside 3 sigma."
    )


def _against(ours: float | None, theirs: float | None, name: str) -> str:
    assert ours is not None
    assert theirs is not None
    word = (
        "better than"
        if ours < 0.9 * theirs
        else "worse than"
        if ours > 1.1 * theirs
        else "about as much as"
    )
    return f"which is {word} {name} ({theirs:.2f} m)"
