"""A link that stalls, and what drivers and loggers make of that."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import attitude_errors, moving, stream

from gyronet_ros.imu.plausibility import ExtraNoise
from gyronet_ros.imu.samples import SECOND, ImuSeries
from gyronet_ros.imu.tracker import AttitudeTracker

TIMES = np.arange(3000) / 100
AGILE = moving(np.clip(TIMES - 3, 0, 1)[:, None] * 1.5 * np.sin(np.outer(TIMES, [7, 9, 2])))


def arrivals(haste):
    """Twice a second the link stalls for up to 80 ms. Then it passes a sample in `haste` s."""
    random = np.random.default_rng(0)
    times = TIMES + random.uniform(0.03, 0.08, len(TIMES)) * (random.random(len(TIMES)) < 0.02)
    ramp = haste * np.arange(len(TIMES))
    return np.maximum.accumulate(times - ramp) + ramp


def stamped(times, samples=AGILE.imu.samples):
    return ImuSeries(AGILE.imu.stamps[0] + np.round(times * SECOND).astype(np.int64), samples)


def drawn_through(times):
    return stamped(TIMES, np.transpose([np.interp(TIMES, times, x) for x in AGILE.imu.samples.T]))


def held(times):
    return stamped(TIMES, AGILE.imu.samples[np.searchsorted(times, TIMES + 1e-6).clip(1) - 1])


def added_variance(imu):
    return sum(x.extra_noise.attitude_variance for x in stream(imu) if x.extra_noise)


@pytest.mark.parametrize(
    ("logged", "haste"), [(stamped, 2e-4), (stamped, 7e-3), (drawn_through, 7e-3), (held, 7e-3)]
)
def test_the_attitude_stays_within_its_covariance(logged, haste):
    tracker, rows = AttitudeTracker(), []
    for accepted in stream(logged(arrivals(haste))):
        tracker.update(accepted)
        rows.append(tracker.orientation())
    rotations, covariances = np.swapaxes(rows, 0, 1)
    tilt, heading = attitude_errors(AGILE, Rotation.from_matrix(rotations).as_quat())
    sigmas = np.degrees(np.sqrt(covariances.diagonal(axis1=1, axis2=2)))
    assert np.mean((tilt > 3 * sigmas[:, 0] + 1) | (heading > 3 * sigmas[:, 2] + 2)) < 0.02
    assert np.median(tilt) < 7


def test_regular_clumps_and_upsampling_are_no_stalls():
    clumped = stamped(TIMES - np.arange(len(TIMES)) % 4 * 0.0099)
    doubled = stamped(np.arange(6000) / 200, np.repeat(AGILE.imu.samples, 2, axis=0))
    for imu in (AGILE.imu, clumped, doubled):
        assert added_variance(imu) < 1e-6


def test_lost_samples_cost_a_calm_platform_less_than_an_agile_one():
    calm, kept = moving(np.outer(np.sin(TIMES / 3), [0, 0, 0.3])), np.arange(3000) % 300 < 293
    assert added_variance(calm.imu[kept]) < np.radians(0.3) ** 2
    assert np.radians(1) ** 2 < added_variance(AGILE.imu[kept]) < np.radians(10) ** 2


def test_the_noises_of_samples_that_are_merged_add_up():
    first = ExtraNoise(1.0, 2.0, True)
    assert first.added_to(None) == first
    assert ExtraNoise(3.0, 4.0, False).added_to(first) == (4.0, 6.0, True)


@pytest.mark.parametrize(("rocking", "spin"), [(0.1, 0.0), (0.0, 0.5)])
def test_a_gap_is_bridged_by_the_tilt_if_it_rocks_and_by_the_rate_if_it_spins(rocking, spin):
    rates = np.outer(
        np.clip(TIMES - 3, 0, 1) * (rocking * np.cos(TIMES * 4 * np.pi) + spin), [1, 0, 0]
    )
    recording, tracker = moving(rates[:1152]), AttitudeTracker()
    for accepted in stream(recording.imu[(TIMES[:1152] <= 10) | (TIMES[:1152] >= 11.5)]):
        tracker.update(accepted)
    up = recording.truth.rotations[-1].as_matrix()[2]
    assert np.degrees(np.arccos(up @ tracker.rotation_level_imu[2])) < 2.5
