"""`gyronet train gyro`: for each sensor, the simplest correction that no other clearly beats."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gyronet_ros.errors import ModelError
from gyronet_ros.evaluation.attitude_metrics import aoe
from gyronet_ros.files import real
from gyronet_ros.gyro.model import GyroModel, LinearCalibration, is_slight
from gyronet_ros.gyro.series import clean_series
from gyronet_ros.imu.resampling import at_rate
from gyronet_ros.models.gyro import gyro_card, stored_accelerometer
from gyronet_ros.models.store import DISPLACEMENT, GYRO, check_storable, store_part
from gyronet_ros.recordings.referenced import Referenced
from gyronet_ros.training.folds import Fold, folds, wins
from gyronet_ros.training.gyro.accelerometer import FEWEST, Differences, fit_accelerometer
from gyronet_ros.training.gyro.bias_prior import fit_bias_prior
from gyronet_ros.training.gyro.calibration import fit_calibration
from gyronet_ros.training.gyro.fit import GyroTraining, train_gyro_net
from gyronet_ros.training.gyro.network import GyroNet
from gyronet_ros.training.gyro.start import Start
from gyronet_ros.training.optimisation import (
    Run,
    checkpoint_folder,
    plain_weights,
    save_torchscript,
)

logger = logging.getLogger(__name__)

NETWORK, FIXED, NOTHING = "Gyro-Net", "fixed calibration", "no model"
PRIOR = "a prior for imu/attitude"  # The rates on /imu/clean stay as they are.
MAX_RATE = 300.0  # Hz. A faster IMU is averaged down, which keeps the receptive field near 3 s.
PAPER_RATE = 200.0  # Hz
NEGLIGIBLE = 0.01  # m/s^2: an accelerometer's bias moves by more within one run.

Errors = dict[str, list[float]]  # By candidate, then by fold.


def train_gyro_part(
    recordings: Sequence[Referenced],
    settings: GyroTraining,
    provenance: Mapping[str, Any],
    output: Path,
    device: str = "cpu",
) -> dict[str, Any]:
    """Stores the part in `output` and returns its card."""
    check_storable(output / GYRO)
    for recording in recordings:
        recording.require_attitude()
    rate = round(float(np.median([recording.imu.rate for recording in recordings])), 2)
    rate = rate if rate <= MAX_RATE else PAPER_RATE
    splits, start = list(folds(recordings, settings.folds)), Start.stored(output)
    if start:
        logger.info("starting from the calibration in %s", output)
    accelerometer, force_errors = _accelerometer(recordings, splits, start, output)
    with checkpoint_folder(output, GYRO) as checkpoints:
        fit = partial(
            fit_gyro_model,
            rate=rate,
            settings=settings,
            device=device,
            checkpoints=checkpoints,
            start=start,
        )
        errors: Errors = defaultdict(list)
        for number, (training, held_out) in enumerate(splits, 1):
            run = Run(f"fold {number} of {len(splits)}", number - 1, len(splits) + 1)
            model = replace(fit(training, NETWORK, run=run)[1], accelerometer=accelerometer)
            scores = [_held_out_errors(recording, model) for recording in held_out]
            for name in scores[0]:
                errors[name].append(float(np.mean([each[name] for each in scores])))
            latest = ", ".join(f"{x} {errors[x][-1]:.2f}" for x in (NOTHING, FIXED, NETWORK))
            logger.info("held-out AOE in degrees, fold %d of %d: %s", number, len(splits), latest)
        content, matrix_wins = _winner(errors)
        if content == NOTHING and accelerometer and not _prior_harms(errors):
            content = PRIOR
        if content != NOTHING:
            last = Run(done=len(splits), total=len(splits) + 1)
            network, model = fit(recordings, content, run=last)
            slight = is_slight(model.weights["calibration"])
            on_clean = model.matrix_on_clean and (matrix_wins or not slight)
            model = replace(model, matrix_on_clean=on_clean, accelerometer=accelerometer)
            by_fold = {"held_out_aoe_deg": errors, "held_out_force_error_m_s2": force_errors}
            card = {
                **provenance,
                "content": content,
                **gyro_card(model),
                **(start.card() if start else {}),
                "settings": settings.as_mapping(),
                "scores": {metric: _means(x) for metric, x in by_fold.items() if x},
                "scores_by_fold": {metric: _rounded(x) for metric, x in by_fold.items() if x},
            }
            save = partial(save_torchscript, network) if network else None
            store_part(output / GYRO, card, model.weights, save)
            return card
    summary = ", ".join(f"{name} {np.mean(errors[name]):.2f}" for name in (NOTHING, FIXED, NETWORK))
    raise ModelError(
        f"nothing stored: on held-out data the gyro is best left alone (AOE in degrees: "
        f"{summary}); run gyro_node without a model, or train on more recordings"
    )


def fit_gyro_model(
    recordings: Sequence[Referenced],
    content: str,
    rate: float,
    settings: GyroTraining,
    device: str,
    checkpoints: Path | None,
    start: Start | None = None,
    kind: type[GyroNet] = GyroNet,
    run: Run | None = None,
) -> tuple[GyroNet | None, GyroModel]:
    calibration, offsets = fit_calibration(recordings, settings.longest_span, start)
    calibration = replace(calibration, offset=settings.offset_share * calibration.offset)
    model = GyroModel.fixed(
        calibration, fit_bias_prior(recordings, calibration.matrix, offsets), rate
    )
    if content != NETWORK:
        return None, model if content == FIXED else _prior_alone(model)
    resampled = [recording.with_imu(at_rate(recording.imu, rate)) for recording in recordings]
    shortest = min(int(recording.known.sum()) for recording in resampled)
    fitting = replace(settings, crop=max(64, min(settings.crop, shortest // 2)))
    network = train_gyro_net(resampled, calibration, fitting, device, checkpoints, kind, run)
    model = replace(model, pooling=settings.pooling, smoothing=settings.smoothing)
    return network, replace(model, weights=plain_weights(network))


def _prior_alone(model: GyroModel) -> GyroModel:
    fixed = GyroModel.fixed(model.fixed_calibration, model.bias_prior, model.rate)
    return replace(
        fixed, matrix_on_clean=False, offset_on_clean=False, accelerometer=model.accelerometer
    )


def _held_out_errors(recording: Referenced, model: GyroModel) -> dict[str, float]:
    raw, fixed = recording.imu.gyro, model.fixed_calibration
    by_matrix = (raw + fixed.offset) @ (fixed.matrix - np.eye(3)).T
    clean, with_prior, without = (
        clean_series(recording.imu, each, check_model=False)
        for each in (model, _prior_alone(model), None)
    )
    rates = {NOTHING: raw, FIXED: fixed.apply(raw), NETWORK: clean.clean}
    rates |= {_unscaled(name): rates[name] - by_matrix for name in (FIXED, NETWORK)}
    rates |= {_tracked(NOTHING): without.tracked, _tracked(PRIOR): with_prior.tracked}
    return {name: aoe(recording, values) for name, values in rates.items()}


def _winner(errors: Errors) -> tuple[str, bool]:
    """The content, and whether its matrix has won too."""
    content = NOTHING
    for challenger in (FIXED, NETWORK):
        if wins(errors[challenger], errors[content]):
            content = challenger
    if content != NOTHING:
        return content, wins(errors[content], errors[_unscaled(content)])
    return PRIOR if wins(errors[_tracked(PRIOR)], errors[_tracked(NOTHING)]) else NOTHING, False


def _prior_harms(errors: Errors) -> bool:
    """A part that corrects only the accelerometer still brings its prior for the gyro."""
    return wins(errors[_tracked(NOTHING)], errors[_tracked(PRIOR)])


def _accelerometer(
    recordings: Sequence[Referenced], splits: Sequence[Fold], start: Start | None, output: Path
) -> tuple[LinearCalibration | None, Errors]:
    if real(output / DISPLACEMENT).is_dir():
        logger.info(
            "the accelerometer stays as the displacement part in %s knows it; to calibrate it "
            "anew, train both parts into a new folder, the gyro first",
            output,
        )
        return stored_accelerometer(output), {}
    candidates: dict[str, Callable[[Sequence[Referenced]], LinearCalibration | None]] = {
        "before": lambda _: start.accelerometer if start else None,
        "offset": partial(fit_accelerometer, start=start, scales=False),
        FIXED: partial(fit_accelerometer, start=start),
    }
    errors: Errors = {name: [] for name in candidates}
    for training, held_out in splits:
        if not (judges := [each for each in map(Differences, held_out) if len(each) >= FEWEST]):
            return candidates["before"](recordings), {}
        for name, fit in candidates.items():
            fitted = fit(training)
            errors[name].append(float(np.mean([each.error(fitted) for each in judges])))
    best = "before"
    for name in candidates:
        handicap = NEGLIGIBLE * (best == "before")
        if wins(np.add(errors[name], handicap).tolist(), errors[best]):
            best = name
    return candidates[best](recordings), errors


def _unscaled(name: str) -> str:
    return f"{name} without its matrix"


def _tracked(name: str) -> str:
    return f"{name}, tracked"


def _means(errors: Errors) -> dict[str, float]:
    return {name: round(float(np.mean(values)), 3) for name, values in errors.items()}


def _rounded(errors: Errors) -> Errors:
    return {name: [round(value, 3) for value in values] for name, values in errors.items()}
