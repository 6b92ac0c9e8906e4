"""The settings of the EKF. The four noise densities have Kalibr's names and units."""

from dataclasses import dataclass, replace
from pathlib import Path

from gyronet_ros.errors import SettingError
from gyronet_ros.files import read_yaml
from gyronet_ros.settings import Settings, number

KALIBR_NAMES = (
    "accelerometer_noise_density",
    "accelerometer_random_walk",
    "gyroscope_noise_density",
    "gyroscope_random_walk",
)


@dataclass(frozen=True)
class EkfSettings(Settings):
    accelerometer_noise_density: float = number(0.01, 0.0, 10.0, "White noise, m/s^2/sqrt(Hz)")
    accelerometer_random_walk: float = number(3e-3, 0.0, 1.0, "Bias drift, m/s^3/sqrt(Hz)")
    gyroscope_noise_density: float = number(3e-4, 0.0, 1.0, "White noise, rad/s/sqrt(Hz)")
    gyroscope_random_walk: float = number(1e-4, 0.0, 0.1, "Bias drift, rad/s^2/sqrt(Hz)")
    accel_scale_noise: float = number(0.02, 0.0, 1.0, "Added noise per acceleration, sqrt(s)")
    gyro_scale_noise: float = number(3e-3, 0.0, 1.0, "Added noise per rate of turn, sqrt(s)")
    initial_accel_bias: float = number(0.1, 1e-6, 10.0, "Bias to expect, 1 sigma, m/s^2")
    initial_gyro_bias: float = number(0.01, 1e-6, 1.0, "Without a gyro model, 1 sigma, rad/s")
    overlap_inflation: float = number(
        25.0, 1.0, 1e4, "Number of successive displacements that share one error"
    )
    persistent_share: float = number(
        0.15, 0.0, 0.99, "Share of a displacement's variance that stays, fixed to the IMU's axes"
    )
    persistence: float = number(300.0, 1.0, 1e6, "How long that part stays, s")
    gate: float = number(16.27, 1.0, 1e6, "Chi-square above which a displacement is rejected")

    def with_kalibr(self, path: Path) -> "EkfSettings":
        """With the noise of an `imu.yaml`, flat as Kalibr reads it or under `imu0` as it writes."""
        content = read_yaml(path)
        noise = content.get("imu0", content) if isinstance(content, dict) else {}
        for name in KALIBR_NAMES:
            if not isinstance(noise, dict) or name not in noise:
                raise SettingError(f"{path} is not a Kalibr imu.yaml: it has no {name}")
        return replace(self, **{name: noise[name] for name in KALIBR_NAMES})
