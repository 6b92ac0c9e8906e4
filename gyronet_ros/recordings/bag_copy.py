"""Carrying a bag's other topics over into a new ROS 2 bag, as they are."""

import logging
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

from rosbags import rosbag1, rosbag2
from rosbags.convert.converter import create_connections_converters
from rosbags.interfaces import Connection, ConnectionExtRosbag2, MessageDefinitionFormat
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore

from gyronet_ros.recordings.bag_storage import Reader, definition_rows, standard_types

logger = logging.getLogger(__name__)

NO_HASH = "RIHS01_" + "0" * 64  # Stands in until `finish`: rosbags writes no topic without one.

Routes = dict[int, tuple[Connection, Callable[[bytes], Any]]]  # By the input's connection.


class TopicCopier:
    def __init__(self, writer: rosbag2.Writer) -> None:
        self._writer = writer
        self._routes: Routes = {}
        self._undefined: set[str] = set()
        self._definitions: dict[str, dict[str, str]] = {}

    def begin(self, reader: Reader, skipped: str | None) -> None:
        """For each of the bag's files in turn."""
        links = [link for link in reader.connections if link.topic != skipped]
        if isinstance(reader, rosbag1.Reader):
            self._routes = self._converted(links)
        else:
            self._routes = {link.id: (self._target(link), memoryview) for link in links}
            self._definitions |= {row["name"]: row for row in definition_rows(reader)}

    def copy(self, link: Connection, arrival: int, data: bytes) -> None:
        if link.id in self._routes:
            target, convert = self._routes[link.id]
            self._writer.write(target, arrival, convert(data))

    def finish(self, bag: Path) -> None:
        """On the closed bag: what the input didn't say of a type, the copy doesn't say either."""
        metadata = bag / "metadata.yaml"
        metadata.write_bytes(metadata.read_bytes().replace(NO_HASH.encode(), b"''"))
        with closing(sqlite3.connect(bag / f"{bag.name}.db3")) as database, database:
            database.executemany(
                "DELETE FROM message_definitions WHERE topic_type = ?", zip(self._undefined)
            )
            database.executemany(
                "INSERT INTO message_definitions SELECT NULL, :name, :encoding, :msgdef, :digest "
                "WHERE :name NOT IN (SELECT topic_type FROM message_definitions)",
                self._definitions.values(),
            )
            for table in ("topics", "message_definitions"):
                database.execute(
                    f"UPDATE {table} SET type_description_hash='' WHERE type_description_hash=?",
                    [NO_HASH],
                )
            database.execute(
                "UPDATE metadata SET metadata = replace(metadata, ?, ?)", [NO_HASH, "''"]
            )

    def _target(self, link: Connection) -> Connection:
        for known in self._writer.connections:
            if (known.topic, known.msgtype) == (link.topic, link.msgtype):
                return known
        definition, types = link.msgdef.data, standard_types()
        if link.msgdef.format is MessageDefinitionFormat.NONE:
            # Bags from before Iron hold none, and readers expect all or none of the standard ones.
            standard = link.msgtype in types.fielddefs
            if standard and link.digest in ("", types.hash_rihs01(link.msgtype)):
                definition, _ = types.generate_msgdef(link.msgtype, ros_version=2)
            else:
                self._undefined.add(link.msgtype)
        details = cast(ConnectionExtRosbag2, link.ext)
        return self._writer.add_connection(
            link.topic,
            link.msgtype,
            msgdef=definition,
            rihs01=link.digest or NO_HASH,
            serialization_format=details.serialization_format,
            offered_qos_profiles=details.offered_qos_profiles,
        )

    def _converted(self, links: list[Connection]) -> Routes:
        """Standard types from ROS 1 get their ROS 2 form: CameraInfo's fields were renamed."""
        routes: Routes = {}
        ros2_types = get_typestore(Stores.ROS2_HUMBLE)
        for link in links:
            # Each on its own, since two topics may define one type differently.
            source: Any = SimpleNamespace(is2=False, typestore=get_typestore(Stores.EMPTY))
            try:
                source.typestore.register(get_types_from_msg(link.msgdef.data, link.msgtype))
                targets, converters = create_connections_converters(
                    [link], ros2_types, source, self._writer
                )
            except (TypesysError, KeyError):
                logger.warning("left out %s: ROS 2 can't take its type's definition", link.topic)
            else:
                routes[link.id] = targets[link.id, link.owner], converters[link.msgtype]
        return routes
