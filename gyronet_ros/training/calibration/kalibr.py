"""A calibration in Kalibr's form: each sensor reads a lower triangular matrix times the truth."""

from pathlib import Path

import numpy as np

from gyronet_ros.errors import SettingError
from gyronet_ros.files import check_replaceable, real, replacing
from gyronet_ros.training.calibration import parameters

HEADER = "# For an OpenVINS IMU chain that reads the raw IMU. Never use it with imu/clean."


def check_writable(path: Path, part: Path) -> None:
    """A user's own IMU chain holds more than the matrices, and would lose that."""
    check_replaceable(path)
    if real(path).is_relative_to(real(part)) or real(part).is_relative_to(real(path)):
        raise SettingError(f"{path} is part of the model; name another file")
    if real(path).is_file():
        with real(path).open("rb") as file:
            if file.read(len(HEADER)) != HEADER.encode():
                raise SettingError(f"{path} exists; name a new file, and copy its entries over")


def write_intrinsics(path: Path, values: np.ndarray) -> None:
    """Kalibr's frame is the accelerometer's, so the gyro gets the turn between the two."""
    gyro, accel = parameters.calibrations(values)
    (gyro_turn, gyro_lower), (accel_turn, accel_lower) = map(_split, (gyro.matrix, accel.matrix))
    matrices = {
        "Tw": (np.linalg.inv(gyro_lower), "Kalibr's gyroscopes: M"),
        "R_IMUtoGYRO": (gyro_turn.T @ accel_turn, "Kalibr's gyroscopes: C_gyro_i"),
        "Tg": (np.zeros((3, 3)), "Kalibr's gyroscopes: A"),
        "Ta": (np.linalg.inv(accel_lower), "Kalibr's accelerometers: M"),
        "R_IMUtoACC": (np.eye(3), "Not in Kalibr"),
    }
    lines = [
        HEADER,
        "# This form has no place for the biases, so OpenVINS must find them itself:",
        f"# gyro {_row(values[parameters.GYRO_BIAS])} rad/s,",
        f"# accelerometer {_row(values[parameters.ACCEL_BIAS])} m/s^2.",
        "imu0:",
        '  model: "kalibr"',
    ]
    for name, (matrix, meaning) in matrices.items():
        lines += [f"  # {meaning}", f"  {name}:", *(f"    - {_row(row)}" for row in matrix)]
    with replacing(path) as draft:
        draft.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _split(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Into a rotation times a lower triangular matrix."""
    lower = np.linalg.cholesky((matrix.T @ matrix)[::-1, ::-1]).T[::-1, ::-1]
    return matrix @ np.linalg.inv(lower), lower


def _row(values: np.ndarray) -> str:
    return f"[ {', '.join(f'{value + 0.0:.7f}' for value in values.round(7))} ]"
