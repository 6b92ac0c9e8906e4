"""ULog files that the tests write, by the format's specification."""

import struct

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import angle_between, flight

from gyronet_ros.errors import RecordingError
from gyronet_ros.recordings.formats import open_recording

pytest.importorskip("pyulog")

RECORDING = flight()[1400:3400]
TYPES = {"uint64_t": "<u8", "float": "<f4", "uint8_t": "u1", "bool": "u1"}
ENU_TO_NED, FLU_TO_FRD = np.array([[0, 1, 0], [1, 0, 0], [0, 0, -1]]), np.diag([1, -1, -1])


def write_ulog(path, topics):
    def message(kind, body):
        return struct.pack("<Hc", len(body), kind) + body

    formats, data = b"", b""
    for key, (name, fields) in enumerate(topics.items()):
        formats += message(b"F", f"{name}:{';'.join(fields)};".encode())
        data += message(b"A", struct.pack("<BH", 0, key) + name.encode())
        kinds = [TYPES[field.split()[0].partition("[")[0]] for field in fields]
        for row in zip(*fields.values(), strict=True):
            cells = (np.array(cell, kind).tobytes() for cell, kind in zip(row, kinds, strict=True))
            data += message(b"D", struct.pack("<H", key) + b"".join(cells))
    path.write_bytes(b"ULog\x01\x12\x35\x01" + bytes(8) + formats + data)
    return path


def px4_topics():
    """The estimator resets its position after 3 s, and its heading after 5 s."""
    imu, truth = RECORDING.imu, RECORDING.truth[::10]
    micros, index = truth.stamps // 1000, np.arange(len(truth))
    rotations = Rotation.from_matrix(ENU_TO_NED @ truth.rotations.as_matrix() @ FLU_TO_FRD)
    reset = Rotation.from_rotvec([0, 0, 0.5])
    quaternions = np.where(
        index[:, None] < 100, (reset.inv() * rotations).as_quat(), rotations.as_quat()
    )
    north, east, down = (truth.positions @ ENU_TO_NED.T - np.outer(index < 60, [3, 4, 0])).T
    return {
        "sensor_combined": {
            "uint64_t timestamp": imu.stamps // 1000,
            "float[3] gyro_rad": imu.gyro @ FLU_TO_FRD,
            "float[3] accelerometer_m_s2": imu.accel @ FLU_TO_FRD,
        },
        "vehicle_attitude": {
            "uint64_t timestamp": micros + 2000,
            "uint64_t timestamp_sample": micros,
            "float[4] q": np.roll(quaternions, 1, axis=1),
            "float[4] delta_q_reset": np.outer(index >= 100, np.roll(reset.as_quat(), 1)),
            "uint8_t quat_reset_counter": index >= 100,
        },
        "vehicle_local_position": {
            "uint64_t timestamp": micros,
            **{"float x": north, "float y": east, "float z": down},
            "float[2] delta_xy": np.outer(index >= 60, [3, 4]),
            "uint8_t xy_reset_counter": index >= 60,
            "bool xy_valid": index >= 20,
            "bool z_valid": index >= 0,
        },
    }


def test_samples_and_reference_come_in_ros_axes_without_the_resets(tmp_path, gyronet):
    path = write_ulog(tmp_path / "flight.ulg", px4_topics())
    recording, truth = open_recording(path), RECORDING.truth[200::10]
    assert np.array_equal(recording.imu().stamps, RECORDING.imu.stamps)
    np.testing.assert_allclose(recording.imu().samples, RECORDING.imu.samples, atol=1e-6)
    assert np.array_equal(recording.reference().stamps, truth.stamps)
    np.testing.assert_allclose(recording.reference().positions, truth.positions, atol=1e-5)
    assert angle_between(recording.reference().quaternions, truth.quaternions).max() < 1e-3
    assert "z up" in gyronet("inspect", path)


def test_a_log_cut_short_keeps_its_samples_and_one_without_an_imu_is_named(tmp_path):
    topics = px4_topics()
    path = write_ulog(tmp_path / "flight.ulg", topics)
    path.write_bytes(path.read_bytes()[:40_000])
    assert len(open_recording(path).imu()) > 1000
    assert open_recording(path).reference() is None
    del topics["sensor_combined"]
    with pytest.raises(RecordingError, match="holds no sensor_combined"):
        open_recording(write_ulog(path, topics))
    path.write_text("time,gx,gy,gz,ax,ay,az")
    with pytest.raises(RecordingError, match="no ULog file"):
        open_recording(path)
