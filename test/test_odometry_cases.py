"""Motion and sensor errors that the displacement models never saw."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import flight, moving, odometer, run_odometry, stream, tumbling, turned

from gyronet_ros.displacement.remounting import Remounting, RemountingSettings
from gyronet_ros.ekf.odometer import Odometer
from gyronet_ros.imu.samples import ImuSeries
from gyronet_ros.models.displacement import load_displacement_model


def position_errors(recording, stamps, outputs):
    """Since the first pose, in m; and the sigmas."""
    truth = recording.truth.at(stamps)[0]
    turn = Rotation.from_quat(outputs[0, 3:7]) * truth.rotations[0].inv()
    errors = outputs[:, :3] - turn.apply(truth.positions - truth.positions[0])
    return errors, np.sqrt(outputs[:, [7, 14, 21]])


def heading_error(recording, stamps, outputs):
    apart = Rotation.from_quat(outputs[:, 3:7]) * recording.truth.at(stamps)[0].rotations.inv()
    return abs(np.degrees((apart[-1] * apart[0].inv()).as_rotvec()[2]))


@pytest.mark.parametrize(
    ("push", "seconds"), [((0, 0, 0.8), 2.0), ((0.5, 0, 0), 2.0), ((0.1, -0.1, 0), 5.0)]
)
def test_a_glide_is_no_rest(push, seconds):
    times = np.arange(6000) / 100
    start, stop = ((times >= at) & (times < at + seconds) for at in (8, 40))
    recording = moving(np.zeros((6000, 3)), np.outer(1.0 * start - stop, push))
    estimator = odometer("pedestrian", False)
    errors, sigmas = position_errors(recording, *run_odometry(recording.imu, estimator))
    assert np.linalg.norm(errors[-1]) < 0.15 * np.linalg.norm(recording.truth.positions[-1])
    assert (np.abs(errors) < 3 * sigmas + 0.1).all()
    assert estimator.ekf.at_rest
    assert any("smoothly" in warning for warning in estimator.warnings())


@pytest.mark.parametrize("factor", [1.05, 0.9])
def test_the_accelerometers_scale_is_learned(factor):
    recording = flight(7, 24.0)
    scaled = ImuSeries(recording.imu.stamps, recording.imu.samples * np.repeat([1, factor], 3))
    errors, sigmas = position_errors(recording, *run_odometry(scaled))
    assert abs(errors[-1, 2]) < min(0.6, 3 * sigmas[-1, 2])


def test_a_gap_keeps_the_heading():
    recording = moving(np.outer(np.clip(np.arange(-500, 1500) / 200, 0, 1), [0, 0, 0.3]))
    stamps, outputs = run_odometry(recording.imu[np.r_[:1200, 1300:2000]], odometer(gyro=False))
    assert heading_error(recording, stamps, outputs) < 1
    assert np.degrees(np.sqrt(outputs[-1, 42])) < 5


def test_a_heading_that_a_wrong_bias_has_spoiled_is_taken_back():
    recording = tumbling(50.0, start=-1.0, stop=40.0, size=0.15)
    estimator = odometer("pedestrian", False)
    estimator.ekf.expect_bias(np.full(3, 5e-4))  # As a wrong model would claim.
    stamps, outputs = run_odometry(
        recording.imu.with_gyro(recording.imu.gyro + [0.01, 0.01, 0.04]), estimator
    )
    sigma = np.degrees(np.sqrt(outputs[-1, 42]))
    assert heading_error(recording, stamps, outputs) < min(5, 3 * sigma)


def test_an_upside_down_imu_is_never_turned_round_in_silence():
    recording, roll = flight(0, 30.0), Rotation.from_rotvec([np.pi, 0, 0])
    model, found = load_displacement_model("demo"), []
    for imu, given in (
        (recording.imu, ""),
        *((turned(recording.imu, roll), x) for x in ("0 0 0 1 0 0 0", "")),
    ):
        estimator = Odometer(None, model, remounting=RemountingSettings(given))
        vectors = [
            each.displacement.vector
            for _ in estimator.run(stream(imu))
            for each in estimator.predictions
        ]
        found.append((np.array(vectors), " ".join(estimator.warnings())))
    np.testing.assert_allclose(roll.apply(found[1][0]), found[0][0], atol=0.05)
    assert ["set remounting" in said for _, said in found] == [False, False, True]


def test_a_swap_is_ambiguous_only_if_gravity_lies_along_an_axis():
    for usual_up, ambiguous in (((0, 0, 1.0), True), ((0.94, 0, -0.34), False)):
        remounting = Remounting(np.array(usual_up))
        remounting.observe(-np.array(usual_up))
        assert (remounting.guessed, remounting.ambiguous) == (True, ambiguous)


def test_the_foreseen_pose_is_the_one_that_the_filter_then_has():
    estimator, misses = odometer(gyro=False), []
    samples = list(stream(flight(0, 30.0).imu[:3000]))
    following = {last.stamp: accepted for last, accepted in pairwise(samples)}
    foreseen = None
    for stamp in estimator.run(samples):
        if foreseen is not None:
            misses.append(np.abs(foreseen - estimator.ekf.odometry())[np.r_[:7, 43:49]])
        foreseen = estimator.ekf.foresee(following[stamp]) if stamp in following else None
    assert len(misses) > 2400
    assert np.max(misses, axis=0)[:3].max() < 1e-3
    assert np.quantile(misses, 0.8, axis=0).max() < 1e-9  # The others bring an update.
    gap = samples[-1]._replace(stamp=samples[-1].stamp + 10**8)
    assert estimator.ekf.foresee(gap) is None
