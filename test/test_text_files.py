import numpy as np
import pytest
from support import flight, load_csv, save_csv

from gyronet_ros.ekf.settings import EkfSettings
from gyronet_ros.errors import RecordingError, SettingError
from gyronet_ros.recordings.formats import open_recording
from gyronet_ros.recordings.text_files import TUM_POSE_COLUMNS, read_poses, write_tum
from gyronet_ros.training.config import load_config

IMU = flight().imu[:50]


def in_seconds(text):
    header, *rows = text.splitlines(keepends=True)
    return header.replace("[ns]", "[s]") + "".join(f"{row[:10]}.{row[10:]}" for row in rows)


def reordered(text):
    rows = [row.split(",") for row in text.splitlines()]
    rows[0] = ["Time", "Gyro_X", "Gyro_Y", "Gyro_Z", "ACC_X", "ACC_Y", "ACC_Z"]
    return "".join(",".join([*row[4:], row[0], *row[1:4]]) + "\n" for row in rows)


SAVED = {
    "as written": lambda text: text,
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "a title": lambda text: "Flight 3, Tuesday\n\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n\n,,,,,,\n"),
    "no final newline": lambda text: text.rstrip(),
}
SAVED_IMU = {
    **SAVED,
    "seconds": in_seconds,
    "named columns in another order": reordered,
    "no header": lambda text: text.partition("\n")[2],
    "a last line cut short": lambda text: text + "1700000000250000000,0.1,0.",
}


@pytest.mark.parametrize("way", SAVED_IMU)
def test_an_imu_file_as_people_save_it_loses_no_digit(way, tmp_path):
    path = save_csv(tmp_path / "imu.csv", IMU)
    path.write_bytes(SAVED_IMU[way](path.read_text()).encode())
    assert np.array_equal(load_csv(path).stamps, IMU.stamps)
    assert np.array_equal(load_csv(path).samples, IMU.samples)


@pytest.mark.parametrize("way", SAVED)
def test_a_reference_file_as_people_save_it(way, tmp_path):
    truth, path = flight().truth[1000:1050], tmp_path / "reference.txt"
    write_tum(
        path,
        zip(truth.stamps.tolist(), np.hstack([truth.positions, truth.quaternions]), strict=True),
    )
    path.write_bytes(SAVED[way](path.read_text().replace(" ", ",")).encode())
    poses = read_poses(path, TUM_POSE_COLUMNS)
    assert np.array_equal(poses.stamps, truth.stamps)
    np.testing.assert_allclose(poses.quaternions, truth.quaternions, atol=1e-8)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text.replace(".", ","), "line 2.*decimal commas"),
        (lambda text: text.replace("1700000000010000000,", "1700000000010000000,x"), "line 4"),
        (lambda text: text.replace("1700000000010000000,", ""), "line 4"),
        (lambda text: "t,a,b,c,d,e,f\n" + text.partition("\n")[2], "name them"),
        (lambda text: text.replace("1700000000000000000,", "1700000000000000000,x"), "line 2"),
        (lambda text: "", "no row"),
    ],
)
def test_what_is_ambiguous_names_its_cause(spoil, message, tmp_path):
    path = save_csv(tmp_path / "imu.csv", IMU)
    path.write_text(spoil(path.read_text()))
    with pytest.raises(RecordingError, match=message):
        load_csv(path)


@pytest.mark.parametrize("start", ["", "\ufeff", "%YAML:1.0\r\nimu0:\r\n"])
def test_kalibr_files_in_each_of_their_forms(start, tmp_path):
    noise = {"accelerometer_noise_density": "2e-3", "accelerometer_random_walk": "3.0e-3"}
    noise |= {"gyroscope_noise_density": "1.6968e-04", "gyroscope_random_walk": "0.00002"}
    path = tmp_path / "imu.yaml"
    path.write_bytes((start + "".join(f"  {key}: {x}\r\n" for key, x in noise.items())).encode())
    settings = EkfSettings().with_kalibr(path)
    assert [getattr(settings, key) for key in noise] == [float(x) for x in noise.values()]


@pytest.mark.parametrize(
    ("text", "message"), [("gyro: [", "line 1"), ("gyros: {}", "unknown setting")]
)
def test_a_bad_config_names_its_cause(text, message, tmp_path):
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(SettingError, match=message):
        load_config(str(tmp_path / "config.yaml"))


def test_the_tum_vie_layout(tmp_path):
    truth = flight().truth[:50]
    imu = np.column_stack([IMU.stamps // 1000 % 10**9, IMU.samples, np.full(50, 41.5)])
    np.savetxt(tmp_path / "imu_data.txt", imu, header="time(us) gx gy gz ax ay az temperature")
    np.savetxt(
        tmp_path / "mocap_data.txt",
        np.column_stack([imu[:, 0], truth.positions, truth.quaternions]),
    )
    recording = open_recording(tmp_path)
    assert np.array_equal(recording.imu().samples, IMU.samples)
    assert np.array_equal(recording.reference().stamps, IMU.stamps % 10**12)


def test_the_tlio_layout_is_turned_back_into_the_imus_frame(tmp_path):
    recording = flight()[1000:1050]
    imu, truth = recording.imu, recording.truth
    world = [truth.rotations.apply(values) for values in (imu.gyro, imu.accel)]
    columns = [imu.stamps // 1000, *world, truth.quaternions, truth.positions, np.zeros((50, 3))]
    np.save(tmp_path / "imu0_resampled.npy", np.column_stack(columns))
    np.testing.assert_allclose(open_recording(tmp_path).imu().samples, imu.samples, atol=1e-12)
    assert np.array_equal(open_recording(tmp_path).reference().positions, truth.positions)
