"""`ekf_node`'s aid topics: their types, their frames on the vehicle, and their readings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

from rclpy.node import Node
from rclpy.serialization import deserialize_message

from gyronet_ros.ekf.aid_messages import AID_TYPE_NAMES, AID_TYPES, AidDecoder
from gyronet_ros.ekf.aiding import update_of
from gyronet_ros.ekf.geodesy import LocalPlane
from gyronet_ros.ekf.reading import AidSource, Reading
from gyronet_ros.imu.mounting import Mounting
from gyronet_ros.imu.static_frames import StaticFrames
from gyronet_ros.nodes import wire
from gyronet_ros.nodes.parameters import AidSettings
from gyronet_ros.nodes.runtime import INPUT


def message_class(name: str) -> Any:
    package, _, kind = name.split("/")
    return getattr(import_module(f"{package}.msg"), kind)


@dataclass
class AidInput:
    topic: str
    pose_in_base: Mounting | None  # As the user gives it.
    decoder: AidDecoder | None = None
    frames: tuple[str, str] | None = None
    last_update: int | None = None
    problem: str = ""


class AidInputs:
    def __init__(
        self, node: Node, settings: AidSettings, on_reading: Callable[[int, Reading], None]
    ) -> None:
        self._node, self._map_frame, self._on_reading = node, settings.map_frame, on_reading
        self.plane = LocalPlane(settings.datum)
        self.inputs = [
            AidInput(node.resolve_topic_name(name), Mounting.parse(pose) if pose else None)
            for name, pose in settings.each()
        ]

    def discover(self) -> None:
        """Subscribe to each topic once its publisher has shown its type."""
        for index, each in enumerate(self.inputs):
            if each.decoder:
                continue
            kinds = {x.topic_type for x in self._node.get_publishers_info_by_topic(each.topic)}
            if usable := sorted(kinds & set(AID_TYPES)):
                kind, each.problem = message_class(usable[0]), ""
                each.decoder = AidDecoder(usable[0], self.plane)
                on_message = partial(self._on_message, index, kind)
                self._node.create_subscription(kind, each.topic, on_message, INPUT, raw=True)
            elif kinds:
                each.problem = f"{each.topic} is a {min(kinds)}; an aid is one of {AID_TYPE_NAMES}"

    def source(
        self, index: int, imu_frame: str, base: tuple[str, Mounting], tree: StaticFrames
    ) -> AidSource:
        """`base` is `base_frame`, and the IMU's pose in it."""
        each, (base_frame, imu_in_base) = self.inputs[index], base
        fixed, own = each.frames or ("", "")
        if each.pose_in_base:
            mounting: Mounting | None = imu_in_base.then(each.pose_in_base.inverse())
        elif base_frame and (in_base := tree.pose(own or base_frame, base_frame)):
            mounting = imu_in_base.then(in_base.inverse())
        else:
            mounting = tree.pose(imu_frame, own)
        return AidSource(each.topic, mounting, fixed == self._map_frame)

    def _on_message(self, index: int, kind: type, data: bytes) -> None:
        each = self.inputs[index]
        update = update_of(wire.read_stamp(data))
        if update == each.last_update:  # Decoding costs more than fusing.
            return
        assert each.decoder
        message, each.last_update = deserialize_message(data, kind), update
        each.frames = each.decoder.frames(message)
        self._on_reading(index, each.decoder.reading(message))
