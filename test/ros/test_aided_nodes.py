"""`ekf_node` with aids, over DDS."""

import numpy as np
import pytest
from aided import FLIGHT, run, running_away, vio, without
from diagnostic_msgs.msg import DiagnosticStatus
from nav_msgs.msg import Odometry
from rig import STACK, Rig
from std_msgs.msg import String
from std_srvs.srv import Trigger
from test_aid_commands import CAR, car_bag, in_aids_frame
from tf2_msgs.msg import TFMessage
from wheels import ASKEW, Ride, car

from gyronet_ros.imu.mounting import Mounting
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.models.choice import ModelChoice
from gyronet_ros.models.vehicle import load_lesson
from gyronet_ros.nodes import wire
from gyronet_ros.nodes.runtime import OUTPUT

NO_NETWORK = ("gyro_node", "ekf_node")


def sent(rig, topic, readings, delay=0.0):
    publisher = rig.harness.node.create_publisher(Odometry, topic, OUTPUT)
    rig.harness.connect(publisher)
    return [
        (
            stamp + round(delay * SECOND),
            publisher,
            wire.stamped(stamp, (b"global", b"imu"), np.pad(values, (0, 78)).tobytes()),
        )
        for stamp, _, values, _ in readings
    ]


@pytest.mark.parametrize("model", ["demo", ""])
def test_a_late_and_lossy_aid_with_an_outage_gives_what_it_does_offline(harness, model, tmp_path):
    random = np.random.default_rng(0)
    readings = [each for each in without(vio(FLIGHT), 25, 33) if random.random() > 0.2]
    rig = Rig(
        harness,
        STACK if model else NO_NETWORK,
        model=model,
        aids=["/vio"],
        save_model=str(tmp_path / "m"),
    )
    tf = rig.record(TFMessage, "/tf")
    messages = sent(rig, "/vio", readings, delay=0.35)
    assert "nothing stored" in harness.call(Trigger, "ekf_node/save_model").message
    for first, last, level, says in (
        (0, 1200, DiagnosticStatus.OK, "aided by /vio"),
        (1200, 1600, DiagnosticStatus.WARN, "bridging for 7 s"),
        (1600, 2250, DiagnosticStatus.OK, "aided by /vio"),
    ):
        part = FLIGHT.imu[first:last]
        rig.play_with(
            part,
            [x for x in messages if part.stamps[0] - SECOND // 50 < x[0] <= part.stamps[-1]],
            0.003,
        )
        assert rig.value("ekf_node", "mode") == says.split()[0]
        status = rig.status("ekf_node")[0]
        assert says in status.message
        assert status.level == level or "/imu/clean for" in status.message
    offline = run(FLIGHT.imu, readings, model=model)
    assert np.array_equal(rig.odom.stamps(), offline.stamps)
    assert len(tf.data) == len(rig.odom.data)
    path = np.linalg.norm(np.diff(offline.odometry[:, :3], axis=0), axis=1).sum()
    assert (
        np.linalg.norm(rig.odom.poses()[:, :3] - offline.odometry[:, :3], axis=1).max()
        < 0.01 * path
    )
    assert harness.call(Trigger, "ekf_node/save_model").success
    assert load_lesson(ModelChoice(str(tmp_path / "m"))).law.predicts_well


def test_wheeled_needs_no_displacement_node_and_gives_what_it_does_offline(harness):
    rig, recording = Rig(harness, NO_NETWORK, model="wheeled"), car(mounting=ASKEW)[:1200]
    rig.play(recording.imu, period=0.003)
    np.testing.assert_allclose(rig.odom.poses(), Ride(recording).odometry[:, :7], atol=1e-3)
    forward = np.array(rig.value("ekf_node", "forward_in_imu").split(), float)
    assert abs(forward @ ASKEW.inv().apply([1, 0, 0])) > 0.99
    assert rig.value("ekf_node", "mode") == "unaided"


def test_an_aid_named_odom_that_runs_away_is_named_and_one_of_another_type_too(harness):
    harness.node.create_publisher(String, "/words", OUTPUT)
    rig = Rig(harness, NO_NETWORK, odom="odometry/filtered", model="", aids="odom, /words")
    rig.play_with(FLIGHT.imu[:1600], sent(rig, "/odom", running_away(vio(FLIGHT), 25)), 0.003)
    rig.expect("ekf_node", "/odom is set aside: it runs away")
    rig.expect("ekf_node", "/words is a std_msgs/msg/String; an aid is one of Odometry")
    twist = rig.odom.messages()[-1].twist.twist.linear
    truth = 25 * np.linalg.norm(np.subtract(*FLIGHT.truth.positions[[1600, 1598]]))
    assert np.linalg.norm([twist.x, twist.y, twist.z]) == pytest.approx(truth, abs=0.4)


@pytest.mark.parametrize("name", ["bag", "ros1.bag"])
def test_a_replayed_bags_wheels_and_gnss_give_map_to_odom(harness, tmp_path, name):
    rig = Rig(harness, NO_NETWORK, model="", aids="/wheels,/fix", datum="45 7 0")
    in_map, tf = rig.record(Odometry, "odometry/global"), rig.record(TFMessage, "/tf")
    settings = {"aids": "/wheels,/fix", "wait_for": "imu/raw /wheels /fix", "rate": 8}
    replay = harness.start("replay_node", {"recording": str(car_bag(tmp_path / name)), **settings})
    harness.wait(lambda: replay.popen.poll() is not None, "the end")
    assert rig.value("ekf_node", "/fix mounting") == "given"
    assert rig.value("ekf_node", "/wheels set aside") == "0"
    errors = np.linalg.norm(in_map.poses()[:, :3] - in_aids_frame(in_map.stamps()), axis=1)
    assert errors[in_map.stamps() > CAR.imu.stamps[750]].max() < 0.3
    last = in_map.messages()[-1]
    links = {
        x.child_frame_id: x
        for each in tf.messages()
        for x in each.transforms
        if x.header.stamp == last.header.stamp
    }
    assert (last.header.frame_id, links["odom"].header.frame_id) == ("map", "map")
    inner, outer = (
        Mounting.of(wire.pose_numbers(links[x].transform)) for x in ("gyronet_imu", "odom")
    )
    np.testing.assert_allclose(inner.then(outer).imu_in_base, in_map.poses()[-1, :3], atol=1e-6)
    assert not any(
        "TF is withheld" in x.message for each in rig.diagnostics.messages() for x in each.status
    )
