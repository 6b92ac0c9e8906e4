import shutil

import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation
from support import BagBuilder, angle_between, flight, load_csv, steady

from gyronet_ros.errors import RecordingError, SettingError
from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.imu.samples import ImuSeries
from gyronet_ros.recordings import base
from gyronet_ros.recordings.formats import open_recording
from gyronet_ros.recordings.referenced import Referenced, aligned, load_referenced

IMU = flight().imu[:300]
KINDS = {
    "ROS 1": ("in.bag", {}),
    "sqlite3": ("in", {}),
    "MCAP": ("in", {"storage": "MCAP"}),
    "compressed file": ("in", {"compression": "FILE"}),
    "compressed messages": ("in", {"compression": "MESSAGE"}),
}


def contents(path):
    found = {}
    with AnyReader([path]) as reader:
        for link, _, data in reader.messages():
            found.setdefault(link.topic, []).append(reader.deserialize(data, link.msgtype))
    return found


@pytest.mark.parametrize("kind", KINDS)
def test_correct_cleans_the_imu_and_keeps_the_other_topics(kind, gyronet, tmp_path):
    name, options = KINDS[kind]
    bag = BagBuilder(tmp_path / name, **options).imu(IMU).images(IMU.stamps[::10]).write()
    assert np.array_equal(open_recording(bag).imu().samples, IMU.samples)
    for output in ("out", "out.csv"):
        gyronet("correct", bag, "--model", "demo", "-o", tmp_path / output)
    cleaned, topics = open_recording(tmp_path / "out").imu(), contents(tmp_path / "out")
    assert np.array_equal(cleaned.samples, load_csv(tmp_path / "out.csv").samples)
    assert np.abs(cleaned.gyro - IMU.gyro).max() > 0.01
    last = topics["/imu0"][-1]
    assert (last.header.frame_id, last.orientation.y, last.angular_velocity_covariance[0]) == (
        "imu4",
        0.6,
        2.0,
    )
    assert [image.data[0] for image in topics["/cam0/image_raw"]] == list(range(30))


def test_camera_info_from_ros_1_keeps_its_values(gyronet, tmp_path):
    builder = BagBuilder(tmp_path / "in.bag").imu(IMU)
    region = builder.new("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    fields = (
        480,
        752,
        "plumb_bob",
        np.arange(5.0),
        np.arange(9.0),
        np.ones(9),
        np.ones(12),
        0,
        0,
        region,
    )
    builder.add(
        "/info",
        IMU.stamps[5],
        builder.new("sensor_msgs/CameraInfo", builder.header(5, "cam"), *fields),
    )
    gyronet("correct", builder.write(), "-o", tmp_path / "out", "--output-topic", "/imu/clean")
    topics = contents(tmp_path / "out")
    assert list(topics["/info"][0].k) == list(range(9))
    assert len(topics["/imu0"]) == len(topics["/imu/clean"]) == len(IMU)


@pytest.mark.parametrize("kind", ["sqlite3", "MCAP"])
def test_a_split_bag_without_its_metadata_opens(kind, tmp_path):
    (tmp_path / "split").mkdir()
    for index in range(11):
        part = BagBuilder(tmp_path / f"run_{index}", **KINDS[kind][1]).imu(
            IMU[20 * index : 20 * index + 20]
        )
        shutil.move(next(part.write().glob("run_*")), tmp_path / "split")
    assert np.array_equal(open_recording(tmp_path / "split").imu().stamps, IMU.stamps[:220])


@pytest.mark.parametrize("kind", KINDS)
def test_a_truncated_bag_gets_one_clear_line(kind, tmp_path):
    name, options = KINDS[kind]
    bag = BagBuilder(tmp_path / name, **options).imu(IMU).write()
    file = bag if bag.is_file() else next(bag.glob("in*"))
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(RecordingError, match="damaged or cut short"):
        open_recording(bag).imu()


def test_several_imus_are_listed(gyronet, tmp_path):
    bag = BagBuilder(tmp_path / "in").imu(IMU, "/a").imu(IMU[:100], "/b").write()
    with pytest.raises(RecordingError, match=r"--topic.*/a, /b"):
        open_recording(bag)
    assert len(open_recording(bag, "b").imu()) == 100
    assert gyronet("inspect", bag).count("200.00 Hz") == 2


def test_a_bag_over_the_limit_is_refused_by_its_index(tmp_path, monkeypatch):
    monkeypatch.setattr(base, "MAX_SAMPLES_IN_MEMORY", 100)
    with pytest.raises(RecordingError, match="over the limit"):
        open_recording(BagBuilder(tmp_path / "in").imu(IMU).write()).imu()


def test_no_output_replaces_an_input_or_a_folder(gyronet, tmp_path):
    bag = BagBuilder(tmp_path / "in").imu(IMU).write()
    (tmp_path / "notes.csv").mkdir()
    (tmp_path / "notes.csv/keep").write_text("mine")
    (tmp_path / "link").symlink_to(bag)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for output in (bag, tmp_path / "link", bag / "metadata.yaml", tmp_path, tmp_path / "notes.csv"):
        with pytest.raises((SettingError, OSError)):
            gyronet("correct", bag, "-o", output)
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


MOUNTING, ARM, DELAY = Rotation.from_rotvec([0.4, -1.1, 2.0]), np.array([0.3, -0.2, 0.1]), 0.137


def users_reference(recording, every):
    truth = recording.truth[::every]
    positions = truth.positions + truth.rotations.apply(ARM)
    return PoseSeries(
        truth.stamps + round(DELAY * 1e9), positions, (truth.rotations * MOUNTING).as_quat()
    )


@pytest.mark.parametrize(
    ("kind", "reference"),
    [
        ("nav_msgs/Odometry", "/pose"),
        ("geometry_msgs/PoseStamped", "pose"),
        ("geometry_msgs/PoseWithCovarianceStamped", "/pose"),
        ("geometry_msgs/TransformStamped", "/pose"),
        ("tf2_msgs/TFMessage", "map:base"),
        ("tf2_msgs/TFMessage", "map:camera"),
    ],
)
def test_any_reference_is_put_on_the_imus_clock_and_axes(kind, reference, tmp_path):
    recording = flight(3, 40.0, 100.0)
    builder = BagBuilder(tmp_path / "in").imu(recording.imu)
    builder.poses(users_reference(recording, 10), "/tf" if "TF" in kind else "/pose", kind)
    static = builder.transform(0, "base", "camera", (0.1, 0.0, 0.0), (0.5, 0.5, 0.5, 0.5))
    builder.add("/tf_static", recording.imu.stamps[0], builder.new("tf2_msgs/TFMessage", [static]))
    found = load_referenced(open_recording(builder.write()), reference)
    assert found.alignment.time_offset == pytest.approx(DELAY, abs=0.005)
    truth, known = recording.truth, found.known
    assert known.mean() > 0.95
    assert angle_between(found.truth.quaternions[known], truth.quaternions[known]).max() < 1.0
    assert np.linalg.norm(found.truth.positions - truth.positions, axis=1)[known].max() < 0.1


def test_a_tilted_reference_world_is_levelled():
    recording, tilt = flight(3, 40.0, 100.0), Rotation.from_rotvec([0.0, 0.5, 0.0])
    truth = recording.truth[::5]
    tilted = PoseSeries(
        truth.stamps, tilt.apply(truth.positions), (tilt * truth.rotations).as_quat()
    )
    found = aligned("", recording.imu, tilted)
    assert (
        angle_between(found.truth.quaternions, recording.truth.quaternions)[found.known].max() < 1.5
    )


def ground_vehicle(swing):
    """Turns about the vertical alone, and moves by `swing` metres."""
    imu = steady(40)
    waves = np.sin(np.outer(imu.seconds, [0.9, 1.3, 0.0]))
    attitudes = Rotation.from_rotvec(np.outer(-np.cos(imu.seconds), [0, 0, 1.0]))
    moving = attitudes.inv().apply(-swing * waves * [0.9**2, 1.3**2, 0])
    samples = imu.samples + np.hstack([np.outer(np.sin(imu.seconds), [0, 0, 1.0]), moving])
    truth = PoseSeries(imu.stamps, swing * waves, attitudes.as_quat())
    return Referenced.of("", ImuSeries(imu.stamps, samples), truth)


def test_a_ground_vehicles_mounting_is_found_from_its_acceleration():
    recording = ground_vehicle(1.0)
    found = aligned("", recording.imu, users_reference(recording, 5))
    assert (
        angle_between(found.truth.quaternions, recording.truth.quaternions)[found.known].max() < 2
    )


def test_motion_that_cannot_determine_the_mounting_is_refused():
    recording = ground_vehicle(0.0)
    with pytest.raises(RecordingError, match="one axis"):
        aligned("", recording.imu, users_reference(recording, 5))
