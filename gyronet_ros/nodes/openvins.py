"""What the launch file needs to know of an OpenVINS config."""

from collections.abc import Iterator, Mapping
from itertools import count, islice, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from gyronet_ros.errors import SettingError
from gyronet_ros.files import read_yaml
from gyronet_ros.models.choice import ModelChoice
from gyronet_ros.models.store import GYRO, ModelPart, open_part

NEUTRAL_GYRO = {"Tw": np.eye(3), "R_IMUtoGYRO": np.eye(3), "Tg": np.zeros((3, 3))}
NEUTRAL_ACCELEROMETER = {"Ta": np.eye(3), "R_IMUtoACC": np.eye(3)}
ONLINE_CALIBRATIONS = ("calib_imu_intrinsics", "calib_imu_g_sensitivity")


def camera_topics(estimator_config: Path, cameras: int | None = None) -> list[str]:
    """Those of cam0, cam1 and so on that OpenVINS uses, without a leading slash."""
    estimator = read_yaml(estimator_config)
    try:
        chain = read_yaml(estimator_config.parent / estimator["relative_config_imucam"])
        names: Iterator[str] = takewhile(chain.__contains__, map("cam{}".format, count()))
        names = islice(names, cameras or estimator.get("max_cameras"))
        return [chain[name].get("rostopic", f"{name}/image_raw").strip("/") for name in names]
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise SettingError(f"{estimator_config} is not an OpenVINS config: {error!r}") from error


def gyro_part(arguments: Mapping[str, str]) -> ModelPart | None:
    """The one that gyro_node will load, given the launch file's arguments."""
    file = arguments["params_file"]
    given = _node_parameters(read_yaml(Path(file)), "") if file else {}
    names = (arguments[key] or str(given.get(key, "")) for key in ("model", "gyro_model"))
    name = ModelChoice(*names).gyro_name
    return open_part(name, GYRO) if name else None


def _node_parameters(tree: Any, node: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, below in tree.items() if isinstance(tree, dict) else ():
        if key != "ros__parameters":
            found |= _node_parameters(below, str(key))
        elif node.rpartition("/")[2] in ("gyro_node", "*", "**") and isinstance(below, dict):
            found |= below
    return found


def refuse_double_correction(estimator_config: Path, part: ModelPart) -> None:
    both = bool(part.card.get("accelerometer"))
    neutrals = NEUTRAL_GYRO | NEUTRAL_ACCELEROMETER if both else NEUTRAL_GYRO
    estimator = read_yaml(estimator_config)
    try:
        chain = estimator_config.parent / estimator["relative_config_imu"]
        imu = read_yaml(chain)["imu0"]
        wrong = [
            f"set {name} to {'identity' if neutral.any() else 'zero'} in {chain}"
            for name, neutral in neutrals.items()
            if not np.allclose(np.array(imu.get(name, neutral), float), neutral, rtol=0, atol=1e-9)
        ]
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise SettingError(f"{estimator_config} is not an OpenVINS config: {error!r}") from error
    wrong += [
        f"set {name} to false in {estimator_config}"
        for name in ONLINE_CALIBRATIONS
        if str(estimator.get(name)).lower() in ("true", "1")
    ]
    if wrong:
        sensor = "IMU" if both else "gyro"
        raise SettingError(f"OpenVINS would correct the {sensor} a second time: {'; '.join(wrong)}")
