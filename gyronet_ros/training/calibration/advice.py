"""Which way to turn the IMU next."""

import numpy as np

from gyronet_ros.training.calibration import parameters
from gyronet_ros.training.calibration.parameters import ACCEL_BIAS, GYRO_BIAS
from gyronet_ros.training.calibration.validation import Validated

ROUTINE = (
    "lay the IMU down for 5 s, then stand in one place and turn it by hand for two minutes, so "
    "that each of its six sides faces up in turn"
)
GOOD = parameters.sigmas((0.003, 0.003, 3e-4), (0.005, np.inf, 0.07))  # 1 sigma


def advice(found: Validated) -> str:
    """Empty if more motion would gain little."""
    vague = found.sigmas > GOOD
    gyro, accel = (matrix.diagonal() for matrix in parameters.matrices(vague))
    steps = []
    if (found.sigmas[GYRO_BIAS] > np.maximum(GOOD[GYRO_BIAS], found.turn_on)).any():
        steps.append("lay the IMU down for 5 s, before and after moving it")
    if gyro.any():
        steps.append(f"roll it a full turn each way about {_axes(gyro)}, with the axis level")
    if (accel := accel | vague[ACCEL_BIAS]).any():
        steps.append(f"hold it with {_axes(accel)} pointing up, and then down")
    return "; ".join(steps)


def _axes(chosen: np.ndarray) -> str:
    names = [name for name, each in zip("xyz", chosen, strict=True) if each]
    return f"its {names[0]} axis" if len(names) == 1 else f"each of its axes {', '.join(names)}"
