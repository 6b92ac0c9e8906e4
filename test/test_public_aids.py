"""Outages and faults of a real VIO. The bounds guard the figures of docs/results.md."""

from functools import cache
from itertools import islice

import aided
import numpy as np
import pytest
from support import stream
from test_public_data import aim_at, load, split

from gyronet_ros.ekf.geodesy import LocalPlane
from gyronet_ros.ekf.odometer import Odometer
from gyronet_ros.ekf.reading import AidSource, Kind, Reading, RecordedAid
from gyronet_ros.evaluation import outages
from gyronet_ros.imu.kalman import GYRO_BIAS
from gyronet_ros.models.displacement import load_displacement_model
from gyronet_ros.models.gyro import load_gyro_model
from gyronet_ros.models.rolling import load_rolling_network
from gyronet_ros.recordings.aids import read_aid
from gyronet_ros.training.config import find_recordings


def flights(data):
    for recording in split("euroc", "test", data):
        table = data / f"euroc_vio/{recording.name[:5]}_mono_slam.tum"
        yield recording, read_aid(table, LocalPlane())


@cache
def results(data, model):
    parts = (load_gyro_model(model), load_displacement_model(model)) if model else (None, None)
    return [
        outages.evaluate_outages(x, Odometer(*parts, aids=[RecordedAid(AidSource(""), readings)]))
        for x, readings in flights(data)
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "seconds", "goal", "reached"),
    [
        ("euroc", 5, 0.6, 0.65),
        ("euroc", 10, 1.2, 1.43),
        ("euroc", 30, 2.8, 3.75),
        (None, 5, 0.85, None),
        (None, 10, 2.2, None),
        (None, 30, 6.0, None),
    ],
)
def test_the_error_across_an_outage(data, model, seconds, goal, reached):
    errors = outages.pooled(results(data, model))[outages.BRIDGED]
    aim_at(goal, errors[outages.LENGTHS.index(seconds)], reached)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["euroc", None])
def test_help_never_harms_and_the_covariance_is_honest(data, model):
    found = results(data, model)
    errors = outages.pooled(found)
    assert np.less(errors[outages.BRIDGED], 1.1 * np.array(errors[outages.COASTING])).all()
    assert np.nanmean(np.concatenate([each.inside for each in found])) >= 0.95
    ours, own, aside = np.mean([list(each.aided.values()) for each in found], axis=0)
    assert ours <= 1.1 * own
    assert aside < 2


@pytest.mark.slow
def test_wheeled_carries_a_car_on_after_10_s_of_an_aid(data):
    pytest.importorskip("torch")
    from gyronet_ros.evaluation.studies.wheeled import segment_errors

    drives = map(load, find_recordings(["kitti/2011_09_30*"], data))
    errors = [segment_errors(each, load_rolling_network("wheeled")) for each in drives]
    aim_at(1.8, np.concatenate(errors).mean(), 1.9)


@pytest.mark.parametrize(("every", "kind"), [(1, Kind.POSE), (20, Kind.POSE), (4, Kind.POSITION)])
@pytest.mark.parametrize("model", [None, "wheeled"])
def test_an_aid_is_followed_from_a_start_in_a_bend_at_17_m_s(data, every, kind, model):
    drive, size = drive_of("26_drive_0028", data)[250:2450], 7 if kind is Kind.POSE else 3
    poses = outages.reference_aid(drive).readings[::every]
    aid = RecordedAid(AidSource(""), [Reading(x.stamp, kind, x.values[:size]) for x in poses])
    odometer = Odometer(None, None, aids=[aid], rolling=model and load_rolling_network(model))
    used = [bool(odometer.ekf.aids_in_use) for _ in odometer.run(stream(drive.imu))]
    assert all(used[-500:])
    assert not odometer.ekf.aiding.channels[0].counts["set aside"]
    speed = np.linalg.norm(poses[-1].values[:3] - poses[-2].values[:3]) * 20 / every
    assert np.linalg.norm(odometer.ekf.odometry()[43:46]) == pytest.approx(speed, rel=0.1)


def drive_of(name, data):
    (drive,) = map(load, find_recordings([f"kitti/*{name}*"], data))
    return drive


def velocity_error(drive, ekf):
    """Along the IMU's axes."""
    poses = drive.truth[drive.known].at(ekf.stamp + np.array([-(10**8), 0, 10**8]))[0]
    true = poses.rotations[1].inv().apply(5 * (poses.positions[2] - poses.positions[0]))
    return np.linalg.norm(ekf.odometry()[43:46] - true)


@pytest.mark.parametrize(
    ("name", "part", "bias"),
    [
        ("26_drive_0096", slice(899, 4400), (0.03, -0.04, 0.05)),
        ("03_drive_0042", slice(2400, 6800), (0, 0, 0.04)),
    ],
)
def test_gnss_shows_a_raw_gyros_bias_on_a_car_that_starts_at_speed(data, name, part, bias):
    drive = drive_of(name, data)[part]
    poses = outages.reference_aid(drive).readings[::20]
    aid = RecordedAid(AidSource(""), [Reading(x.stamp, Kind.POSITION, x.values[:3]) for x in poses])
    odometer, errors = Odometer(None, None, aids=[aid], rolling=load_rolling_network("wheeled")), []
    for stamp in islice(
        odometer.run(stream(drive.imu.with_gyro(drive.imu.gyro + bias))), 0, None, 50
    ):
        if stamp > drive.imu.stamps[-1] - 8 * 10**9 and stamp < poses[-1].stamp:
            assert odometer.ekf.aids_in_use
            sigma = odometer.ekf.odometry()[49:64:7].sum() ** 0.5
            errors.append(velocity_error(drive, odometer.ekf) / sigma)
    assert np.mean(errors) < 3
    assert odometer.ekf.state.mean[GYRO_BIAS + 2] == pytest.approx(bias[2], abs=0.002)


@pytest.mark.parametrize(
    ("name", "lost", "until", "bound"),
    [
        pytest.param("03_drive_0042", 13, 23, 1.0, id="on a slope"),
        pytest.param("26_drive_0101", 13, 38, 2.5, id="far faster than so far"),
        pytest.param("26_drive_0051", 20, 28, 0.1, id="braking evenly to a stop"),
    ],
)
def test_a_car_with_no_model_keeps_its_velocity_in_an_outage(data, name, lost, until, bound):
    drive = drive_of(name, data)
    source, readings = outages.reference_aid(drive)
    aid = RecordedAid(source, [x for x in readings if x.stamp < drive.imu.stamps[0] + lost * 10**9])
    odometer = Odometer(None, None, aids=[aid])
    list(odometer.run(stream(drive.imu[drive.imu.seconds < until])))
    assert velocity_error(drive, odometer.ekf) < bound


def test_a_phone_that_is_waved_about_does_not_run_away_in_an_outage(data):
    (walk,) = map(load, find_recordings(["tyrex/Guillaume_iPhone4S_AR"], data))
    source, readings = outages.reference_aid(walk)
    aid = RecordedAid(source, [x for x in readings if x.stamp < walk.imu.stamps[0] + 55 * 10**9])
    odometer = Odometer(None, None, aids=[aid])
    list(odometer.run(stream(walk.imu[walk.imu.seconds < 75])))
    sigma = odometer.ekf.odometry()[49:64:7].sum() ** 0.5
    assert velocity_error(walk, odometer.ekf) < min(3 * sigma, 1.5)


@pytest.mark.parametrize("every", [1, 20])
def test_a_raw_gyro_and_a_start_in_flight_need_no_model(data, every):
    (flight,) = map(load, find_recordings(["euroc/MH_03*"], data))
    flight = flight[12000:17000]
    result = aided.run(flight.imu, outages.reference_aid(flight).readings[::every])
    end = result.seconds[-1]
    assert set(result.modes[result.index(end - 18) :]) == {"aided"}
    assert result.error(flight, end - 10, end - 1) < 0.3


def test_an_indoor_robot_with_no_model_is_not_taken_for_parked_in_an_outage(data):
    robot = load(find_recordings(["fetch_robot/*"], data)[0])[:5000]
    aid = outages.reference_aid(robot)
    result = outages.evaluate_outages(robot, Odometer(None, None, aids=[aid]))
    errors, at = outages.pooled([result]), outages.LENGTHS.index(10)
    assert errors[outages.BRIDGED][at] < errors[outages.COASTING][at]
    assert np.nanmean(result.inside) >= 0.95


@pytest.mark.parametrize(
    ("model", "direction"),
    [pytest.param("euroc", (0.8, 0, 0), marks=pytest.mark.slow), (None, (0, 0.8, 0))],
)
def test_a_runaway_is_set_aside_within_4_s(data, model, direction):
    for recording, readings in flights(data):
        start = aided.seconds(readings[0]) + 20
        imu = recording.imu[recording.imu.stamps < readings[0].stamp + 30 * 10**9]
        result = aided.run(
            imu, aided.running_away(readings, start, direction=direction), model=model
        )
        assert set(result.modes[result.index(start + 4) :]) == {"bridging"}, recording.name
        assert result.error(recording, start, start + 10) < 4  # The aid is off by 40 m.


@pytest.mark.parametrize("rolls", [False, True])
def test_a_car_that_follows_a_gentle_runaway_stays_within_its_covariance(data, rolls):
    drive, push = drive_of("03_drive_0042", data)[:6000], np.array([0.06, 0.08, 0.0])
    sound, rolling = outages.reference_aid(drive), load_rolling_network("wheeled")
    start = aided.seconds(sound.readings[0]) + 25
    aids = [sound._replace(readings=aided.running_away(sound.readings, start, direction=push))]
    odometer, rows = Odometer(None, None, aids=aids, rolling=rolling if rolls else None), []
    for stamp in islice(odometer.run(stream(drive.imu)), 0, None, 100):
        elapsed = (stamp - sound.readings[0].stamp) / 1e9 - 25
        if elapsed > 0 and odometer.ekf.aids_in_use:
            away = 0.5 * np.linalg.norm(push) * elapsed**2
            rows.append((away, odometer.ekf.odometry()[7:22:7].sum() ** 0.5))
    away, sigmas = np.transpose(rows)
    assert away.max() > 5
    assert (away < 3 * sigmas).all()
