"""Where the shipped files are, and writing that never leaves half a result."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from gyronet_ros.errors import GyronetError, SettingError


def shipped(folder: str) -> Path:
    """`models` or `config`, in a source checkout or under the install prefix."""
    package = Path(__file__).resolve().parent
    for root in (package.parent, *(prefix / "share" / "gyronet_ros" for prefix in package.parents)):
        if (root / "package.xml").is_file() and (root / folder).is_dir():
            return root / folder
    raise GyronetError(f"this installation has no {folder} folder; reinstall gyronet_ros")


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a scratch path, for a file or a folder, that becomes `target` if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.") as scratch:
        draft, previous = Path(scratch, "new", target.name), Path(scratch, "previous")
        draft.parent.mkdir()
        yield draft
        try:
            if draft.is_dir() and target.is_dir():
                target.rename(previous)
            draft.replace(target)
        finally:
            if previous.exists() and not target.exists():
                previous.rename(target)


def refuse_overwriting(output: Path, inputs: Iterable[Path]) -> None:
    for source in inputs:
        if output.exists() and output.resolve().is_relative_to(source.resolve()):
            raise SettingError(f"{output} is part of the input {source}; choose another output")


def read_yaml(path: Path) -> Any:
    try:
        # OpenCV's first line, as OpenVINS' files have it, is not valid YAML.
        text = path.read_text(encoding="utf-8-sig").replace("%YAML:1.0", "#", 1)
        return yaml.safe_load(text) or {}
    except (yaml.YAMLError, UnicodeDecodeError) as error:
        raise SettingError(f"{path} is not valid YAML: {error}") from error
