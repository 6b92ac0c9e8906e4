"""A TorchScript file that upstream TLIO exported, with its parameters beside it."""

from pathlib import Path

from gyronet_ros.errors import ModelError
from gyronet_ros.models.store import CARD_ERRORS, read_json, within_limit

PARAMETERS = "parameters.json"


def is_export(path: Path) -> bool:
    return path.is_file() or (path / PARAMETERS).is_file()


def export_files(path: Path) -> list[Path]:
    """The parameters, then each file that may be the network."""
    if path.is_file():
        return [path.with_name(PARAMETERS), path]
    return [path / PARAMETERS, *sorted(path.glob("*.pt"))]


def open_export(path: Path) -> tuple[Path, float, float, float]:
    """The network, its rate in Hz, and the seconds of its window and of the past before that."""
    parameters, *files = export_files(path)
    files = [file for file in files if "checkpoint" not in file.name] or files
    if len(files) != 1:
        names = ", ".join(file.name for file in files) or "none"
        raise ModelError(f"name TLIO's TorchScript file in {path}; its .pt files are: {names}")
    try:
        values = read_json(parameters)
        rate, window, past = (float(values[x]) for x in ("imu_freq", "window_time", "past_time"))
    except CARD_ERRORS as error:
        raise ModelError(
            f"{path} is no model folder, and as a file from TLIO it needs a {PARAMETERS} "
            f"beside it with imu_freq, window_time and past_time: {error}"
        ) from error
    return within_limit(files[0]), rate, window, past
