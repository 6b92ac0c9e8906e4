from functools import cache

import numpy as np
import pytest
from support import flight

from gyronet_ros.displacement.linear_path import linear_displacement
from gyronet_ros.displacement.windows import WindowSpec
from gyronet_ros.errors import SettingError
from gyronet_ros.imu.samples import ImuSeries
from gyronet_ros.recordings.simulator import ROTOR_DRAG, SensorErrors
from gyronet_ros.training.displacement.examples import Examples
from gyronet_ros.training.displacement.linear_fit import fit_linear_path
from gyronet_ros.training.displacement.settings import DisplacementTraining

SPEC = WindowSpec("body", 200, 1.0, 1.0, np.array([0, 0, 1.0]))
ARM = np.array([0.6, -0.4, 0.0])  # m


@cache
def mounted(seed, shifted):
    """Away from the centre. The shifted mounting reads as 1 m/s, and rings at 30 Hz."""
    recording = flight(seed, 60.0)
    samples = recording.imu.samples.copy()
    rates = samples[:, :3] - SensorErrors().gyro_bias
    samples[:, 3:] += np.cross(rates, np.cross(rates, ARM))
    if shifted:
        samples[:, 3] += ROTOR_DRAG
        samples[:, 4] += 0.3 * np.sin(2 * np.pi * 30 * recording.imu.seconds)
    return Examples.of(recording.with_imu(ImuSeries(recording.imu.stamps, samples)), SPEC.period)


@cache
def fitted():
    return fit_linear_path([mounted(seed, seed % 2 == 0) for seed in range(1, 7)], SPEC)


def unseen_windows(shifted):
    examples = mounted(9, shifted)
    return examples.windows(SPEC, examples.update_rows(SPEC)[200::20])


def test_the_lever_arm_is_found():
    arm = fitted()["linear_arms"].sum(axis=0) * ROTOR_DRAG
    np.testing.assert_allclose(arm[:2], ARM[:2], atol=0.12)


@pytest.mark.parametrize("shifted", [False, True])
def test_a_mounting_is_known_by_its_vibration(shifted):
    windows, truth = unseen_windows(shifted)
    errors = [linear_displacement(fitted(), window) for window in windows] - truth
    assert np.abs(errors.mean(axis=0)).max() < 0.2


def test_training_starts_from_the_same_law_in_torch():
    torch = pytest.importorskip("torch")
    from gyronet_ros.training.displacement.network import ResNet

    windows = np.concatenate([unseen_windows(shifted)[0] for shifted in (False, True)])
    network = ResNet(SPEC.channels, SPEC.rows, 4, linear=fitted())
    expected = [linear_displacement(fitted(), window) for window in windows]
    found = network.linear_path(torch.tensor(windows).float().mT)
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_a_window_of_too_few_rows_is_refused():
    with pytest.raises(SettingError, match="25 rows"):
        DisplacementTraining(rate=20, past=0.0)
