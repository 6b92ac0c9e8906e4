"""The launch files under a real `ros2 launch`. They need the package built and sourced."""

import shutil

import pytest
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu
from support import flight
from test_openvins import CHAIN, ESTIMATOR

from gyronet_ros.nodes import wire
from gyronet_ros.nodes.runtime import OUTPUT

pytest.importorskip("launch_ros")
pytestmark = pytest.mark.skipif(not shutil.which("ros2"), reason="there is no ros2 command")


def launch(harness, name, *arguments):
    command = ["ros2", "launch", "--noninteractive", "gyronet_ros", f"{name}.launch.py", *arguments]
    return harness.spawn(name, command)


def ended(harness, process):
    harness.wait(lambda: process.popen.poll() is not None, "the launch to end")
    return process.output()


@pytest.mark.parametrize(
    ("name", "kind", "topic", "nodes", "count"),
    [("gyro", Imu, "imu/clean", 1, 800), ("odometry", Odometry, "odom", 3, 300)],
)
def test_a_live_imu_in_a_namespace(harness, name, kind, topic, nodes, count):
    process = launch(harness, name, "model:=demo", "namespace:=robot", "imu_topic:=/driver/imu")
    output = harness.record(kind, f"/robot/{topic}")
    publisher = harness.node.create_publisher(Imu, "/driver/imu", OUTPUT)
    harness.wait(lambda: process.output().count("]: ready") == nodes, "the nodes")
    harness.connect(publisher)
    harness.feed(
        publisher, ((0.002, wire.bare_imu(t, b"imu", list(x))) for t, x in flight().imu[:800])
    )
    harness.drain(output)
    assert len(output.data) == count
    assert process.stop() == 0
    assert process.output().count("finished cleanly") == nodes


def test_replay_runs_odometry_and_ends_with_the_recording(harness):
    odometry = harness.record(Odometry, "odom")
    arguments = ("recording:=sim:0:10", "model:=demo", "rate:=3", "use_sim_time:=true")
    assert "Traceback" not in ended(harness, launch(harness, "replay", *arguments))
    assert len(odometry.data) == 1500


def test_odometry_without_a_model_lists_the_choices(harness):
    process = launch(harness, "odometry")
    assert "demo, euroc, pedestrian, tumvi" in ended(harness, process)
    assert process.popen.returncode != 0


def test_openvins_is_not_started_to_correct_the_gyro_twice(harness, tmp_path):
    (tmp_path / "estimator.yaml").write_text(ESTIMATOR)
    (tmp_path / "chain.yaml").write_text(CHAIN.replace("[[1.0,", "[[1.01,"))
    process = launch(harness, "openvins", "model:=euroc", f"config_path:={tmp_path}/estimator.yaml")
    assert "correct the gyro a second time" in ended(harness, process)
    assert "process started" not in process.output()
