"""TUM-VIE sequences: the unpacked `vi_gt_data` archive."""

from collections.abc import Iterator

from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.recordings.base import Recording
from gyronet_ros.recordings.table_times import timed_rows
from gyronet_ros.recordings.tables import Table
from gyronet_ros.recordings.text_files import TUM_POSE_COLUMNS, read_poses


class TumVieRecording(Recording):
    reference_is_aligned = False  # The poses are those of the marker body.

    def rows(self) -> Iterator[tuple[int, list[float]]]:
        return timed_rows(Table(self.path / "imu_data.txt", min_columns=7), [0], range(1, 7), "us")

    def reference(self) -> PoseSeries | None:
        path = self.path / "mocap_data.txt"
        return read_poses(path, TUM_POSE_COLUMNS, "us") if path.is_file() else None
