"""Training, adapting and scoring with positions alone, or wheel speeds alone."""

import json

import numpy as np
import pytest
from aided import FLIGHT
from support import BagBuilder, load_tum, save_csv
from wheels import ASKEW, ROOM, Ride, robot, rolled

from gyronet_ros.ekf.rolling_network import RollingNetwork
from gyronet_ros.errors import ModelError, RecordingError
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.recordings.formats import open_recording
from gyronet_ros.recordings.referenced import load_referenced
from gyronet_ros.recordings.references import read_reference
from gyronet_ros.training.rolling import fit
from gyronet_ros.training.rolling.examples import Examples

ROBOT, SPEEDS = rolled(2 * ROOM, mounting=ASKEW, easing=0.25)


def table(path, stamps, values, header="", separator=","):
    rows = [
        separator.join([f"{t / SECOND:.3f}", *map(str, x)])
        for t, x in zip(stamps, values, strict=True)
    ]
    path.write_text("\n".join([header, *rows]) + "\n")
    return path


def positions(folder, recording, every=10, late=0):
    truth = recording.truth[::every]
    return table(folder / "gnss.csv", truth.stamps + late, truth.positions, "time,x,y,z")


def wheels(folder, header="time,left,right"):
    both = np.column_stack([SPEEDS - 0.1, SPEEDS + 0.1])
    return table(folder / "wheels.csv", ROBOT.imu.stamps[::5], both[::5], header)


def displacement_error(found, recording):
    """Of each second's, in the IMU's frame, as a share."""
    starts = recording.imu.stamps[800:-200:10]
    own, true = (x.displacements(starts, starts + SECOND) for x in (found, recording))
    assert np.isfinite(own).mean() > 0.9
    return np.sqrt(np.nanmean((own - true) ** 2) / np.mean(true**2))


@pytest.mark.parametrize("kind", ["positions", "late positions", "wheels", "a drone's positions"])
def test_a_partial_reference_gives_the_true_displacements(kind, tmp_path):
    recording = FLIGHT if "drone" in kind else ROBOT
    late = SECOND // 4 * ("late" in kind)
    file = wheels(tmp_path) if kind == "wheels" else positions(tmp_path, recording, late=late)
    source = open_recording(str(save_csv(tmp_path / "imu.csv", recording.imu)))
    assert displacement_error(load_referenced(source, str(file)), recording) < 0.08


def test_a_bags_twists_are_wheel_speeds(tmp_path):
    bag = BagBuilder(tmp_path / "bag").imu(ROBOT.imu)
    for stamp, speed in zip(ROBOT.imu.stamps[::5], SPEEDS[::5], strict=True):
        parts = (bag.new("geometry_msgs/Vector3", x, 0.0, 0.0) for x in (speed, 0.0))
        twist = bag.new("geometry_msgs/Twist", *parts)
        bag.add(
            "/wheels", stamp, bag.new("geometry_msgs/TwistStamped", bag.header(stamp, ""), twist)
        )
    found = load_referenced(open_recording(str(bag.write())), "wheels")
    assert displacement_error(found, ROBOT) < 0.08


@pytest.mark.parametrize(
    ("header", "separator", "columns"),
    [
        ("run 3 of 2024\n\nTime;Right [m/s];LEFT [m/s]", ";", [0.9, 1.1]),
        ("t\tspeed", "\t", [1.0]),
        ("", " ", [1.0]),
        ("time,yaw rate,left wheel,right wheel", ",", [5.0, 0.5, 1.5]),
    ],
)
def test_speeds_as_users_save_them(header, separator, columns, tmp_path):
    stamps = ROBOT.imu.stamps[:200:5]
    speeds = read_reference(table(tmp_path / "v.csv", stamps, [columns] * 40, header, separator))
    assert np.array_equal(speeds.stamps, stamps)
    np.testing.assert_allclose(speeds.values, 1.0)


@pytest.mark.parametrize(
    ("header", "message"),
    [("", "left and right"), ("time,left [rad/s],right [rad/s]", "must be in m/s")],
)
def test_ambiguous_speeds_are_named(header, message, tmp_path):
    with pytest.raises(RecordingError, match=message):
        read_reference(wheels(tmp_path, header))


def test_adapting_wheeled_to_wheel_speeds_helps_on_another_run(gyronet, tmp_path):
    source, model = save_csv(tmp_path / "imu.csv", ROBOT.imu), tmp_path / "m"
    gyronet("adapt", source, "--reference", wheels(tmp_path), "--model", "wheeled", "-o", model)
    (adaptation,) = json.loads((model / "rolling/card.json").read_text())["adaptations"]
    scores = adaptation["scores"]["held_out_speed_error_m_s"]
    assert scores["after"] < 0.5 * scores["before"]
    corridor = robot([(2, 0.5, 0.3), (2, 0.5, -0.3), (30, 0.55, 0)])
    assert Ride(corridor, model=str(model)).errors[-1] < 0.2 * 18
    gyronet("odometry", source, "--model", model, "-o", tmp_path / "out.tum")
    assert np.linalg.norm(load_tum(tmp_path / "out.tum")[1][-1, :3]) == pytest.approx(
        np.linalg.norm(ROBOT.truth.positions[-1]), abs=1.5
    )


def test_evaluate_scores_odometry_alone_and_the_gyro_cannot_be_trained(gyronet, tmp_path):
    part = ROBOT[:1650]
    arguments = save_csv(tmp_path / "imu.csv", part.imu), "--reference", positions(tmp_path, part)
    said = gyronet("evaluate", *arguments, "--model", "wheeled", "-o", tmp_path / "report.html")
    assert "better than standing still" in said
    assert "AOE" not in said
    with pytest.raises(RecordingError, match="no attitude"):
        gyronet("evaluate", *arguments)
    pytest.importorskip("torch")
    with pytest.raises(RecordingError, match="no attitude"):
        gyronet("train", "gyro", *arguments, "-o", tmp_path / "m")


@pytest.mark.parametrize("model", ["wheeled", "pedestrian"])
def test_adapt_refuses_a_model_that_is_useless_for_the_motion(model, gyronet, tmp_path):
    with pytest.raises(ModelError, match=r"nothing stored.*gyronet train displacement"):
        gyronet("adapt", "sim:1:40", "--model", model, "-o", tmp_path / "m")
    assert not list(tmp_path.iterdir())


def test_the_rolling_networks_gradients_are_those_of_its_loss():
    random = np.random.default_rng(0)
    weights = RollingNetwork.untrained().weights
    weights["output"] += random.normal(0, 0.3, weights["output"].shape)
    targets = np.where(random.random((50, 7)) < 0.2, np.nan, random.random((50, 7)))
    examples = Examples(random.normal(size=(50, len(weights["hidden"]))), targets)
    for name, gradient in fit.gradients(RollingNetwork(weights), examples).items():
        step = 1e-6 * random.normal(size=gradient.shape)
        ends = (RollingNetwork(weights | {name: weights[name] + x}) for x in (step, -step))
        change = np.subtract(*(fit.loss(each, examples) for each in ends)) / 2
        assert change == pytest.approx(np.sum(gradient * step), rel=1e-4)
