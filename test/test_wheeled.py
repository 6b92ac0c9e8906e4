"""`wheeled` on simulated vehicles, which it was not trained on."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from aided import ELSEWHERE, FLIGHT, drifting, fixes, run, vio, wheel_poses, without
from scipy.spatial.transform import Rotation
from support import steady, stream, tumbling
from wheels import ASKEW, ERRORS, TOWN, Ride, car, robot, rolled

from gyronet_ros.ekf.map_frame import map_odometry
from gyronet_ros.ekf.odometer import Odometer
from gyronet_ros.ekf.reading import AidSource, RecordedAid
from gyronet_ros.ekf.rolling_network import features
from gyronet_ros.evaluation import outages
from gyronet_ros.evaluation.outages import reference_aid
from gyronet_ros.imu.kalman import GYRO_BIAS
from gyronet_ros.imu.mounting import Mounting
from gyronet_ros.imu.rotations import heading
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.models.rolling import load_rolling_network
from gyronet_ros.training.displacement.errors import rms

CAR = car()


def aid(readings, mounting=None):
    return RecordedAid(AidSource("aid", mounting), readings)


def test_the_network_sees_the_same_in_any_mounting():
    windows = CAR.imu.samples[500:1300].reshape(-1, 40, 6)
    turned = (windows.reshape(-1, 3) @ ASKEW.as_matrix()).reshape(windows.shape)
    np.testing.assert_allclose(features(turned), features(windows), atol=1e-6)


@pytest.mark.parametrize("mounting", [Rotation.identity(), ASKEW], ids=["level", "askew"])
@pytest.mark.parametrize(("vehicle", "share"), [(car, 0.05), (robot, 0.15)])
def test_from_rest_it_finds_the_mounting_and_the_way(vehicle, share, mounting):
    ride = Ride(vehicle(mounting=mounting))
    forward = ride.odometer.ekf.rolling.update.forward
    assert abs(forward @ mounting.inv().apply([1, 0, 0])) > np.cos(np.radians(3))
    assert ride.errors.max() < share * ride.way
    assert ride.ok.mean() > 0.85
    assert not ride.odometer.warnings()
    assert ride.confidently_wrong == 0
    assert ride.odometer.ekf.at_rest


def test_the_lever_arm_is_found():
    ekf = Ride(CAR).odometer.ekf
    assert ekf.state.mean[ekf.rolling.update.rows][2] == pytest.approx(-1.2, abs=0.3)


@pytest.mark.parametrize("turning", [0.0, 0.3])
def test_a_start_at_speed_is_honest_and_a_bend_shows_the_speed(turning):
    ride = Ride(car([(6, 12, turning), *TOWN[2:]], mounting=ASKEW))
    assert "which way is forward" in ride.warnings[0]
    assert ride.confidently_wrong == 0
    assert rms(ride.compared.span_errors()[-1000:]) < 0.2 * 5 * 8  # of 5 s at 8 m/s


@pytest.mark.parametrize("first", [1, -1])
def test_it_reverses(first):
    legs = [(6, 0, 0), (8, 3 * first, 0.1), (7, 0, 0), (8, -2 * first, -0.2), (6, 0, 0)]
    ride = Ride(car(legs))
    assert ride.errors.max() < 0.1 * ride.way
    assert ride.confidently_wrong == 0


def test_a_perfectly_smooth_cruise_is_no_rest():
    recording = rolled([(4, 0, 0), (60, 1, 0), (5, 0, 0)], bumps=0.0)[0]
    ride = Ride(recording)
    assert ride.errors.max() < 0.15 * ride.way
    assert ride.odometer.ekf.at_rest


def test_parked_it_stays_put():
    ride = Ride(rolled([(60, 0, 0)], mounting=ASKEW)[0])
    assert ride.errors.max() < 0.02
    assert ride.ok.all()


def test_a_gap_in_a_bend_keeps_the_speed():
    ride = Ride(CAR[np.r_[:850, 900 : len(CAR.imu)]])
    assert ride.errors.max() < 0.06 * ride.way


@pytest.mark.parametrize("recording", [FLIGHT, tumbling(20)], ids=["a drone", "a hand"])
def test_it_says_so_when_the_platform_does_not_roll(recording):
    ride = Ride(recording)
    assert "doesn't roll" in ride.warnings[-1]
    assert ride.confidently_wrong < 0.05


def test_a_lift_is_never_a_confident_height():
    def height(times):
        return np.logaddexp(0, 2 * (times - 20)) / 2 - np.logaddexp(0, 2 * (times - 32)) / 2

    ride = Ride(robot([(4, 0, 0), (6, 0.6, 0.2), (30, 0, 0)], lift=height))
    assert ride.confidently_wrong < 0.05


def test_on_a_drone_with_an_aid_it_does_no_harm():
    readings = without(vio(FLIGHT), 30, 38)
    ours, plain = Ride(FLIGHT, aid(readings)), run(FLIGHT.imu, readings)
    assert ours.errors[-1] < 1.2 * plain.error(FLIGHT, 2.5, 45) + 0.1


@pytest.mark.parametrize(("rate", "jitter"), [(1, 0.02), (5, 0.5)])
def test_it_bridges_a_gnss_outage(rate, jitter):
    recording = car(2 * TOWN[1:-1], mounting=ASKEW)
    ride = Ride(recording, aid(without(fixes(recording, rate, jitter=jitter), 45, 99)))
    assert ride.odometer.journal.problems()[-1].endswith("it has stopped")
    first = np.searchsorted(ride.compared.truth.stamps, recording.imu.stamps[0] + 45 * SECOND)
    assert np.linalg.norm(ride.compared.span_errors()[first:], axis=1).max() < 3.0  # of 45 m


def test_fixes_that_come_late_give_a_slow_rover_its_heading_and_no_false_bias():
    """By then its raw gyro may have turned it by radians, and its speed has been off for long."""
    rover = robot([(5, 0.9, 0.3), (5, 0.5, -0.4), (5, 0.9, 0.3), (5, 0.6, 0), (90, 0.9, 0)])
    imu = rover.imu.with_gyro(rover.imu.gyro + [0.02, -0.015, 0])
    readings = without(fixes(rover, 5, jitter=0.05), 0.1, 80)
    odometer = Odometer(None, None, aids=[aid(readings)], rolling=load_rolling_network("wheeled"))
    ekf, misses = odometer.ekf, []
    for _ in odometer.run(stream(imu)):
        if ekf.aids_in_use:
            bias, variance = ekf.state.part(GYRO_BIAS)[2], ekf.state.block(GYRO_BIAS)[2, 2]
            misses.append(abs(bias - ERRORS[2]) / variance**0.5)
    assert len(misses) > 15 * 50
    assert max(misses) < 3
    turn = ekf.aids_in_use[0].rotation_map_world() @ ekf.state.rotations[0]
    true = ELSEWHERE.rotation_base_imu @ rover.truth.rotations[-1].as_matrix()
    assert abs(heading(turn @ true.T)) < 0.1


@pytest.mark.parametrize("seed", range(2))
def test_a_receiver_that_drifts_as_fast_as_the_robot_gives_an_honest_heading_in_time(seed):
    rover = robot([(4, 0, 0), *[(9, 0.5, 0), (5, 0.4, 0.2), (9, 0.4, 0), (5, 0.5, -0.1)] * 5])
    readings = drifting(fixes(rover, 5, jitter=0.2), seed)
    odometer = Odometer(None, None, aids=[aid(readings)], rolling=load_rolling_network("wheeled"))
    true = Rotation.from_matrix(ELSEWHERE.rotation_base_imu) * rover.truth.rotations
    rows = []
    for stamp in islice(odometer.run(stream(rover.imu)), 0, None, 50):
        if odometer.ekf.aids_in_use:
            ours, at = map_odometry(odometer.ekf), np.searchsorted(rover.imu.stamps, stamp)
            miss = (Rotation.from_quat(ours[3:7]) * true[at].inv()).as_rotvec()[2]
            rows.append((miss, ours[42] ** 0.5, odometer.ekf.aids_in_use[0].noise.drift[0] ** 0.5))
    misses, sigmas, drifts = np.transpose(rows)
    assert len(rows) > 30
    assert (np.abs(misses) < 3 * sigmas).all()
    assert sigmas[5] > 0.1  # At this speed, 5 s of such fixes show next to nothing.
    assert np.median(drifts) == pytest.approx(0.39, rel=0.4)


def test_a_gnss_outage_is_scored_by_the_track_whatever_the_frames():
    recording, turn = car(3 * TOWN[1:4]), Rotation.from_rotvec([0, 0, 2.0])
    readings = [x._replace(values=turn.apply(x.values)) for x in fixes(recording, 5, jitter=0.02)]
    odometer = Odometer(None, None, aids=[aid(readings)], rolling=load_rolling_network("wheeled"))
    result = outages.evaluate_outages(recording, odometer)
    frozen, *_, bridged = np.nanmean(result.errors[:, :, 2], axis=0)
    assert max(bridged, np.nanmean(result.global_errors[:, 2])) < 0.05 * frozen


def test_with_wheel_odometry_it_follows_the_wheels():
    axle = "-1.2 -0.3 -0.6 0 0 0"
    ride = Ride(CAR, aid(wheel_poses(CAR, mounting=axle), Mounting.parse(axle).inverse()))
    assert ride.ok[100:].all()
    assert ride.errors.max() < 0.02 * ride.way


def test_a_huge_knock_leaves_the_output_finite():
    imu = steady(20, rate=50)
    imu.samples[300:320] += np.random.default_rng(0).normal(0, [8, 8, 8, 60, 60, 60], (20, 6))
    ride = Ride(CAR.with_imu(imu))
    assert np.isfinite(ride.odometry).all()


@pytest.mark.parametrize("noise", [0.0, 0.1, 0.3, 1.2])
def test_neither_the_networks_error_nor_aliasing_speeds_the_robot_up(noise):
    """With the least noise, the network takes it for a car at five times its speed."""
    rover = robot([(4, 0, 0), (3, 0.8, 0.2), (150, 0.8, 0)])
    shaking = np.random.default_rng(1).normal(0, noise, (len(rover.imu), 2))
    rover.imu.samples[:, 3:5] += shaking * (rover.imu.seconds > 4)[:, None]
    odometry = Ride(rover).odometry[1000:]
    speeds, sigmas = np.linalg.norm(odometry[:, 43:46], axis=1), odometry[:, 49] ** 0.5
    assert speeds[-1000:].mean() < 1.5 * speeds[:1000].mean()
    assert (np.abs(speeds - 0.8) < 3 * sigmas).all()


@pytest.mark.parametrize("lag", [0, 2])
def test_ten_seconds_of_an_aid_teach_a_small_bias_although_the_gyro_lags(lag):
    slalom = [(2, 8, -0.15), (2, 8, 0.15), (2, 8, -0.15), (6, 8, 0.15)]
    recording, bias = rolled(slalom, easing=0.3)[0], np.array([1e-3, -7e-4, 1e-3])
    gyro = np.pad(recording.imu.gyro - ERRORS[:3] + bias, ((lag, 0), (0, 0)), "edge")
    recording = replace(recording, imu=recording.imu.with_gyro(gyro[: len(recording.imu)]))[:500]
    state = Ride(recording, reference_aid(recording)).odometer.ekf.state
    assert state.part(GYRO_BIAS)[2] == pytest.approx(bias[2], abs=3e-4)
    assert state.block(GYRO_BIAS)[2, 2] < 1e-3**2
