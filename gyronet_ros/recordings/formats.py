"""Telling a recording's format from its path."""

from pathlib import Path

from gyronet_ros.errors import RecordingError
from gyronet_ros.imu.stream import Units
from gyronet_ros.recordings.asl import AslRecording
from gyronet_ros.recordings.bag_storage import storage_files
from gyronet_ros.recordings.bags import BagRecording
from gyronet_ros.recordings.base import Recording
from gyronet_ros.recordings.imu_table import ImuTable
from gyronet_ros.recordings.oxiod import OxiodRecording, is_oxiod
from gyronet_ros.recordings.px4 import Px4Recording
from gyronet_ros.recordings.simulated import PREFIX, SimulatedRecording
from gyronet_ros.recordings.tlio import RESAMPLED, TlioRecording
from gyronet_ros.recordings.tumvie import TumVieRecording


def open_recording(
    source: str | Path,
    topic: str | None = None,
    stamp_source: str = "header",
    units: Units | None = None,
) -> Recording:
    """`topic` picks the IMU in a bag that has several. A table that states its units gives its rows
    in `units`, and any other recording as they were recorded."""
    if str(source).startswith(PREFIX):
        return SimulatedRecording(str(source))
    path = Path(source).expanduser()
    if not path.exists():
        raise RecordingError(f"{path} doesn't exist")
    if path.is_file():
        if path.suffix.lower() in (".bag", ".db3", ".mcap"):
            return BagRecording(path, topic, stamp_source)
        if path.suffix.lower() == ".ulg":
            return Px4Recording(path)
        if path.name == "imu_data.txt":
            return TumVieRecording(path.parent, path.resolve().parent.name)
        return (
            OxiodRecording(path)
            if is_oxiod(path)
            else ImuTable(path, units, stamp_source == "arrival")
        )
    for sensors in (path / "mav0", path):
        if (sensors / "imu0" / "data.csv").is_file():
            return AslRecording(sensors, units)
    if (path / "imu_data.txt").is_file():
        return TumVieRecording(path, path.resolve().name)
    if (path / RESAMPLED).is_file():
        return TlioRecording(path, path.resolve().name)
    if (path / "metadata.yaml").is_file() or storage_files(path):
        return BagRecording(path, topic, stamp_source)
    if any(path.glob("*.zstd")):
        raise RecordingError(
            f"{path} is a compressed bag without metadata.yaml; run `unzstd` in it"
        )
    if len(bags := list(path.glob("*.bag"))) == 1:
        return BagRecording(bags[0], topic, stamp_source)
    content = ", ".join(sorted(child.name for child in path.iterdir())[:12])
    raise RecordingError(
        f"{path} is not one ASL, TUM-VIE or TLIO sequence, nor one bag. "
        f"It holds: {content or 'nothing'}"
    )
