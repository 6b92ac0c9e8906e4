"""The right model, on a day when the gyro's bias is not the one that training saw."""

import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import (
    attitude_errors,
    flight,
    in_a_row,
    run_odometry,
    steady,
    stream,
    trajectory_scores,
    tumbling,
)

from gyronet_ros.evaluation.attitude_metrics import aoe
from gyronet_ros.gyro.cleaner import CleanerSettings, ImuCleaner
from gyronet_ros.gyro.series import AttitudeLog, clean_series
from gyronet_ros.imu.samples import SECOND, ImuSeries
from gyronet_ros.imu.stream import StreamGuard
from gyronet_ros.imu.tracker import AttitudeTracker, BiasPrior, TrackerSettings
from gyronet_ros.models.gyro import load_gyro_model
from gyronet_ros.recordings.simulator import SensorErrors, simulate_flight

DAYS = [(-0.005, -0.003, 0.012), (0.004, 0.0, -0.009), (0.0, 0.008, 0.0)]  # rad/s
FAR_OFF = (0.012, -0.014, 0.005)


def on_another_day(change, seconds=40.0):
    recording = flight(0, seconds)
    return recording.with_imu(recording.imu.with_gyro(recording.imu.gyro + change))


def run(imu, **settings):
    cleaner = ImuCleaner(load_gyro_model("demo"), CleanerSettings(**settings))
    return cleaner, np.array([each.sample[:3] for each in cleaner.run(stream(imu))])


@pytest.mark.parametrize("change", DAYS)
def test_the_first_rest_corrects_both_outputs(change):
    recording = on_another_day(change)
    cleaned = clean_series(recording.imu, load_gyro_model("demo"))
    assert aoe(recording, cleaned.tracked) < 2.5
    assert aoe(recording, cleaned.clean) < 3.5
    cleaner, batched = run(recording.imu)
    assert np.array_equal(batched, cleaned.clean)
    assert cleaner.recentred
    assert not cleaner.warning
    offsets = batched - recording.imu.gyro @ load_gyro_model("demo").weights["calibration"].T
    assert np.abs(np.diff(offsets, axis=0)).max() < 1e-4


def test_odometry_is_as_good_as_on_any_day():
    usual, other = (
        trajectory_scores(*run_odometry(recording.imu), recording.truth)
        for recording in (on_another_day(0.0), on_another_day(DAYS[0]))
    )
    assert other.rte5 < 1.2 * usual.rte5
    assert other.yaw < 3


def test_for_openvins_imu_clean_stays_and_the_bias_left_is_told():
    recording = on_another_day(FAR_OFF)
    cleaner, clean = run(recording.imu, on_wrong_model="hold")
    assert np.array_equal(clean, run(recording.imu, on_wrong_model="ignore")[1])
    told = float(re.search(r"imu/clean keeps (\S+) deg", cleaner.warning)[1])
    assert told == pytest.approx(np.degrees(np.linalg.norm(FAR_OFF)), abs=0.15)


def test_after_the_start_imu_clean_is_never_moved():
    usual = np.array(SensorErrors().gyro_bias)
    imu = in_a_row(on_another_day(FAR_OFF).imu[1400:2600], steady(8, usual + FAR_OFF, rate=200))
    cleaner, _ = run(imu)
    assert not cleaner.recentred
    assert "imu/clean keeps" in cleaner.warning


def turning(seconds, turn):
    errors = SensorErrors()
    return steady(seconds, errors.gyro_scale @ [0, 0, turn] + errors.gyro_bias, rate=200)


@pytest.mark.parametrize("turn", [0.06, 0.2])
def test_a_brisk_turn_from_the_first_sample_is_not_another_day(turn):
    cleaned = clean_series(turning(8, turn), load_gyro_model("demo"))
    for rates in (cleaned.clean, cleaned.tracked):
        assert rates[-400:, 2].mean() == pytest.approx(turn, abs=0.003)


@pytest.mark.parametrize("turn", [0.012, 0.02, 0.03, -0.03])
def test_a_slow_first_turn_is_taken_back_when_it_ends(turn):
    cleaned = clean_series(in_a_row(turning(6, turn), turning(12, 0.0)), load_gyro_model("demo"))
    for rates in (cleaned.clean, cleaned.tracked):
        assert abs(rates[-400:, 2].mean()) < 0.002
    headings = np.arctan2(cleaned.rotations[:, 1, 0], cleaned.rotations[:, 0, 0])
    assert headings[-1] == pytest.approx(6 * turn, abs=0.015)
    assert np.abs(np.diff(headings)).max() < 0.004


def test_a_wrong_model_is_withdrawn_without_a_jump_and_its_heading_taken_back():
    recording = tumbling(40.0, start=-1.0, stop=25.0)
    cleaner = ImuCleaner(load_gyro_model("euroc"))
    guard = StreamGuard()
    rotations = [
        x.rotation_world_imu for x in AttitudeLog(cleaner, guard).run(guard.run([recording.imu]))
    ]
    assert cleaner.wrong_model
    errors = Rotation.from_matrix(rotations) * recording.truth.rotations.inv()
    assert np.degrees((errors[1:] * errors[:-1].inv()).magnitude()).max() < 0.5
    tilts, headings = attitude_errors(recording, Rotation.from_matrix(rotations).as_quat())
    assert max(tilts[-1], headings[-1]) < 3


def test_a_late_first_rest_still_corrects_the_vertical():
    """By then gravity has shown the level axes' bias, so they are no surprise."""
    errors = replace(SensorErrors.none(), gyro_bias=DAYS[0], gyro_noise_density=1.7e-4)
    moving = simulate_flight(0, 150.0, 100.0, errors)[0][700:]
    rest = steady(10, DAYS[0])
    rest = ImuSeries(rest.stamps - rest.stamps[0] + moving.stamps[-1] + SECOND, rest.samples)
    tracker = AttitudeTracker(TrackerSettings(), BiasPrior(np.full(3, 5e-4)))
    for accepted in stream(ImuSeries.joined([moving, rest])):
        tracker.update(accepted)
    np.testing.assert_allclose(tracker.bias, DAYS[0], atol=3e-4)


def test_a_second_pass_equals_the_first():
    imu = on_another_day(DAYS[0]).imu[:1200]
    assert np.array_equal(*np.split(run(ImuSeries.joined([imu] * 2))[1], 2))
