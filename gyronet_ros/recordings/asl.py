"""ASL folders, as EuRoC and TUM-VI ship them."""

import heapq
from collections.abc import Iterator
from pathlib import Path

from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.imu.stream import Units
from gyronet_ros.recordings.base import Frame, Recording
from gyronet_ros.recordings.images import read_frame
from gyronet_ros.recordings.imu_table import ImuTable
from gyronet_ros.recordings.text_files import ASL_POSE_COLUMNS, read_attitudes, read_poses

# OpenVINS' recomputed ground truth comes first: it exists only where EuRoC's own is poor.
REFERENCE_FOLDERS = ("state_groundtruth_openvins0", "state_groundtruth_estimate0", "mocap0")


class AslRecording(Recording):
    imu_frame = "imu0"

    def __init__(self, sensors: Path, units: Units | None = None) -> None:
        folder = sensors.resolve()
        super().__init__(sensors, folder.parent.name if folder.name == "mav0" else folder.name)
        self._table = ImuTable(sensors / "imu0" / "data.csv", units, time_unit="ns")

    def rows(self) -> Iterator[tuple[int, list[float]]]:
        return self._table.rows()

    def expected_samples(self) -> int:
        return self._table.expected_samples()

    def reference(self) -> PoseSeries | None:
        for folder in REFERENCE_FOLDERS:
            if (path := self.path / folder / "data.csv").is_file():
                return read_poses(path, ASL_POSE_COLUMNS, "ns")
        attitudes = self.path / "attitude0" / "data.csv"
        return read_attitudes(attitudes) if attitudes.is_file() else None

    def camera_topics(self) -> list[str]:
        return [_topic(folder) for folder in self._cameras()]

    def frames(self) -> Iterator[Frame]:
        listings = (
            sorted((int(path.stem), camera, path) for path in camera.glob("data/[0-9]*.png"))
            for camera in self._cameras()
        )
        for stamp, camera, path in heapq.merge(*listings):
            yield read_frame(path, _topic(camera), stamp, camera.name)

    def _cameras(self) -> list[Path]:
        return sorted(images.parent for images in self.path.glob("cam[0-9]/data"))


def _topic(camera: Path) -> str:
    return f"{camera.name}/image_raw"
