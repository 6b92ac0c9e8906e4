"""Following an aid of each kind, and bridging its outages."""

import numpy as np
import pytest
from aided import ELSEWHERE, FLIGHT, drive, fixes, run, seconds, twists, vio, wheel_poses, without
from scipy.spatial.transform import Rotation
from support import (
    angle_between,
    flight,
    moving,
    odometer,
    run_odometry,
    steady,
    trajectory_scores,
    turned,
)

from gyronet_ros.ekf.aid_noise import RECEIVER, AidNoise
from gyronet_ros.ekf.reading import Kind, Reading
from gyronet_ros.imu.kalman import ACCEL_BIAS, GYRO_BIAS
from gyronet_ros.imu.mounting import Mounting
from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.imu.samples import SECOND, ImuSeries

CAR, CAMERA = drive(), "0.3 -0.1 0.2 -1.57 0 -1.57"
AIDS = {
    "poses": (lambda: vio(FLIGHT), ""),
    "poses at 1 Hz": (lambda: vio(FLIGHT, 1), ""),
    "poses at 200 Hz": (lambda: vio(FLIGHT, 200), ""),
    "noisy poses": (lambda: vio(FLIGHT, jitter=0.05), ""),
    "a camera's poses": (lambda: vio(FLIGHT, mounting=CAMERA), CAMERA),
    "in a frame on its side": (lambda: vio(FLIGHT, frame=Mounting.parse("1 2 3 1.5 0.3 1")), ""),
    "twists": (lambda: twists(FLIGHT, mounting=CAMERA), CAMERA),
    "positions": (lambda: fixes(FLIGHT, mounting="0.5 0 0.3 0 0 0"), "0.5 0 0.3 0 0 0"),
}


def map_errors(result, recording, start=0.0):
    """Of the position and the heading; and their sigmas."""
    rows, truth = result.in_map[result.index(start) :], recording.truth.at(result.stamps)[0]
    turn, truth = Rotation.from_matrix(ELSEWHERE.rotation_base_imu), truth[result.index(start) :]
    apart = (Rotation.from_quat(rows[:, 3:7]) * (turn * truth.rotations).inv()).as_rotvec()
    missed = rows[:, :3] - turn.apply(truth.positions) - ELSEWHERE.imu_in_base
    return np.abs(np.c_[missed, apart[:, 2]]), np.sqrt(rows[:, [7, 14, 21, 42]])


@pytest.mark.parametrize("kind", AIDS)
def test_any_aid_is_followed_with_no_model(kind):
    readings, mounting = AIDS[kind]
    result = run(FLIGHT.imu, readings(), mountings=[mounting])
    assert set(result.modes[result.index(14) :]) == {"aided"}
    assert max(result.error(FLIGHT, at, at + 5) for at in range(20, 40, 4)) < 0.25


@pytest.mark.parametrize(("model", "source"), [("demo", "displacement model"), (None, "law")])
def test_an_outage_is_bridged_and_odom_never_steps(model, source):
    result = run(FLIGHT.imu, without(vio(FLIGHT), 25, 37), model=model)
    assert "bridging for 8 s" in result.said[result.index(33)]
    assert "aid0 is set aside: it has stopped" in result.said[result.index(33)]
    assert source in result.said[result.index(33)]
    assert result.error(FLIGHT, 25, 37) < 0.25 * np.linalg.norm(
        np.subtract(*FLIGHT.truth.positions[[1250, 1850]])
    )
    assert result.said[result.index(38)] == "aided by aid0"
    assert result.error(FLIGHT, 37.2, 42) < 0.1
    assert np.less(result.largest_step(), [1.2, 0.6]).all()


def test_with_nothing_to_go_by_it_is_lost_and_takes_the_aid_back():
    result = run(FLIGHT.imu[400:], without(vio(FLIGHT), 12, 38))
    assert [result.modes[result.index(at)] for at in (11.5, 14, 37, 39)] == [
        "aided",
        "bridging",
        "lost",
        "aided",
    ]
    assert "lost: no aid for 25 s" in result.said[result.index(37)]
    assert result.error(FLIGHT, 40, 45) < 0.4


def test_before_a_late_first_reading_the_pose_waits():
    result = run(FLIGHT.imu, without(vio(FLIGHT), 0, 30))
    assert "aid0 has sent nothing yet" in result.said[result.index(29)]
    assert np.linalg.norm(result.odometry[result.index(29), :3]) < 10
    assert result.error(FLIGHT, 31, 36) < 0.4


def test_biases_and_the_aids_clock_are_learned():
    recording = drive(start=-10)
    readings = [x._replace(stamp=x.stamp + SECOND // 25) for x in vio(recording)]
    ekf = run(recording.imu, readings).odometer.ekf
    np.testing.assert_allclose(ekf.state.part(GYRO_BIAS), [0.003, -0.002, 0.004], atol=3e-4)
    assert ekf.state.part(ACCEL_BIAS)[2] + (ekf.state.accel_scale - 1) * 9.81 == pytest.approx(
        0.06, abs=0.02
    )
    assert ekf.aiding.aids[0].delay == pytest.approx(-0.04, abs=0.01)


@pytest.mark.parametrize("stated", [0.0, 1e-10, 25.0])
def test_the_noise_is_measured_whatever_is_stated(stated):
    readings = [x._replace(variance=stated) for x in vio(FLIGHT, jitter=0.08)]
    (aid,) = run(FLIGHT.imu[:1200], readings).odometer.ekf.aids_in_use
    np.testing.assert_allclose(np.sqrt(aid.noise.jitter), 0.08, rtol=0.4)


@pytest.mark.parametrize("stated", [lambda t: 1e-9 if t < 4 else 1e-3, lambda t: 1e-9 + 1e-3 * t])
def test_a_covariance_that_is_tiny_at_rest_or_keeps_growing_costs_nothing(stated):
    readings = [each._replace(variance=stated(seconds(each))) for each in vio(FLIGHT)]
    result = run(FLIGHT.imu[:1000], readings)
    assert result.error(FLIGHT, 14, 19) < 0.1


def test_a_stated_rise_in_the_noise_counts_at_once():
    noisy, readings = fixes(CAR, jitter=2.0), [x._replace(variance=4e-4) for x in fixes(CAR)]
    readings[200:230] = [x._replace(variance=4.0) for x in noisy[200:230]]
    result = run(CAR.imu, readings)
    assert set(result.modes[result.index(20) :]) == {"aided"}
    assert map_errors(result, CAR, 20)[0][:, :3].max() < 2.0  # The fixes are off by up to 6 m.


@pytest.mark.parametrize(("jitter", "drift"), [(0.2, 0.39), (0.5, 0.0), (0.35, 0.2), (0.05, 0.1)])
def test_a_receivers_jitter_and_drift_are_told_apart(jitter, drift):
    random, noise = np.random.default_rng(0), AidNoise(RECEIVER)
    steps = np.diff(random.normal(0, jitter, (401, 3)), axis=0)
    for step in steps + random.normal(0, drift * 0.2**0.5, (400, 3)):
        noise.observe(step, 0.2, 1.0, quiet=False)
    assert noise.jitter[0] ** 0.5 == pytest.approx(jitter, rel=0.25)
    assert noise.drift[0] ** 0.5 == pytest.approx(drift, rel=0.25, abs=0.25 * jitter)


def test_corrections_of_a_cars_tilt_and_heading_do_not_pass_for_its_receivers_drift():
    recording = drive(40, start=-10.0)
    result = run(recording.imu, fixes(recording, jitter=0.5))
    assert result.modes[result.index(12)] == "aided"
    assert result.odometer.ekf.aiding.aids[0].noise.drift[0] ** 0.5 < 0.15


@pytest.mark.parametrize("start", [4.0, -10.0])
@pytest.mark.parametrize(("rate", "jitter"), [(1, 0.02), (5, 0.5)])
def test_gnss_gives_the_heading_from_motion_and_the_pose_in_its_frame(start, rate, jitter):
    recording, antenna = drive(start=start), "-0.8 0.2 1.2 0 0 0"
    readings = without(fixes(recording, rate, antenna, jitter), 45, 60)
    result = run(recording.imu, readings, mountings=[antenna])
    assert "has yet to show the heading" in result.said[result.index(3.9)]
    errors, sigmas = map_errors(result, recording, 4)
    assert np.mean((errors < 3 * sigmas + [0.3, 0.3, 0.3, 0]).all(axis=1)) > 0.95
    settled, sigmas = map_errors(result, recording, 62)
    assert (settled[:, :3] < 0.5 + jitter).all()
    assert (settled[:, 3] < 3 * sigmas[:, 3]).all()
    assert sigmas[:, 3].max() < 0.04
    assert result.error(recording, 44, 59) < 0.1 * 15 * 6
    assert (
        result._replace(
            stamps=result.stamps[1500:], odometry=result.odometry[1500:]
        ).largest_step()[0]
        < 1.3
    )


def test_a_pose_in_the_map_moves_the_map_and_not_odom():
    readings = vio(FLIGHT)
    readings[500:] = [x._replace(values=x.values + np.eye(7)[0] * 4) for x in readings[500:]]
    result = run(FLIGHT.imu, readings, absolute=True)
    np.testing.assert_allclose(result.in_map[-1, :3], readings[-1].values[:3], atol=0.15)
    assert angle_between(result.in_map[-1, 3:7], readings[-1].values[3:]) < 2
    assert result.error(FLIGHT, 23, 28) < 0.1


@pytest.mark.parametrize("wheels", [twists, wheel_poses])
def test_gnss_calibrates_skidding_wheels_which_then_carry_its_outage(wheels):
    readings = wheels(CAR, scale=1.03, turn_scale=1.4)
    result = run(CAR.imu, readings, without(fixes(CAR), 45, 70), mountings=["", ""])
    assert result.said[result.index(40)] == "aided by aid0, aid1"
    assert set(result.modes[result.index(20) :]) == {"aided"}
    assert map_errors(result, CAR, 60)[0][:, :3].max() < 0.01 * 25 * 6


def test_a_creep_that_only_the_aid_sees_is_no_rest():
    imu = steady(30, rate=50)
    stamps, ways = imu.stamps[::5], 0.03 * np.logaddexp(0, imu.seconds[::5] - 10)
    poses = [
        Reading(t, Kind.POSE, np.r_[x, 0, 0, 0, 0, 0, 1.0])
        for t, x in zip(stamps.tolist(), ways, strict=True)
    ]
    assert run(imu, poses).odometry[-1, 0] == pytest.approx(0.6, abs=0.1)


def test_parked_with_noisy_gnss_odom_stays_put():
    imu = steady(60, (0.003, 0, 0.002), rate=50)
    noise = np.random.default_rng(0).normal(0, 1.0, (60, 3))
    readings = [
        Reading(t, Kind.POSITION, x) for t, x in zip(imu.stamps[::50].tolist(), noise, strict=True)
    ]
    result = run(imu, readings)
    assert np.abs(result.odometry[:, :3]).max() < 0.1
    assert result.in_map[-1, 42] > 1.0


def test_a_gap_in_the_imu_keeps_the_speed():
    result = run(CAR.imu[np.r_[:1500, 1540:2200]], vio(CAR))
    assert result.error(CAR, 28, 34) < 1.0


def test_a_remounted_imu_is_found_out_with_no_aid():
    recording, tip = flight(3, 60.0, 100.0), Rotation.from_rotvec([0, np.radians(3), 0])
    truth = PoseSeries(
        recording.truth.stamps,
        recording.truth.positions,
        (recording.truth.rotations * tip.inv()).as_quat(),
    )
    scores, said = [], []
    for imu, sigma in (
        (turned(recording.imu, tip), 0.0),
        (turned(recording.imu, tip), None),
        (recording.imu, None),
    ):
        estimator = odometer(gyro=False)
        if sigma is not None:
            estimator.ekf.expect_offset(sigma)
        scores.append(trajectory_scores(*run_odometry(imu, estimator), truth).ate)
        said.append("remounted" in " ".join(estimator.warnings()))
    assert said == [False, True, False]
    assert scores[1] < 0.5 * scores[0]


@pytest.mark.parametrize("speed", [8.0, 35.0])
def test_an_aid_that_begins_at_speed_is_followed_at_once(speed):
    car = drive(30, speed, start=-10.0)
    result = run(car.imu, vio(car))
    assert set(result.modes) == {"aided"}
    assert result.error(car, 4, 14) < 0.01 * 10 * speed


@pytest.mark.parametrize(("speed", "late"), [(8.0, 0.04), (20.0, 0.04), (35.0, 0.0)])
def test_the_first_speed_does_not_pass_for_a_clock_offset(speed, late):
    car = drive(30, speed, start=-10.0)
    readings = [x._replace(stamp=x.stamp + round(late * SECOND)) for x in vio(car)]
    (aid,) = run(car.imu, readings).odometer.ekf.aids_in_use
    assert aid.delay == pytest.approx(-late, abs=0.007)


def test_an_aid_soon_teaches_a_large_bias_after_a_start_in_motion():
    bias, found = np.array([0.0, 0.02, 0.08]), []
    for added in (0.0, bias):
        result = run(FLIGHT.imu.with_gyro(FLIGHT.imu.gyro + added)[500:1100], vio(FLIGHT))
        found.append(result.odometer.ekf.state.part(GYRO_BIAS))
        assert set(result.modes) == {"aided"}
    np.testing.assert_allclose(found[1] - found[0], bias, atol=5e-3)


def test_a_robot_that_hums_along_is_not_taken_for_parked():
    """In the outage it speeds up too gently for the filter to be sure of it."""
    times = np.arange(3500) / 50
    speeds = np.interp(
        times, [5, 6, 14, 15, 20, 21, 26, 27, 40, 44], [0, 0.5, 0.5, 0] * 2 + [0, 0.25]
    )
    robot = moving(np.zeros((3500, 3)), np.outer(np.gradient(speeds, times), [1, 0, 0]), rate=50)
    hum = np.outer((-1) ** np.arange(3500) * (speeds > 0), [0, 0, 0, 0, 0, 0.3])
    result = run(ImuSeries(robot.imu.stamps, robot.imu.samples + hum), without(vio(robot), 24, 70))
    assert result.error(robot, 30, 39) < 0.02
    assert not result.odometer.ekf.at_rest
    assert result.error(robot, 24, 70) < 3 * result.odometry[-1, 7] ** 0.5
