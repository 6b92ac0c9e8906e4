"""Where the shipped files are, and writing that loses no input and leaves no half result."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from gyronet_ros.errors import GyronetError, SettingError

MAX_TEXT_BYTES = 2**20  # of a config or a card


def shipped(folder: str) -> Path:
    """`models` or `config`, in a source checkout or under the install prefix."""
    package = Path(__file__).resolve().parent
    for root in (package.parent, *(prefix / "share" / "gyronet_ros" for prefix in package.parents)):
        if (root / "package.xml").is_file() and (root / folder).is_dir():
            return root / folder
    raise GyronetError(f"this installation has no {folder} folder; reinstall gyronet_ros")


def real(path: Path | str) -> Path:
    """The place that a path leads to once its folders exist. Checks and writes must both use it."""
    return Path(os.path.realpath(os.path.expanduser(path)))


@contextmanager
def replacing(path: Path, own_files: Iterable[str] = ()) -> Iterator[Path]:
    """Yield a scratch path, for a file or a folder, that becomes `path` if the block succeeds.

    A folder is replaced only while it holds nothing but `own_files`.
    """
    target = real(path)
    check_replaceable(target, own_files)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".gyronet.") as scratch:
            draft = Path(scratch, "new", target.name)
            draft.parent.mkdir()
            yield draft
            check_replaceable(target, own_files)
            _swap(draft, target, Path(scratch, "previous"))
    except OSError as error:
        raise GyronetError(f"{path} wasn't written: {error.strerror or error}") from error


def _swap(draft: Path, target: Path, previous: Path) -> None:
    try:
        if draft.is_dir() and target.is_dir():
            target.rename(previous)
        draft.replace(target)
    finally:
        if previous.exists() and not target.exists():
            previous.rename(target)


def check_replaceable(path: Path, own_files: Iterable[str] = ()) -> None:
    target = real(path)
    if target.is_dir():
        if strangers := {child.name for child in target.iterdir()} - set(own_files):
            raise SettingError(f"{path} is a folder that holds {min(strangers)}; choose another")
    elif target.exists() and not target.is_file():
        raise SettingError(f"{path} is a device or a pipe; name a file")


def refuse_overwriting(outputs: Iterable[Path | None], inputs: Iterable[Path | str | None]) -> None:
    """By the files' identity, since links and mounts give one file many names."""
    targets = [output for output in outputs if output]
    if len(set(map(real, targets))) < len(targets):
        raise SettingError(f"two outputs would both be {targets[-1]}; name them differently")
    at_stake = {identity: output for output in targets for identity in _identities(real(output))}
    for source in filter(None, inputs) if at_stake else ():
        for identity in _identities(real(source)) & at_stake.keys():
            raise SettingError(
                f"{at_stake[identity]} is part of the input {source}; choose another output"
            )


def _identities(path: Path) -> set[tuple[int, int]]:
    """Of the path and of all that can be reached below it, through links too."""
    found, waiting = set(), [path]
    while waiting:
        current = waiting.pop()
        if os.path.exists(current):
            status = current.stat()
            if (identity := (status.st_dev, status.st_ino)) not in found:
                found.add(identity)
                waiting += current.glob("*") if current.is_dir() else ()
    return found


def read_yaml(path: Path) -> Any:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise SettingError(f"{path} is over the limit of {MAX_TEXT_BYTES >> 20} MiB")
    try:
        # OpenCV's first line, as OpenVINS' files have it, is not valid YAML.
        text = path.read_text(encoding="utf-8-sig").replace("%YAML:1.0", "#", 1)
        return yaml.safe_load(text) or {}
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise SettingError(f"{path} is not valid YAML: {error}") from error
