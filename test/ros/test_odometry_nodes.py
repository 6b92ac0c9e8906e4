import signal
import sys

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from faults import FAULTS
from geometry_msgs.msg import PoseWithCovarianceStamped, TransformStamped
from nav_msgs.msg import Odometry, Path
from rig import STACK, Rig
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import PointCloud2
from support import angle_between, flight, run_odometry, steady, trajectory_scores, turned
from tf2_msgs.msg import TFMessage

from gyronet_ros.bench.harness import Harness
from gyronet_ros.imu.samples import GRAVITY, SECOND, ImuSeries
from gyronet_ros.nodes import wire
from gyronet_ros.nodes.tf_link import STATIC

RECORDING = flight(0, 30.0)
IMU = RECORDING.imu
EKF_NODE = ["ekf_node"]


def link(parent, child, pose=(0, 0, 0, 0, 0, 0, 1)):
    message = TransformStamped(child_frame_id=child)
    message.header.frame_id = parent
    place, turn = message.transform.translation, message.transform.rotation
    place.x, place.y, place.z, turn.x, turn.y, turn.z, turn.w = map(float, pose)
    return TFMessage(transforms=[message])


def with_tf(rig):
    tf = rig.harness.record(TFMessage, "/tf")
    rig.harness.connect(rig.publisher)
    return tf


class TestOneRunningStack:
    @pytest.fixture(scope="class")
    def running(self):
        with Harness() as harness:
            rig = Rig(harness, STACK[::-1], path_length=10)
            rig.path, rig.tf = rig.record(Path, "ekf_node/path"), rig.record(TFMessage, "/tf")
            rig.best = harness.record(Odometry, "odometry/global")
            rig.recorders.insert(1, rig.best)
            harness.connect(rig.publisher)
            yield rig

    @pytest.fixture
    def rig(self, running):
        running.reset()
        return running

    def test_live_equals_offline_on_odom_and_tf(self, rig):
        rig.play(IMU[:4000])
        stamps, offline = run_odometry(IMU[:4000])
        assert np.array_equal(rig.odom.stamps(), stamps)
        path = np.linalg.norm(np.diff(offline[:, :3], axis=0), axis=1).sum()
        assert np.linalg.norm(rig.odom.poses()[:, :3] - offline[:, :3], axis=1).max() < 0.01 * path
        last, (transform,) = rig.odom.messages()[-1], rig.tf.messages()[-1].transforms
        assert (last.header.frame_id, last.child_frame_id) == ("odom", "gyronet_imu")
        assert (transform.header, transform.child_frame_id) == (last.header, "gyronet_imu")
        assert np.array_equal(wire.pose_numbers(transform.transform), rig.odom.poses()[-1])
        assert last.twist.twist.linear.x == pytest.approx(offline[-1, 43], abs=0.05)
        np.testing.assert_allclose(last.pose.covariance, offline[-1, 7:43], rtol=0.1, atol=0.01)
        newest = rig.path.messages()[-1].poses[9]
        at = np.searchsorted(stamps, wire.stamp_of(newest.header.stamp))
        assert np.array_equal(wire.pose_numbers(newest.pose), rig.odom.poses()[at])
        assert len(rig.path.messages()[-1].poses) == 10

        assert (rig.best.messages()[-1].header.frame_id, len(rig.best.data)) == ("odom", 350)
        assert 0.01 < np.linalg.norm(rig.best.poses()[-1, :3] - rig.odom.poses()[-10, :3]) < 1

        displacement = rig.displacements.messages()[-1]
        end = np.array([wire.stamp_of(displacement.header.stamp)])
        assert displacement.header.frame_id == "imu_link_window_start"
        assert set(np.diff(rig.displacements.stamps())) == {SECOND // 20}
        error = rig.displacements.poses()[-1, :3] - RECORDING.displacements(end - SECOND, end)[0]
        assert (np.abs(error) < 3 * np.sqrt(displacement.pose.covariance[:21:7])).all()

    def test_all_nodes_follow_a_bias_that_training_never_saw(self, rig):
        imu = IMU[:4000]
        rig.play(imu.with_gyro(imu.gyro + np.array([-0.005, -0.003, 0.012])))
        assert rig.value("gyro_node", "model_state") == "recentred"
        live = trajectory_scores(rig.odom.stamps(), rig.odom.poses(), RECORDING.truth)
        usual = trajectory_scores(*run_odometry(imu), RECORDING.truth)
        assert live.rte5 < 1.5 * usual.rte5
        assert live.yaw < 3

    @pytest.mark.parametrize("name", FAULTS)
    def test_a_fault_is_told_and_handled_as_offline(self, rig, name):
        fault = FAULTS[name](IMU[: 4800 if "gap" in name else 2200])
        rig.play(fault.imu)
        assert np.array_equal(rig.clean.stamps(), fault.imu.stamps[fault.kept])
        assert np.isfinite(rig.attitude.imu().samples).all()
        stamps, offline = run_odometry(fault.imu)
        assert np.array_equal(rig.odom.stamps(), stamps)
        np.testing.assert_allclose(
            rig.odom.poses()[-1], offline[-1, :7], atol=0.05 + fault.harm / 10
        )
        if fault.says:
            rig.expect("gyro_node", fault.says)
        else:
            assert rig.value("gyro_node", "missing") == "0"

    def test_the_second_pass_of_a_loop_equals_the_first(self, rig):
        rig.play(ImuSeries.joined([IMU[:1600]] * 2))
        assert rig.clean.data[:1600] == rig.clean.data[1600:]
        np.testing.assert_allclose(*np.split(rig.odom.poses(), 2), atol=0.03)
        np.testing.assert_allclose(*np.split(rig.displacements.poses(), 2), atol=1e-12)

    @pytest.mark.parametrize("rate", [50.0, 1000.0])
    def test_another_rate(self, rig, rate):
        recording = flight(0, 10.0, rate)
        rig.play(recording.imu, period=0.25 / rate + 0.0003)
        assert np.array_equal(rig.clean.stamps(), recording.imu.stamps)
        assert trajectory_scores(rig.odom.stamps(), rig.odom.poses(), recording.truth).rte5 < 2.0

    @pytest.mark.parametrize(
        ("scale", "parameter"), [((1, 1 / GRAVITY), "accel_unit"), ((180 / np.pi, 1), "gyro_unit")]
    )
    def test_wrong_units_give_no_odometry(self, rig, scale, parameter):
        rig.play(ImuSeries(IMU.stamps, IMU.samples * np.repeat(scale, 3))[2000:3000])
        assert rig.expect("gyro_node", parameter).level == DiagnosticStatus.ERROR
        assert len(rig.clean.data) == 1000
        assert not rig.odom.data

    def test_unfamiliar_motion_is_told(self, rig):
        imu = steady(8, (0.012, -0.018, 0.009), rate=200)
        swing = np.sin(4 * np.pi * imu.seconds)[:, None] * [2.0, 0, 0, 0, 0, 6.0]
        rig.play(ImuSeries(imu.stamps, imu.samples + swing))
        rig.expect("displacement_node", "unlike the model's training data")
        rig.expect("ekf_node", "the position is uncertain")

    def test_the_pose_can_be_set(self, rig):
        publisher = rig.harness.node.create_publisher(PoseWithCovarianceStamped, "set_pose", 1)
        rig.harness.connect(publisher)
        rig.play(IMU[:600])
        message = PoseWithCovarianceStamped()
        message.pose.pose.position.x, message.pose.covariance[0] = 5.0, 4.0
        message.pose.pose.orientation.z, message.pose.pose.orientation.w = 0.6, 0.8
        publisher.publish(message)
        rig.harness.idle(0.5)
        rig.play(IMU[600:700])
        np.testing.assert_allclose(rig.odom.poses()[-1], [5, 0, 0, 0, 0, 0.6, 0.8], atol=0.02)
        assert rig.odom.messages()[-1].pose.covariance[0] == pytest.approx(4.0, abs=0.01)

    @pytest.mark.parametrize("unknown", [1e14, sys.float_info.max, float("inf")])
    def test_what_set_pose_calls_unknown_stays_as_it_is(self, rig, unknown):
        publisher = rig.harness.node.create_publisher(PoseWithCovarianceStamped, "set_pose", 1)
        rig.harness.connect(publisher)
        rig.play(IMU[:600])
        message = PoseWithCovarianceStamped()
        message.pose.pose.position.x = message.pose.pose.position.z = 5.0
        message.pose.pose.orientation.z, message.pose.pose.orientation.w = 0.6, 0.8
        message.pose.covariance[14::7] = unknown
        publisher.publish(message)
        rig.harness.idle(0.5)
        rig.play(IMU[600:780])
        np.testing.assert_allclose(rig.odom.poses()[-1], [5, 0, 0, 0, 0, 0, 1], atol=0.02)
        assert np.isfinite(rig.odom.messages()[-1].pose.covariance).all()
        assert len(rig.tf.data) == 280

    def test_a_stalled_subscriber_never_blocks_the_gyro_node(self, rig):
        rig.nodes["ekf_node"].popen.send_signal(signal.SIGSTOP)
        rig.play(IMU[:3000])
        rig.harness.drain(rig.clean)
        rig.nodes["ekf_node"].popen.send_signal(signal.SIGCONT)
        assert np.array_equal(rig.clean.stamps(), IMU.stamps[:3000])
        rig.harness.idle(2.0)


def test_each_node_can_be_killed_and_restarted_in_mid_run(harness):
    rig, imu = Rig(harness), flight(0, 90.0).imu
    tf, parts = with_tf(rig), (imu[start : start + 1400] for start in range(0, len(imu), 1400))
    rig.play(next(parts))
    complaints = {"displacement_node": "TF is withheld", "gyro_node": "nothing on /imu/clean"}
    for name in ("displacement_node", "gyro_node", "ekf_node"):
        rig.nodes[name].popen.kill()
        rig.diagnostics.data.clear()
        rig.play(part := next(parts))
        if name in complaints:
            rig.expect("ekf_node", complaints[name])
        if name == "displacement_node":
            assert rig.odom.stamps()[-1] == part.stamps[-1]
            last = wire.stamp_of(tf.messages()[-1].transforms[0].header.stamp)
            assert last < part.stamps[0] + 3.1 * SECOND
        rig.nodes[name] = rig.start(name)
        harness.wait_ready(rig.nodes[name])
        harness.idle(3.0)
        for _ in range(2):
            rig.play(part := next(parts))
        assert wire.stamp_of(tf.messages()[-1].transforms[0].header.stamp) == part.stamps[-1]
        index = np.searchsorted(imu.stamps, part.stamps[-1])
        true_speed = 200 * np.linalg.norm(
            np.diff(flight(0, 90.0).truth.positions[index - 1 : index + 1], axis=0)
        )
        twist = rig.odom.messages()[-1].twist.twist.linear
        assert np.linalg.norm([twist.x, twist.y, twist.z]) == pytest.approx(true_speed, abs=0.6)


def test_two_stacks_in_two_namespaces_do_not_interfere(harness):
    first, second = Rig(harness, namespace="/first"), Rig(harness, namespace="/second")
    tf = with_tf(first)
    first.play(IMU[:1000])
    second.play(flight(1).imu[:1200])
    assert (len(first.odom.data), len(second.odom.data)) == (500, 700)
    frames = [
        (x.header.frame_id, x.child_frame_id) for each in tf.messages() for x in each.transforms
    ]
    assert frames.count(("first/odom", "first/gyronet_imu")) == 500
    assert frames.count(("second/odom", "second/gyronet_imu")) == 700


@pytest.mark.parametrize("source", ["parameter", "tf2_ros"])
def test_the_base_frame_is_level_under_an_imu_on_its_side(harness, source):
    mounting = Rotation.from_rotvec([0, np.pi / 2, 0])
    pose, parameters = (0.2, 0.0, 0.1, *mounting.as_quat()), {"base_frame": "base_link"}
    if source == "parameter":
        parameters["mounting"] = " ".join(map(str, pose))
    else:
        pytest.importorskip("tf2_ros")
        static = harness.node.create_publisher(TFMessage, "/tf_static", STATIC)
        static.publish(link("base_link", "imu_link", pose))
    rig = Rig(harness, EKF_NODE, **parameters)
    tf = with_tf(rig)
    rig.play(turned(steady(8), mounting.inv()))
    assert tf.messages()[-1].transforms[0].child_frame_id == "base_link"
    assert np.abs(rig.odom.poses()[-1, :3]).max() < 0.02
    assert angle_between(rig.odom.poses()[-1, 3:], [0, 0, 0, 1]) < 0.5


@pytest.mark.parametrize("parent", ["map", "odom"])
def test_tf_is_withheld_if_the_child_has_a_parent_already(harness, parent):
    rival = harness.node.create_publisher(TFMessage, "/tf_static", STATIC)
    rival.publish(link(parent, "base_link"))
    rig = Rig(harness, EKF_NODE, base_frame="base_link", mounting="0 0 0 0 0 0 1")
    tf = with_tf(rig)
    rig.expect("ekf_node", f"already gives base_link the parent {parent}")
    rig.play(steady(5))
    assert rig.odom.data
    assert not tf.data


def test_a_disagreement_on_the_window_is_told(harness):
    rig = Rig(harness, STACK[1:], window=0.5)
    rig.expect("ekf_node", "their window is 1 s, and the filter's is 0.5 s")
    rig.play(IMU[:1600])
    assert rig.value("ekf_node", "displacements fused") == "0"


def test_an_accelerometer_that_contradicts_the_mounting_is_told(harness):
    rig = Rig(harness, base_frame="base_link", mounting="0 0 0 0 0 0")
    rig.play(steady(12, accel=(0, 0, -GRAVITY)), period=0.003)
    rig.expect("ekf_node", "accel_sign")


def test_the_clones_come_as_a_point_cloud(harness):
    point_cloud2 = pytest.importorskip("sensor_msgs_py.point_cloud2")
    rig = Rig(harness, EKF_NODE, publish_clones=True)
    clones = rig.record(PointCloud2, "ekf_node/clones")
    harness.connect(rig.publisher)
    rig.play(steady(5))
    points = point_cloud2.read_points(clones.messages()[-1])
    assert len(points) == 31
    assert 0 < points["sigma_x"].max() < 0.1


def test_a_reference_topic_tunes_net2(harness):
    rig = Rig(harness, ["displacement_node"], reference_topic="reference")
    publisher = harness.node.create_publisher(Odometry, "reference", 200)
    harness.connect(publisher)
    truth, messages = RECORDING.truth[:1600:10], []
    for stamp, *pose in zip(truth.stamps.tolist(), truth.positions, truth.quaternions, strict=True):
        numbers = np.concatenate([*pose, np.zeros(78)]).tobytes()
        messages.append((0.002, wire.stamped(stamp, (b"map", b"imu"), numbers)))
    harness.feed(publisher, messages)
    rig.play(IMU[:1600])
    harness.wait(lambda: int(rig.value("displacement_node", "tuning_steps")) > 100, "tuning", 20)
    assert len(rig.displacements.data) == 119
