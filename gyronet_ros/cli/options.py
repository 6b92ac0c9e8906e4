"""Options that several commands share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import Any

import click

from gyronet_ros.errors import SettingError
from gyronet_ros.imu.stream import STAMP_SOURCES, Units
from gyronet_ros.recordings.base import Recording
from gyronet_ros.recordings.formats import open_recording
from gyronet_ros.recordings.referenced import Referenced, load_referenced
from gyronet_ros.settings import Settings, choice, default_of, plain

Command = Callable[..., None]
PATH = click.Path(path_type=Path)

references_option = click.option(
    "--reference",
    "references",
    multiple=True,
    metavar="TOPIC_OR_FILE",
    help="A pose topic, a TF pair as PARENT:CHILD, or a TUM file; once, or once for each recording",
)
data_option = click.option(
    "--data", type=PATH, envvar="GYRONET_DATA", help="The folder with the public data sets"
)


@dataclass(frozen=True)
class Input(Units):
    topic: str = plain("", "The IMU's topic, in a bag that has several")
    stamp_source: str = choice("header", STAMP_SOURCES, "arrival takes a bag's own time as stamp")

    def open(self, source: str) -> Recording:
        return open_recording(source, self.topic or None, self.stamp_source, self)

    def referenced(
        self, recordings: Sequence[Recording], references: Sequence[str]
    ) -> Iterator[Referenced]:
        """One in memory at a time."""
        count = len(recordings)
        if len(references) not in (0, 1, count):
            raise SettingError(f"give --reference once, or {count} times: once a recording")
        each = references if len(references) > 1 else [next(iter(references), "")] * count
        return (
            load_referenced(recording, reference, self)
            for recording, reference in zip(recordings, each, strict=True)
        )


def files_of(recordings: Iterable[Recording]) -> list[Path]:
    return [path for recording in recordings for path in recording.files()]


def settings_options(argument: str, kind: type[Settings]) -> Callable[[Command], Command]:
    """One option for each text field of `kind`; the command gets them as one object."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def collecting(**values: Any) -> None:
            own = {field.name: values.pop(field.name) for field in fields(kind)}
            command(**values, **{argument: kind(**own)})

        for field in reversed(fields(kind)):
            choices = field.metadata.get("choices")
            click.option(
                f"--{field.name.replace('_', '-')}",
                default=default_of(field),
                type=click.Choice(choices) if choices else str,
                help=field.metadata["meaning"],
            )(collecting)
        return collecting

    return decorate
