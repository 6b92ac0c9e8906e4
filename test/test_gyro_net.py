from functools import partial

import numpy as np
import pytest
from support import flight, in_a_row, steady, stream

from gyronet_ros.errors import ModelError, SettingError
from gyronet_ros.evaluation.attitude_metrics import aoe
from gyronet_ros.gyro import memory
from gyronet_ros.gyro.cleaner import CleanerSettings, ImuCleaner
from gyronet_ros.gyro.series import clean_series
from gyronet_ros.imu.samples import ImuSeries
from gyronet_ros.models.backends import BackendSettings
from gyronet_ros.models.gyro import gyro_card, load_gyro_model
from gyronet_ros.models.store import store_part
from gyronet_ros.recordings.simulator import SensorErrors
from gyronet_ros.training.gyro.calibration import fit_calibration


@pytest.fixture
def untrained(tmp_path):
    """A model of today's network, whose head lets its random features through."""
    torch = pytest.importorskip("torch")
    from gyronet_ros.training.gyro.fit import GyroTraining, initial_gyro_net
    from gyronet_ros.training.optimisation import plain_weights, save_torchscript

    demo = load_gyro_model("demo")
    network = initial_gyro_net([flight()], demo.fixed_calibration, GyroTraining())
    torch.nn.init.normal_(network.head.weight, std=0.05)
    save = partial(save_torchscript, network)
    store_part(tmp_path / "gyro", gyro_card(demo), plain_weights(network), save)
    return str(tmp_path)


@pytest.mark.parametrize("name", ["demo", "euroc", None])
def test_streaming_equals_the_batch_network_on_both_back_ends(name, untrained):
    import torch

    from gyronet_ros.evaluation.studies.connections import WrappingNet
    from gyronet_ros.training.gyro.network import GyroNet

    name, far = name or untrained, not name
    model, samples = load_gyro_model(name), flight().imu.samples[700:1600]
    gains = memory.gains(samples, 1 / model.rate, model.pooling, model.smoothing)[:, 0]
    assert model.weights["far"] == far
    network = (GyroNet if far else WrappingNet)().eval()
    network.load_state_dict({key: torch.tensor(value) for key, value in model.weights.items()})
    with torch.no_grad():
        batch = network(torch.tensor(samples[None]).float(), torch.tensor(gains[None]).float())[0]
    assert batch.std(dim=0).max() > 1e-4
    for settings in (BackendSettings("compiled"), BackendSettings("torchscript")):
        backend = load_gyro_model(name, settings).create_backend(model.weights)
        steps = enumerate(zip(samples, gains, strict=True))
        streamed = [backend.step(sample, gain, count).copy() for count, (sample, gain) in steps]
        np.testing.assert_allclose(streamed, batch, atol=1e-6, rtol=0)


def test_cuda_equals_the_cpu_or_is_refused_in_one_line():
    torch = pytest.importorskip("torch")
    imu = flight().imu[:900]
    model, on_gpu = (load_gyro_model("demo", BackendSettings(device=x)) for x in ("cpu", "cuda"))
    if torch.cuda.is_available():
        expected = clean_series(imu, model).clean
        np.testing.assert_allclose(clean_series(imu, on_gpu).clean, expected, atol=1e-4)
    else:
        with pytest.raises(SettingError, match="finds no GPU"):
            clean_series(imu, on_gpu)


def test_the_future_changes_nothing():
    model, imu = load_gyro_model("demo"), flight().imu
    other = in_a_row(imu[:2000], flight(1).imu[2000:])
    for first, second in zip(clean_series(imu, model), clean_series(other, model), strict=True):
        assert np.array_equal(first[:2000], second[:2000])
        assert first.dtype == bool or not np.array_equal(first[2000:], second[2000:])


def test_the_model_removes_most_of_the_error():
    recording = flight(0, 60.0)
    cleaned = clean_series(recording.imu, load_gyro_model("demo"))
    assert aoe(recording, recording.imu.gyro) > 20
    assert aoe(recording, cleaned.clean) < 3
    assert aoe(recording, cleaned.tracked) < 1.5


@pytest.mark.parametrize("rate", [50.0, 400.0, 2000.0])
def test_another_rate_still_gives_one_good_output_for_each_input(rate):
    recording = flight(0, 20.0, rate)
    clean = clean_series(recording.imu, load_gyro_model("demo")).clean
    assert aoe(recording, clean) < 0.2 * aoe(recording, recording.imu.gyro)


def test_the_correction_never_steps_at_a_gap():
    model, imu = load_gyro_model("demo"), flight().imu[np.r_[:2000, 3000:4000]]
    offsets = clean_series(imu, model).clean - imu.gyro @ model.weights["calibration"].T
    assert np.abs(np.diff(offsets, axis=0)).max() < 2e-5


def test_once_under_way_the_correction_only_creeps_and_the_attitude_knows_more():
    model, imu = load_gyro_model("demo"), flight(0, 60.0).imu
    louder = imu.samples.copy()
    louder[3000:, 3:] += 0.6 * np.sin(2 * np.pi * 60 * imu.seconds[3000:, None])
    cleaner = ImuCleaner(model, CleanerSettings(on_wrong_model="ignore"))
    clean = [each.sample[:3] for each in cleaner.run(stream(ImuSeries(imu.stamps, louder)))]
    offsets = clean - imu.gyro @ model.weights["calibration"].T
    assert np.ptp(offsets[:3000], axis=0).max() > 3e-4
    assert np.ptp(offsets[3000:], axis=0).max() < 1e-4
    assert np.abs(cleaner.corrector.offset - offsets[-1]).max() > 3e-4


def test_the_calibration_finds_the_simulated_scale_and_misalignment():
    calibration, _ = fit_calibration([flight(seed, 60.0) for seed in (1, 2, 3)])
    np.testing.assert_allclose(calibration.matrix @ SensorErrors().gyro_scale, np.eye(3), atol=2e-3)


@pytest.mark.parametrize(
    ("imu", "seconds"),
    [
        (steady(10, rate=200), 5),
        (flight(0, 50.0).imu[2000:], 30),
        *((flight(seed, 40.0).imu[2000:], 20) for seed in (1, 2, 3)),
    ],
)
def test_another_imus_model_is_noticed_and_withdrawn(imu, seconds):
    cleaner, noticed = ImuCleaner(load_gyro_model("euroc")), None
    for accepted, time in zip(stream(imu), imu.seconds, strict=True):
        clean = cleaner.clean(accepted)
        cleaner.track(accepted)
        noticed = noticed or (cleaner.wrong_model and time)
    assert noticed and noticed <= seconds
    np.testing.assert_allclose(clean, imu.samples[-1], atol=1e-12)
    with pytest.raises(ModelError, match="another IMU"):
        clean_series(imu, load_gyro_model("euroc"))


def test_for_openvins_a_wrong_model_is_held_constant():
    imu = steady(10, rate=200, noise=0.0)
    cleaner = ImuCleaner(load_gyro_model("euroc"), CleanerSettings(on_wrong_model="hold"))
    outputs = []
    for accepted in stream(ImuSeries(imu.stamps, imu.samples)):
        outputs.append(cleaner.clean(accepted)[:3])
        cleaner.track(accepted)
    assert cleaner.wrong_model
    assert np.ptp(outputs[1000:], axis=0).max() == 0
    assert np.abs(np.diff(outputs, axis=0)).max() < 1e-4


def test_asking_for_the_attitude_changes_nothing_on_imu_clean():
    model, imu = load_gyro_model("demo"), flight().imu
    batched = [each.sample[:3] for each in ImuCleaner(model).run(stream(imu))]
    assert np.array_equal(batched, clean_series(imu, model).clean)


def test_a_restart_forgets_the_rate_too():
    model, imu = load_gyro_model("demo"), flight(0, 20.0, 50.0).imu
    assert np.array_equal(*np.split(clean_series(ImuSeries.joined([imu] * 2), model).clean, 2))
