"""`odometry_node`: the three nodes in one process."""

import signal

import numpy as np
import pytest
from aided import FLIGHT, run, vio, without
from faults import FAULTS
from rcl_interfaces.srv import GetParameters
from rig import STACK, TOGETHER, Rig
from std_srvs.srv import Trigger
from support import flight, run_odometry
from test_aided_nodes import sent

from gyronet_ros.bench.harness import Harness
from gyronet_ros.nodes import wire

IMU = flight(0, 30.0).imu[:2200]


class TestOnEachExecutor:
    @pytest.fixture(scope="class", params=["auto", "single_threaded"])
    @classmethod
    def running(cls, request):
        with Harness() as harness:
            yield Rig(harness, TOGETHER, executor=request.param, frame_id="mine")

    @pytest.fixture
    def rig(self, running):
        running.reset()
        return running

    def test_each_node_keeps_its_name_parameters_and_status(self, rig):
        rig.play(IMU[:800])
        request = GetParameters.Request(names=["model"])
        for node in STACK:
            (value,) = rig.harness.call(GetParameters, f"{node}/get_parameters", request).values
            assert value.string_value == "demo"
            assert int(rig.value(node, "received")) >= 790
        assert rig.displacements.messages()[-1].header.frame_id == "mine_window_start"

    @pytest.mark.parametrize("name", [None, "gap of 10 s"])
    def test_it_gives_what_the_offline_classes_do(self, rig, name):
        imu = FAULTS[name](flight(0, 30.0).imu[:4800]).imu if name else IMU
        rig.play(imu)
        stamps, offline = run_odometry(imu)
        assert np.array_equal(rig.clean.stamps(), imu.stamps)
        assert np.array_equal(rig.odom.stamps(), stamps)
        np.testing.assert_allclose(rig.odom.poses(), offline[:, :7], atol=0.01)


def test_resetting_displacement_node_leaves_the_filter_running(harness):
    rig = Rig(harness, TOGETHER)
    rig.play(IMU[:800])
    assert harness.call(Trigger, "displacement_node/reset").success
    rig.play(IMU[800:1400])
    assert len(rig.odom.data) == 900
    assert np.diff(rig.displacements.stamps()).max() > 2e9


def test_what_is_queued_at_the_end_still_comes_out(harness):
    rig = Rig(harness, TOGETHER)
    messages = ((0.0002, wire.bare_imu(t, b"imu", list(x))) for t, x in IMU[:1500])
    harness.feed(rig.publisher, messages)
    harness.idle(0.05)
    rig.nodes["odometry_node"].popen.send_signal(signal.SIGINT)
    harness.wait(lambda: rig.nodes["odometry_node"].popen.poll() is not None, "its end")
    assert len(rig.odom.data) > 900  # of 1000; the probe hears by best effort.


def test_with_an_aid_and_no_model_there_is_no_displacement_node(harness):
    rig = Rig(harness, TOGETHER, has_network=False, model="", aids="/vio")
    readings, part = without(vio(FLIGHT), 15, 99), FLIGHT[:900]
    rig.play_with(part.imu, sent(rig, "/vio", readings), 0.003)
    offline = run(part.imu, readings)
    np.testing.assert_allclose(rig.odom.poses()[-1], offline.odometry[-1, :7], atol=0.1)
    assert sorted(harness.node.get_node_names()) == ["ekf_node", "gyro_node", "probe"]
    assert rig.nodes["odometry_node"].stop() == 0
