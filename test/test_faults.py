"""The faults of the field on the command line, and any stream through the core."""

import numpy as np
import pytest
from faults import FAULTS
from support import (
    BagBuilder,
    flight,
    load_csv,
    load_tum,
    odometer,
    run_odometry,
    save_csv,
    trajectory_scores,
)

from gyronet_ros.ekf import output
from gyronet_ros.errors import RecordingError
from gyronet_ros.gyro.series import clean_series
from gyronet_ros.imu.samples import GRAVITY, SECOND, ImuSeries
from gyronet_ros.imu.stream import Continuity, StreamGuard
from gyronet_ros.models.gyro import load_gyro_model

RECORDING = flight(0, 30.0)


@pytest.fixture(scope="module")
def sound():
    clean = clean_series(RECORDING.imu, load_gyro_model("demo")).clean
    return clean - RECORDING.imu.gyro, trajectory_scores(
        *run_odometry(RECORDING.imu), RECORDING.truth
    )


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_told_and_costs_little(name, sound, gyronet, tmp_path):
    fault = FAULTS[name](RECORDING.imu)
    source, kept = save_csv(tmp_path / "in.csv", fault.imu), fault.imu[fault.kept]
    assert fault.is_told_in(
        gyronet("correct", source, "--model", "demo", "-o", tmp_path / "out.csv")
    )
    written = load_csv(tmp_path / "out.csv")
    assert np.array_equal(written.stamps, kept.stamps)
    assert np.array_equal(written.accel, kept.accel)
    np.testing.assert_allclose((written.gyro - kept.gyro)[-1000:], sound[0][-1000:], atol=1e-3)

    assert fault.is_told_in(
        gyronet("odometry", source, "--model", "demo", "-o", tmp_path / "out.tum")
    )
    stamps, poses = load_tum(tmp_path / "out.tum")
    assert stamps[-1] == kept.stamps[-1]
    assert trajectory_scores(stamps, poses, RECORDING.truth).rte5 < sound[1].rte5 + fault.harm


def test_the_second_pass_of_a_loop_equals_the_first():
    stamps, outputs = run_odometry(ImuSeries.joined([flight().imu] * 2))
    assert np.array_equal(*np.split(stamps, 2))
    assert np.array_equal(*np.split(outputs, 2))


def test_a_long_gap_widens_the_covariance_enough():
    stamps, outputs = run_odometry(FAULTS["gap of 10 s"](RECORDING.imu).imu)
    after = np.diff(stamps).argmax() + 1
    moved = np.diff(RECORDING.truth.at(stamps[after - 1 : after + 1])[0].positions, axis=0)
    assert (
        np.sqrt(outputs[after - 1, 7]) < 1 < np.linalg.norm(moved) < 3 * np.sqrt(outputs[after, 7])
    )


@pytest.mark.parametrize("command", ["correct", "odometry"])
def test_wrong_units_are_refused_and_leave_no_output(command, gyronet, tmp_path):
    in_g = ImuSeries(RECORDING.imu.stamps, RECORDING.imu.samples / ([1] * 3 + [GRAVITY] * 3))
    arguments = (
        command,
        save_csv(tmp_path / "in.csv", in_g),
        "--model",
        "demo",
        "-o",
        tmp_path / "o.csv",
    )
    with pytest.raises(RecordingError, match="--accel-unit"):
        gyronet(*arguments)
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]
    assert "wrote" in gyronet(*arguments, "--accel-unit", "g")


def test_zero_stamps_name_the_option_that_corrects_them(gyronet, tmp_path):
    imu = RECORDING.imu[:300]
    arguments = (
        "correct",
        BagBuilder(tmp_path / "bag").imu(imu, zero_stamps=True).write(),
        "-o",
        tmp_path / "o.csv",
    )
    with pytest.raises(RecordingError, match="--stamp-source arrival"):
        gyronet(*arguments)
    gyronet(*arguments, "--stamp-source", "arrival")
    assert np.array_equal(load_csv(tmp_path / "o.csv").stamps, imu.stamps)


def hostile(seed):
    random, imu = np.random.default_rng(seed), RECORDING.imu[:3000]
    steps, samples = np.diff(imu.stamps, prepend=0), imu.samples.copy()
    for at in random.integers(1, len(imu), 12):
        steps[at] = random.choice(
            [0, 1, -7_000_000, 0.2 * SECOND, 3 * SECOND, -5 * SECOND, 10**7 * SECOND]
        )
    for at in random.integers(len(imu), size=12):
        value = random.choice([np.nan, np.inf, 0.0, 1e300, 9e4, -35.0, 160.0, 1e-320])
        samples[at : at + random.choice([1, 1, 30]), random.choice(6, random.integers(1, 7))] = (
            value
        )
    return ImuSeries(np.cumsum(steps), samples)


@pytest.mark.parametrize("seed", range(16))
def test_any_stream_gives_finite_increasing_outputs_with_valid_covariances(seed):
    estimator, guard, last, count = odometer(), StreamGuard(), None, 0
    for accepted in (each for row in hostile(seed) for each in guard.push(*row)):
        assert accepted.continuity is Continuity.START or accepted.stamp > last
        last = accepted.stamp
        clean = estimator.cleaner.clean(accepted)
        estimator.cleaner.track(accepted)
        estimator.ekf.push(accepted._replace(sample=clean))
        tracker = estimator.cleaner.tracker
        assert np.isfinite(
            [*clean, *estimator.cleaner.tracker.rates, *tracker.rotation_level_imu.flat]
        ).all()
        for prediction in estimator.estimator.push(accepted._replace(sample=clean)):
            np.linalg.cholesky(prediction.displacement.covariance)
            estimator.ekf.fuse(prediction.displacement)
        count += 1
        if count % 7 == 0:
            values = estimator.ekf.odometry()
            assert np.isfinite(values).all()
            np.linalg.cholesky(tracker.orientation()[1])
            for part in (output.POSE_COVARIANCE, output.TWIST_COVARIANCE):
                np.linalg.cholesky(values[part].reshape(6, 6))
    assert count > 2000


@pytest.mark.parametrize("seed", range(3))
def test_other_chunks_change_nothing(seed):
    imu = FAULTS["stamp far in the future"](RECORDING.imu[:2000]).imu
    cuts = [0, *sorted(np.random.default_rng(seed).integers(len(imu), size=30)), len(imu)]
    estimator, chunks = odometer(), [imu[cuts[n] : cuts[n + 1]] for n in range(len(cuts) - 1)]
    outputs = [estimator.ekf.odometry() for _ in estimator.run(StreamGuard().run(chunks))]
    assert np.array_equal(outputs, run_odometry(imu)[1])
