import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import yaml
from rosbags import rosbag1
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


SEPARATOR = "=" * 80
FOREIGN = {  # type: encoding, definition, hash
    "std_msgs/msg/Char": ("ros2msg", "char data\n", "RIHS01_" + "3a" * 32),
    "std_msgs/msg/Empty": ("ros2msg", "", "RIHS01_" + "20" * 32),
    "my_msgs/msg/Unparsable": ("ros2msg", "what ? is [ this", "RIHS01_" + "11" * 32),
    "my_msgs/msg/Idl": (
        "ros2idl",
        f"{SEPARATOR}\nIDL: my_msgs/msg/Idl\nmodule {{",
        "RIHS01_" + "22" * 32,
    ),
    "my_msgs/srv/Ask": ("ros2msg", "bool question\n---\nbool answer", "RIHS01_" + "33" * 32),
    "my_msgs/msg/NotFound": ("unknown", "", ""),
}


def table(bag, query):
    with closing(sqlite3.connect(next(bag.glob("*.db3")))) as database:
        return set(database.execute(query))


@pytest.mark.parametrize("with_metadata", [False, True])
def test_topics_that_we_never_decode_are_copied_as_they_are(with_metadata, gyronet, tmp_path):
    bag = BagBuilder(tmp_path / "in").imu(IMU).write()
    metadata = yaml.safe_load((bag / "metadata.yaml").read_text())
    kinds = [name.replace("Ask", "Ask_Event") for name in FOREIGN] + ["my_msgs/msg/FromHumble"]
    digests = [digest for *_, digest in FOREIGN.values()] + [""]
    with closing(sqlite3.connect(bag / "in.db3")) as database, database:
        for name, row in FOREIGN.items():
            database.execute("INSERT INTO message_definitions VALUES (NULL,?,?,?,?)", (name, *row))
        for key, (kind, digest) in enumerate(zip(kinds, digests, strict=True), start=2):
            topic = {"name": f"/t{key}", "type": kind, "serialization_format": "cdr"}
            topic |= {"offered_qos_profiles": "", "type_description_hash": digest}
            database.execute("INSERT INTO topics VALUES (?,?,?,?,?,?)", (key, *topic.values()))
            message = key, int(IMU.stamps[key]), bytes([0, 1, 0, 0, key])
            database.execute("INSERT INTO messages VALUES (NULL,?,?,?)", message)
            topics = metadata["rosbag2_bagfile_information"]["topics_with_message_count"]
            topics.append({"topic_metadata": topic, "message_count": 1})
    (bag / "metadata.yaml").write_text(yaml.safe_dump(metadata))
    if not with_metadata:
        (bag / "metadata.yaml").unlink()
    gyronet("correct", bag, "-o", tmp_path / "out")
    assert np.array_equal(open_recording(tmp_path / "out").imu().samples, IMU.samples)
    for query in (
        "SELECT name, type, type_description_hash, timestamp, data FROM messages JOIN topics "
        "ON topic_id = topics.id WHERE name != '/imu0'",
        "SELECT topic_type, encoding, encoded_message_definition, type_description_hash "
        "FROM message_definitions WHERE encoding != 'unknown'",
    ):
        assert table(tmp_path / "out", query) == table(bag, query) != set()
    assert "0" * 64 not in (tmp_path / "out/metadata.yaml").read_text()


def test_an_mcap_schema_of_an_unknown_encoding_is_no_damage(gyronet, tmp_path):
    builder = BagBuilder(tmp_path / "in", "MCAP").imu(IMU).images(IMU.stamps[:3])
    file = next(builder.write().glob("*.mcap"))
    known = b"sensor_msgs/msg/Image\x07\0\0\0ros2msg"
    assert known in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(known, known.replace(b"ros2msg", b"unknown")))
    gyronet("correct", file, "-o", tmp_path / "out")
    assert [x.data[0] for x in contents(tmp_path / "out")["/cam0/image_raw"]] == [0, 1, 2]


def test_ros_1_types_with_a_wrong_hash_or_no_sense_stop_nothing(gyronet, tmp_path):
    builder = BagBuilder(tmp_path / "in.bag").imu(IMU)
    with rosbag1.Writer(builder.path) as writer:
        link = writer.add_connection("/imu", "sensor_msgs/msg/Imu", typestore=builder.types)
        for stamp, _, message in builder.messages:
            writer.write(link, stamp, builder.types.serialize_ros1(message, link.msgtype))
        for name, definition in (("Fine", "uint8 level"), ("Senseless", "what ? is [")):
            link = writer.add_connection(
                f"/{name}", f"my/msg/{name}", msgdef=definition, md5sum="0"
            )
            writer.write(link, stamp, b"\7")
    assert "left out /Senseless" in gyronet("correct", builder.path, "-o", tmp_path / "out")
    topics = contents(tmp_path / "out")
    assert (topics["/Fine"][0].level, len(topics["/imu"])) == (7, len(IMU))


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
        with pytest.raises(SettingError):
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
