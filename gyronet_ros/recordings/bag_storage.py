"""A bag's files, opened without parsing the definitions of types that we never decode."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import apsw
from rosbags import rosbag1, rosbag2
from rosbags.rosbag2 import storage_mcap
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from gyronet_ros.errors import RecordingError

TF = "tf2_msgs/msg/TFMessage"

Reader = rosbag1.Reader | rosbag2.Reader


def storage_files(folder: Path) -> list[Path]:
    return [*folder.glob("*.db3"), *folder.glob("*.mcap")]


@cache
def standard_types(ros1: bool = False) -> Typestore:
    """What we decode is laid out alike in every distribution."""
    types = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    if ros1:  # Its store lacks this one.
        types.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))
    return types


def decoded(reader: Reader, data: bytes, kind: str) -> Any:
    try:
        if isinstance(reader, rosbag2.Reader):
            return standard_types().deserialize_cdr(data, kind)
        return standard_types(ros1=True).deserialize_ros1(data, _ros2_name(kind))
    except Exception as error:  # Damage surfaces as the errors of struct, numpy and more.
        raise RecordingError(f"a {kind} in the bag is damaged ({error})") from error


def as_cdr(reader: Reader, data: bytes, kind: str) -> bytes:
    is_ros2 = isinstance(reader, rosbag2.Reader)
    return bytes(data if is_ros2 else standard_types().ros1_to_cdr(data, _ros2_name(kind)))


def _ros2_name(kind: str) -> str:
    return kind.replace("tf/msg/tfMessage", TF)


@contextmanager
def reading(file: Path) -> Iterator[Reader]:
    try:
        is_ros1 = file.is_file() and file.suffix.lower() == ".bag"
        reader = rosbag1.Reader(file) if is_ros1 else rosbag2.Reader(file)
        with _unknown_definitions_hidden():
            reader.open()
        try:
            yield reader
        finally:
            reader.close()
    except Exception as error:  # Damage surfaces as the errors of sqlite, struct, zstd and more.
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EFBIG, errno.EACCES):
            raise RecordingError(f"can't open or unpack {file}: {error}") from error
        raise RecordingError(
            f"{file} is damaged or cut short ({error}); try `ros2 bag reindex`, "
            "`mcap recover` or `rosbag reindex`"
        ) from error


def definition_rows(reader: rosbag2.Reader) -> list[dict[str, str]]:
    """All of an sqlite3 bag's definitions: a service's belongs to no topic's own type."""
    storages = getattr(reader.storage, "storages", [reader.storage])
    return [row for storage in storages for row in getattr(storage, "msgtypes", [])]


@contextmanager
def _unknown_definitions_hidden() -> Iterator[None]:
    """rosbag2 gives a definition that it can't find the encoding "unknown"; rosbags fails on it."""
    of_schema = storage_mcap.get_msgdef

    def of_known_schema(schema: Any) -> Any:
        return of_schema(schema if schema and schema.encoding.endswith(("msg", "idl")) else None)

    def hide_rows(database: apsw.Connection) -> None:
        database.execute(
            "CREATE TEMP VIEW message_definitions AS SELECT * FROM main.message_definitions "
            "WHERE encoding IN ('ros2msg', 'ros2idl')"
        )

    with (
        patch.object(storage_mcap, "get_msgdef", of_known_schema),
        patch.object(apsw, "connection_hooks", [hide_rows]),
    ):
        yield
