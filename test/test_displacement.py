import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import flight, odometer, run_odometry, steady, stream, trajectory_scores, turned

from gyronet_ros.displacement import net2
from gyronet_ros.displacement.estimator import DisplacementEstimator
from gyronet_ros.displacement.measurement import UPDATE_PERIOD
from gyronet_ros.displacement.tuning import Tuner
from gyronet_ros.errors import ModelError
from gyronet_ros.evaluation.odometry_evaluation import FILTER, STILL, evaluate_odometry
from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.imu.samples import GRAVITY, ImuSeries
from gyronet_ros.models.backends import BackendSettings
from gyronet_ros.models.displacement import load_displacement_model
from gyronet_ros.recordings.referenced import Referenced


def displacements(imu, name="demo", backend=None):
    estimator = DisplacementEstimator(load_displacement_model(name, backend))
    return [each.displacement for accepted in stream(imu) for each in estimator.push(accepted)]


@pytest.mark.parametrize("name", ["demo", "euroc", "tumvi", "pedestrian"])
def test_both_back_ends_agree(name):
    pytest.importorskip("torch")
    imu = flight().imu[1500:2200]
    compiled, scripted = (
        displacements(imu, name, BackendSettings(x)) for x in ("compiled", "torchscript")
    )
    assert len(compiled) > 20
    for first, second in zip(compiled, scripted, strict=True):
        np.testing.assert_allclose(first.vector, second.vector, atol=1e-4)
        np.testing.assert_allclose(first.covariance, second.covariance, rtol=1e-3, atol=1e-6)


def test_windows_end_on_multiples_of_the_update_period():
    imu = flight(0, 20.0, 285.7).imu
    stamps = np.array(
        [each.stamp for each in displacements(ImuSeries(imu.stamps + 1234567, imu.samples))]
    )
    assert stamps[0] % UPDATE_PERIOD == 0
    assert set(np.diff(stamps)) == {UPDATE_PERIOD}


@pytest.mark.parametrize("mirror", [1.0, -1.0])
def test_pedestrian_turns_and_mirrors_with_its_input(mirror):
    model, random = load_displacement_model("pedestrian"), np.random.default_rng(0)
    samples = random.normal([0, 0, 0, 0, 0, GRAVITY], 1.0, (model.spec.rows, 6))
    turn = Rotation.from_rotvec([0, 0, 2.0]).as_matrix() * [mirror, 1, 1]
    changed = np.hstack([mirror * samples[:, :3] @ turn.T, samples[:, 3:] @ turn.T])
    level = np.tile(np.eye(3), (2, model.spec.rows, 1, 1))
    views = zip(*model.spec.view(np.array([samples, changed]), level), strict=True)
    plain, other = (model.backend().predict(window)[0] @ into for window, into in views)
    assert np.linalg.norm(plain[:2]) > 1e-3
    np.testing.assert_allclose(other, turn @ plain, atol=1e-5)


def test_odometry_beats_standing_still_with_an_honest_covariance():
    result = evaluate_odometry(flight(0, 60.0), odometer())
    assert result.scores[FILTER]["rte5"] < 0.3 * result.scores[STILL]["rte5"]
    assert all(share > 90 for name, share in result.coverage.items() if "3 sigma" in name)
    assert result.coverage["unfamiliar"] < 5


@pytest.mark.parametrize("vector", [(np.pi, 0, 0), (0, np.pi / 2, 0), (0, np.pi, 0)])
def test_a_gravity_frame_model_gives_the_same_speed_in_any_mounting(vector, data):
    from gyronet_ros.recordings.formats import open_recording

    imu = open_recording(data / "oxiod/handheld/data1/syn/imu2.csv").imu()[3000:6000]
    rotation = Rotation.from_rotvec(vector)
    upright, other = (
        np.array([x.vector for x in displacements(y, "pedestrian")])
        for y in (imu, turned(imu, rotation))
    )
    assert np.linalg.norm(rotation.apply(upright) - other, axis=1).mean() < 0.15


def test_unfamiliar_motion_widens_the_covariance():
    imu, estimator = steady(10, (0, 0, 0), rate=200), odometer(gyro=False)
    swing = np.sin(2 * np.pi * 2 * imu.seconds)[:, None] * [2.0, 0, 0, 0, 0, 6.0]
    _, outputs = run_odometry(ImuSeries(imu.stamps, imu.samples + swing), estimator)
    assert estimator.unfamiliar_windows > 0.9 * estimator.windows
    assert np.sqrt(outputs[-1, 7]) > 3
    assert len(estimator.warnings()) == 2


def test_net2s_gradients_are_the_numerical_ones():
    random = np.random.default_rng(0)
    weights = {name: random.normal(0, 0.1, shape) for name, shape in net2.SHAPES.items()}
    features, errors = random.normal(size=(8, net2.INPUTS)), random.normal(0, 0.3, (8, 3))

    def loss(name, step):
        sizes = np.abs(
            net2.Net2({**weights, name: weights[name] + step}).predict(features) - errors
        )
        small = np.minimum(sizes, net2.HUBER_THRESHOLD)
        return np.sum(small * (sizes - small / 2)) / len(features)

    for name, gradient in net2.Net2(weights).gradients(features, errors).items():
        step = 1e-6 * random.normal(size=gradient.shape)
        assert loss(name, step) - loss(name, -step) == pytest.approx(
            2 * np.sum(gradient * step), rel=1e-4
        )


def test_real_time_tuning_learns_another_vehicles_drag():
    original = flight(0, 60.0)
    truth = PoseSeries(
        original.truth.stamps, 1.6 * original.truth.positions, original.truth.quaternions
    )
    recording, tuned = Referenced.of("", original.imu, truth), odometer()
    before = evaluate_odometry(recording, odometer()).scores["network"]["rte5"]
    after = evaluate_odometry(recording, tuned, Tuner(tuned.estimator)).scores["network"]["rte5"]
    assert after < 0.7 * before


@pytest.mark.parametrize("form", ["tuple", "dict", "resnet_seq"])
def test_a_torchscript_file_from_tlio_gets_its_documented_input(tmp_path, form):
    torch = pytest.importorskip("torch")

    class Echo(torch.nn.Module):
        def forward(self, window):
            mean = window.view(1, 6, 200).mean(dim=2)
            outputs = mean[:, 3:] + mean[:, :3], mean[:, :3] - 2
            if form == "resnet_seq":
                return tuple(x[..., None] * torch.linspace(0, 1, 199) for x in outputs)
            return {"pred": outputs[0], "pred_log_std": outputs[1]} if form == "dict" else outputs

    torch.jit.trace(Echo(), torch.zeros(1, 6, 200), strict=False).save(str(tmp_path / "model.pt"))
    with pytest.raises(ModelError, match=r"parameters\.json"):
        load_displacement_model(str(tmp_path / "model.pt"))
    parameters = {"imu_freq": 200.0, "past_time": 0.0, "window_time": 1.0, "arch": "resnet"}
    (tmp_path / "parameters.json").write_text(json.dumps(parameters))
    tilt = Rotation.from_rotvec([0.4, 0.2, 0])
    for name in (tmp_path, tmp_path / "model.pt"):
        last = displacements(turned(steady(3, noise=0.0), tilt), str(name))[-1]
        np.testing.assert_allclose(last.vector, tilt.apply([0, 0, GRAVITY]), atol=1e-3)
        np.testing.assert_allclose(last.covariance, np.eye(3) * np.exp(-4), atol=2e-4)


def test_the_metrics_ignore_the_start_and_measure_a_known_error():
    truth, turn = flight().truth, Rotation.from_rotvec([0, 0, 2.0])
    seconds = flight().imu.seconds
    positions = turn.apply(truth.positions + np.outer(seconds, [0, 0, 0.1])) + 7
    scores = trajectory_scores(
        truth.stamps, np.hstack([positions, (turn * truth.rotations).as_quat()]), truth
    )
    assert scores.rte5 == pytest.approx(0.5, rel=1e-3)
    assert scores.ate == pytest.approx(2 / np.sqrt(3), rel=1e-3)
    assert scores.yaw < 1e-6
