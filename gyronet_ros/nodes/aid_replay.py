"""The aids that `replay_node` plays: a bag's own topics, or tables."""

import heapq
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from tf2_msgs.msg import TFMessage

from gyronet_ros.ekf.aid_messages import AID_TYPES
from gyronet_ros.ekf.geodesy import LocalPlane
from gyronet_ros.ekf.reading import UNKNOWN_VARIANCE, Kind, Reading
from gyronet_ros.nodes import wire
from gyronet_ros.nodes.aid_inputs import message_class
from gyronet_ros.nodes.aid_names import listed, replayed_topics
from gyronet_ros.nodes.runtime import OUTPUT
from gyronet_ros.recordings.aids import bag_of, is_file, read_aid
from gyronet_ros.recordings.bags import BagRecording
from gyronet_ros.recordings.base import Recording

Message = tuple[int, Any, bytes]  # Its stamp, its publisher, and its bytes.
_STATIC = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class AidReplay:
    def __init__(self, node: Node, recording: Recording, aids: str) -> None:
        self._tables: list[tuple[Any, str, list[Reading]]] = []
        self._topics: list[tuple[Any, str, BagRecording]] = []
        plane = LocalPlane()
        for name, topic in zip(listed(aids), replayed_topics(aids), strict=True):
            if is_file(name):
                publisher = node.create_publisher(PoseWithCovarianceStamped, topic, OUTPUT)
                self._tables.append((publisher, topic, read_aid(Path(name).expanduser(), plane)))
            else:
                bag = bag_of(recording, name)
                stored = bag.choose(name, AID_TYPES, "aids")
                publisher = node.create_publisher(message_class(bag.types[stored]), topic, OUTPUT)
                self._topics.append((publisher, stored, bag))
        if self._topics:  # For their lever arms.
            static = node.create_publisher(TFMessage, "/tf_static", _STATIC)
            for data in bag.serialized(bag.static_topics()):
                static.publish(data)

    def messages(self) -> Iterator[Message]:
        each = [*(_of_table(*x) for x in self._tables), *(_of_topic(*x) for x in self._topics)]
        return heapq.merge(*each, key=lambda message: message[0])


def _of_topic(publisher: Any, topic: str, bag: BagRecording) -> Iterator[Message]:
    return ((wire.read_stamp(data), publisher, data) for data in bag.serialized([topic]))


def _of_table(publisher: Any, frame: str, readings: list[Reading]) -> Iterator[Message]:
    for stamp, kind, values, _ in readings:
        numbers = np.zeros(7 + 36)
        numbers[: len(values)] = values
        if kind is Kind.POSITION:
            numbers[6], numbers[7 + 21 :: 7] = 1.0, UNKNOWN_VARIANCE
        if 0 <= stamp < wire.LAST_STAMP:
            yield stamp, publisher, wire.stamped(stamp, (frame.encode(),), numbers.tobytes())
