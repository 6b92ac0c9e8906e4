"""The shipped models on real recordings. The bounds guard the figures of docs/results.md."""

import csv
from functools import cache
from itertools import islice

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import in_a_row, load_csv, odometer, on_clean, run_odometry, stream, turned

from gyronet_ros.ekf.odometer import Odometer
from gyronet_ros.errors import ModelError, RecordingError
from gyronet_ros.evaluation import attitude_suite as suite
from gyronet_ros.evaluation import gyro_evaluation as gyro
from gyronet_ros.evaluation import odometry_evaluation as odometry
from gyronet_ros.evaluation.attitude_metrics import aoe, integrated, score_attitude
from gyronet_ros.evaluation.tables import mean_scores
from gyronet_ros.gyro.cleaner import ImuCleaner
from gyronet_ros.gyro.series import clean_series
from gyronet_ros.imu.axes_check import MISTAKES
from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.imu.stream import StreamGuard
from gyronet_ros.models.choice import ModelChoice
from gyronet_ros.models.gyro import load_gyro_model
from gyronet_ros.recordings.formats import open_recording
from gyronet_ros.recordings.referenced import Referenced, load_referenced
from gyronet_ros.training.config import find_recordings, load_config

SUITE = ["euroc", "tumvi_raw", "broad", "kitti", "fetch_robot", "tyrex", "repoimu"]
SLOW = pytest.mark.slow


@cache
def load(path):
    return load_referenced(open_recording(path))


def split(name, part, data):
    return [load(path) for path in find_recordings(getattr(load_config(name), part), data)]


def test_the_raw_error_is_the_papers(data):
    (recording,) = (each for each in split("euroc", "test", data) if "MH_04" in each.name)
    scores = score_attitude(recording, integrated(recording, recording.imu.gyro))
    assert [scores.aoe, scores.yaw] == pytest.approx([130.3, 77.9], abs=0.3)


@pytest.mark.parametrize(("name", "tracked", "clean"), [("euroc", 1.49, 3.0), ("tumvi", 1.5, 1.9)])
def test_the_gyro_figures(data, name, tracked, clean):
    model = load_gyro_model(name)
    means = mean_scores([gyro.evaluate_gyro(x, model).scores for x in split(name, "test", data)])
    assert means[gyro.ATTITUDE]["aoe"] <= tracked
    assert means[gyro.CLEAN]["aoe"] <= min(clean, means[gyro.RAW]["aoe"])
    assert means[gyro.CLEAN]["wander"] <= 1.15


def raises_an_alarm(imu, name):
    cleaner = ImuCleaner(load_gyro_model(name))
    blocks = islice(cleaner.run(stream(imu)), 0, None, 19)  # The verdict changes every 0.1 s.
    return any(cleaner.warning or cleaner.recentred for _ in blocks)


@pytest.mark.parametrize(
    ("name", "other"), [pytest.param("euroc", "tumvi", marks=SLOW), ("tumvi", "euroc")]
)
def test_only_the_wrong_model_raises_an_alarm(data, name, other):
    for recording in split(name, "recordings", data) + split(name, "test", data):
        assert not raises_an_alarm(recording.imu, name)
        with pytest.raises(ModelError, match="another IMU"):
            clean_series(recording.imu[: 200 * 20], load_gyro_model(other))


@pytest.mark.parametrize("room", range(1, 7))
def test_an_uncalibrated_imu_keeps_its_own_model_and_refuses_another(data, room):
    imu = load(str(data / f"tumvi_raw/dataset-room{room}")).imu
    assert not raises_an_alarm(imu, "tumvi_raw")
    with pytest.raises(ModelError, match="another IMU"):
        clean_series(imu, load_gyro_model("euroc"))


def test_a_healthy_car_at_speed_in_long_curves_has_no_wrong_axis(data):
    guard = StreamGuard()
    list(guard.run([open_recording(data / "kitti/2011_09_30_drive_0033").imu()]))
    assert not guard.faults


def test_a_walk_in_circles_with_a_drifting_phone_stays_within_its_sigma(data):
    (walk,) = map(load, find_recordings(["oxiod/handheld/data1/syn/imu4.csv"], data))
    scores = gyro.evaluate_gyro(walk, None).scores[suite.OURS]
    assert scores["aoe"] > 90
    assert scores["confidently_wrong"] < 1


@pytest.mark.slow
def test_ten_minutes_of_rest_before_a_flight_do_little_harm(data):
    recording, model = load(str(data / "euroc/V2_02_medium")), load_gyro_model("euroc")
    waited = in_a_row(*[recording.imu[:400]] * 300, recording.imu)
    plain, late = (on_clean(x, model)[-len(recording.imu) :, :3] for x in (recording.imu, waited))
    assert aoe(recording, late) <= 1.2 * aoe(recording, plain)


def test_a_model_from_other_days_does_no_harm_on_broad(data):
    pytest.importorskip("torch")
    from gyronet_ros.training.gyro.fit import GyroTraining
    from gyronet_ros.training.gyro.part import FIXED, fit_gyro_model

    *training, other_day = (load(str(path)) for path in sorted(data.glob("broad/[0-9]*")))
    _, model = fit_gyro_model(training, FIXED, 285.71, GyroTraining(), "cpu", None)
    cleaned, unaided = (clean_series(other_day.imu, each) for each in (model, None))
    for rates in (cleaned.clean, cleaned.tracked):
        assert aoe(other_day, rates) <= aoe(other_day, unaided.tracked)


def aim_at(goal, value, reached=None):
    """A goal that docs/results.md reports as missed shows as such, and may not slip further."""
    assert value <= (reached or goal)
    if value > goal:
        pytest.xfail(f"{value:.2f} misses the goal of {goal}")


@cache
def suite_scores(path):
    return gyro.evaluate_gyro(load(path), None).scores


def suite_means(folder, data):
    pytest.importorskip("vqf")
    patterns = [each for each in load_config("attitude").test if each.startswith(folder)]
    return mean_scores([suite_scores(path) for path in find_recordings(patterns, data)])


@pytest.mark.parametrize("folder", SUITE)
def test_on_each_set_of_the_attitude_suite_the_tilt_is_about_vqfs_or_better(data, folder):
    means = suite_means(folder, data)
    aim_at(1.1, means[suite.OURS]["tilt"] / means[suite.VQF]["tilt"], {"broad": 1.25}.get(folder))


@pytest.mark.parametrize("folder", SUITE)
def test_on_each_set_of_the_attitude_suite_the_covariance_is_honest(data, folder):
    ours = suite_means(folder, data)[suite.OURS]
    assert ours["status_ok"] >= 80
    assert ours["tilt_sigma"] <= 3 * ours["tilt"]
    assert ours["confidently_wrong"] <= 5


def test_over_the_attitude_suite_the_tilt_beats_vqfs(data):
    means = [suite_means(folder, data) for folder in SUITE]
    ratios = [each[suite.OURS]["tilt"] / each[suite.VQF]["tilt"] for each in means]
    assert np.exp(np.log(ratios).mean()) <= 0.75


@pytest.mark.parametrize(
    ("folder", "goal", "reached"), [("kitti", 5.0, None), ("euroc", 6.0, 6.6), ("broad", 3.4, 3.45)]
)
def test_the_aoe_with_no_model(data, folder, goal, reached):
    means = suite_means(folder, data)
    assert means[suite.OURS]["aoe"] <= goal
    aim_at(goal, means[suite.ATTITUDE]["aoe"], reached)


@pytest.mark.parametrize("mistake", [1, 2, 3, 8, 14])
@pytest.mark.parametrize(
    "name",
    [
        "tumvi_raw/dataset-room1",
        "euroc/V1_02_medium",
        "euroc/MH_03_medium",
        "tyrex/Guillaume_iPhone4S_Phoning",
    ],
)
def test_a_wrong_axis_or_scale_is_named_in_a_platforms_own_motion(data, name, mistake):
    says, reading = list(MISTAKES.items())[mistake]
    imu, guard = load(str(data / name)).imu[:16000], StreamGuard()
    list(guard.run([imu.with_gyro(imu.gyro @ np.linalg.inv(reading).T)]))
    if (name, mistake) == ("euroc/MH_03_medium", 2) and not guard.faults:
        pytest.xfail("its pitch alone doesn't show the sign")
    assert says in guard.plausibility.problem


def test_a_bias_about_the_vertical_alone_costs_a_model_no_more_than_none(data):
    recording = load(str(data / "euroc/V1_03_difficult"))
    up = recording.imu.accel[:200].mean(axis=0)
    imu = recording.imu.with_gyro(recording.imu.gyro + np.radians(up / np.linalg.norm(up)))
    modelled, plain = (
        aoe(recording, clean_series(imu, model).tracked)
        for model in (load_gyro_model("euroc"), None)
    )
    assert modelled <= min(plain, 2.5)


@cache
def odometry_results(name, folder, data):
    models = ModelChoice(name)
    model = models.load_displacement() if models.offers_displacement else None
    patterns = [each for each in load_config(name).test if each.startswith(folder)]
    return [
        odometry.evaluate_odometry(
            load(path), Odometer(models.load_gyro(), model, rolling=models.load_rolling())
        )
        for path in find_recordings(patterns, data)
    ]


@pytest.mark.parametrize(
    ("name", "folder", "goal", "reached"),
    [
        pytest.param("pedestrian", "oxiod", 0.17, None, marks=SLOW),
        pytest.param("pedestrian", "tyrex", 0.4, 0.41, marks=SLOW),
        pytest.param("pedestrian", "advio", 0.3, 0.43, marks=SLOW),
        ("wheeled", "fetch_robot", 0.5, None),
        ("wheeled", "morpinet", 0.5, None),
    ],
)
def test_the_error_over_5_s_as_a_share_of_standing_stills(data, name, folder, goal, reached):
    results = odometry_results(name, folder, data)
    means = mean_scores([result.scores for result in results])
    assert np.mean([result.coverage[odometry.WRONG] for result in results]) <= 5
    aim_at(goal, means[odometry.FILTER]["rte5"] / means[odometry.STILL]["rte5"], reached)


@pytest.mark.parametrize(
    ("name", "folder", "ate", "rte5"),
    [("euroc", "euroc", 5.6, 1.25), pytest.param("pedestrian", "oxiod", 2.5, 0.55, marks=SLOW)],
)
def test_the_odometry_figures(data, name, folder, ate, rte5):
    results = odometry_results(name, folder, data)
    each = mean_scores([result.scores for result in results])
    means = each[odometry.FILTER]
    assert means["ate"] <= ate
    assert each[odometry.GLOBAL]["ate"] <= min(ate, 5.0)
    assert means["rte5"] <= rte5


@pytest.mark.parametrize("name", ["euroc", pytest.param("pedestrian", marks=SLOW)])
def test_the_covariance_fits_the_errors_on_the_test_split(data, name):
    folders = {pattern.partition("/")[0] for pattern in load_config(name).test}
    results = [each for folder in folders for each in odometry_results(name, folder, data)]
    shares = {key: np.mean([x.coverage[key] for x in results]) for key in results[0].coverage}
    for key in (key for key in shares if "3 sigma" in key):
        assert shares[key] >= (97 if "displacement" in key else 90), key
    one_sigma = [share for key, share in shares.items() if "1 sigma" in key]
    assert min(one_sigma) >= 55
    aim_at(85, max(one_sigma), {"pedestrian": 86}.get(name))


@pytest.mark.parametrize("vector", [(np.pi, 0, 0), (0, np.pi / 2, 0), (0, 0, np.pi)])
def test_a_drones_imu_may_have_its_axes_swapped(data, vector):
    recording, rotation = (
        load(str(data / "euroc/V1_02_medium"))[:8000],
        Rotation.from_rotvec(vector),
    )
    imu = recording.imu.with_gyro(
        load_gyro_model("euroc").fixed_calibration.apply(recording.imu.gyro)
    )
    truth, scores = recording.truth[recording.known], []
    for mounting in (Rotation.identity(), rotation):
        poses = PoseSeries(
            truth.stamps, truth.positions, (truth.rotations * mounting.inv()).as_quat()
        )
        remounted = Referenced.of("", turned(imu, mounting), poses)
        scores.append(
            odometry.evaluate_odometry(remounted, odometer("euroc", False)).scores[odometry.FILTER]
        )
    assert scores[1]["rte5"] == pytest.approx(scores[0]["rte5"], rel=0.1)


@pytest.mark.slow
def test_the_alignment_agrees_with_an_independent_measurement(data):
    with (data / "oxiod/measured_alignment.csv").open() as file:
        rows = list(csv.DictReader(file))[::5]
    lags, angles = [], []
    for row in rows:
        found = load(str(data / "oxiod" / row["seq"])).alignment
        lags.append(abs(found.time_offset - float(row["lag_s"])))
        expected = Rotation.from_quat([row[f"Rb_q{axis}"] for axis in "xyzw"])
        angles.append(np.degrees((expected.inv() * found.rotation_body_imu).magnitude()))
    assert np.median(lags) < 0.01
    assert np.median(angles) < 2


@pytest.mark.parametrize(
    ("name", "topic", "finding"),
    [
        ("ros1_phidgets_250hz", "", "z down"),
        ("ros2_db3_static_50hz", "", "exactly 0"),
        ("ros2_db3_vehicle_20hz", "/imu/data", "19.50 Hz"),
    ],
)
def test_the_real_bags_are_inspected_and_corrected(data, gyronet, tmp_path, name, topic, finding):
    bag = data / "bags" / name
    assert finding in gyronet("inspect", bag)
    for output in ("out", "out.csv"):
        gyronet("correct", bag, "--topic", topic, "--track-bias", "-o", tmp_path / output)
    copied = open_recording(tmp_path / "out", topic or None)
    assert np.array_equal(copied.imu().samples, load_csv(tmp_path / "out.csv").samples)
    assert set(copied.types) == set(open_recording(bag, topic or None).types)


def test_a_custom_message_type_is_named(data):
    with pytest.raises(RecordingError, match=r"/imu \(\w+/msg/\w+\)"):
        open_recording(data / "bags/ros2_mcap_vectornav_custom_msg_40hz")


@pytest.mark.parametrize("name", ["euroc", "pedestrian"])
def test_the_bag_at_rest_stays_put(data, name):
    imu = open_recording(data / "bags/ros2_db3_static_50hz").imu()
    assert np.abs(run_odometry(imu, odometer(name, False))[1][:, :3]).max() < 0.05


@pytest.mark.parametrize("name", ["euroc", "pedestrian"])
def test_the_car_is_never_a_confident_pose(data, name):
    imu = open_recording(data / "bags/ros2_db3_vehicle_20hz", "/imu/data").imu()
    estimator = odometer(name, False)
    for stamp in estimator.run(stream(imu)):
        # It drives off after 9 s, and has no ground truth.
        assert estimator.warnings() or stamp - imu.stamps[0] < 13e9


def test_a_crazyflies_stalling_radio_leaves_the_covariance_honest(data):
    flights = split("nanobench", "test", data)
    ours = mean_scores([gyro.evaluate_gyro(x, None).scores for x in flights])[suite.OURS]
    assert ours["status_ok"] >= 80
    assert ours["confidently_wrong"] <= 5
