"""PX4's ULog files, in ROS' axes: forward, left, up on the body; east, north, up outside."""

import io
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from gyronet_ros.errors import RecordingError
from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.recordings.base import CHUNK, Recording

IMU, POSITION, ATTITUDE = "sensor_combined", "vehicle_local_position", "vehicle_attitude"
ROTATION_FRD_FLU = Rotation.from_quat([1.0, 0.0, 0.0, 0.0])
ROTATION_ENU_NED = Rotation.from_quat([1.0, 1.0, 0.0, 0.0])

Fields = dict[str, np.ndarray]


class Px4Recording(Recording):
    imu_frame = "base_link"  # PX4 has already turned the board's axes into the vehicle's.

    def __init__(self, path: Path) -> None:
        from pyulog import ULog

        super().__init__(path, path.stem)
        try:
            with path.open("rb") as file, redirect_stdout(io.StringIO()):
                log = ULog(file, [IMU, POSITION, ATTITUDE])
        except Exception as error:  # Its classes differ from release to release.
            raise RecordingError(f"{path} is no ULog file, or is damaged: {error}") from error
        self._topics: dict[str, Fields] = {x.name: x.data for x in log.data_list if not x.multi_id}
        if not {"gyro_rad[0]", "accelerometer_m_s2[0]"} <= self._topics.get(IMU, {}).keys():
            raise RecordingError(f"{path} holds no {IMU}; log with SDLOG_PROFILE's default set")

    def rows(self) -> Iterator[tuple[int, list[float]]]:
        for start in range(0, self.expected_samples(), CHUNK):
            imu = {
                name: values[start : start + CHUNK] for name, values in self._topics[IMU].items()
            }
            sensors = [_vector(imu, name, 3) for name in ("gyro_rad", "accelerometer_m_s2")]
            samples = np.hstack(sensors) * np.tile([1, -1, -1], 2)
            yield from zip(_stamps(imu).tolist(), samples.tolist(), strict=True)

    def expected_samples(self) -> int:
        return len(self._topics[IMU]["timestamp"])

    def reference(self) -> PoseSeries | None:
        """The vehicle's own estimate, wherever it calls its position valid."""
        try:
            local, attitudes = self._topics[POSITION], _attitudes(self._topics[ATTITUDE])
            positions, valid = _positions(local), (local["xy_valid"] & local["z_valid"]) > 0
        except KeyError:
            return None
        if len(attitudes) < 2:
            return None
        turned, known = attitudes.at(_stamps(local))
        rotations = ROTATION_ENU_NED * turned.rotations * ROTATION_FRD_FLU
        poses = np.hstack([ROTATION_ENU_NED.apply(positions), rotations.as_quat()])
        reference = PoseSeries.usable(turned.stamps[valid & known], poses[valid & known])
        return reference if len(reference) > 1 else None


def _positions(local: Fields) -> np.ndarray:
    """A reset of the estimator is no motion: what came before it is moved along."""
    positions = np.column_stack([local[axis] for axis in "xyz"]).astype(np.float64)
    for index in _resets(local, "xy_reset_counter"):
        positions[:index, :2] += local["delta_xy[0]"][index], local["delta_xy[1]"][index]
    for index in _resets(local, "z_reset_counter"):
        positions[:index, 2] += local["delta_z"][index]
    return positions


def _attitudes(attitude: Fields) -> PoseSeries:
    from transforms3d.quaternions import qmult  # On w x y z, as PX4 has them.

    quaternions = _vector(attitude, "q", 4)
    for index in _resets(attitude, "quat_reset_counter"):
        step = _vector(attitude, "delta_q_reset", 4)[index]
        quaternions[:index] = qmult(step, quaternions[:index].T).T
    poses = np.hstack([np.zeros((len(quaternions), 3)), np.roll(quaternions, -1, axis=1)])
    return PoseSeries.usable(_stamps(attitude), poses)


def _resets(fields: Fields, counter: str) -> np.ndarray:
    return np.flatnonzero(np.diff(fields.get(counter, [0]))) + 1


def _stamps(fields: Fields) -> np.ndarray:
    sampled = fields.get("timestamp_sample", fields["timestamp"])
    return np.where(sampled > 0, sampled, fields["timestamp"]).astype(np.int64) * 1000


def _vector(fields: Fields, name: str, size: int) -> np.ndarray:
    return np.column_stack([fields[f"{name}[{index}]"] for index in range(size)]).astype(np.float64)
