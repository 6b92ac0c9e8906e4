import pytest

from gyronet_ros.errors import SettingError
from gyronet_ros.nodes.openvins import camera_topics, refuse_double_correction

ESTIMATOR = """%YAML:1.0 # OpenCV's header
calib_imu_intrinsics: false
calib_imu_g_sensitivity: false
relative_config_imu: "chain.yaml"
relative_config_imucam: "cameras.yaml"
"""
CHAIN = """%YAML:1.0
imu0:
  Tw: [[1.0, 0, 0], [0, 1, 0], [0, 0, 1]]
  R_IMUtoGYRO: [[1, 0, 0], [0, 1, 0], [0, 0, 1.00]]
  Tg: [[0e0, 0, 0], [0, 0, 0], [0, 0, 0]]
"""
CAMERAS = """%YAML:1.0
cam1: {rostopic: /zed/right/image}
cam0: {rostopic: /zed/left/image}
"""


def test_the_cameras_topics_are_the_configs(tmp_path):
    (tmp_path / "estimator.yaml").write_text(ESTIMATOR)
    (tmp_path / "cameras.yaml").write_text(CAMERAS)
    assert camera_topics(tmp_path / "estimator.yaml") == ["zed/left/image", "zed/right/image"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[[1.0,", "[[1.01,", "Tw to identity"),
        ("1.00]", "-1]", "R_IMUtoGYRO to identity"),
        ("0e0", "1e-3", "Tg to zero"),
        ("intrinsics: false", "intrinsics: true", "calib_imu_intrinsics to false"),
        ("sensitivity: false", "sensitivity: 1", "calib_imu_g_sensitivity to false"),
        ("imu0:", "imu1:", "not an OpenVINS config"),
    ],
)
def test_a_config_that_corrects_the_gyro_again_is_refused(old, new, message, tmp_path):
    def check(old, new):
        (tmp_path / "estimator.yaml").write_text(ESTIMATOR.replace(old, new))
        (tmp_path / "chain.yaml").write_text(CHAIN.replace(old, new))
        refuse_double_correction(tmp_path / "estimator.yaml")

    check("", "")
    with pytest.raises(SettingError, match=message):
        check(old, new)
