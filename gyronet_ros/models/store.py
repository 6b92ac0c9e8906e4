"""Model folders, each with any of the `PARTS`. See docs/formats.md."""

import hashlib
import json
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from gyronet_ros.errors import ModelError
from gyronet_ros.files import MAX_TEXT_BYTES, check_replaceable, real, replacing, shipped

FORMAT_VERSION = 4
GYRO, DISPLACEMENT, ROLLING, VEHICLE = PARTS = "gyro", "displacement", "rolling", "vehicle"
CARD, WEIGHTS, TORCHSCRIPT = "card.json", "weights.npz", "network.pt"
FILES = (CARD, WEIGHTS, TORCHSCRIPT)
MAX_FILE_BYTES = 256 * 2**20
CARD_ERRORS = (OSError, ValueError, KeyError, TypeError, OverflowError, RecursionError)


@dataclass(frozen=True)
class ModelPart:
    folder: Path
    card: dict[str, Any]

    def damaged(self, cause: str) -> ModelError:
        return ModelError(f"the model in {self.folder} is damaged: {cause}")

    def verified(self, name: str) -> Path:
        """One of the part's files, once it is known to be the one that the card describes."""
        path = self.folder / name
        if not path.is_file():
            raise self.damaged(f"{name} is missing")
        if _digest(within_limit(path)) != self.card["sha256"].get(name):
            raise self.damaged(f"{name} doesn't match the checksum in its card")
        return path

    def numbers(self, key: str, shape: tuple[int, ...], low: float, high: float) -> np.ndarray:
        """An entry of the card; dots in `key` lead into nested entries."""
        try:
            values = np.array(reduce(getitem, key.split("."), self.card), dtype=np.float64)
            if values.shape == shape and ((low <= values) & (values <= high)).all():
                return values
        except CARD_ERRORS:
            pass
        raise self.damaged(f"its card has no valid {key}")

    def number(self, key: str, low: float, high: float) -> float:
        return float(self.numbers(key, (), low, high))

    def weights(self) -> dict[str, np.ndarray]:
        try:
            with np.load(self.verified(WEIGHTS), allow_pickle=False) as archive:
                if sum(entry.file_size for entry in archive.zip.infolist()) > MAX_FILE_BYTES:
                    raise ValueError(f"it unpacks to over {MAX_FILE_BYTES >> 20} MiB")
                weights = dict(archive)
            finite = all((np.abs(array) < 1e12).all() for array in weights.values())
        except (ValueError, TypeError, EOFError, MemoryError, BadZipFile, zlib.error) as error:
            raise self.damaged(f"{WEIGHTS}: {error}") from error
        if not finite:
            raise self.damaged(f"{WEIGHTS} holds numbers that no network has")
        return weights


def shipped_names(part: str) -> list[str]:
    return sorted({card.parents[1].name for card in shipped("models").glob(f"*/{part}/{CARD}")})


def model_folder(model: str, part: str) -> Path:
    """A shipped name wins over a folder of that name, since data sets are named alike."""
    if model in shipped_names("*"):
        return shipped("models") / model
    folder = Path(model).expanduser()
    if not model or not folder.exists():
        names = ", ".join(shipped_names(part))
        raise ModelError(f"no model {model!r}: give a model folder, or one of {names}")
    return folder


def has_part(model: str, part: str) -> bool:
    return (model_folder(model, part) / part).is_dir()


def open_part(model: str, part: str) -> ModelPart:
    folder = model_folder(model, part) / part
    if not folder.is_dir():
        names = ", ".join(shipped_names(part))
        raise ModelError(f"the model {model!r} has no {part} part; these have one: {names}")
    try:
        card = read_json(folder / CARD)
        if type(card["format_version"]) is not int or card["format_version"] < 1:
            raise ValueError("its format_version is not a whole number from 1 up")
        if not isinstance(card.get("adaptations", []), list):
            raise ValueError("its adaptations are not a list")
        if card["format_version"] > FORMAT_VERSION:
            raise ModelError(
                f"{folder} has format {card['format_version']}, and this release reads up to "
                f"{FORMAT_VERSION}; upgrade gyronet_ros"
            )
        card["sha256"] = dict(card["sha256"])
    except CARD_ERRORS as error:
        raise ModelError(f"the model is damaged: can't read {folder / CARD}: {error}") from error
    return ModelPart(folder, card)


def stored_part(folder: Path, part: str) -> ModelPart | None:
    """What an output folder already holds. Its name is never taken for a shipped model's."""
    return open_part(str(real(folder)), part) if real(folder / part / CARD).exists() else None


def store_part(
    folder: Path,
    card: Mapping[str, Any],
    weights: Mapping[str, Any],
    write_torchscript: Callable[[Path], object] | None,
) -> None:
    """Replace one part of a model, whole or not at all."""
    with replacing(folder, FILES) as draft:
        draft.mkdir()
        np.savez(draft / WEIGHTS, **weights)
        if write_torchscript:
            write_torchscript(draft / TORCHSCRIPT)
        digests = {path.name: _digest(path) for path in sorted(draft.iterdir())}
        content = {**card, "format_version": FORMAT_VERSION, "sha256": digests}
        (draft / CARD).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def check_storable(folder: Path) -> None:
    """Before the work, and not after it."""
    if real(folder).is_file() or real(folder.parent).is_file():
        raise ModelError(f"{folder.parent} is no folder that a model can be stored in")
    check_replaceable(folder, FILES)


def within_limit(path: Path, limit: int = MAX_FILE_BYTES) -> Path:
    if path.stat().st_size > limit:
        raise ModelError(f"{path} is over the limit of {limit >> 20} MiB")
    return path


def read_json(path: Path) -> Any:
    content = json.loads(within_limit(path, MAX_TEXT_BYTES).read_text(encoding="utf-8-sig"))
    json.dumps(content, indent=2)  # What is nested too deeply to be stored again fails now.
    return content


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
