"""The command that made a model, for its card."""

import shlex
from collections.abc import Iterable
from pathlib import Path


def names(paths: Iterable[str], option: str = "") -> list[str]:
    """Without their folders: a card is passed on with the model, and shouldn't tell of a disk."""
    short = [Path(path).resolve().name if Path(path).exists() else path for path in paths]
    return [word for name in short for word in (option, name)] if option else short


def command_line(words: list[str]) -> str:
    return shlex.join(["gyronet", *words, "-o", "MODEL"])
