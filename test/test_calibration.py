"""`gyronet calibrate` on simulated hands, and what its models do to a stream."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import yaml
from scipy.ndimage import gaussian_filter1d
from support import load_csv, moving, save_csv, steady, stream

from gyronet_ros.errors import ModelError, RecordingError, SettingError
from gyronet_ros.evaluation.attitude_metrics import aoe
from gyronet_ros.files import shipped
from gyronet_ros.gyro.cleaner import ImuCleaner
from gyronet_ros.gyro.series import clean_series
from gyronet_ros.imu.samples import ImuSeries
from gyronet_ros.models.gyro import load_gyro_model
from gyronet_ros.training.calibration import parameters
from gyronet_ros.training.calibration.part import calibrated
from gyronet_ros.training.calibration.preintegration import preintegrate
from gyronet_ros.training.calibration.stretches import stretches_of

# As large as those of a real cheap IMU.
ERRORS = np.r_[
    (-0.05, 0.09, 0.02, 0.004, -0.006, 0.008),
    (0.01, 0.004, -0.006, -0.008, -0.015, 0.005, 0.007, 0.003, -0.03),
    (0.03, -0.05, 0.016),
    (-1.3, -0.4, 0.4),
]


@cache
def waved(seed=0, seconds=100, pauses=True, rate=100, axes=(1, 1, 1)):
    """A hand that turns a sound IMU every way, and moves it to and fro."""
    random, times = np.random.default_rng(seed), np.arange(seconds * rate) / rate

    def smooth(width):
        values = gaussian_filter1d(random.normal(size=(len(times), 3)), width * rate, axis=0)
        return values / values.std()

    still = pauses & ((times < 7) | (np.abs(times - 0.6 * seconds) < 3))
    share = gaussian_filter1d(1.0 - still, 0.3 * rate)[:, None]
    positions = share * (0.15 * smooth(0.6) + 0.1 * smooth(3.0))
    pushes = np.gradient(np.gradient(positions, axis=0), axis=0) * rate**2
    return moving(share * (0.9 * smooth(0.8) + 0.3 * smooth(0.15)) * axes, pushes, rate)


def spoiled(recording, errors=ERRORS):
    gyro, accel = (
        (true - sensor.offset) @ np.linalg.inv(sensor.matrix).T
        for true, sensor in zip(
            (recording.imu.gyro, recording.imu.accel), parameters.calibrations(errors), strict=True
        )
    )
    return replace(recording, imu=ImuSeries(recording.imu.stamps, np.hstack([gyro, accel])))


def solved(*series):
    return calibrated([x for n, imu in enumerate(series) for x in stretches_of(stream(imu), n)])


@pytest.fixture
def calibrate(gyronet, tmp_path):
    def run(imu, *options):
        source = save_csv(tmp_path / "waved.csv", imu)
        return gyronet("calibrate", source, "-o", tmp_path / "model", *options)

    return run


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """By the real command, which needs no torch."""
    folder = tmp_path_factory.mktemp("calibrated")
    source = save_csv(folder / "waved.csv", spoiled(waved()).imu)
    code = "import sys, gyronet_ros.cli.main as cli; cli.main(); assert 'torch' not in sys.modules"
    options = ["-o", folder / "model", "--kalibr", folder / "chain.yaml"]
    subprocess.run([sys.executable, "-c", code, "calibrate", source, *options], check=True)
    return folder / "model"


def test_the_effects_are_the_steps_derivatives():
    (stretch,) = stretches_of(stream(spoiled(waved()).imu[1000:1700]), 0)
    steps = preintegrate(stretch, ERRORS)
    for index, change in enumerate(1e-6 * np.eye(parameters.COUNT)):
        moved = preintegrate(stretch, ERRORS + change)
        turned = (moved.turns @ steps.turns.swapaxes(1, 2))[:, [2, 0, 1], [1, 2, 0]]
        found = np.hstack([turned[:, None], moved.gained - steps.gained]) / 1e-6
        np.testing.assert_allclose(steps.effects[..., index], found, atol=2e-3)


@pytest.mark.parametrize(
    ("seed", "seconds", "pauses", "rate"),
    [(0, 100, True, 100), (1, 150, False, 100), (2, 100, True, 50), (3, 70, True, 1000)],
)
def test_every_error_is_found_within_its_sigma(seed, seconds, pauses, rate):
    found = solved(spoiled(waved(seed, seconds, pauses, rate)).imu)
    assert found.shown.all()
    assert (np.abs(found.values - ERRORS) < 3.5 * found.sigmas).all()
    assert np.abs(found.values - ERRORS)[:15].max() < 0.005
    assert found.sigmas[:15].max() < 0.005


def test_recordings_may_differ_in_bias_and_have_gaps_and_clipped_samples():
    first, second = (spoiled(waved(seed)).imu for seed in (0, 4))
    clipped = second.with_gyro(second.gyro.clip(-2.2, 2.2) + 0.004)
    found = solved(first[np.r_[:3000, 3300 : len(first)]], clipped)
    assert np.abs(found.values - ERRORS)[:15].max() < 0.005
    assert found.turn_on >= 0.002


def test_a_good_imu_is_not_made_worse():
    errors = np.zeros(parameters.COUNT)
    errors[parameters.GYRO_BIAS] = 0.01
    found = solved(spoiled(waved(), errors).imu)
    assert np.abs(found.values - errors)[:15].max() < 0.001
    assert np.abs(found.values[parameters.ACCEL_BIAS]).max() < 0.02


def test_what_turns_on_a_table_dont_show_is_left_alone(calibrate, tmp_path):
    said = calibrate(spoiled(waved(axes=(0, 0, 1))).imu)
    stored = load_gyro_model(str(tmp_path / "model"))
    assert np.array_equal(stored.weights["calibration"].diagonal(), np.ones(3))
    bias = np.linalg.solve(stored.weights["calibration"], -stored.weights["offset"])
    np.testing.assert_allclose(bias, ERRORS[parameters.GYRO_BIAS], atol=3e-4)
    assert "not shown" in said
    assert "each way about each of its axes x, y, z, with the axis level" in said


@pytest.mark.parametrize(
    ("make", "error", "says"),
    [
        (lambda: steady(60), RecordingError, "moves for 0 s"),
        (lambda: waved().imu[:1], RecordingError, "valid|moves for 0 s"),
        (lambda: spoiled(waved(0, 100, False, axes=(0, 0, 1))).imu, ModelError, "lay the IMU down"),
        (lambda: waved().imu.with_gyro(waved().imu.gyro * [1, -1, 1]), RecordingError, "y axis"),
        (lambda: waved().imu.with_gyro(np.degrees(waved().imu.gyro)), RecordingError, "deg/s"),
        (lambda: waved().imu.with_accel(waved(5).imu.accel), (ModelError, RecordingError), "gyro"),
        (lambda: steady(3700, rate=10), RecordingError, "over the limit"),
    ],
)
def test_what_cant_be_calibrated_is_refused_and_leaves_nothing(
    calibrate, tmp_path, make, error, says
):
    with pytest.raises(error, match=says):
        calibrate(make(), "--kalibr", tmp_path / "chain.yaml")
    assert [path.name for path in tmp_path.iterdir()] == ["waved.csv"]


@pytest.mark.parametrize(("part", "says"), [("gyro", "trained"), ("displacement", "displacement")])
def test_a_trained_part_is_never_replaced_or_outdated(calibrate, tmp_path, part, says):
    shutil.copytree(shipped("models") / "demo" / part, tmp_path / "model" / part)
    with pytest.raises(ModelError, match=says):
        calibrate(waved().imu)


@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("waved.csv", "part of the input"),
        ("my_chain.yaml", "exists"),
        ("model/gyro/card.json", "part of the model"),
    ],
)
def test_kalibrs_file_replaces_nothing_else(calibrate, tmp_path, name, says):
    (tmp_path / "my_chain.yaml").write_text("imu0: {update_rate: 200.0}")
    with pytest.raises(SettingError, match=says):
        calibrate(waved().imu, "--kalibr", tmp_path / name)


def test_a_calibration_is_replaced_by_the_next(calibrate, model, tmp_path):
    shutil.copytree(model, tmp_path / "model")
    biased = waved().imu.with_gyro(waved().imu.gyro + 0.01)
    calibrate(biased, "--kalibr", shutil.copy(model.parent / "chain.yaml", tmp_path))
    assert np.allclose(load_gyro_model(str(tmp_path / "model")).weights["offset"], -0.01, atol=1e-3)


def test_frozen_values_teach_nothing():
    imu = spoiled(waved()).imu
    imu.samples[3000:3400, 1] = imu.samples[3000, 1]
    assert np.abs(solved(imu).values - ERRORS)[:15].max() < 0.005


def test_both_sensors_are_corrected_on_imu_clean_and_after_it(model, gyronet, tmp_path):
    sound = waved(6, 40)
    raw = spoiled(sound)
    gyronet(
        "correct",
        save_csv(tmp_path / "in.csv", raw.imu),
        "--model",
        model,
        "-o",
        tmp_path / "out.csv",
    )
    clean = load_csv(tmp_path / "out.csv")
    assert aoe(sound, clean.gyro) < 0.5 < 30 < aoe(sound, raw.imu.gyro)
    assert np.abs(clean.accel - sound.imu.accel).max() < 0.06
    tracked = clean_series(raw.imu, load_gyro_model(str(model)))
    ups = sound.truth.rotations.as_matrix()[:, 2]
    assert np.linalg.norm(tracked.rotations[100:, 2] - ups[100:], axis=1).max() < np.radians(1.5)
    assert tracked.ok.all()


def test_the_card_and_the_plot_tell_of_no_disk(model):
    assert (model / "calibration.png").read_bytes().startswith(b"\x89PNG")
    card = (model / "gyro/card.json").read_text()
    assert json.loads(card)["command"] == "gyronet calibrate waved.csv -o MODEL"
    assert str(model.parent) not in card


def test_kalibrs_form_gives_the_same_imu_in_the_accelerometers_frame(model):
    chain = yaml.safe_load((model.parent / "chain.yaml").read_text())["imu0"]
    tw, ta, to_gyro = (np.array(chain[name]) for name in ("Tw", "Ta", "R_IMUtoGYRO"))
    assert not np.triu(tw, 1).any()
    assert not np.triu(ta, 1).any()
    stored = load_gyro_model(str(model))
    frame = stored.accelerometer.matrix @ ta
    np.testing.assert_allclose(frame @ frame.T, np.eye(3), atol=1e-6)
    gyro = frame @ to_gyro.T @ np.linalg.inv(tw)
    np.testing.assert_allclose(gyro, stored.weights["calibration"], atol=1e-6)


def test_on_another_imu_both_corrections_fade_out(model):
    cleaner, imu = ImuCleaner(load_gyro_model(str(model))), steady(8, gyro=(-0.06, 0.05, 0.0))
    clean = []
    for accepted in stream(imu):
        clean.append(cleaner.clean(accepted))
        cleaner.track(accepted)
    added = np.array(clean) - imu.samples
    assert "another IMU" in cleaner.wrong_model
    assert np.abs(added[0, 3:]).max() > 1
    assert np.abs(added[-100:]).max() < 1e-9
    assert np.abs(np.diff(added, axis=0)).max() < 0.02
    assert cleaner.tracker.orientation()[0][2, 2] > np.cos(np.radians(1))


def test_another_accelerometer_behind_the_same_gyro_is_named(model):
    errors, cleaner = ERRORS.copy(), ImuCleaner(load_gyro_model(str(model)))
    errors[parameters.ACCEL_BIAS] = 0.0
    list(cleaner.run(stream(spoiled(waved(6, 40), errors).imu)))
    assert "the accelerometer is 1." in cleaner.warning
