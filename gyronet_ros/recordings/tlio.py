"""Sequences in the layout of the TLIO data set."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from gyronet_ros.errors import RecordingError
from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.recordings.base import CHUNK, Recording

RESAMPLED = "imu0_resampled.npy"


class TlioRecording(Recording):
    """The calibrated 200 Hz samples, which the file holds in the world frame, back in the IMU's."""

    def rows(self) -> Iterator[tuple[int, list[float]]]:
        table = self._table()
        for start in range(0, len(table), CHUNK):
            block = np.array(table[start : start + CHUNK], dtype=np.float64)
            block = block[np.linalg.norm(block[:, 7:11], axis=1) > 0.5]
            if len(block):
                rotation_imu_world = Rotation.from_quat(block[:, 7:11]).inv()
                sensors = [rotation_imu_world.apply(block[:, at : at + 3]) for at in (1, 4)]
                yield from zip(_stamps(block).tolist(), np.hstack(sensors).tolist(), strict=True)

    def reference(self) -> PoseSeries:
        table = self._table()
        return PoseSeries.usable(_stamps(table), np.hstack([table[:, 11:14], table[:, 7:11]]))

    def _table(self) -> np.ndarray:
        path = self.path / RESAMPLED
        try:
            table: np.ndarray = np.load(path, mmap_mode="r", allow_pickle=False)
        except (ValueError, EOFError) as error:
            raise RecordingError(f"{path} is damaged: {error}") from error
        if table.ndim != 2 or table.shape[1] != 17:
            raise RecordingError(f"{path} has the shape {table.shape}, not N x 17")
        return table


def _stamps(table: np.ndarray) -> np.ndarray:
    return np.round(table[:, 0]).astype(np.int64) * 1000
