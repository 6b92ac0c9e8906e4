import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import flight, steady, stream

from gyronet_ros.errors import RecordingError
from gyronet_ros.imu import rotations
from gyronet_ros.imu.resampling import Resampler
from gyronet_ros.imu.samples import GRAVITY, SECOND, ImuSeries
from gyronet_ros.imu.stream import Continuity, StreamGuard, Units
from gyronet_ros.recordings.pacing import paced

MS = SECOND // 1000
LEVEL = np.array([0, 0, 0, 0, 0, GRAVITY])


def passed(milliseconds):
    guard = StreamGuard()
    accepted = [each for stamp in milliseconds for each in guard.push(stamp * MS, LEVEL)]
    return [(each.stamp // MS, each.continuity) for each in accepted], guard


def test_a_confirmed_jump_forward_is_a_gap_and_one_back_a_start():
    start, gap, usual = Continuity.START, Continuity.GAP, Continuity.NEXT
    assert passed([5000, 5005, 9000, 9005, 100, 105])[0] == [
        (5000, start),
        (5005, usual),
        (9000, gap),
        (9005, usual),
        (100, start),
        (105, usual),
    ]


@pytest.mark.parametrize("stray", [0, 100, 5400, 10**9])
def test_a_stray_stamp_costs_that_sample_alone(stray):
    accepted, guard = passed([5000, 5005, stray, 5015, 5020])
    assert [stamp for stamp, _ in accepted] == [5000, 5005, 5015, 5020]
    assert guard.dropped.total() == 1


@pytest.mark.parametrize(
    ("scale", "named"),
    [([1] * 3 + [1 / GRAVITY] * 3, "accel_unit"), ([180 / np.pi] * 3 + [1] * 3, "gyro_unit")],
)
def test_wrong_units_are_named_and_the_parameter_corrects_them(scale, named):
    imu = flight().imu
    wrong = ImuSeries(imu.stamps, imu.samples * scale)
    with pytest.raises(RecordingError, match=named):
        list(stream(wrong))
    units = Units(**{named: "g" if named == "accel_unit" else "deg/s"})
    corrected = [each.sample for each in StreamGuard(units).run([wrong])]
    np.testing.assert_allclose(corrected, imu.samples, atol=1e-12)


@pytest.mark.parametrize("period", [SECOND // 2, SECOND // 50_000])
def test_a_rate_beyond_the_limits_is_refused(period):
    imu = steady(400)
    with pytest.raises(RecordingError, match="rate"):
        list(stream(ImuSeries(SECOND + np.arange(len(imu)) * period, imu.samples)))


def test_resampling_keeps_slow_motion_and_stops_what_would_alias():
    resampler, seconds = Resampler(5 * MS), np.arange(4000) / 2000
    signals = np.sin(2 * np.pi * np.outer(seconds, [1.0, 199.0]))
    means = [
        m
        for t, x in zip(seconds, signals, strict=True)
        for m in resampler.push(round(t * SECOND), x)
    ]
    ends, values = np.array([end for end, _ in means]), np.array([mean for _, mean in means])
    assert (ends % (5 * MS) == 0).all()
    np.testing.assert_allclose(
        values[:, 0], np.sin(2 * np.pi * (ends / SECOND - 0.0025)), atol=1e-4
    )
    assert np.abs(values[:, 1]).max() < 0.01


def test_rotations_agree_with_scipy():
    for vector in np.random.default_rng(0).normal(0, 2, (50, 3)):
        expected = Rotation.from_rotvec(vector)
        np.testing.assert_allclose(rotations.exp(vector), expected.as_matrix(), atol=1e-12)
        found = Rotation.from_quat(rotations.quaternion(rotations.exp(vector)))
        assert (found.inv() * expected).magnitude() < 1e-12
        up = rotations.levelled(vector) @ vector
        np.testing.assert_allclose(up, [0, 0, np.linalg.norm(vector)], atol=1e-12)


def test_replay_waits_for_gaps_but_not_for_stray_stamps():
    stamps = [5000, 5005, 10**9, 5015, 8000, 8005, 100, 105]
    waits = [wait for wait, *_ in paced((stamp * MS, ()) for stamp in stamps)]
    assert waits == pytest.approx([0.005, 0.005, 0.005, 0.01, 2.985, 0.005, 0.005, 0.005])


def test_a_plateau_that_a_calibration_has_roughened_is_saturation():
    times = np.arange(2000) / 100
    others = np.column_stack([np.sin(5 * times), np.cos(7 * times)])
    for limit, clipped in ((7.3, True), (20.0, False)):
        swing = np.clip(10 * np.sin(12 * times), -limit, limit) - 0.06 + 0.04 * others.sum(axis=1)
        imu, guard = steady(20), StreamGuard()
        list(guard.run_leniently([imu.with_gyro(imu.gyro + np.c_[swing, others])]))
        assert (guard.plausibility.saturated > 200) if clipped else not guard.plausibility.saturated
