"""What all nodes share: parameters from settings, a lean loop, and a clean exit."""

import gc
import logging
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import fields
from typing import Any

import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.exceptions import InvalidTopicNameException
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from rclpy.subscription import Subscription

from gyronet_ros.errors import SettingError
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
        logging.getLogger("gyronet_ros").addHandler(_ToRosLog(self))
        logging.getLogger("gyronet_ros").setLevel(logging.INFO)
        self.stopping = False
        self.loop = _executor(self.declare(LoopSettings))

    def tick(self) -> None:
        pass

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

    def run(self) -> None:
        self.loop.add_node(self)
        due = 0.0
        while not self.stopping:
            # Not spin(), which never returns on some builds of the events executor.
            self.loop.spin_once(timeout_sec=TICK)
            if (now := time.monotonic()) >= due:
                due = now + 0.9 * TICK
                self.tick()


def _executor(settings: LoopSettings) -> Any:
    if settings.executor == "auto":
        with suppress(ImportError):  # Humble has none.
            from rclpy.experimental import EventsExecutor

            return EventsExecutor()
    return SingleThreadedExecutor()


def waiting(subscription: Subscription, limit: int) -> Iterator[tuple[Any, Any]]:
    """The messages in a subscription's queue and their info, without the executor's round trip."""
    for _ in range(limit):
        with subscription.handle:
            taken = subscription.handle.take_message(subscription.msg_type, subscription.raw)
        if taken is None:
            return
        yield taken


def run_node(create: Callable[[], LoopNode]) -> None:
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise SettingError(f"can't start ROS: {error}") from error
    try:
        node = create()

        def stop(*_: object) -> None:
            node.stopping = True

        # A flag, since under `ros2 launch` one Ctrl-C arrives twice.
        signal.signal(signal.SIGINT, stop)
        signal.signal(signal.SIGTERM, stop)
        gc.collect()
        gc.freeze()  # A full collection of the imported modules would stall a sample by 50 ms.
        node.get_logger().info("ready")
        node.run()
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        node.destroy_node()
    except InvalidTopicNameException as error:
        raise SettingError(str(error)) from error
    finally:
        rclpy.try_shutdown()
