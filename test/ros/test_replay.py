import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from PIL import Image as Picture
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image, Imu
from support import BagBuilder, execute, flight, save_csv

from gyronet_ros.nodes import wire
from gyronet_ros.recordings.formats import open_recording

RECORDING = flight()[1000:1400]


def asl_folder(folder):
    imu, truth = RECORDING.imu, RECORDING.truth
    save_csv(folder / "mav0/imu0/data.csv", imu)
    (folder / "mav0/cam0/data").mkdir(parents=True)
    for index, stamp in enumerate(imu.stamps[::10]):
        Picture.new("L", (4, 3), index).save(folder / f"mav0/cam0/data/{stamp}.png")
    (folder / "mav0/mocap0").mkdir()
    poses = np.hstack([truth.positions, np.roll(truth.quaternions, 1, axis=1)]).tolist()
    lines = [",".join(map(str, [t, *pose])) for t, pose in zip(truth.stamps, poses, strict=True)]
    (folder / "mav0/mocap0/data.csv").write_text("\n".join(lines[::10]))
    return folder


def ros_1_bag(folder):
    builder = (
        BagBuilder(folder / "flight.bag").imu(RECORDING.imu).images(RECORDING.imu.stamps[::10])
    )
    return builder.poses(
        RECORDING.truth[::10], "/vicon/rig", "geometry_msgs/TransformStamped"
    ).write()


@pytest.mark.parametrize(
    ("write", "executor"), [(asl_folder, "auto"), (ros_1_bag, "single_threaded")]
)
def test_replay_waits_and_then_plays_everything(harness, write, executor, tmp_path):
    node = harness.start(
        "replay_node", {"recording": str(write(tmp_path)), "rate": 2, "executor": executor}
    )
    topics = {Image: "cam0/image_raw", PoseStamped: "ground_truth", Clock: "/clock"}
    images, poses, clock = (harness.record(*each) for each in topics.items())
    harness.wait(lambda: "waiting for subscribers" in node.output(), "it to wait")
    harness.idle(2.5)
    imu = harness.record(Imu, "imu/raw")
    harness.wait(lambda: node.popen.poll() is not None, "the end")
    assert node.popen.returncode == 0
    assert np.array_equal(imu.imu().samples, RECORDING.imu.samples)
    assert [image.data[0] for image in images.messages()] == list(range(40))
    assert np.array_equal(images.stamps(), RECORDING.imu.stamps[::10])
    np.testing.assert_allclose(
        wire.pose_numbers(poses.messages()[1].pose)[:3], RECORDING.truth.positions[10]
    )
    assert {wire.stamp_of(each.clock) for each in clock.messages()} <= set(RECORDING.imu.stamps)
    assert clock.data


@pytest.mark.parametrize(("unit", "factor"), [("rad/s", np.pi / 180), ("deg/s", 1.0)])
def test_a_headers_unit_is_converted_once(harness, tmp_path, unit, factor):
    path, imu = save_csv(tmp_path / "imu.csv", RECORDING.imu[:50]), harness.record(Imu, "imu/raw")
    path.write_text(path.read_text().replace("rad s^-1", "deg/s"))
    harness.start("replay_node", {"recording": str(path), "gyro_unit": unit})
    harness.wait(lambda: len(imu.data) == 50, "the samples")
    np.testing.assert_allclose(imu.imu().gyro, factor * RECORDING.imu.gyro[:50])


def test_replay_loops_until_ctrl_c(harness):
    imu = harness.record(Imu, "imu/raw")
    node = harness.start("replay_node", {"recording": "sim:0:2", "rate": 5.0, "loop": True})
    harness.wait(lambda: len(imu.data) > 800, "two passes")
    assert imu.data[:400] == imu.data[400:800]
    assert node.stop() == 0


@pytest.mark.parametrize(
    ("name", "topic"),
    [
        ("ros1_phidgets_250hz", ""),
        ("ros2_db3_static_50hz", ""),
        ("ros2_db3_vehicle_20hz", "/imu/data"),
    ],
)
def test_the_real_bags_replay(harness, data, name, topic):
    imu, bag = harness.record(Imu, "imu/raw"), data / "bags" / name
    harness.start("replay_node", {"recording": str(bag), "bag_topic": topic, "rate": 8})
    harness.wait(lambda: len(imu.data) >= 200, "samples")
    assert np.array_equal(imu.imu().samples[:200], open_recording(bag, topic).imu().samples[:200])


def test_the_demo_scores_what_the_nodes_published(tmp_path):
    result = execute("gyronet", "demo", "sim:0:20", "--model", "demo", "--rate", 5, "-o", tmp_path)
    assert "4000 of 4000 samples came out" in result.stdout, result.stderr
    rows = {
        row.split("|")[1].strip(): row.split("|")[2]
        for row in result.stdout.splitlines()
        if "|" in row
    }
    raw, clean = (float(rows[name].split("/")[0]) for name in ("raw", "/imu/clean"))
    assert clean < 0.1 * raw
    assert float(rows["/odom"]) < min(1.0, 0.3 * float(rows["holding the velocity"]))
    assert (tmp_path / "demo.png").is_file()


def test_the_live_benchmark_measures_a_node_and_the_relay():
    from gyronet_ros.bench.live import Case, measure

    for measured in measure([Case(()), Case(("gyro_node",))], "demo", 1.0, turns=2, lead_in=0.2):
        assert (len(measured.latencies), measured.lost) == (200, 0)
        assert measured.latencies.min() > 0
