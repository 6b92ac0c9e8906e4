"""The launch files under a real `ros2 launch`. They need the package built and sourced."""

import os
import shutil
from importlib.util import find_spec

import numpy as np
import pytest
import yaml
from aided import fixes
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import GetParameters
from sensor_msgs.msg import Image, Imu
from support import ROOT, BagBuilder, flight
from test_aid_commands import CAR, car_bag, in_aids_frame, save_table
from test_openvins import CAMERAS, CHAIN, ESTIMATOR
from test_replay import RECORDING, asl_folder

from gyronet_ros.nodes import wire
from gyronet_ros.nodes.runtime import OUTPUT

# Not by importing launch, which would take over this process' logging.
pytestmark = pytest.mark.skipif(
    not (shutil.which("ros2") and find_spec("launch_ros")), reason="there is no ros2 launch"
)


def launch(harness, name, *arguments):
    command = ["ros2", "launch", "--noninteractive", "gyronet_ros", f"{name}.launch.py", *arguments]
    return harness.spawn(name, command)


def ended(harness, process):
    harness.wait(lambda: process.popen.poll() is not None, "the launch to end")
    return process.output()


@pytest.mark.parametrize(
    ("name", "arguments", "kind", "topic", "nodes", "processes", "count"),
    [
        ("gyro", "model:=demo", Imu, "imu/clean", 1, 1, 800),
        ("odometry", "model:=demo", Odometry, "odom", 3, 1, 300),
        ("odometry", "model:=demo separate:=true", Odometry, "odom", 3, 3, 300),
        ("odometry", "model:=wheeled", Odometry, "odom", 2, 1, 300),
    ],
)
def test_a_live_imu_in_a_namespace(harness, name, arguments, kind, topic, nodes, processes, count):
    process = launch(
        harness, name, *arguments.split(), "namespace:=robot", "imu_topic:=/driver/imu"
    )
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
    assert process.output().count("finished cleanly") == processes


def parameter(harness, node, name):
    request = GetParameters.Request(names=[name])
    return harness.call(GetParameters, f"{node}/get_parameters", request).values[0].string_value


@pytest.mark.parametrize("name", ["gyro", "odometry"])
@pytest.mark.parametrize("namespace", ["", "/robot"])
def test_arguments_win_over_the_file_and_the_file_over_defaults(harness, name, namespace, tmp_path):
    text = (ROOT / "config/gyronet.yaml").read_text().replace('frame_id: ""', 'frame_id: "mine"')
    (tmp_path / "params.yaml").write_text(text)
    arguments = [
        "model:=demo",
        "gyro_unit:=deg/s",
        "stamp_source:=arrival",
        f"params_file:={tmp_path}/params.yaml",
    ]
    harness.wait_ready(
        launch(harness, name, *arguments, *[f"namespace:={namespace}"] * bool(namespace))
    )
    for key, value in (("gyro_unit", "deg/s"), ("stamp_source", "arrival"), ("frame_id", "mine")):
        assert parameter(harness, f"{namespace}/gyro_node", key) == value


@pytest.fixture
def openvins(harness, tmp_path):
    """A config, and in OpenVINS' place a program that keeps the parameters that it is given."""
    for name, text in (("estimator", ESTIMATOR), ("chain", CHAIN), ("cameras", CAMERAS)):
        (tmp_path / f"{name}.yaml").write_text(text)
    marker = tmp_path / "share/ament_index/resource_index/packages/ov_msckf"
    program = tmp_path / "lib/ov_msckf/run_subscribe_msckf"
    for path in (marker, program):
        path.parent.mkdir(parents=True)
        path.write_text(
            '#!/bin/sh\nwhile [ "$1" != --params-file ]; do shift; done\ncp "$2" "$0.yaml"\n'
            '[ -e "$0.dies" ] || exec sleep 100'
        )
    program.chmod(0o755)
    harness.environment["AMENT_PREFIX_PATH"] = f"{tmp_path}:{os.environ['AMENT_PREFIX_PATH']}"
    return program.with_suffix(".yaml")


@pytest.mark.parametrize("kind", ["folder", "bag"])
def test_openvins_gets_its_images_and_a_held_correction(harness, openvins, kind, tmp_path):
    imu = RECORDING.imu
    bag = BagBuilder(tmp_path / "bag").imu(imu).images(imu.stamps[::10], "/zed/left/image")
    recording = bag.write() if kind == "bag" else asl_folder(tmp_path / "flight")
    arguments = [f"recording:={recording}", f"config_path:={tmp_path}/estimator.yaml"]
    arguments += ["max_cameras:=1", "namespace:=robot", f"params_file:={ROOT}/config/gyronet.yaml"]
    process = launch(harness, "openvins", *arguments)
    harness.wait(lambda: "gyro_node]: ready" in process.output(), "gyro_node")
    assert parameter(harness, "/robot/gyro_node", "on_wrong_model") == "hold"
    (given,) = (x["ros__parameters"] for x in yaml.safe_load(openvins.read_text()).values())
    assert given["max_cameras"] == 1
    images, clean = (
        harness.record(Image, given["cam0_rostopic"]),
        harness.record(Imu, given["imu0_rostopic"]),
    )
    assert "Traceback" not in ended(harness, process)
    assert np.array_equal(images.stamps(), imu.stamps[::10])
    assert np.array_equal(clean.stamps(), imu.stamps)


def test_openvins_own_odometry_can_be_the_aid(harness, openvins, tmp_path):
    arguments = "aid:=/ov_msckf/odomimu", f"config_path:={tmp_path}/estimator.yaml"
    process = launch(harness, "openvins", *arguments)
    harness.wait(lambda: "ekf_node]: ready" in process.output(), "ekf_node")
    assert parameter(harness, "ekf_node", "aids") == "/ov_msckf/odomimu"
    assert harness.node.count_publishers("imu/clean") <= 1


@pytest.mark.parametrize("dies", [False, True])
def test_a_replay_that_openvins_cant_use_ends_at_once(harness, openvins, dies, tmp_path):
    """It dies, or it would wait for a second camera's images and never start."""
    arguments = [f"recording:={asl_folder(tmp_path / 'flight')}"]
    if dies:
        openvins.with_suffix(".dies").touch()
        arguments.append("max_cameras:=1")
    process = launch(harness, "openvins", *arguments, f"config_path:={tmp_path}/estimator.yaml")
    said = ended(harness, process)
    assert ("run_subscribe_msckf-1] was required" if dies else "no images for /zed/right") in said


def test_replay_runs_odometry_and_ends_with_the_recording(harness):
    odometry = harness.record(Odometry, "odom")
    # At real time, since the probe's discovery may take seconds.
    arguments = ("recording:=sim:0:10", "model:=demo", "use_sim_time:=true")
    assert "Traceback" not in ended(harness, launch(harness, "replay", *arguments))
    assert len(odometry.data) == 1500


@pytest.mark.parametrize("given", ["argument", "file"])
def test_one_line_makes_an_aid_the_whole_set_up(harness, tmp_path, given):
    (tmp_path / "params.yaml").write_text("ekf_node: {ros__parameters: {aids: [/vio, /fix]}}")
    argument = "aid:=/vio,/fix" if given == "argument" else f"params_file:={tmp_path}/params.yaml"
    process = launch(harness, "odometry", argument)
    harness.node.create_publisher(Odometry, "/vio", OUTPUT)
    harness.wait(lambda: harness.node.count_subscribers("/vio"), "the aid to be discovered")
    assert "displacement_node" not in process.output()


@pytest.mark.parametrize("kind", ["table", "topics"])
def test_replay_plays_the_aids_too(harness, tmp_path, kind):
    in_map = harness.record(Odometry, "odometry/global")
    aid = "/wheels,/fix" if kind == "topics" else save_table(tmp_path / "a.tum", fixes(CAR))
    arguments = f"recording:={car_bag(tmp_path / 'bag')}", f"aid:={aid}", "datum:=45 7 0", "rate:=8"
    assert "aided by /" in ended(harness, launch(harness, "replay", *arguments))
    np.testing.assert_allclose(in_map.poses()[-1, :3], in_aids_frame(in_map.stamps())[-1], atol=0.4)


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
