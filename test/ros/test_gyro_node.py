import signal

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import QoSProfile, qos_profile_sensor_data
from rclpy.serialization import deserialize_message, serialize_message
from rig import Rig
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Imu
from support import ROOT, execute, flight, steady

from gyronet_ros.gyro.series import clean_series
from gyronet_ros.imu.samples import GRAVITY, ImuSeries
from gyronet_ros.models.gyro import load_gyro_model
from gyronet_ros.nodes import wire

IMU = flight().imu[:1500]
GYRO_NODE = ["gyro_node"]


@pytest.mark.parametrize(
    "parameters",
    [{}, {"backend": "torchscript"}, {"executor": "single_threaded", "use_sim_time": True}],
    ids=str,
)
def test_the_node_equals_the_offline_classes(harness, parameters):
    if "backend" in parameters:
        pytest.importorskip("torch")
    rig = Rig(harness, GYRO_NODE, qos=qos_profile_sensor_data, **parameters)
    reliable = harness.record(Imu, "imu/clean", QoSProfile(depth=2000))
    harness.connect(rig.publisher)
    rig.play(IMU, period=0.002)
    expected, clean = clean_series(IMU, load_gyro_model("demo")), rig.clean.imu()
    assert np.array_equal(clean.stamps, IMU.stamps)
    assert np.array_equal(clean.accel, IMU.accel)
    assert reliable.data == rig.clean.data
    np.testing.assert_allclose(clean.gyro, expected.clean, atol=1e-5, rtol=0)
    np.testing.assert_allclose(rig.attitude.imu().gyro, expected.tracked, atol=1e-5, rtol=0)
    last = rig.attitude.messages()[-1]
    orientation = Rotation.from_quat([getattr(last.orientation, axis) for axis in "xyzw"])
    np.testing.assert_allclose(orientation.as_matrix(), expected.rotations[-1], atol=1e-4)
    assert last.header.frame_id == "imu_link"
    assert np.linalg.eigvalsh(last.orientation_covariance.reshape(3, 3)).min() > 0
    assert (rig.value("gyro_node", "model_state"), rig.value("gyro_node", "dropped")) == (
        "applied",
        "0",
    )
    assert rig.nodes["gyro_node"].stop() == 0
    assert "Traceback" not in rig.nodes["gyro_node"].output()


def test_without_a_model_a_message_passes_unchanged_but_for_its_nans(harness):
    rig, sent = Rig(harness, GYRO_NODE, model=""), []
    for length in range(1, 10):  # Every alignment of the numbers after the frame.
        message = Imu(orientation_covariance=np.arange(9.0), angular_velocity_covariance=np.ones(9))
        message.header.frame_id, message.header.stamp = "f" * length, wire.time_of(10**9 + length)
        message.orientation.x, message.linear_acceleration.z, message.angular_velocity.y = (
            0.6,
            9.8,
            0.1,
        )
        sent.append(message)
    sent[-1].orientation.w = float("nan")
    harness.feed(rig.publisher, [(0.01, serialize_message(message)) for message in sent])
    harness.drain(rig.clean)
    *same, corrected = rig.clean.messages()
    assert same == sent[:-1]
    assert (corrected.orientation.w, corrected.orientation_covariance[0]) == (1.0, -1.0)


def test_a_subscriber_with_openvins_qos_gets_each_sample_on_its_own(harness):
    rig = Rig(harness, GYRO_NODE)
    openvins = harness.record(Imu, "imu/clean", qos_profile_sensor_data)
    harness.connect(rig.publisher)
    for count, (stamp, sample) in enumerate(IMU[:300], start=1):
        rig.publisher.publish(wire.bare_imu(stamp, b"imu", sample.tolist()))
        harness.wait(lambda count=count: len(openvins.data) == count, "the sample's output", 10)
    assert np.array_equal(openvins.stamps(), IMU.stamps[:300])


def test_a_model_raises_no_alarm_before_the_first_sample(harness):
    rig = Rig(harness, GYRO_NODE)
    assert rig.value("gyro_node", "received") == "0"
    assert "bias" not in rig.nodes["gyro_node"].output()


def test_a_silent_topic_is_told_with_the_imu_topics_that_exist(harness):
    harness.node.create_publisher(Imu, "/driver/imu", 1)
    rig = Rig(harness, GYRO_NODE)
    assert "/driver/imu" in rig.expect("gyro_node", "nothing on /imu/raw").message
    assert "nothing on /imu/raw" in rig.nodes["gyro_node"].output()


def test_zero_stamps_and_an_empty_frame_name_the_parameters_that_correct_them(harness):
    unstamped = ImuSeries(0 * IMU.stamps[:300], IMU.samples[:300])
    rig = Rig(harness, GYRO_NODE)
    rig.play(unstamped, frame=b"")
    assert "frame_id" in rig.expect("gyro_node", "stamp_source").message
    assert len(rig.attitude.data) <= 1
    corrected = Rig(harness, GYRO_NODE, "/corrected", stamp_source="arrival", frame_id="imu_link")
    corrected.play(unstamped, frame=b"")
    assert len(corrected.clean.data) == 300
    assert (np.diff(corrected.clean.stamps()) > 0).all()
    assert corrected.clean.messages()[0].header.frame_id == "imu_link"


def test_the_unit_parameters_convert(harness):
    rig = Rig(harness, GYRO_NODE, model="", accel_unit="g", gyro_unit="deg/s")
    rig.play(ImuSeries(IMU.stamps, IMU.samples * np.repeat([180 / np.pi, 1 / GRAVITY], 3))[:300])
    np.testing.assert_allclose(rig.clean.imu().samples, IMU.samples[:300], atol=1e-12)


def test_a_wrong_model_is_told_and_no_longer_applied(harness):
    rig, rest = Rig(harness, GYRO_NODE, model="euroc"), steady(7, rate=200)
    rig.play(rest)
    assert rig.expect("gyro_node", "another IMU").level == DiagnosticStatus.ERROR
    np.testing.assert_allclose(rig.clean.imu().gyro[1000:], rest.gyro[1000:], atol=1e-12)


def test_a_second_imu_on_the_topic_is_dropped_and_named(harness):
    rig, ours = Rig(harness, GYRO_NODE, model=""), steady(3)
    theirs = [0.5, 0.0, 0.0, GRAVITY, 0.0, 0.0]
    messages = []
    for stamp, sample in ours:
        messages.append((0.002, wire.bare_imu(stamp, b"imu", sample.tolist())))
        messages.append((0.002, wire.bare_imu(stamp + 4_000_000, b"camera_imu", theirs)))
    harness.feed(rig.publisher, messages)
    harness.drain(rig.clean)
    assert "'camera_imu' dropped" in rig.expect("gyro_node", "two IMUs").message
    # Its very first sample might have been the same IMU under a new name.
    assert np.array_equal(np.delete(rig.clean.stamps(), 1), ours.stamps)


def test_a_frozen_sensor_is_an_error_and_gets_no_attitude(harness):
    rig, imu = Rig(harness, GYRO_NODE, model=""), steady(4)
    imu.samples[200:] = imu.samples[200]
    rig.play(imu)
    assert rig.expect("gyro_node", "frozen").level == DiagnosticStatus.ERROR
    assert np.array_equal(rig.clean.stamps(), imu.stamps)
    assert 200 < len(rig.attitude.data) < 230


@pytest.mark.parametrize("sign", ["normal", "reversed"])
def test_a_reversed_sign_is_told_until_it_is_set(harness, sign):
    rig, messages = Rig(harness, GYRO_NODE, model="", accel_sign=sign), []
    for stamp, sample in steady(4, accel=(0, 0, -GRAVITY)):
        message = deserialize_message(wire.bare_imu(stamp, b"imu", sample.tolist()), Imu)
        message.orientation_covariance = np.eye(3).ravel() * 1e-4
        messages.append((0.008, serialize_message(message)))
    harness.feed(rig.publisher, messages)
    harness.drain(rig.attitude)
    rig.value("gyro_node", "received")
    assert ("accel_sign" in rig.status("gyro_node")[0].message) == (sign == "normal")
    assert (rig.attitude.messages()[-1].orientation.w > 0.99) == (sign == "reversed")


def test_a_short_stop_of_the_whole_process_loses_nothing(harness):
    rig = Rig(harness, GYRO_NODE, qos=qos_profile_sensor_data)
    rig.nodes["gyro_node"].popen.send_signal(signal.SIGSTOP)
    for stamp, sample in IMU[:400]:
        rig.publisher.publish(wire.bare_imu(stamp, b"imu", sample.tolist()))
    rig.nodes["gyro_node"].popen.send_signal(signal.SIGCONT)
    harness.wait(lambda: len(rig.clean.data) == 400, "all the samples", 20)


def test_overload_loses_the_oldest_samples_and_counts_them(harness):
    rig, imu = Rig(harness, GYRO_NODE), flight(0, 30.0).imu
    rig.play(imu[:200])
    rig.nodes["gyro_node"].popen.send_signal(signal.SIGSTOP)
    rig.play(imu[200:5000], period=0.0002)
    rig.nodes["gyro_node"].popen.send_signal(signal.SIGCONT)
    rig.play(imu[5000:])
    assert rig.clean.stamps()[-1] == imu.stamps[-1]
    lost = len(imu) - len(rig.clean.data)
    assert lost > 0
    assert int(rig.value("gyro_node", "missing")) == pytest.approx(lost, rel=0.1)


@pytest.mark.parametrize(
    ("executable", "parameter", "message"),
    [
        ("gyro_node", "model:=nowhere", "one of demo, euroc, tumvi"),
        ("gyro_node", "gyro_unit:=rpm", "gyro_unit must be one of"),
        ("gyro_node", "slowest_turn:=-1", "must lie between"),
        ("displacement_node", "backend:=auto", "odometry needs an aid or a model"),
        ("ekf_node", "mounting:=1 2 3", "base_frame"),
        ("replay_node", "recording:=nowhere", "doesn't exist"),
    ],
)
def test_a_bad_start_is_one_line(harness, executable, parameter, message):
    result = execute(executable, "--ros-args", "-p", parameter, env=harness.environment)
    assert result.returncode == 1
    assert result.stderr.count("\n") == 1
    assert message in result.stderr


def test_the_shipped_yaml_starts_the_node(harness):
    node = harness.start("gyro_node", {}, "--params-file", str(ROOT / "config/gyronet.yaml"))
    harness.wait_ready(node)
    assert node.stop() == 0
