"""What all nodes share: parameters from settings, periodic work, and a clean exit."""

import gc
import logging
import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any

import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions

from gyronet_ros.errors import SettingError
from gyronet_ros.nodes.loop import loop_for
from gyronet_ros.nodes.parameters import LoopSettings
from gyronet_ros.settings import SomeSettings, default_of, described

TICK = 0.2  # s
# Best effort hears every publisher, and reliable serves every subscriber. The depth is the bound
# on each queue: beyond it, the oldest samples are lost. It is filled by a thread of this process,
# so it holds nothing while the whole process is stopped: see docs/nodes.md.
INPUT = QoSProfile(depth=2000, reliability=ReliabilityPolicy.BEST_EFFORT)
OUTPUT = QoSProfile(depth=200, reliability=ReliabilityPolicy.RELIABLE)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class _ToRosLog(logging.Handler):
    def __init__(self, node: Node) -> None:
        super().__init__()
        self._logger = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            self._logger.warning(record.getMessage())
        else:
            self._logger.info(record.getMessage())


class LoopNode(Node):
    """Periodic work goes in `tick`, on the wall clock, so that a paused /clock stops none of it."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        if not (logger := logging.getLogger("gyronet_ros")).handlers:  # The first node's.
            logger.addHandler(_ToRosLog(self))
            logger.setLevel(logging.INFO)
        self.stopping = False
        self.loop_settings = self.declare(LoopSettings)

    def tick(self) -> None:
        pass

    def finish(self) -> None:
        """Once it has been told to stop."""

    def declare(self, kind: type[SomeSettings], **defaults: Any) -> SomeSettings:
        """One read-only parameter for each of the settings."""
        values = {}
        for field in fields(kind):
            default = defaults.get(field.name, default_of(field))
            # Dynamic, so that 2 may stand for 2.0; the settings check the type themselves.
            descriptor = ParameterDescriptor(
                description=described(field), read_only=True, dynamic_typing=True
            )
            value = self.declare_parameter(field.name, default, descriptor).value
            if isinstance(default, str) and isinstance(value, list):  # Of topics, or of mountings.
                value = ";".join(value) if all(isinstance(x, str) for x in value) else value
            values[field.name] = list(value) if hasattr(value, "typecode") else value
        return kind(**values)

    def run(self, nodes: Sequence["LoopNode"]) -> None:
        """All of the process' nodes, until this one is stopped."""
        loop, due = loop_for(nodes, self.loop_settings), dict.fromkeys(nodes, 0.0)
        while not self.stopping:
            # Not spin(), which never returns on some builds of the events executor.
            loop.spin_once(timeout_sec=TICK / len(nodes))
            node = min(due, key=due.__getitem__)  # One at a time, to hold up no sample for long.
            if (now := time.monotonic()) >= due[node]:
                due[node] = now + 0.9 * TICK
                node.tick()
        self.finish()


def run_nodes(create: Callable[[], Sequence[LoopNode]]) -> None:
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise SettingError(f"can't start ROS: {error}") from error
    try:
        nodes = create()

        def stop(*_: object) -> None:
            nodes[0].stopping = True

        # A flag, since under `ros2 launch` one Ctrl-C arrives twice.
        signal.signal(signal.SIGINT, stop)
        signal.signal(signal.SIGTERM, stop)
        gc.collect()
        gc.freeze()  # A full collection of the imported modules would stall a sample by 50 ms.
        for node in nodes:
            node.get_logger().info("ready")
        nodes[0].run(nodes)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        for node in nodes:
            node.destroy_node()
    except InvalidTopicNameException as error:
        raise SettingError(str(error)) from error
    finally:
        rclpy.try_shutdown()
