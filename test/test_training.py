import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from support import flight, odometer, run_odometry, save_csv, trajectory_scores
from test_calibration import spoiled, waved

from gyronet_ros.errors import ModelError, SettingError
from gyronet_ros.evaluation.attitude_metrics import aoe, rms
from gyronet_ros.files import shipped
from gyronet_ros.gyro.series import clean_series
from gyronet_ros.imu.samples import GRAVITY
from gyronet_ros.models.gyro import load_gyro_model
from gyronet_ros.recordings.simulator import SensorErrors, simulate_flight
from gyronet_ros.recordings.text_files import write_tum
from gyronet_ros.training.config import load_config
from gyronet_ros.training.folds import wins

torch = pytest.importorskip("torch")

QUICK = ("--steps", 6, "--set", "crop=256", "--set", "folds=2")
FLIGHTS = ("sim:1:40", "sim:2:40")


def files(folder):
    return {
        path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def save_with_reference(folder, imu, truth, scale=1.0):
    folder.mkdir(exist_ok=True)
    poses = np.hstack([scale * truth.positions, truth.quaternions])[::10]
    write_tum(
        folder / "reference.tum",
        zip((truth.stamps[::10] + 50_000_000).tolist(), poses, strict=True),
    )
    return save_csv(folder / "imu.csv", imu), "--reference", folder / "reference.tum"


def test_an_interrupted_training_keeps_the_old_model_and_resumes_to_the_same_weights(
    gyronet, tmp_path, monkeypatch
):
    from gyronet_ros.training import optimisation

    gyronet("train", "gyro", *FLIGHTS, *QUICK, "-o", tmp_path / "straight")
    model = shutil.copytree(shipped("models") / "demo", tmp_path / "model")
    before, calls, clip = files(model), [], torch.nn.utils.clip_grad_norm_

    def interrupting(*arguments):
        calls.append(1)
        if len(calls) == 10:
            raise KeyboardInterrupt
        return clip(*arguments)

    monkeypatch.setattr(optimisation, "CHECKPOINT_INTERVAL", 0.0)
    monkeypatch.setattr(torch.nn.utils, "clip_grad_norm_", interrupting)
    with pytest.raises(Exception, match=r"^$"):  # click's Abort
        gyronet("train", "gyro", *FLIGHTS, *QUICK, "-o", model)
    assert files(model) == before
    assert "resuming after step 3" in gyronet("train", "gyro", *FLIGHTS, *QUICK, "-o", model)
    resumed, straight = (load_gyro_model(str(x)).weights for x in (model, tmp_path / "straight"))
    assert all(np.array_equal(resumed[name], straight[name]) for name in straight)
    assert files(model / "displacement") == files(shipped("models") / "demo/displacement")
    assert not list(tmp_path.glob("*.checkpoint"))


def test_one_recording_with_a_late_20_hz_reference_gives_a_useful_model(gyronet, tmp_path):
    recording = flight(1, 60.0)
    arguments = save_with_reference(tmp_path, recording.imu, recording.truth)
    said = gyronet("train", "gyro", *arguments, *QUICK, "-o", tmp_path / "m")
    assert float(re.search(r"time offset (\S+) ms", said)[1]) == pytest.approx(50, abs=3)
    unseen = flight(2, 40.0)
    clean = clean_series(unseen.imu, load_gyro_model(str(tmp_path / "m"))).clean
    assert aoe(unseen, clean) < 0.15 * aoe(unseen, unseen.imu.gyro)
    assert str(tmp_path) not in (tmp_path / "m/gyro/card.json").read_text()


def spoiled_flights(folder, seeds=(1, 2)):
    """Each with its own reference, whose scale is 3% off."""
    flights = [spoiled(flight(seed, 40.0, 100.0)) for seed in seeds]
    saved = [save_with_reference(folder / x.name[4:], x.imu, x.truth, 1.03) for x in flights]
    return [word for arguments in saved for word in arguments]


def test_a_reference_for_each_recording_calibrates_both_sensors(gyronet, tmp_path):
    gyronet("train", "gyro", *spoiled_flights(tmp_path), *QUICK, "-o", tmp_path / "m")
    sound, model = flight(3, 40.0, 100.0), load_gyro_model(str(tmp_path / "m"))
    raw = spoiled(sound).imu
    assert aoe(sound, clean_series(raw, model).clean) < 0.1 * aoe(sound, raw.gyro)
    assert rms(model.accelerometer.apply(raw.accel) - sound.imu.accel) < 0.12


def test_the_displacement_part_learns_the_accelerometer_that_it_will_get(gyronet, tmp_path):
    arguments = [*spoiled_flights(tmp_path), "-o", tmp_path / "m"]
    gyronet("train", "gyro", *arguments, *QUICK)
    # On so little data, a ResNet that learns fast adds more noise than the bound allows.
    settings = ("folds=2", "width=4", "rate=40", "frame=body", "steps=80", "learning_rate=2e-4")
    gyronet("train", "displacement", *arguments, *(f"--set={each}" for each in settings))
    unseen = spoiled(flight(3, 40.0, 100.0))
    stamps, poses = run_odometry(unseen.imu, odometer(str(tmp_path / "m")))
    assert trajectory_scores(stamps, poses, unseen.truth).rte5 < 1.5

    before = load_gyro_model(str(tmp_path / "m")).accelerometer
    assert "accelerometer stays" in gyronet("train", "gyro", *FLIGHTS, *QUICK, "-o", tmp_path / "m")
    assert np.array_equal(load_gyro_model(str(tmp_path / "m")).accelerometer.offset, before.offset)


def test_training_keeps_of_a_calibration_what_its_own_motion_doesnt_show(gyronet, tmp_path):
    from gyronet_ros.training.gyro.fit import GyroTraining
    from gyronet_ros.training.gyro.part import train_gyro_part

    source = save_csv(tmp_path / "waved.csv", spoiled(waved()).imu)
    gyronet("calibrate", source, "-o", tmp_path / "m")
    flat = spoiled(waved(1, 60, axes=(0, 0, 1)))
    for _ in range(2):
        train_gyro_part([flat], GyroTraining(steps=2, crop=256, folds=2), {}, tmp_path / "m")
        model, sound = load_gyro_model(str(tmp_path / "m")), waved(6, 40)
        assert aoe(sound, clean_series(spoiled(sound).imu, model).clean) < 1.0
        assert rms(model.accelerometer.apply(spoiled(sound).imu.accel) - sound.imu.accel) < 0.06


@pytest.mark.parametrize(
    ("challenger", "expected"),
    [((0.9, 1.8, 2.7), True), ((0.5, 2.1, 3.1), False), ((1.1, 2.2, 3.3), False)],
)
def test_a_gain_within_the_folds_spread_is_no_win(challenger, expected):
    assert wins(challenger, (1.0, 2.0, 3.0)) is expected


def train_on_opposite_errors(scale, output, force=0.0):
    from gyronet_ros.recordings.referenced import Referenced
    from gyronet_ros.training.gyro.fit import GyroTraining
    from gyronet_ros.training.gyro.part import train_gyro_part

    recordings = []
    for seed, sign in ((1, 1), (2, -1)):
        imu, truth = simulate_flight(seed, 20.0, errors=SensorErrors.none())
        imu.accel[:, 2] += force
        recordings.append(
            Referenced.of("", imu.with_gyro(imu.gyro + sign * (2e-4 + scale * imu.gyro)), truth)
        )
    train_gyro_part(recordings, GyroTraining(steps=2, crop=256, folds=2), {}, output)
    return recordings[0].imu


@pytest.mark.parametrize("force", [0.0, 0.5])  # A good accelerometer's part excuses no bad prior.
def test_nothing_is_stored_for_a_gyro_that_is_best_left_alone(tmp_path, force):
    with pytest.raises(ModelError, match="nothing stored"):
        train_on_opposite_errors(0.03, tmp_path / "m", force)
    assert not list(tmp_path.iterdir())


def test_a_model_that_helps_imu_attitude_alone_leaves_imu_clean_raw(tmp_path):
    imu, model = train_on_opposite_errors(0.0, tmp_path), load_gyro_model(str(tmp_path))
    assert np.array_equal(clean_series(imu, model).clean, imu.gyro)
    assert not model.accelerometer


@pytest.mark.parametrize(("scale", "on_clean"), [(1.0, False), (1.02, True)])
def test_a_matrix_that_gains_nothing_stays_off_imu_clean(tmp_path, scale, on_clean):
    from gyronet_ros.recordings.referenced import Referenced
    from gyronet_ros.training.gyro.fit import GyroTraining
    from gyronet_ros.training.gyro.part import train_gyro_part

    recordings = []
    for seed, bias in ((1, 0.02), (2, 0.023)):
        imu, truth = simulate_flight(seed, 20.0, errors=SensorErrors.none())
        recordings.append(Referenced.of("", imu.with_gyro(1.001 * scale * imu.gyro + bias), truth))
    train_gyro_part(recordings, GyroTraining(steps=2, crop=256, folds=2), {}, tmp_path)
    imu = recordings[0].imu
    clean = clean_series(imu, load_gyro_model(str(tmp_path)), check_model=False).clean
    gains = [np.polyfit(imu.gyro[2000:, n], clean[2000:, n], 1)[0] for n in range(3)]
    np.testing.assert_allclose(gains, 1 / (1.001 * scale) if on_clean else 1.0, atol=3e-4)


def test_the_losses_are_zero_for_true_rates_and_blind_in_gaps():
    from gyronet_ros.training.gyro.loss import orientation_losses

    imu, truth = simulate_flight(1, 10.0, errors=SensorErrors.none())
    rates, poses = (torch.tensor(x[None, 1400:1657]) for x in (imu.gyro, truth.quaternions))
    periods, known = torch.full((1, 256), 0.005), torch.ones((1, 257), dtype=torch.bool)
    assert min(orientation_losses(rates + 0.02, periods, poses, known)) > 0.05
    poses[:, 60:130], known[:, 60:130] = torch.tensor([1.0, 0, 0, 0]), False
    assert max(orientation_losses(rates, periods, poses, known)) < 1e-5


def test_displacement_training_finds_that_a_drone_needs_body_input(gyronet, tmp_path):
    settings = ("--steps", 80, "--set", "folds=2", "--set", "width=4", "--set", "rate=40")
    gyronet("train", "displacement", *FLIGHTS, *settings, "-o", tmp_path)
    card = json.loads((tmp_path / "displacement/card.json").read_text())
    scores = card["scores"]["held_out_error_m"]
    assert card["input_frame"] == "body"
    assert scores["NET1"] < 0.7 * scores["standing still"]


def test_the_benchmark_of_one_sample_runs(gyronet):
    assert "streamed, compiled" in gyronet("benchmark", "sample")


def test_the_benchmark_of_the_commands_runs(gyronet):
    assert re.search(r"gyronet odometry +\| \d", gyronet("benchmark", "commands", "--seconds", 120))


def test_remade_walks_stay_physical():
    """In a steady curve, the acceleration is the rate of turn times the velocity."""
    from gyronet_ros.displacement.windows import WindowSpec
    from gyronet_ros.training.displacement.gait import remake_walks

    spec, count = WindowSpec("gravity", 100, 1.0, 1.0, np.array([0, 0, 1.0])), 300
    headings = 0.5 * (np.arange(-spec.rows, 0) + 50) / 100
    velocity = 1.2 * np.column_stack([np.cos(headings), np.sin(headings), 0 * headings])
    inward = np.cross([0, 0, 0.5], velocity)
    inputs = np.hstack([np.tile([0, 0, 0.5], (spec.rows, 1)), inward + [0, 0, GRAVITY]])
    walk = inputs, velocity[-100:].mean(axis=0), np.hstack([velocity, inward])
    inputs, targets = remake_walks(
        spec, *(np.repeat(part[None], count, axis=0) for part in walk), np.random.default_rng(0)
    )
    rates, forces = inputs[:, -50, :3], inputs[:, -50, 3:]
    np.testing.assert_allclose(forces - [0, 0, GRAVITY], np.cross(rates, targets), atol=0.01)
    assert np.ptp(rates[:, 2]) > 0.3
    assert np.ptp(np.linalg.norm(targets[:, :2], axis=1)) > 1.5


def test_adapting_learns_another_vehicle_and_keeps_the_gyro_part(gyronet, tmp_path):
    recording = flight(7, 90.0)
    arguments = save_with_reference(tmp_path, recording.imu, recording.truth, scale=1.6)
    assert "NET2 and covariance" in gyronet(
        "adapt", *arguments, "--model", "demo", "-o", tmp_path / "m"
    )
    card = json.loads((tmp_path / "m/displacement/card.json").read_text())
    scores = card["adaptations"][0]["scores"]["held_out_error_m"]
    assert scores["fine-tuned"] < 0.7 * scores["before"]
    assert files(tmp_path / "m/gyro") == files(shipped("models") / "demo/gyro")
    with pytest.raises(SettingError, match="part of the input"):
        gyronet("adapt", *arguments, "--model", tmp_path / "m", "-o", tmp_path / "m")


def test_adapting_leaves_out_another_imus_gyro_part(gyronet, tmp_path):
    recording = flight(7, 60.0)
    imu = recording.imu.with_gyro(recording.imu.gyro + np.array([0.05, -0.06, 0.04]))
    arguments = save_with_reference(tmp_path, imu, recording.truth)
    assert "is left out" in gyronet("adapt", *arguments, "--model", "demo", "-o", tmp_path / "m")
    assert [each.name for each in (tmp_path / "m").iterdir()] == ["displacement"]


def test_the_progress_names_the_fold_and_counts_all_of_them(tmp_path):
    settings = (f"--set={x}" for x in ("folds=2", "width=4", "rate=40", "frame=body", "steps=3"))
    environment = {name: value for name, value in os.environ.items() if name != "TQDM_DISABLE"}
    command = [sys.executable, "-m", "gyronet_ros", "gyronet", "train", "displacement", "sim:1:30"]
    said = subprocess.run(
        [*command, *settings, "-o", tmp_path / "m"], env=environment, capture_output=True, text=True
    ).stderr
    assert re.search(r"fold 2 of 2, body input: +67% of the training, 00:0\d left", said)


@pytest.mark.parametrize(
    "card_path",
    sorted(shipped("models").glob("*/*/card.json")),
    ids=lambda p: "/".join(p.parts[-3:-1]),
)
def test_each_shipped_card_is_of_its_config(card_path):
    from gyronet_ros.training.parts import training_settings

    card, config = json.loads(card_path.read_text()), load_config(card_path.parts[-3])
    settings = training_settings(card_path.parts[-2], config, {})
    assert settings.from_mapping(card["settings"]) == settings
    assert (card["training_data"], card["terms"]) == (config.data, config.terms)
