import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import flight, in_a_row, steady, stream, tumbling, turned

from gyronet_ros.evaluation.attitude_metrics import aoe
from gyronet_ros.gyro.series import clean_series
from gyronet_ros.imu.gyro_noise import MARGIN
from gyronet_ros.imu.samples import ImuSeries
from gyronet_ros.imu.stream import Accepted, Continuity
from gyronet_ros.imu.tracker import AttitudeTracker, TrackerSettings
from gyronet_ros.recordings.simulator import SensorErrors, simulate_flight

BIAS = np.array([0.004, -0.007, 0.003])


def tracked(imu):
    tracker = AttitudeTracker(TrackerSettings())
    for accepted in stream(imu):
        tracker.update(accepted)
    return tracker


@pytest.mark.parametrize("vector", [(0, 0, 0), (np.pi, 0, 0), (0, np.pi / 2, 0), (1, 2, 0.5)])
def test_a_rest_gives_the_bias_and_the_tilt_in_any_mounting(vector):
    mounting = Rotation.from_rotvec(vector)
    tracker = tracked(turned(steady(10, BIAS), mounting))
    assert tracker.at_rest
    np.testing.assert_allclose(tracker.bias, mounting.apply(BIAS), atol=2e-4)
    np.testing.assert_allclose(tracker.rotation_level_imu[2], mounting.apply([0, 0, 1]), atol=2e-3)


@pytest.mark.parametrize("turn", [0.01, 0.1, 1.0])
def test_a_steady_turn_after_a_rest_is_not_learned_as_bias(turn):
    tracker = tracked(in_a_row(steady(5, BIAS), steady(60, BIAS + [0, 0, turn])))
    assert abs(tracker.bias[2] - BIAS[2]) < 5e-4


def test_a_turntable_from_the_first_sample_is_not_learned_as_bias():
    assert abs(tracked(steady(60, (0, 0, 0.05))).bias[2]) < 0.002


def test_a_bias_that_drifts_is_followed():
    imu = steady(300, BIAS)
    warming = np.outer(imu.seconds / 300, [0.002, -0.003, 0.002])
    found = tracked(imu.with_gyro(imu.gyro + warming)).bias
    np.testing.assert_allclose(found, BIAS + warming[-1], atol=3e-4)


@pytest.mark.parametrize("rate", [100, 400])
def test_the_gyros_noise_is_told_from_motion_and_a_resonance(rate):
    imu = steady(8, rate=rate)
    times, gyro = imu.seconds, imu.gyro.copy()
    gyro[:, 0] += np.random.default_rng(1).normal(0, 0.01 * np.sqrt(rate), len(imu))
    gyro[:, 1] += 0.3 * np.sin(2 * np.pi * 0.43 * rate * times)
    gyro[:, 2] += 2.0 * np.sin(2 * np.pi * times)
    noisy, shaken, turning = np.sqrt(tracked(imu.with_gyro(gyro)).gyro_noise) / MARGIN
    assert noisy == pytest.approx(0.01, rel=0.35)
    assert max(shaken, turning) < 0.002


def test_a_saturated_sample_teaches_no_bias_and_widens_the_covariance():
    imu = flight().imu[:1700]
    samples = imu.samples.copy()
    samples[1600, 0] = 34.9
    sound, hit = tracked(imu), tracked(ImuSeries(imu.stamps, samples))
    np.testing.assert_allclose(hit.bias, sound.bias, atol=1e-4)
    assert hit.orientation()[1].trace() > 10 * sound.orientation()[1].trace()


def test_without_a_model_clean_is_the_input_and_attitude_beats_it():
    recording = flight()
    cleaned = clean_series(recording.imu, None)
    assert np.array_equal(cleaned.clean, recording.imu.gyro)
    assert aoe(recording, cleaned.tracked) < 0.2 * aoe(recording, recording.imu.gyro)


def test_a_multirotors_lean_is_no_error_of_scale():
    imu = flight(1, 200.0, 100.0).imu[1000:]
    tracked_rates = clean_series(imu, None).tracked[-3000:]
    gains = tracked_rates.std(axis=0) / imu.gyro[-3000:].std(axis=0)
    np.testing.assert_allclose(gains, 1, atol=0.02)


def test_large_turns_show_the_gyros_scale():
    recording = tumbling(90.0, size=1.2)
    scaled = recording.imu.with_gyro(recording.imu.gyro * [0.95, 1.08, 1.02])
    misses = (clean_series(scaled, None).tracked - recording.imu.gyro)[-2000:]
    assert np.abs(misses).max() < 0.012


@pytest.mark.slow
def test_hours_of_the_same_flight_teach_nothing_false():
    lap, truth = simulate_flight(0, 120.0, 20.0, SensorErrors(vibration=0.0), round_trip=True)
    tracker, rotations = AttitudeTracker(), []
    for accepted in stream(in_a_row(*[lap] * 60)):
        tracker.update(accepted)
        rotations.append(tracker.rotation_level_imu[2].copy())
    ups = np.reshape(rotations, (60, -1, 3)) - truth.rotations.as_matrix()[:, 2]
    tilts = np.sqrt(np.mean(ups**2, axis=(1, 2)))
    assert tilts[-1] < 1.1 * tilts[1]
    assert tracker.at_rest
    np.testing.assert_allclose(tracker.bias, lap.gyro[:50].mean(axis=0), atol=5e-4)
    assert abs(tracker.accel_scale - 1) < 0.02


def test_minutes_of_wild_samples_leave_the_tracker_finite():
    imu, random = steady(200, rate=20), np.random.default_rng(0)
    sizes = 10 ** random.uniform(-3, 4, (200, 1)).repeat(20, axis=0)
    tracker = AttitudeTracker()
    for index, (stamp, sample) in enumerate(zip(imu.stamps.tolist(), imu.samples, strict=True)):
        wild = sample + sizes[index] * random.normal(size=6)
        tracker.update(Accepted(stamp, wild, Continuity.NEXT if index else Continuity.START, None))
    assert np.isfinite(tracker.orientation()).all()
