"""`gyronet train gyro`: the network, the fixed calibration or nothing, whichever validates best."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gyronet_ros.errors import ModelError
from gyronet_ros.evaluation.attitude_metrics import aoe
from gyronet_ros.gyro.model import GyroModel
from gyronet_ros.gyro.series import clean_series
from gyronet_ros.imu.resampling import at_rate
from gyronet_ros.models.gyro import gyro_card
from gyronet_ros.models.store import GYRO, check_storable, store_part
from gyronet_ros.recordings.referenced import Referenced
from gyronet_ros.training.folds import folds
from gyronet_ros.training.gyro.bias_prior import fit_bias_prior
from gyronet_ros.training.gyro.calibration import fit_calibration
from gyronet_ros.training.gyro.fit import GyroTraining, initial_gyro_net, train_gyro_net
from gyronet_ros.training.gyro.network import GyroNet
from gyronet_ros.training.optimisation import checkpoint_folder, plain_weights, save_torchscript

logger = logging.getLogger(__name__)

NETWORK, FIXED, NOTHING = "Gyro-Net", "fixed calibration", "no model"
MAX_RATE = 300.0  # Hz. A faster IMU is averaged down, which keeps the receptive field near 3 s.
PAPER_RATE = 200.0  # Hz
# A matrix this near the identity gains a filter like OpenVINS nothing, and can hurt it in fast
# turns. It is on /imu/clean only if it cuts the held-out error by MIN_GAIN.
SLIGHT, MIN_GAIN = 0.005, 0.03


def train_gyro_part(
    recordings: Sequence[Referenced],
    settings: GyroTraining,
    provenance: Mapping[str, Any],
    output: Path,
    device: str = "cpu",
) -> dict[str, Any]:
    """Stores the part in `output` and returns its card."""
    check_storable(output / GYRO)
    rate = round(float(np.median([recording.imu.rate for recording in recordings])), 2)
    rate = rate if rate <= MAX_RATE else PAPER_RATE
    with checkpoint_folder(output, GYRO) as checkpoints:
        fit = partial(
            fit_gyro_model, rate=rate, settings=settings, device=device, checkpoints=checkpoints
        )
        scores: dict[str, list[float]] = {NOTHING: [], FIXED: [], NETWORK: []}
        without_matrix: dict[str, list[float]] = {FIXED: [], NETWORK: []}
        for training, held_out in folds(recordings, settings.folds):
            _, model = fit(training, NETWORK)
            for recording in held_out:
                raw = recording.imu.gyro
                clean = clean_series(recording.imu, model, check_model=False).clean
                fixed = model.fixed_calibration
                by_matrix = (raw + fixed.offset) @ (fixed.matrix - np.eye(3)).T
                scores[NOTHING].append(aoe(recording, raw))
                for name, rates in ((FIXED, fixed.apply(raw)), (NETWORK, clean)):
                    scores[name].append(aoe(recording, rates))
                    without_matrix[name].append(aoe(recording, rates - by_matrix))
                latest = ", ".join(f"{name} {values[-1]:.2f}" for name, values in scores.items())
                logger.info("held-out AOE in degrees on %s: %s", recording.name, latest)
        means = {name: round(float(np.mean(values)), 3) for name, values in scores.items()}
        winner = min(means, key=means.__getitem__)
        if winner != NOTHING:
            network, model = fit(recordings, winner)
            unscaled = round(float(np.mean(without_matrix[winner])), 3)
            slight = np.abs(model.weights["calibration"] - np.eye(3)).max() < SLIGHT
            if slight and means[winner] > (1 - MIN_GAIN) * unscaled:
                model = replace(model, matrix_on_clean=False)
            means[f"{winner} without its matrix"] = unscaled
            card = {
                **provenance,
                "content": winner,
                **gyro_card(model),
                "settings": settings.as_mapping(),
                "scores": {"held_out_aoe_deg": means},
            }
            store_part(output / GYRO, card, model.weights, partial(save_torchscript, network))
            return card
    summary = ", ".join(f"{name} {value:.2f}" for name, value in means.items())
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
    checkpoints: Path,
) -> tuple[GyroNet, GyroModel]:
    calibration, offsets = fit_calibration(recordings, settings.longest_span)
    calibration = replace(calibration, offset=settings.offset_share * calibration.offset)
    prior = fit_bias_prior(recordings, calibration.matrix, offsets)
    resampled = [recording.with_imu(at_rate(recording.imu, rate)) for recording in recordings]
    if content == NETWORK:
        shortest = min(int(recording.known.sum()) for recording in resampled)
        fitting = replace(settings, crop=max(64, min(settings.crop, shortest // 2)))
        network = train_gyro_net(resampled, calibration, fitting, device, checkpoints)
    else:  # An untrained network adds nothing to the calibration.
        network = initial_gyro_net(resampled, calibration, settings)
    weights = plain_weights(network)
    return network, GyroModel(
        weights, rate, settings.pooling, settings.steadying, prior, calibration
    )
