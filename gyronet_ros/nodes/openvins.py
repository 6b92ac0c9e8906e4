"""What the launch file needs to know of an OpenVINS config."""

from itertools import count, takewhile
from pathlib import Path

import numpy as np

from gyronet_ros.errors import SettingError
from gyronet_ros.files import read_yaml

NEUTRAL = {"Tw": np.eye(3), "R_IMUtoGYRO": np.eye(3), "Tg": np.zeros((3, 3))}
ONLINE_CALIBRATIONS = ("calib_imu_intrinsics", "calib_imu_g_sensitivity")


def camera_topics(estimator_config: Path) -> list[str]:
    """Those of cam0, cam1 and so on, without a leading slash."""
    estimator = read_yaml(estimator_config)
    try:
        chain = read_yaml(estimator_config.parent / estimator["relative_config_imucam"])
        names = takewhile(chain.__contains__, map("cam{}".format, count()))
        return [chain[name].get("rostopic", f"{name}/image_raw").strip("/") for name in names]
    except (KeyError, TypeError, AttributeError) as error:
        raise SettingError(f"{estimator_config} is not an OpenVINS config: {error!r}") from error


def refuse_double_correction(estimator_config: Path) -> None:
    estimator = read_yaml(estimator_config)
    try:
        chain = estimator_config.parent / estimator["relative_config_imu"]
        imu = read_yaml(chain)["imu0"]
        wrong = [
            f"set {name} to {'identity' if neutral.any() else 'zero'} in {chain}"
            for name, neutral in NEUTRAL.items()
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
        raise SettingError(f"OpenVINS would correct the gyro a second time: {'; '.join(wrong)}")
