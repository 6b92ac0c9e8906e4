"""An aid that goes wrong is named, set aside, undone, and taken back."""

from dataclasses import replace

import numpy as np
import pytest
from aided import (
    FLIGHT,
    drive,
    fixes,
    run,
    running_away,
    seconds,
    spoiled,
    twists,
    vio,
    wheel_poses,
    without,
)
from support import moving, stream

from gyronet_ros.displacement.measurement import UPDATE_PERIOD
from gyronet_ros.ekf.dispute import Dispute
from gyronet_ros.ekf.filter import Ekf
from gyronet_ros.ekf.navigator import Navigator
from gyronet_ros.ekf.reading import AidSource
from gyronet_ros.ekf.settings import EkfSettings
from gyronet_ros.ekf.status import aid_problems
from gyronet_ros.imu.mounting import Mounting
from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.imu.samples import SECOND, ImuSeries

POSES, START, END = vio(FLIGHT), 25.0, 33.0
OTHER_FRAME = vio(FLIGHT, frame=Mounting.parse("-3 8 0 0 0 -1"))
LAST = [each for each in POSES if seconds(each) < START][-1]
NOISE = np.random.default_rng(0)
FAULTS = {
    "has stopped": without(POSES, START, END),
    "has no estimate": spoiled(POSES, START, END, lambda _: np.zeros(7)),
    "says that it has no": spoiled(POSES, START, END, lambda _: np.full(7, np.nan)),
    "that it has no estimate": [
        x._replace(variance=9999.0 * (START < seconds(x) < END)) for x in POSES
    ],
    "has frozen": spoiled(POSES, START, END, lambda _: LAST.values),
    "jumps": spoiled(
        POSES, START, END, lambda x: x.values + np.r_[NOISE.normal(0, 30, 3), 0, 0, 0, 0]
    ),
    "runs away": running_away(POSES, START, END),
    "runs away from": running_away(POSES, START, END, (0, 0, -0.8)),
}


@pytest.mark.parametrize("model", ["demo", None])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_within_4_s_and_costs_no_more_than_an_outage(fault, model):
    result = run(FLIGHT.imu, FAULTS[fault], model=model)
    assert set(result.modes[result.index(5) : result.index(START)]) == {"aided"}
    assert set(result.modes[result.index(START + 4) : result.index(END - 0.1)]) == {"bridging"}
    assert "aid0 is set aside" in result.said[result.index(START + 4)]
    assert fault in result.said[result.index(START + 4)]
    assert result.error(FLIGHT, START, END) < 1.0
    assert set(result.modes[result.index(END + 5) :]) == {"aided"}
    assert result.error(FLIGHT, END + 9, END + 12) < 0.2
    assert result.largest_step()[0] < 2.5


@pytest.mark.parametrize(("push", "start"), [(0.02, 10), (0.1, 4), (0.1, 10), (0.2, 10), (0.8, 10)])
def test_a_parked_robot_does_not_follow_a_runaway(push, start):
    parked = moving(np.zeros((2000, 3)), rate=50)
    result = run(parked.imu, running_away(vio(parked), start, direction=(push, 0, 0)))
    assert set(result.modes[result.index(start + 1 + 0.25 / push) :]) == {"bridging"}
    assert result.error(parked, 3, 39) < 0.3


@pytest.mark.parametrize("speed", [0.1, 0.3])
def test_a_parked_robot_does_not_follow_a_steady_drift(speed):
    parked, way = moving(np.zeros((2000, 3)), rate=50), np.eye(7)[1] * speed
    drifting = spoiled(vio(parked), 10, np.inf, lambda x: x.values + way * (seconds(x) - 10))
    assert run(parked.imu, drifting).error(parked, 3, 39) < 0.3


@pytest.mark.parametrize("make", [vio, twists])
@pytest.mark.parametrize(("push", "lasting"), [(0.1, 0.2), (0.01, 20)])
def test_the_gentlest_start_is_followed(make, push, lasting):
    times = np.arange(2000) / 50
    pushes = np.outer((times >= 15) & (times < 15 + lasting), [push, 0, 0])
    robot = moving(np.zeros((2000, 3)), pushes, rate=50)
    result = run(robot.imu, make(robot))
    assert set(result.modes[result.index(5) :]) == {"aided"}
    assert result.error(robot, 3, 39) < 0.15


@pytest.mark.parametrize(("push", "start"), [(0.8, 3), (0.8, 6), (0.3, 22), (0.15, 22)])
def test_the_displacements_convict_a_runaway_that_is_early_or_gentle(push, start):
    result = run(FLIGHT.imu, running_away(POSES, start, direction=(push, 0, 0)), model="demo")
    assert set(result.modes[result.index(start + 12) :]) == {"bridging"}
    assert result.error(FLIGHT, start, 44) < 3


@pytest.mark.parametrize(("push", "start"), [(0.8, 6), (0.8, 9), (0.3, 6), (0.3, 22), (0.15, 22)])
def test_with_no_model_such_a_runaway_is_named_and_inside_the_covariance(push, start):
    result = run(FLIGHT.imu, running_away(POSES, start, direction=(push, 0, 0)))
    assert result.said[-1] != "aided by aid0"
    assert result.modes[-1] != "aided"
    assert result.error(FLIGHT, start, 45) < 3 * result.odometry[-1, 7:22:7].sum() ** 0.5


def test_a_runaway_too_gentle_for_the_imu_is_disputed_and_never_learned():
    result = run(FLIGHT.imu, running_away(POSES, 22, direction=(0.07, 0, 0)))
    assert all("displacements disagree" in said for said in result.said[result.index(34) :])
    assert result.odometer.navigator.learner.lesson.stamp < result.stamps[result.index(34)]
    assert result.error(FLIGHT, 22, 45) < 3 * result.odometry[-1, 7:22:7].sum() ** 0.5


def position_sigma(result, seconds):
    return result.odometry[result.index(seconds), 7:22:7].sum() ** 0.5


@pytest.mark.parametrize("model", [None, "demo"])
@pytest.mark.parametrize("push", [0.02, 0.05, 0.1])
def test_a_gentle_runaway_is_inside_the_covariance_before_it_is_named(push, model):
    result = run(FLIGHT.imu, running_away(POSES, 20, direction=(0, push, 0)), model=model)
    assert result.said[result.index(22)] == "aided by aid0"
    for end in range(21, 45):
        assert result.error(FLIGHT, 20, end) < 3 * position_sigma(result, end), end
        if result.modes[row := result.index(end)] == "aided":
            assert push * (end - 20) < 3 * result.odometry[row, 49:64:7].sum() ** 0.5, end


def test_a_disputed_velocity_is_inside_the_twists_covariance():
    result = run(FLIGHT.imu, running_away(POSES, 22, direction=(0.07, 0, 0)))
    sound, disputed = (result.odometry[result.index(x), 49:64:7].sum() ** 0.5 for x in (21, 40))
    assert sound < disputed / 5
    assert disputed == pytest.approx(0.07 * 18, rel=0.4)


@pytest.mark.parametrize(("others", "absolute"), [([], True), ([twists(FLIGHT)], False)])
def test_no_way_is_in_doubt_beside_a_second_aid_or_in_the_map(others, absolute):
    result = run(FLIGHT.imu, POSES, *others, absolute=absolute)
    assert result.odometer.ekf.second_opinion.position_spread.trace() < 0.01**2
    assert result.odometry[result.index(21), 49:64:7].sum() ** 0.5 < 0.1


def test_the_doubt_about_a_lone_aid_fades_while_the_displacements_agree():
    dispute, sigmas = Dispute(), []
    for step, miss in enumerate(np.repeat([0.2, 0.0], [200, 4800])):
        dispute.follow(step * UPDATE_PERIOD, np.array([miss, 0, 0]), np.eye(3), SECOND, True)
        sigmas.append(dispute.way.covariance.trace() ** 0.5)
    assert sigmas[199] == pytest.approx(2.0, rel=0.1)
    assert sigmas[-1] < 0.05


@pytest.mark.parametrize(("wind", "kept"), [(0.6, False), (3.0, True)])
def test_a_dispute_ends_with_its_cause_and_only_a_grave_one_leaves_doubt(wind, kept):
    dispute, states = Dispute(), []
    for step, miss in enumerate(np.repeat([0.0, wind, 0.0], 400)):
        stamp = step * UPDATE_PERIOD
        dispute.follow(stamp, np.array([miss, 0, 0]), 0.2**2 * np.eye(3), SECOND, unchecked=False)
        states.append((dispute.is_open(stamp), dispute.is_growing(stamp)))
    assert states[399] == states[-1] == (False, False)
    assert (states[480], states[799]) == ((True, True), (True, False))
    assert dispute.way.covariance[0, 0] ** 0.5 == pytest.approx(20 * wind * kept, rel=0.05)


def test_an_aid_stays_if_the_imu_feels_what_the_displacements_cannot():
    """On a ferry that gets under way."""
    times = FLIGHT.imu.seconds
    push = np.outer(0.4 * ((times > 20) & (times < 32)), [1, 0, 0])
    samples = FLIGHT.imu.samples.copy()
    samples[:, 3:] += FLIGHT.truth.rotations.inv().apply(push)
    positions = FLIGHT.truth.positions + np.cumsum(np.cumsum(push, axis=0), axis=0) / 50**2
    recording = replace(
        FLIGHT,
        imu=ImuSeries(FLIGHT.imu.stamps, samples),
        truth=PoseSeries(FLIGHT.imu.stamps, positions, FLIGHT.truth.quaternions),
    )
    result = run(recording.imu, vio(recording), model="demo")
    assert set(result.modes[result.index(5) :]) == {"aided"}
    assert "displacements disagree" in result.said[result.index(35)]
    assert result.error(recording, 19, 44) < 1.5


@pytest.mark.parametrize("make", [vio, fixes])
def test_no_kind_of_aid_is_taken_back_while_it_runs_away(make):
    result = run(FLIGHT.imu, running_away(make(FLIGHT), START, direction=(0, 1.5, 0)), model="demo")
    assert set(result.modes[result.index(START + 6) :]) == {"bridging"}


@pytest.mark.parametrize("make", [wheel_poses, twists])
def test_wheels_show_a_gyro_whose_heading_is_mirrored(make):
    times = np.arange(2000) / 50
    robot = moving(np.outer(0.3 * np.sin(0.4 * times) * (times > 4), [0, 0, 1]), rate=50)
    assert not any("against" in said for said in run(robot.imu, make(robot)).said)
    result = run(robot.imu.with_gyro(robot.imu.gyro * [1, 1, -1]), make(robot))
    assert all("turns against the gyro" in said for said in result.said[result.index(15) :])
    assert result.odometry[-1, 42] > 9


@pytest.mark.parametrize("gap", [0.0, 3.0])
def test_a_restart_in_another_frame_leaves_odom_alone(gap):
    result = run(FLIGHT.imu, without(POSES, START, np.inf) + without(OTHER_FRAME, 0, START + gap))
    assert "set aside" in result.said[result.index(START + 2)]
    assert result.error(FLIGHT, START - 2, START + 12) < 0.15 + 0.1 * gap
    assert np.less(result.largest_step(), [1.2, 0.6]).all()


def test_poses_that_are_updated_less_often_than_sent_are_not_frozen():
    stale = [x._replace(values=POSES[index // 3 * 3].values) for index, x in enumerate(POSES)]
    result = run(FLIGHT.imu, stale)
    assert set(result.modes[result.index(5) :]) == {"aided"}
    assert result.error(FLIGHT, 30, 35) < 0.1


@pytest.mark.parametrize("wrong", [0, 1])
def test_of_two_aids_the_wrong_one_is_set_aside(wrong):
    aids = [twists(FLIGHT)]
    aids.insert(wrong, running_away(POSES, START))
    result = run(FLIGHT.imu, *aids)
    assert result.said[result.index(START + 5)].startswith(
        f"aided by aid{1 - wrong}; aid{wrong} is set"
    )
    assert result.error(FLIGHT, START - 1, START + 15) < 0.4


def test_a_gnss_offset_is_ignored_while_it_is_brief_and_followed_if_it_stays():
    car, offset = drive(), np.array([8.0, 0, 0])
    sound = run(car.imu, fixes(car)).in_map[:, :3]
    for end, followed in ((33, 0), (np.inf, 1)):
        result = run(car.imu, spoiled(fixes(car), 30, end, lambda x: x.values + offset))
        apart = result.in_map[:, :3] - sound
        assert np.linalg.norm(apart[result.index(30) : result.index(33)], axis=1).max() < 1
        np.testing.assert_allclose(apart[-1], followed * offset, atol=0.3)
        assert result.error(car, 29, 50) < 3


def delivered(delay, shift=0):
    navigator = Navigator(Ekf(EkfSettings(), aids=[AidSource("aid")]))
    waiting = [x._replace(stamp=x.stamp + shift) for x in POSES]
    for accepted in stream(FLIGHT.imu[:1000]):
        navigator.push(accepted)
        while waiting[0].stamp - shift + delay <= accepted.stamp:
            navigator.aid(0, waiting.pop(0))
    return navigator.ekf


@pytest.mark.parametrize("delay", [-0.3, 0.5])
def test_a_reading_may_be_early_or_half_a_second_late(delay):
    ekf = delivered(round(delay * SECOND))
    assert not aid_problems(ekf)
    np.testing.assert_allclose(ekf.odometry()[:3], delivered(0).odometry()[:3], atol=0.15)


@pytest.mark.parametrize("shift", [-2, 3600])
def test_an_aid_on_another_clock_is_named(shift):
    ekf = delivered(0, shift * SECOND)
    assert "another clock" in aid_problems(ekf)[0]
    assert not ekf.aiding.last_used()


@pytest.mark.parametrize("seed", range(12))
def test_whatever_the_aids_send_the_output_stays_finite(seed):
    random, aids = np.random.default_rng(seed), []
    for make in random.choice([vio, fixes, twists], 2):
        readings = make(FLIGHT, random.choice([1, 5, 20]))
        for start in random.uniform(0, 40, 6):
            size, keep = 10 ** random.uniform(-2, 7), random.random(7) < 0.5

            def garbled(reading, size=size, keep=keep):
                count = len(reading.values)
                return np.where(keep[:count], reading.values, random.normal(0, size, count))

            readings = spoiled(readings, start, start + random.exponential(2), garbled)
        stated = 10 ** random.uniform(-12, 3.5, len(readings)) * (seed % 2)
        aids.append([x._replace(variance=y) for x, y in zip(readings, stated, strict=True)])
    gap = random.integers(500, 1500)
    imu = FLIGHT.imu[np.r_[:gap, gap + random.integers(200) : len(FLIGHT.imu)]]
    result = run(imu, *aids, model="demo" if seed % 3 else None, absolute=seed % 4 == 0)
    assert np.isfinite(result.odometry).all()
    assert (result.odometry[:, 7:43:7] > 0).all()
