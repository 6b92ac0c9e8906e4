import json
import shutil

import numpy as np
import pytest
from support import ROOT, execute, flight, load_csv, load_tum, save_csv, stream

from gyronet_ros.errors import ModelError
from gyronet_ros.gyro.cleaner import ImuCleaner
from gyronet_ros.models.backends import BackendSettings
from gyronet_ros.models.choice import ModelChoice
from gyronet_ros.training.gyro.start import Start

FORMAT_1, FORMAT_2, FORMAT_3, FORMAT_4 = (ROOT / f"test/fixtures/format_{n}" for n in range(1, 5))


def stored_outputs(folder, backend):
    """Format 2 keeps the gyro's files, so its fixture holds a displacement part alone."""
    settings = BackendSettings(backend)
    model = ModelChoice(str(folder)).load_displacement(settings)
    gyro = ModelChoice(str(FORMAT_1)).load_gyro(settings)
    window = np.sin(np.arange(model.spec.rows * model.spec.channels)).reshape(model.spec.rows, -1)
    network = gyro.create_backend(gyro.weights)
    rates = [network.step(row[:6].copy(), 1 / (1 + n), n).copy() for n, row in enumerate(window)]
    vector, log_sigma = model.backend().predict(window)
    return {
        "rate": rates[-1],
        "bias_sigma": gyro.bias_prior.sigma,
        "displacement": vector,
        "sigma": model.sigma(log_sigma),
        "net2": model.net2.predict(window.ravel()[:120]),
        "novelty": model.familiarity.novelty(window.ravel()[:20]),
    }


@pytest.mark.parametrize("backend", ["compiled", "torchscript"])
@pytest.mark.parametrize("folder", [FORMAT_1, FORMAT_2], ids=lambda folder: folder.name)
def test_a_model_of_each_released_format_opens_whole(folder, backend):
    if backend == "torchscript":
        pytest.importorskip("torch")
    outputs = stored_outputs(folder, backend)
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        np.testing.assert_allclose(outputs[name], expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("backend", ["compiled", "torchscript"])
def test_a_calibration_of_format_3_opens_whole(backend):
    """It has no network, so it needs no torch either way."""
    model = ModelChoice(str(FORMAT_3)).load_gyro(BackendSettings(backend))
    outputs = {
        "clean": next(ImuCleaner(model).run(stream(flight().imu[2000:]))).sample,
        "bias_sigma": model.bias_prior.sigma,
        "shift_sigma": model.bias_prior.shift_sigma,
        "matrix_sigma": model.matrix_sigma,
        "start": Start.stored(FORMAT_3),
    }
    for name, expected in json.loads((FORMAT_3 / "expected.json").read_text()).items():
        np.testing.assert_allclose(outputs[name], expected, rtol=1e-6)


def outputs_of_format_4():
    choice, samples = ModelChoice(str(FORMAT_4)), np.sin(np.arange(480) ** 1.5).reshape(80, 6)
    samples[:, 5] += 9.8
    model, rolling = choice.load_displacement(), choice.load_rolling()
    (window,), (turn,) = model.spec.view(samples[None], np.tile(np.eye(3), (1, 80, 1, 1)))
    vector, log_sigma = model.backend().predict(window)
    return {
        "displacement": vector @ turn,
        "sigma": model.sigma(log_sigma),
        "trust": np.r_[rolling.trust(samples[:40]), rolling.size_spread],
    }


def test_a_gait_frame_and_a_rolling_part_of_format_4_open_whole():
    outputs = outputs_of_format_4()
    for name, expected in json.loads((FORMAT_4 / "expected.json").read_text()).items():
        np.testing.assert_allclose(outputs[name], expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("name", [str(FORMAT_1), "euroc"])
def test_an_earlier_format_leaves_the_accelerometer_as_it_is(name):
    imu = flight().imu[:100]
    cleaned = ImuCleaner(ModelChoice(name).load_gyro()).run(stream(imu))
    assert np.array_equal([each.sample[3:] for each in cleaned], imu.accel)


@pytest.mark.parametrize("entry", ["text", {}, {"matrix": [[2, 0, 0]] * 3, "offset_m_s2": [0] * 3}])
def test_a_damaged_accelerometer_entry_is_named(entry, tmp_path):
    edit_card(shutil.copytree(FORMAT_3, tmp_path / "model") / "gyro", accelerometer=entry)
    with pytest.raises(ModelError, match=r"damaged.*accelerometer"):
        ModelChoice(str(tmp_path / "model")).load_gyro()


def edit_card(folder, **changes):
    card = json.loads((folder / "card.json").read_text())
    (folder / "card.json").write_text(json.dumps(card | changes))


def test_only_a_format_2_card_can_keep_the_matrix_off_imu_clean(tmp_path):
    folder = shutil.copytree(FORMAT_1, tmp_path / "model")
    assert ModelChoice(str(folder)).load_gyro().matrix_on_clean
    for value in (False, True):
        edit_card(folder / "gyro", format_version=2, matrix_on_clean=value)
        assert ModelChoice(str(folder)).load_gyro().matrix_on_clean is value


DAMAGE = {
    "upgrade gyronet_ros": lambda folder: edit_card(folder, format_version=99),
    "no valid rate_hz": lambda folder: edit_card(folder, rate_hz="fast"),
    "can't read": lambda folder: (folder / "card.json").write_text("{"),
    "no valid rate_h": lambda folder: edit_card(folder, rate_hz=10**400),
    "format_version": lambda folder: edit_card(folder, format_version=float("nan")),
    "adaptations": lambda folder: edit_card(folder, adaptations=7),
    "recursion": lambda folder: (folder / "card.json").write_text("[" * 100_000),
    "limit of 1 MiB": lambda folder: (folder / "card.json").open("wb").truncate(2**33),
    "is missing": lambda folder: (folder / "weights.npz").unlink(),
    "checksum": lambda folder: (folder / "weights.npz").write_bytes(b"PK"),
    "over the limit": lambda folder: (folder / "weights.npz").open("wb").truncate(2**29),
}


@pytest.mark.parametrize("part", ["gyro", "displacement"])
@pytest.mark.parametrize("message", DAMAGE)
def test_a_damaged_model_is_named(part, message, tmp_path):
    DAMAGE[message](shutil.copytree(FORMAT_1, tmp_path / "model") / part)
    with pytest.raises(ModelError, match=message):
        getattr(ModelChoice(str(tmp_path / "model")), f"load_{part}")()


def test_a_damaged_rolling_part_is_named(tmp_path):
    edit_card(shutil.copytree(FORMAT_4, tmp_path / "model") / "rolling", size_spread=-1)
    with pytest.raises(ModelError, match="size_spread"):
        ModelChoice(str(tmp_path / "model")).load_rolling()


@pytest.mark.parametrize("content", ["pickle", "garbage"])
def test_plain_weights_never_run_code(content, tmp_path):
    from hashlib import sha256

    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    weights = shutil.copytree(FORMAT_1, tmp_path / "model") / "gyro/weights.npz"
    np.savez(weights, offset=np.array([Trap()])) if content == "pickle" else weights.write_text("x")
    edit_card(weights.parent, sha256={"weights.npz": sha256(weights.read_bytes()).hexdigest()})
    with pytest.raises(ModelError, match="damaged"):
        ModelChoice(str(tmp_path / "model")).load_gyro()
    assert not (tmp_path / "ran").exists()


def test_no_gyro_model_is_applied_unasked():
    assert ModelChoice().load_gyro() is None
    assert ModelChoice("pedestrian").load_gyro() is ModelChoice("wheeled").load_gyro() is None
    assert ModelChoice("euroc", gyro_model="none").load_gyro() is None
    assert ModelChoice(displacement_model="euroc").load_gyro() is None
    with pytest.raises(ModelError, match="no gyro part"):
        ModelChoice(gyro_model="pedestrian").load_gyro()


def test_odometry_without_a_model_fails_in_one_line_that_lists_the_choices(tmp_path):
    result = execute("gyronet", "odometry", "sim:0:5", "-o", tmp_path / "out.tum")
    assert result.returncode == 1
    assert result.stderr.count("\n") == 1
    assert "demo, euroc, pedestrian, tumvi, wheeled" in result.stderr


def test_the_commands_run_with_neither_ros_nor_torch_and_name_what_is_missing(tmp_path):
    for module in ("torch", "rclpy"):
        (tmp_path / f"{module}.py").write_text(f"raise ModuleNotFoundError(name='{module}')")
    source = save_csv(tmp_path / "in.csv", flight().imu[:800])
    for command, output in (("correct", "out.csv"), ("odometry", "out.tum")):
        execute(
            "gyronet", command, source, "--model", "demo", "-o", output, cwd=tmp_path, check=True
        )
    assert len(load_csv(tmp_path / "out.csv")) == 800
    assert len(load_tum(tmp_path / "out.tum")[0]) == 300
    result = execute("gyronet", "train", "gyro", source, "-o", "model", cwd=tmp_path)
    assert result.stderr.count("\n") == 1
    assert "the module torch is missing from" in result.stderr
    assert "-m pip install torch" in result.stderr
