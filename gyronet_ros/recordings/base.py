"""What every recording format offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from gyronet_ros.errors import RecordingError
from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.imu.samples import ImuSeries

CHUNK = 2048  # samples


class Frame(NamedTuple):
    """One camera image, with the fields of sensor_msgs/Image."""

    topic: str
    stamp: int
    frame_id: str
    height: int
    width: int
    encoding: str
    is_bigendian: int
    step: int
    data: bytes


class Recording(ABC):
    imu_frame = "imu"
    reference_is_aligned = True  # Whether the reference is already on the IMU's clock and axes.

    def __init__(self, path: Path, name: str) -> None:
        self.path = path
        self.name = name

    @abstractmethod
    def rows(self) -> Iterator[tuple[int, Sequence[float]]]:
        """Each stamp and sample as recorded, faults included, read as they are asked for."""

    def reference(self) -> PoseSeries | None:
        return None

    def camera_topics(self) -> list[str]:
        return []

    def frames(self) -> Iterator[Frame]:
        """The images of all cameras in time order, one in memory at a time."""
        return iter(())

    def chunks(self) -> Iterator[ImuSeries]:
        rows = self.rows()
        chunk = _series(islice(rows, CHUNK))
        if not len(chunk):
            raise RecordingError(f"{self.path} holds no IMU samples")
        while len(chunk):
            yield chunk
            chunk = _series(islice(rows, CHUNK))

    def imu(self) -> ImuSeries:
        return ImuSeries.joined(self.chunks())


def _series(rows: Iterable[tuple[int, Sequence[float]]]) -> ImuSeries:
    listed = list(rows)
    return ImuSeries.of([stamp for stamp, _ in listed], [sample for _, sample in listed])
