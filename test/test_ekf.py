from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.stats import chi2
from support import flight, in_a_row, odometer, steady, stream, turned

from gyronet_ros.displacement.measurement import UPDATE_PERIOD, Displacement
from gyronet_ros.ekf import output
from gyronet_ros.ekf.filter import Ekf
from gyronet_ros.ekf.odom_frame import OdomFrame
from gyronet_ros.ekf.settings import EkfSettings
from gyronet_ros.ekf.state import CORE, POSITION, EkfState
from gyronet_ros.errors import SettingError
from gyronet_ros.imu.kalman import ATTITUDE, GYRO_BIAS, VELOCITY
from gyronet_ros.imu.mounting import Mounting
from gyronet_ros.imu.rotations import exp
from gyronet_ros.imu.samples import GRAVITY, SECOND, ImuSeries
from gyronet_ros.recordings.referenced import Referenced
from gyronet_ros.recordings.simulator import SensorErrors, simulate_flight

NOISE = np.array([0, 0, 0, 0, 0, 0, 100.0, 0])
WHITE = EkfSettings(overlap_inflation=1.0, persistent_share=0.0)


def measured(recording, sigma=0.05, seed=0):
    ends = recording.imu.stamps[recording.imu.stamps % UPDATE_PERIOD == 0][20:]
    vectors = np.random.default_rng(seed).normal(
        recording.displacements(ends - SECOND, ends), sigma
    )
    return {
        end: Displacement(end, x, np.eye(3) * sigma**2, None)
        for end, x in zip(ends.tolist(), vectors, strict=True)
    }


def constant(imu, vector, sigma=0.05):
    ends = imu.stamps[imu.stamps % UPDATE_PERIOD == 0][40:].tolist()
    return {
        end: Displacement(end, np.array(vector, float), np.eye(3) * sigma**2, None) for end in ends
    }


def filtered(imu, displacements, ekf=None, delay=0):
    ekf = ekf or Ekf(EkfSettings())
    for accepted in stream(imu):
        ekf.push(accepted)
        if accepted.stamp - delay in displacements:
            ekf.fuse(displacements[accepted.stamp - delay])
        if ekf.ready:
            yield ekf


def final(*arguments, **options):
    return list(filtered(*arguments, **options))[-1]


def random_state(error=None):
    random, state = np.random.default_rng(0), EkfState(2)
    state.mean[:] = random.normal(size=len(state.mean))
    state.rotations[:] = Rotation.from_rotvec(random.normal(size=(3, 3))).as_matrix()
    if error is not None:
        state.correct(error)
    return state


def numerical_jacobian(function, size):
    def at(step):
        return function(random_state(np.pad(step, (0, CORE + 15 - size))))

    return np.transpose([(at(step) - at(-step)) / 2e-6 for step in 1e-6 * np.eye(size)])


def test_the_propagations_jacobian_is_the_numerical_one():
    sample, nominal = np.array([0.3, -0.5, 0.2, 1.0, -2.0, 9.0]), random_state()
    nominal.propagate(sample, 0.005, NOISE)

    def propagated(state):
        state.propagate(sample, 0.005, NOISE)
        turn = Rotation.from_matrix(state.rotations[0] @ nominal.rotations[0].T).as_rotvec()
        return np.r_[turn, state.mean[3:CORE]]

    np.testing.assert_allclose(nominal.transition, numerical_jacobian(propagated, CORE), atol=3e-7)


def test_the_measurements_jacobian_is_the_numerical_one():
    numerical = numerical_jacobian(lambda state: state.displacement(0, 1)[0], CORE + 15)
    np.testing.assert_allclose(random_state().displacement(0, 1)[1], numerical, atol=1e-7)


def test_the_base_frames_covariances_follow_the_numerical_jacobian():
    mount, gyro, state = Mounting.parse("0.3 -0.2 0.5 0.5 0.5 0.5 0.5"), np.ones(6), random_state()

    def odometry(state):
        return output.odometry(state, OdomFrame(state), mount, gyro, 0.0)

    factor = np.random.default_rng(1).normal(size=(CORE, CORE))
    state.covariance[:CORE, :CORE] = factor @ factor.T
    nominal = odometry(state)

    def published(state):
        values = odometry(state)
        turn = Rotation.from_quat(values[3:7]) * Rotation.from_quat(nominal[3:7]).inv()
        return np.r_[values[:3], turn.as_rotvec(), values[output.TWIST]]

    spread = numerical_jacobian(published, CORE) @ factor
    for part, rows in (
        (output.POSE_COVARIANCE, spread[:6]),
        (output.TWIST_COVARIANCE, spread[6:]),
    ):
        np.testing.assert_allclose(nominal[part].reshape(6, 6), rows @ rows.T, atol=1e-5)


def test_nees_lies_within_its_chi_square_bounds():
    runs, densities = 24, (2e-3, 0.0, 2e-4, 0.0, 0.0, 0.0)
    names = [name for name in WHITE.as_mapping() if name.startswith(("accel", "gyro"))]
    settings = replace(
        WHITE,
        **dict(zip(names, densities, strict=True)),
        initial_gyro_bias=0.002,
        initial_accel_bias=0.05,
    )
    errors = SensorErrors(np.eye(3), (0, 0, 0), 0.002, 0.05, 2e-4, 2e-3, 0.0, (0, 0, 0))
    scores = []
    for seed in range(runs):
        imu, truth = simulate_flight(seed, 32.0, 100.0, errors)
        recording = Referenced.of("", imu[800:], truth)
        for ekf in filtered(recording.imu, measured(recording, 0.02, seed), Ekf(settings)):
            index = np.searchsorted(truth.stamps, ekf.stamp)
            if index == 1400:  # Once the start's linearisation has passed.
                ekf.set_pose(truth.positions[index], truth.rotations[index].as_matrix())
        values = ekf.odometry()
        turn = (truth.rotations[index] * Rotation.from_quat(values[3:7]).inv()).as_rotvec()
        error = np.r_[truth.positions[index] - values[:3], turn]
        scores.append(error @ np.linalg.solve(values[output.POSE_COVARIANCE].reshape(6, 6), error))
    low, high = chi2.ppf([0.005, 0.995], 6 * runs) / runs
    assert low < np.mean(scores) < high


@pytest.mark.parametrize("gyro", [True, False])
def test_with_the_shipped_settings_and_model_nees_is_not_too_high(gyro):
    """They allow for real errors, which a simulated flight lacks: hence the lower limit."""
    scores, runs = [], 12
    for seed in range(100, 100 + runs):
        imu, truth = simulate_flight(seed, 30.0)
        estimator = odometer(gyro=gyro)
        for count, stamp in enumerate(estimator.run(stream(imu))):
            if not count:
                start = truth.at(np.array([stamp]))[0]
                estimator.ekf.set_pose(start.positions[0], start.rotations[0].as_matrix())
        values = estimator.ekf.odometry()
        turn = (truth.rotations[-1] * Rotation.from_quat(values[3:7]).inv()).as_rotvec()
        error = np.r_[truth.positions[-1] - values[:3], turn]
        scores.append(error @ np.linalg.solve(values[output.POSE_COVARIANCE].reshape(6, 6), error))
    assert 6 / 3**2 < np.mean(scores) < chi2.ppf(0.995, 6 * runs) / runs


def test_displacements_never_reveal_the_heading():
    recording, ekf, sigmas = flight(0, 40.0), Ekf(WHITE), []
    for _ in filtered(recording.imu, measured(recording, 0.1), ekf):
        if not sigmas:
            ekf.set_pose(np.zeros(3), np.eye(3), np.diag([0.0, 0.0, 0.0, 0.5**2]))
        sigmas.append(np.sqrt(ekf.state.covariance[ATTITUDE + 2, ATTITUDE + 2]))
    assert min(sigmas) > 0.5 - 1e-4


@pytest.mark.parametrize("vector", [(0, 0, 0), (0, np.pi / 2, 0)])
def test_ten_minutes_at_rest_drift_by_less_than_5_cm(vector):
    imu = steady(600, (0.004, -0.003, 0.002), (0.05, -0.03, GRAVITY + 0.08), rate=40)
    imu = turned(imu, Rotation.from_rotvec(vector))
    ekf = final(imu, constant(imu, (0.01, 0.01, 0.0), 0.02))
    assert ekf.at_rest
    assert np.linalg.norm(ekf.odometry()[:3]) < 0.05


@pytest.mark.parametrize("speed", [0.25, 1.0, 8.0])
def test_a_smooth_cruise_is_not_taken_for_rest(speed):
    imu = steady(30)
    ekf = final(imu, constant(imu, (speed, 0, 0), 0.03))
    assert not ekf.at_rest
    assert ekf.odometry()[output.TWIST][0] == pytest.approx(speed, rel=0.1)


@pytest.mark.parametrize("first", [0, 2000])
def test_it_starts_within_3_s_still_or_moving(first):
    recording = flight()[first:]
    ekf = next(filtered(recording.imu, measured(recording)))
    assert ekf.stamp - recording.imu.stamps[0] <= 3 * SECOND
    np.testing.assert_allclose(ekf.odometry()[:3], 0, atol=0.05)
    true_up = recording.truth.at(np.array([ekf.stamp]))[0].rotations.as_matrix()[0, 2]
    assert np.linalg.norm(ekf.state.rotations[0][2] - true_up) < 0.1


def test_late_and_early_displacements_are_fused_and_too_late_ones_counted():
    recording = flight()
    on_time, early, late, too_late = (
        final(recording.imu, measured(recording), delay=SECOND * tenths // 10)
        for tenths in (0, -3, 4, 6)
    )
    np.testing.assert_allclose(early.odometry(), on_time.odometry(), atol=1e-9)
    assert late.counts["late"] == 0
    assert np.linalg.norm(late.odometry()[:3] - on_time.odometry()[:3]) < 0.1
    assert too_late.counts["fused"] == 0 < too_late.counts["late"]


def test_the_gate_rejects_an_outlier():
    recording, displacements = flight(), measured(flight())
    expected = final(recording.imu, displacements).odometry()[:3]
    stamp = list(displacements)[200]
    displacements[stamp] = displacements[stamp]._replace(vector=np.array([30.0, 0, 0]))
    ekf = final(recording.imu, displacements)
    assert ekf.counts["rejected"] == 1
    np.testing.assert_allclose(ekf.odometry()[:3], expected, atol=0.02)


def test_the_gate_recovers_from_lock_out():
    recording, ekf = flight(0, 40.0), Ekf(EkfSettings())
    for _ in filtered(recording.imu, measured(recording), ekf):
        if ekf.stamp == recording.imu.stamps[3000]:
            ekf.state.part(VELOCITY)[0] += 5.0
    velocity = (recording.truth.positions[-1] - recording.truth.positions[-2]) * 200
    assert ekf.counts["lock-out"] >= 1
    assert np.linalg.norm(ekf.state.part(VELOCITY)) == pytest.approx(
        np.linalg.norm(velocity), abs=0.2
    )


def test_without_displacements_the_covariance_tells_the_truth():
    recording = flight(0, 120.0)
    displacements = dict(list(measured(recording).items())[:200])
    for ekf in filtered(recording.imu, displacements):
        if ekf.stamp % SECOND == 0:
            values, truth = ekf.odometry(), recording.truth.at(np.array([ekf.stamp]))[0]
            sigma = np.sqrt(values[output.POSE_COVARIANCE].reshape(6, 6)[:3, :3].trace())
            assert np.linalg.norm(values[:3] - truth.positions[0]) < 3 * sigma + 0.01
            assert ekf.held == (ekf.stamp <= max(displacements) + 3 * SECOND)
    assert ekf.warning


def test_the_base_frame_stays_put_while_the_imu_circles_it():
    mount = Mounting.parse("0.5 0 0.2 1 0 0 0")
    rest, spin = steady(5, noise=0.0), steady(4, noise=0.0)
    rate, change = (
        np.sin(np.pi * spin.seconds / 4) ** 2,
        np.pi / 4 * np.sin(np.pi * spin.seconds / 2),
    )
    samples = spin.samples + np.column_stack(
        [0 * rate, 0 * rate, rate, -0.5 * rate**2, 0.5 * change, 0 * rate]
    )
    imu = turned(in_a_row(rest, ImuSeries(spin.stamps, samples)), Rotation.from_quat([1, 0, 0, 0]))
    ekf = Ekf(EkfSettings())
    ekf.mounting = mount
    outputs = np.array([ekf.odometry() for _ in filtered(imu, {}, ekf)])
    np.testing.assert_allclose(outputs[:, :3], 0, atol=0.08)
    np.testing.assert_allclose(outputs[:, output.TWIST][:, :3], 0, atol=0.05)
    np.testing.assert_allclose(
        Rotation.from_quat(outputs[-1, 3:7]).as_rotvec(), [0, 0, 2], atol=0.01
    )
    assert np.linalg.norm(ekf.state.part(POSITION)[:2]) == pytest.approx(0.5, abs=0.08)


def test_setting_the_pose_moves_the_rest_of_the_path_rigidly():
    recording, turn, origin = flight(), exp(np.array([0, 0, 1.0])), np.array([5.0, -3.0, 2.0])
    paths = []
    for position, rotation in ((np.zeros(3), np.eye(3)), (origin, turn)):
        for ekf in filtered(recording.imu, measured(recording)):
            if ekf.stamp == recording.imu.stamps[2000]:
                ekf.set_pose(position, rotation)
        paths.append(ekf.odometry()[:3])
    np.testing.assert_allclose(paths[1], origin + turn @ paths[0], atol=1e-6)


def test_what_a_set_pose_leaves_unknown_stays_as_it_is():
    ekf = final(flight().imu, measured(flight()))
    ekf.mounting = Mounting.parse("0.5 0 0.2 0 0 1")
    before = ekf.odometry()
    ekf.set_pose(np.array([5.0, 6.0, 7.0]), np.eye(3), np.diag([np.inf, np.inf, 1.0, np.inf]))
    after = ekf.odometry()
    np.testing.assert_allclose(after[:7], [*before[:2], 7, *before[3:7]], atol=1e-9)
    old, new = (each[output.POSE_COVARIANCE][::7] for each in (before, after))
    np.testing.assert_allclose(new, [*old[:2], 1.0, *old[3:]], rtol=1e-3)


@pytest.mark.parametrize("size", [1e4, 1e200, np.inf, np.nan])
def test_an_absurd_displacement_is_invalid(size):
    displacements = measured(flight())
    for stamp in list(displacements)[100:130]:
        displacements[stamp] = displacements[stamp]._replace(vector=np.full(3, size))
    ekf = final(flight().imu, displacements)
    assert ekf.counts["invalid"] == 30
    assert np.isfinite(ekf.odometry()).all()


def test_a_mounting_as_urdf_gives_it():
    mount = Mounting.parse("0.1, 0.2, 0.3, 0.4, -0.5, 2.6")
    expected = Rotation.from_rotvec([0, 0, 2.6]) * Rotation.from_rotvec([0, -0.5, 0])
    expected = expected * Rotation.from_rotvec([0.4, 0, 0])
    np.testing.assert_allclose(mount.rotation_base_imu, expected.as_matrix(), atol=1e-12)
    assert mount.imu_in_base.tolist() == [0.1, 0.2, 0.3]
    for text, message in (("0 0 0 180 0 0", "degrees"), ("1 2 3", "roll pitch yaw")):
        with pytest.raises(SettingError, match=message):
            Mounting.parse(text)


def test_a_gyro_models_prior_counts_the_same_whenever_it_arrives():
    sigma, first, later = np.full(3, 1e-3), Ekf(WHITE), Ekf(WHITE)
    first.expect_bias(sigma)
    for index, accepted in enumerate(stream(flight().imu[2000:2400])):
        for ekf in (first, later):
            ekf.push(accepted)
        if index == 300:
            later.expect_bias(sigma)
    np.testing.assert_allclose(
        later.state.block(GYRO_BIAS), first.state.block(GYRO_BIAS), atol=1e-8
    )
