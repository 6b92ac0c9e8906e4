import json

import numpy as np
import pytest
from faults import FAULTS
from support import flight, in_a_row, save_csv, steady

from gyronet_ros.ekf.settings import EkfSettings
from gyronet_ros.errors import RecordingError
from gyronet_ros.evaluation.attitude_metrics import integrated, score_attitude
from gyronet_ros.evaluation.gyro_evaluation import evaluate_gyro
from gyronet_ros.evaluation.report import Report
from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.imu.samples import GRAVITY, ImuSeries
from gyronet_ros.recordings.referenced import Referenced


def test_the_attitude_metrics_of_a_known_bias():
    imu = steady(30, (0, 0, np.radians(0.1)), noise=0.0)
    truth = PoseSeries(
        imu.stamps, np.outer(imu.seconds, [1.0, 0, 0]), np.tile([0, 0, 0, 1.0], (len(imu), 1))
    )
    recording = Referenced.of("", imu, truth)
    scores = score_attitude(recording, integrated(recording, imu.gyro))
    assert [scores.aoe, scores.yaw, scores.roll] == pytest.approx([3**0.5, 3**0.5, 0], abs=2e-3)
    assert [scores.roe_distance[7], scores.roe_samples] == pytest.approx([0.7, 0.01], abs=2e-3)
    assert scores.roe_distance[35] is None


def test_evaluate_gives_text_json_and_a_page_that_needs_nothing_else(gyronet, tmp_path):
    outputs = ("--json", tmp_path / "scores.json", "--html", tmp_path / "report.html")
    text = gyronet("evaluate", "sim:0:20", "--model", "demo", *outputs)
    scores, page = json.loads(outputs[1].read_text()), outputs[3].read_text()
    assert {"raw", "fixed calibration", "/imu/clean", "/imu/attitude"} <= set(
        scores["gyro"]["mean"]
    )
    assert set(scores["odometry"]["mean"]) == {
        "standing still",
        "network",
        "/odom",
        "/odometry/global",
    }
    errors = scores["outages"]["rms_error_m"]
    assert errors["/odom"][2] < 0.2 * min(
        errors["freezing the pose"][2], errors["holding the velocity"][2]
    )
    for shown in (text, page):
        verdict = (
            f"After 5 s without its aid (the reference), /odom is off by {errors['/odom'][2]:.2f} m"
        )
        assert 0 < shown.index(verdict) < shown.index("AOE") < shown.index("The RMS position error")
        assert f"{scores['gyro']['mean']['raw']['aoe']:.2f} / " in shown
    assert page.count("src=") == page.count('src="data:image/png;base64,') == 4


def test_a_recordings_name_stays_text_in_the_page():
    name, recording = '<script>"$\\bad$', flight()[:1500]
    result = evaluate_gyro(Referenced(name, recording.imu, recording.truth, recording.known), None)
    page = Report(name, [result]).html()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page


def test_inspect_tells_what_is_wrong(gyronet, tmp_path):
    imu = FAULTS["gap of 10 s"](flight(0, 30.0).imu).imu
    upside_down_in_g = imu.samples * [1, -1, -1, *np.array([1, -1, -1]) / GRAVITY]
    text = gyronet(
        "inspect", save_csv(tmp_path / "imu.csv", ImuSeries(imu.stamps, upside_down_in_g))
    )
    for finding in (
        "200.00 Hz",
        "the longest 10.005 s",
        "z down",
        "--accel-unit",
        "too poor to train",
    ):
        assert finding in text
    assert "problem:   none" in gyronet("inspect", "sim:0:20")


def test_a_long_rest_gives_the_noise_in_a_file_that_the_ekf_reads(gyronet, tmp_path):
    rest, walks = steady(1200, rate=50), np.repeat([4e-5, 6e-4], 3)
    drift = np.cumsum(
        np.random.default_rng(1).normal(0, walks / np.sqrt(50), (len(rest), 6)), axis=0
    )
    imu = in_a_row(flight(0, 20.0, 50.0).imu, ImuSeries(rest.stamps, rest.samples + drift))
    gyronet("inspect", save_csv(tmp_path / "imu.csv", imu), "-o", tmp_path / "imu.yaml")
    found = EkfSettings().with_kalibr(tmp_path / "imu.yaml")
    assert found.gyroscope_noise_density == pytest.approx(1.7e-4, rel=0.05)
    assert found.accelerometer_noise_density == pytest.approx(2e-3, rel=0.05)
    assert found.gyroscope_random_walk == pytest.approx(4e-5, rel=0.35)
    assert found.accelerometer_random_walk == pytest.approx(6e-4, rel=0.35)
    assert (tmp_path / "imu.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(RecordingError, match="needs a rest"):
        gyronet("inspect", "sim:0:20", "-o", tmp_path / "other.yaml")


def test_the_offline_benchmark_runs(gyronet):
    assert "times real time" in gyronet("benchmark", "offline", "--seconds", 20)
