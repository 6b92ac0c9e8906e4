"""The EKF's place in the TF tree: it reads the mounting, and never gives a frame two parents."""

import time
from collections import deque
from contextlib import suppress
from functools import partial

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from rclpy.time import Time
from tf2_msgs.msg import TFMessage

from gyronet_ros.errors import SettingError
from gyronet_ros.imu.mounting import Mounting
from gyronet_ros.imu.static_frames import StaticFrames
from gyronet_ros.nodes import wire

DYNAMIC = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
STATIC = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
RIVAL_MEMORY = 5.0  # s


class TfLink:
    def __init__(
        self, node: Node, parent: str, child: str, publishes: bool, looks_up: bool
    ) -> None:
        self._child, self._frames = child, (parent.encode(), child.encode())
        self._publisher = node.create_publisher(TFMessage, "/tf", 100) if publishes else None
        self._sent: deque[bytes] = deque(maxlen=1000)
        self._rival, self._rival_until = "", 0.0
        self._buffer, self.static = None, StaticFrames()
        if looks_up:
            from tf2_ros import Buffer

            self._buffer = Buffer()
        self._node, self._listening = node, False
        node.create_subscription(
            TFMessage, "/tf_static", partial(self._on_tf, True), STATIC, raw=True
        )

    def tick(self) -> None:
        """Listen to /tf only once another node publishes it: hearing our own costs a callback."""
        own = sum(each.topic_name == "/tf" for each in self._node.publishers)
        if not self._listening and self._node.count_publishers("/tf") > own:
            self._listening, on_tf = True, partial(self._on_tf, False)
            self._node.create_subscription(TFMessage, "/tf", on_tf, DYNAMIC, raw=True)

    @property
    def conflict(self) -> str:
        if not self._publisher or time.monotonic() > self._rival_until:
            return ""
        return (
            f"TF is withheld: another node already gives {self._child} the parent {self._rival}; "
            "stop that one, or set publish_tf to false"
        )

    def publish(self, stamp: int, pose: bytes) -> None:
        heard = self._publisher and self._publisher.get_subscription_count()
        if self._publisher and heard and time.monotonic() > self._rival_until:
            self._sent.appendleft(wire.transform(stamp, self._frames, pose))
            self._publisher.publish(self._sent[0])

    def mounting(self, imu_frame: str) -> Mounting | None:
        """Once it is found, TF is no longer decoded for it."""
        if not self._buffer or not imu_frame:
            return None
        if not self._buffer.can_transform(self._child, imu_frame, Time()):
            return None
        found = self._buffer.lookup_transform(self._child, imu_frame, Time())
        with suppress(SettingError):  # The node goes on saying that it has none.
            mounting, self._buffer = Mounting.of(wire.pose_numbers(found.transform)), None
            return mounting
        return None

    def _on_tf(self, static: bool, data: bytes) -> None:
        if static:
            self.static.add(deserialize_message(data, TFMessage).transforms)
        if not self._buffer and self._frames[1] not in data:
            return
        if any(data.startswith(own[4:], 4) for own in self._sent):
            return
        for link in deserialize_message(data, TFMessage).transforms:
            if link.child_frame_id.lstrip("/") == self._child:
                self._rival = link.header.frame_id
                until = float("inf") if static else time.monotonic() + RIVAL_MEMORY
                self._rival_until = max(self._rival_until, until)
            if self._buffer:
                store = self._buffer.set_transform_static if static else self._buffer.set_transform
                store(link, "gyronet")
