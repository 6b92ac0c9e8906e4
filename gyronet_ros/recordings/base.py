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
MAX_SAMPLES_IN_MEMORY = 30_000_000  # Eight hours at 1 kHz.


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

    def files(self) -> list[Path]:
        """The files and folders that belong to it, which no output may replace."""
        return [self.path]

    def reference(self) -> PoseSeries | None:
        return None

    def sign_problem(self, force_sign: float) -> str:
        """What its own orientations, if it has any, say against the accelerometer's sign."""
        return ""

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

    def expected_samples(self) -> int:
        """A lower bound that is known without reading the samples."""
        return 0

    def imu(self, limit: int | None = None) -> ImuSeries:
        """For commands that hold the whole recording in memory."""
        limit, expected, chunks = limit or MAX_SAMPLES_IN_MEMORY, self.expected_samples(), []
        for index, chunk in enumerate(self.chunks()):
            if max(expected, index * CHUNK + len(chunk)) > limit:
                raise RecordingError(
                    f"{self.path} is over the limit of {limit:,} samples; split it"
                )
            chunks.append(chunk)
        return ImuSeries.joined(chunks)


def _series(rows: Iterable[tuple[int, Sequence[float]]]) -> ImuSeries:
    listed = list(rows)
    return ImuSeries.of([stamp for stamp, _ in listed], [sample for _, sample in listed])
