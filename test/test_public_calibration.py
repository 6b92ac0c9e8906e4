"""`gyronet calibrate` and `tumvi_raw` on real uncalibrated IMUs."""

import numpy as np
import pytest
from support import on_clean
from test_public_data import aim_at, load, split

from gyronet_ros.errors import ModelError
from gyronet_ros.evaluation.attitude_metrics import aoe, rms
from gyronet_ros.gyro.series import clean_series
from gyronet_ros.models.gyro import load_gyro_model
from gyronet_ros.recordings.formats import open_recording


def mean_aoes(recordings, model):
    """Raw, on imu/clean, and on imu/attitude."""
    errors = []
    for recording in recordings:
        cleaned = clean_series(recording.imu, model)
        errors.append(
            [aoe(recording, x) for x in (recording.imu.gyro, cleaned.clean, cleaned.tracked)]
        )
    return np.mean(errors, axis=0)


def force_error(data, model):
    """On imu/clean, against the export that TUM-VI's makers have calibrated."""
    errors = []
    for room in split("tumvi_raw", "test", data):
        export = open_recording(data / "tumvi" / f"{room.name}_512_16").imu()
        _, own, theirs = np.intersect1d(room.imu.stamps, export.stamps, return_indices=True)
        assert len(own) > 20_000
        clean = on_clean(room.imu, model)[:, 3:]
        errors.append(rms(clean[own] - export.accel[theirs]))
    return np.mean(errors)


def test_three_rooms_with_no_reference_calibrate_both_sensors(data, gyronet, tmp_path):
    gyronet("calibrate", *sorted(data.glob("tumvi_raw/*room[135]")), "-o", tmp_path)
    model = load_gyro_model(str(tmp_path))
    assert force_error(data, model) <= 0.15
    aim_at(1.3, mean_aoes(split("tumvi_raw", "test", data), model)[1], reached=1.4)


@pytest.mark.parametrize("room", [1, 3, 5])
def test_one_room_without_a_pause_is_refused_with_advice(data, gyronet, tmp_path, room):
    with pytest.raises(ModelError, match=r"the gyro's bias only to .* lay the IMU down"):
        gyronet("calibrate", data / f"tumvi_raw/dataset-room{room}", "-o", tmp_path)


@pytest.mark.parametrize("phone", ["Nexus5", "iPhone4S", "iPhone5"])
@pytest.mark.slow
def test_a_phone_gets_better_for_another_person(data, gyronet, tmp_path, phone):
    gyronet("calibrate", *sorted(data.glob(f"tyrex/Guillaume_{phone}_*")), "-o", tmp_path)
    others = [load(str(path)) for path in sorted(data.glob(f"tyrex/Jakob_{phone}_*"))]
    model = load_gyro_model(str(tmp_path))
    raw = np.mean([aoe(each, each.imu.gyro) for each in others])
    clean = np.mean([aoe(each, on_clean(each.imu, model)[:, :3]) for each in others])
    assert clean < 0.5 * raw


def test_the_shipped_model_of_the_raw_imu(data):
    model = load_gyro_model("tumvi_raw")
    assert force_error(data, model) <= 0.15
    aim_at(1.02, mean_aoes(split("tumvi_raw", "test", data), model)[2], reached=1.22)
