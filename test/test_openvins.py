import pytest

from gyronet_ros.errors import SettingError
from gyronet_ros.models.store import open_part
from gyronet_ros.nodes.openvins import camera_topics, gyro_part, refuse_double_correction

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
  Ta: [[1, 0, 0], [0, 1.000, 0], [0, 0, 1]]
  R_IMUtoACC: [[1e0, 0, 0], [0, 1, 0], [0, 0, 1]]
"""
CAMERAS = """%YAML:1.0
cam1: {rostopic: /zed/right/image}
cam0: {rostopic: /zed/left/image}
"""


def check(folder, model, old, new):
    (folder / "estimator.yaml").write_text(ESTIMATOR.replace(old, new))
    (folder / "chain.yaml").write_text(CHAIN.replace(old, new))
    refuse_double_correction(folder / "estimator.yaml", open_part(model, "gyro"))


def test_the_cameras_topics_are_the_configs(tmp_path):
    (tmp_path / "estimator.yaml").write_text(ESTIMATOR)
    (tmp_path / "cameras.yaml").write_text(CAMERAS)
    assert camera_topics(tmp_path / "estimator.yaml") == ["zed/left/image", "zed/right/image"]
    assert camera_topics(tmp_path / "estimator.yaml", 1) == ["zed/left/image"]
    (tmp_path / "estimator.yaml").write_text(f"{ESTIMATOR}max_cameras: 1")
    assert camera_topics(tmp_path / "estimator.yaml") == ["zed/left/image"]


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
    check(tmp_path, "euroc", "", "")
    with pytest.raises(SettingError, match=message):
        check(tmp_path, "euroc", old, new)


@pytest.mark.parametrize(
    ("old", "new", "message"), [("1.000,", "0.97,", "Ta to identity"), ("1e0", "-1", "R_IMUtoACC")]
)
def test_the_accelerometers_are_refused_only_with_a_model_that_corrects_it(
    old, new, message, tmp_path
):
    check(tmp_path, "euroc", old, new)
    check(tmp_path, "tumvi_raw", "", "")
    with pytest.raises(SettingError, match=message):
        check(tmp_path, "tumvi_raw", old, new)


@pytest.mark.parametrize(
    ("text", "arguments", "expected"),
    [
        ("/**: {ros__parameters: {model: tumvi_raw}}", {}, "tumvi_raw"),
        ("robot: {gyro_node: {ros__parameters: {gyro_model: demo}}}", {"model": "euroc"}, "demo"),
        ("/**/gyro_node: {ros__parameters: {model: demo}}", {"model": "euroc"}, "euroc"),
        ("/**: {ros__parameters: {model: demo}}", {"gyro_model": "none"}, None),
        ("ekf_node: {ros__parameters: {model: demo}}", {}, None),
        ("", {"model": "pedestrian"}, None),
    ],
)
def test_the_model_is_the_one_that_gyro_node_loads(text, arguments, expected, tmp_path):
    (tmp_path / "params.yaml").write_text(text)
    given = {"model": "", "gyro_model": "", "params_file": str(tmp_path / "params.yaml")}
    part = gyro_part(given | arguments)
    assert (part and part.folder.parent.name) == expected
