"""`gyronet attitude` and `inspect` on sound but awkward sensors, and on broken ones."""

from typing import NamedTuple

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import BagBuilder, attitude_errors, flight, moving, save_csv, steady, tumbling

from gyronet_ros.errors import RecordingError
from gyronet_ros.gyro.series import clean_series
from gyronet_ros.imu.samples import GRAVITY, ImuSeries

TUMBLING = tumbling(30.0)


class Result(NamedTuple):
    said: str
    tilt: np.ndarray  # degrees, as are the others
    heading: np.ndarray
    tilt_sigma: np.ndarray
    heading_sigma: np.ndarray
    ok: np.ndarray

    @property
    def beyond(self):
        tilt = self.tilt > 3 * self.tilt_sigma + 1
        return tilt | (self.heading > 3 * self.heading_sigma + 2)


def driving(speeds, yaw_rates):
    velocities = speeds * np.exp(1j * np.cumsum(yaw_rates) / 100)
    pushes = np.gradient(velocities) * 100
    return moving(np.outer(yaw_rates, [0, 0, 1]), np.c_[pushes.real, pushes.imag, 0 * speeds])


@pytest.fixture
def attitude(gyronet, tmp_path):
    def run(recording, samples=None, *options):
        imu = recording.imu if samples is None else ImuSeries(recording.imu.stamps, samples)
        source, output = save_csv(tmp_path / "in.csv", imu), tmp_path / "out.csv"
        said = gyronet("attitude", source, "-o", output, *options)
        rows = np.loadtxt(output, delimiter=",")
        sigmas = np.degrees(rows[:, 5:8])
        errors = attitude_errors(recording, rows[:, 1:5])
        return Result(said, *errors, sigmas[:, :2].max(axis=1), sigmas[:, 2], rows[:, 8] == 1)

    return run


@pytest.fixture
def inspect(gyronet, tmp_path):
    return lambda *options: gyronet("inspect", tmp_path / "in.csv", *options)


def test_the_file_has_one_header_and_the_nodes_orientation(attitude, inspect, tmp_path):
    result = attitude(TUMBLING)
    header, *lines = (tmp_path / "out.csv").read_text().splitlines()
    assert header.startswith("#")
    assert [int(line.split(",")[0]) for line in lines] == TUMBLING.imu.stamps.tolist()
    expected = Rotation.from_matrix(clean_series(TUMBLING.imu, None).rotations).as_quat()
    np.testing.assert_allclose(result.tilt, attitude_errors(TUMBLING, expected)[0], atol=1e-4)
    assert result.ok.all()
    assert result.tilt.max() < 0.7
    assert result.heading.max() < 1
    assert "problem:   none" in inspect()


def test_a_bias_that_drifts_in_motion_is_followed(attitude):
    recording = tumbling(200.0, 10.0, 130.0, 0.15)
    samples = recording.imu.samples.copy()
    drift = np.clip((recording.imu.seconds - 10) / 120, 0, 1)
    samples[:, :3] += np.outer(drift, np.radians([0.5, 0.5, 0.6]))
    result = attitude(recording, samples)
    assert result.tilt.max() < 2
    assert abs(result.heading[-1] - result.heading[-5000]) < 1  # Parked again.
    assert np.mean(result.beyond & result.ok) < 0.05


def test_a_large_vertical_bias_is_learned(attitude):
    recording = moving(np.zeros((6000, 3)))
    result = attitude(recording, recording.imu.samples + np.radians([0.5, -0.3, 2.5, 0, 0, 0]))
    assert not (result.beyond & result.ok).any()
    assert result.heading[-1] < 1


def test_a_turn_that_builds_up_slowly_is_no_bias(attitude):
    yaw = np.radians(3) * np.clip(np.arange(-1000, 7000) / 6000, 0, 1)
    result = attitude(moving(np.outer(yaw, [0, 0, 1])))
    assert result.heading[-1] < 3
    assert not result.beyond.any()


def test_a_car_that_speeds_up_stays_within_its_sigma(attitude):
    times = np.arange(6000) / 100
    pushes = np.outer((times > 5) & (times < 25), [1.5, 0, 0])
    result = attitude(moving(np.zeros((6000, 3)), pushes))
    assert result.tilt.max() < 3
    assert not result.beyond.any()


@pytest.mark.parametrize("seed", range(8))
def test_a_flight_that_starts_in_the_air_stays_within_its_sigma(attitude, seed):
    result = attitude(flight(seed, 100.0, 100.0)[1000:])
    wrong = result.beyond & result.ok
    assert wrong[500:].mean() < 0.02
    assert not wrong[2000:].any()
    assert result.tilt[-3000:].max() < 6


def test_a_car_that_is_braking_at_the_start_finds_its_tilt(attitude):
    times = np.arange(6000) / 100
    braking = (times < 8) * (1.5 + 0.3 * np.sin(times))
    result = attitude(moving(np.zeros((6000, 3)), np.outer(-braking, [1, 0, 0])))
    assert not result.beyond.any()
    assert result.tilt[-1] < 2


@pytest.mark.parametrize("yaw_rate", [0.03, 0.1, 0.2, 0.45])
def test_a_car_that_starts_in_a_bend_finds_its_attitude(attitude, yaw_rate):
    """So smooth a bend passes for rest, if it is gentle, until the straight overrules it."""
    times = np.arange(6000) / 100
    result = attitude(driving(np.full(6000, 9.0), yaw_rate * np.clip((6 - times) / 2, 0, 1)))
    assert not result.beyond[3000:].any()
    assert result.tilt[3000:].max() < 2
    assert result.heading[3000:].max() < 5


def test_a_mirrored_heading_shows_on_a_car_that_slows_for_its_bends(attitude):
    times = np.arange(12000) / 100
    bends = np.clip(2 * np.cos(times / 2.5) - 1, 0, 1) * np.sign(np.cos(times / 5))
    recording = driving(9 - 4 * np.cos(times / 2.5 - 0.3), 0.45 * bends)
    assert attitude(recording).ok[1000:].all()
    result = attitude(recording, recording.imu.samples * [1, 1, -1, 1, 1, 1])
    assert "z axis seems to be negated" in result.said
    assert not result.ok[3000:].any()


@pytest.mark.parametrize("recording", [tumbling(70.0), flight(3, 70.0, 100.0)], ids=["hand", "air"])
def test_a_tilt_that_the_gyro_made_up_is_taken_back(attitude, recording):
    samples = recording.imu.samples.copy()
    samples[3000:3030, 0] += np.radians(15) / 0.3
    result = attitude(recording, samples)
    assert result.tilt[3050] > 10
    assert not result.beyond[3600:].any()
    assert result.tilt[5500:].max() < 4


@pytest.mark.parametrize(
    ("matrix", "says"),
    [
        (np.diag([-1, 1, 1]), "x axis seems to be negated"),
        (np.diag([1, 1, -1]), "z axis seems to be negated"),
        (np.eye(3)[[1, 0, 2]], "x and y axes seem to be swapped"),
        (np.eye(3) * 2, "twice the rate"),
    ],
)
def test_a_wrong_gyro_shows_in_a_multirotors_own_flight(attitude, matrix, says):
    recording = flight(2, 70.0, 100.0)
    result = attitude(recording, np.c_[recording.imu.gyro @ matrix.T, recording.imu.accel])
    assert says in result.said
    assert not result.ok[4000:].any()


def test_a_gap_while_driving_keeps_the_heading(attitude):
    recording = moving(np.outer(np.clip(np.arange(-500, 1500) / 200, 0, 1), [0, 0, 0.3]))
    kept = np.r_[:1200, 1300:2000]
    result = attitude(recording.with_imu(recording.imu[kept]))
    assert result.heading[-1] < 1
    assert result.heading_sigma[-1] < attitude(recording).heading_sigma[-1] + 2
    assert not result.ok[1200]


@pytest.mark.parametrize("bias", [0.0, 0.02])
def test_a_gyro_that_reads_left_and_right_turns_apart_stays_within_its_sigma(attitude, bias):
    times = np.arange(12000) / 100
    robot = moving(np.outer(0.8 * np.sin(0.5 * np.clip(times - 5, 0, None)), [0, 0, 1]))
    samples = robot.imu.samples.copy()
    samples[:, 2] += 0.04 * np.abs(samples[:, 2])
    result = attitude(robot, samples + bias * np.array([0.5, -1, 1.5, 0, 0, 0]))
    assert result.heading[-1] > 50
    assert not result.beyond.any()


@pytest.mark.parametrize("bias", [0.4, -0.55, -0.7, 1.0, -1.0])
def test_an_imu_that_calibrates_itself_may_keep_a_bias_about_the_vertical(attitude, bias):
    """Its level axes have none, which would otherwise vouch for the third."""
    times = np.arange(12000)[:, None] / 100
    weaving = moving([0.1, 0.1, 0.15] * np.sin(times * [5.0, 6.3, 0.4] + [0, 1, 2]))
    result = attitude(weaving, weaving.imu.samples + np.radians([0, 0, bias, 0, 0, 0]))
    assert result.heading[-1] > 30
    assert not result.beyond.any()


def test_a_gyro_that_aliases_its_vibration_stays_within_its_sigma(attitude):
    recording = tumbling(90.0, size=0.15)
    samples = recording.imu.samples.copy()
    samples[500:, :3] += np.random.default_rng(0).normal(0, 0.2, (8500, 3))
    result = attitude(recording, samples)
    assert not result.beyond.any()
    assert result.tilt.mean() < 1.6


def test_a_steady_spin_is_no_saturation(attitude):
    result = attitude(moving(np.outer(np.clip(np.arange(-400, 2600) / 100, 0, 1), [0, 0, 2.5])))
    assert result.ok.all()
    assert result.heading[-1] < 3


@pytest.mark.parametrize(
    ("scale", "bias"), [(1.05, 0.0), (0.9, 0.0), (1.0, (1.2, -0.5, 0.8)), ((1.04, 0.97, 1.0), 0.2)]
)
def test_an_uncalibrated_accelerometer_is_learned(attitude, scale, bias):
    samples = np.hstack([TUMBLING.imu.gyro, TUMBLING.imu.accel * scale + bias])
    result = attitude(TUMBLING, samples)
    assert result.ok.all()
    assert result.tilt[-1000:].max() < 2
    assert not result.beyond[-1500:].any()


@pytest.mark.parametrize("bias", [(0.9, -0.5, 0.4), (0.0, 1.1, 0.0)])
def test_a_level_bias_is_inside_the_sigma_until_turns_show_it(attitude, bias):
    times = np.arange(6000) / 100
    robot = moving(np.outer(0.8 * np.sin(0.3 * np.clip(times - 20, 0, None)), [0, 0, 1]))
    result = attitude(robot, robot.imu.samples + np.r_[0, 0, 0, bias])
    assert not result.beyond.any()
    assert result.tilt[1900] > 5
    assert max(result.tilt[-1], result.tilt_sigma[-1]) < 1.5


@pytest.mark.parametrize("factor", [0.5, 0.68, 2.0, 3.28])
def test_a_wrong_range_is_named(attitude, inspect, factor):
    result = attitude(TUMBLING, TUMBLING.imu.samples * np.repeat([1, factor], 3))
    assert not result.ok[70:].any()
    for said in (result.said, inspect()):
        assert f"gravity reads {factor * GRAVITY:.1f}" in said


def test_an_arm_that_swings_hard_is_no_wrong_accelerometer(attitude):
    times = np.arange(2000) / 100
    angles, rates = 0.9 * np.sin(9 * times), 8.1 * np.cos(9 * times)
    hand = 0.6 * np.column_stack([-np.sin(angles), 0 * times, -np.cos(angles)])
    pushes = np.gradient(np.gradient(hand, 0.01, axis=0), 0.01, axis=0)
    result = attitude(moving(np.outer(rates, [0, 1, 0]), pushes))
    assert "gravity" not in result.said
    assert result.tilt[-500:].max() < 6


def test_removed_gravity_is_not_called_g(gyronet, inspect, tmp_path):
    recording = flight()[1200:]
    forces = recording.imu.accel - recording.truth.rotations.inv().apply([0, 0, GRAVITY])
    save_csv(
        tmp_path / "in.csv", ImuSeries(recording.imu.stamps, np.c_[recording.imu.gyro, forces])
    )
    for options in ((), ("--accel-unit", "g")):
        assert "remove gravity" in inspect(*options)


@pytest.mark.parametrize(
    ("columns", "zero", "says"),
    [
        (slice(0, 6), False, "frozen"),
        (slice(0, 6), True, "frozen"),
        (1, False, "gyro's y axis"),
        (0, True, "gyro's x axis"),
        (5, False, "accelerometer's z axis"),
        (slice(0, 3), False, "gyro's x axis"),
    ],
)
def test_values_that_stop_changing_are_named_and_may_come_back(
    attitude, inspect, columns, zero, says
):
    samples = TUMBLING.imu.samples.copy()
    samples[1500:1900, columns] = 0.0 if zero else samples[1500, columns]
    result = attitude(TUMBLING, samples)
    assert says in result.said
    assert says in inspect()
    assert not result.ok[1610:1900].any()
    assert not result.beyond[1610:].any()
    assert result.ok[-100:].all()
    assert result.tilt[-100:].max() < 2


@pytest.mark.parametrize("step", [0.0, 0.004])
def test_a_noise_free_or_coarse_sensor_at_rest_is_not_frozen(attitude, step):
    recording = moving(np.zeros((1000, 3)))
    noisy = steady(10, noise=0.4).samples / ([1] * 3 + [10] * 3)
    samples = np.round(noisy / step) * step * ([1] * 3 + [10] * 3) if step else noisy * 0
    samples[:, 5] += GRAVITY * (not step)
    assert attitude(recording, samples).ok.all()


@pytest.mark.parametrize(
    ("matrix", "says"),
    [
        (np.diag([1, -1, 1]), "y axis seems to be negated"),
        (np.eye(3) * 2, "twice the rate"),
        (np.eye(3)[[1, 0, 2]], "x and y axes seem to be swapped"),
        (np.eye(3)[[1, 2, 0]], "y z x"),
    ],
)
def test_a_gyro_that_gravity_contradicts_is_named(attitude, inspect, matrix, says):
    result = attitude(TUMBLING, np.c_[TUMBLING.imu.gyro @ matrix.T, TUMBLING.imu.accel])
    assert says in result.said
    assert says in inspect()
    assert not result.ok[1010:].any()
    assert np.mean(result.beyond[1010:]) < 0.05


def test_a_reversed_sign_shows_against_the_messages_own_orientation(gyronet, tmp_path):
    up = Rotation.from_quat(BagBuilder.ORIENTATION).inv().apply([0, 0, GRAVITY])
    bag = BagBuilder(tmp_path / "bag").imu(steady(5, accel=-up)).write()
    for options, wrong in (((), True), (("--accel-sign", "reversed"), False)):
        said = gyronet("attitude", bag, "-o", tmp_path / "out.csv", *options)
        assert (
            ("--accel-sign" in said)
            == ("--accel-sign" in gyronet("inspect", bag, *options))
            == wrong
        )
        last = np.loadtxt(tmp_path / "out.csv", delimiter=",")[-1]
        assert last[8] == (not wrong)
    np.testing.assert_allclose(Rotation.from_quat(last[1:5]).apply(up), [0, 0, GRAVITY], atol=0.05)


def test_two_imus_on_one_topic_are_refused(gyronet, tmp_path):
    first = steady(3)
    second = ImuSeries(first.stamps + 3_000_000, first.samples)
    bag = BagBuilder(tmp_path / "bag").imu(first).imu(second, frame="camera_imu").write()
    with pytest.raises(RecordingError, match=r"two IMUs share /imu0.*camera_imu"):
        gyronet("attitude", bag, "-o", tmp_path / "out.csv")
