"""`gyronet calibrate`: from recordings to a model's gyro part, or to a refusal with advice."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gyronet_ros.errors import ModelError, RecordingError
from gyronet_ros.files import real
from gyronet_ros.gyro.model import FITTED_MATRIX, GyroModel, is_slight
from gyronet_ros.imu import vibration
from gyronet_ros.imu.tracker import BiasPrior
from gyronet_ros.imu.tracker_filter import ANY_SHIFT
from gyronet_ros.models.gyro import gyro_card
from gyronet_ros.models.store import DISPLACEMENT, GYRO, check_storable, store_part, stored_part
from gyronet_ros.training.calibration import parameters
from gyronet_ros.training.calibration.advice import ROUTINE, advice
from gyronet_ros.training.calibration.parameters import GYRO_BIAS
from gyronet_ros.training.calibration.solver import GYRO_NOISES, Solver
from gyronet_ros.training.calibration.stretches import STEP, Stretch
from gyronet_ros.training.calibration.validation import FOLDS, UNCALIBRATED, Validated, validate
from gyronet_ros.training.gyro.bias_prior import MIN_SIGMA, SIGMA_OF_ONE_RECORDING
from gyronet_ros.training.gyro.start import Start

CONTENT = "self-calibration"
LEAST_MOTION = 30.0  # s
# rad/s, 1 sigma: the bias that gives an RMS attitude error of 3 degrees over two minutes.
VAGUEST_BIAS = np.radians(3.0) * np.sqrt(3) / 120.0
LARGEST_ERROR = 0.25  # of a matrix


def check_calibratable(output: Path) -> None:
    """Before the work. Only a calibration may be replaced: the rest took a reference to train."""
    check_storable(output / GYRO)
    if real(output / DISPLACEMENT).is_dir():
        raise ModelError(
            f"{output} has a displacement part, which knows the accelerometer as it reads now; "
            "calibrate into a new folder, and train or adapt that part there"
        )
    if (stored := stored_part(output, GYRO)) and stored.card.get("content") != CONTENT:
        raise ModelError(f"{output} holds a trained gyro part; calibrate into a new folder")


def calibrated(stretches: Sequence[Stretch]) -> Validated:
    moved = STEP * sum(int((~each.resting).sum()) for each in stretches)
    if moved < LEAST_MOTION:
        raise RecordingError(
            f"nothing stored: the IMU moves for {moved:.0f} s without a gap, and needs "
            f"{LEAST_MOTION:g} s; {ROUTINE}"
        )
    try:
        solver = Solver(stretches)
        solver.solve()
        found = validate(solver)
    except np.linalg.LinAlgError as error:
        raise _no_fit() from error
    largest = np.abs(parameters.matrices(found.values)).max()
    if solver.gyro_noise == GYRO_NOISES[0] or not largest < LARGEST_ERROR:
        raise _no_fit()
    if problem := _problem(found):
        raise ModelError(f"nothing stored: {problem}. Record more: {advice(found) or ROUTINE}")
    return found


def store_calibration(
    found: Validated, stretches: Sequence[Stretch], provenance: Mapping[str, Any], output: Path
) -> None:
    start, several = Start(found.values, found.sigmas), len({x.recording for x in stretches}) > 1
    turn_on = max(found.turn_on, MIN_SIGMA if several else SIGMA_OF_ONE_RECORDING)
    levels = [vibration.levels(each.imu.samples, 1 / each.imu.rate) for each in stretches]
    # A hand doesn't shake the IMU as its vehicle will.
    prior = BiasPrior(
        np.hypot(found.sigmas[GYRO_BIAS], turn_on),
        float(np.concatenate(levels).mean()),
        shift_sigma=ANY_SHIFT,
    )
    model = replace(
        GyroModel.fixed(start.gyro, prior, round(stretches[0].imu.rate, 2)),
        matrix_on_clean=not is_slight(start.gyro.matrix),
        matrix_sigma=np.hypot(parameters.matrices(found.sigmas)[0], FITTED_MATRIX),
        accelerometer=start.accelerometer,
    )
    misfits = {name: round(float(each.sum()), 1) for name, each in found.misfits.items()}
    card = {**provenance, "content": CONTENT, **gyro_card(model), **start.card()}
    store_part(
        output / GYRO, {**card, "scores": {"held_out_chi_square": misfits}}, model.weights, None
    )


def _problem(found: Validated) -> str:
    sigma = found.sigmas[GYRO_BIAS].max()
    if (found.misfits[found.content] < found.misfits[UNCALIBRATED]).sum() < FOLDS - 1:
        return "on held-out data the IMU does as well uncalibrated"
    if sigma > np.hypot(VAGUEST_BIAS, found.turn_on):  # No better than the bias stays put.
        return f"the motion shows the gyro's bias only to {np.degrees(sigma):.2f} deg/s"
    return ""


def _no_fit() -> ModelError:
    return ModelError(
        "nothing stored: no calibration makes the gyro and the accelerometer agree. Check their "
        f"units, axes and stamps with `gyronet inspect`, then {ROUTINE}"
    )
