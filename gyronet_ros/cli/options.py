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
    help="Poses, positions or wheel speeds: a topic, a TF pair as PARENT:CHILD, or a file; "
    "once, or once for each recording",
)
aid_mountings_option = click.option(
    "--aid-mounting",
    "aid_mountings",
    multiple=True,
    metavar="POSE",
    help="Each aid's pose in the IMU's frame, as 'x y z roll pitch yaw'; else from the bag's TF",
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
        each = one_for_each(references, len(recordings), "--reference", "recording")
        return (
            load_referenced(recording, reference, self)
            for recording, reference in zip(recordings, each, strict=True)
        )


def one_for_each(values: Sequence[str], count: int, option: str, thing: str) -> Sequence[str]:
    """An option that is left out, given once for all, or given once for each."""
    if len(values) not in (0, 1, count) or (values and not count):
        raise SettingError(f"give {option} once, or {count} times: once for each {thing}")
    return values if len(values) > 1 else [next(iter(values), "")] * count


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
