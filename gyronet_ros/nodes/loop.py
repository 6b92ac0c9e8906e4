"""Running the callbacks of one process' nodes."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from rclpy.executors import SingleThreadedExecutor, TimeoutException
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.subscription import Subscription

from gyronet_ros.imu.samples import SECOND
from gyronet_ros.nodes.parameters import LoopSettings

CHORES = 0.1  # s between two turns of the services


def loop_for(nodes: Sequence[Node], settings: LoopSettings) -> Any:
    """Something with an executor's `spin_once`."""
    if settings.executor == "auto":
        with suppress(ImportError):  # Humble has none.
            from rclpy.experimental import EventsExecutor

            executor = EventsExecutor()
            for node in nodes:
                executor.add_node(node)
            return executor
    return SubscriptionLoop(nodes)


class SubscriptionLoop:
    """The single-threaded executor gathers every service and event anew for each message, which
    costs more than the estimators do. So this waits on the subscriptions alone."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes, self._executor, self._due = nodes, SingleThreadedExecutor(), 0.0
        self._subscriptions: list[Subscription] = []
        for node in nodes:
            self._executor.add_node(node)
        self._gather()

    def spin_once(self, timeout_sec: float) -> None:
        waits = self._waits
        waits.clear_entities()
        for subscription in self._subscriptions:
            waits.add_subscription(subscription.handle)
        waits.wait(round(min(timeout_sec, CHORES) * SECOND))
        ready = waits.get_ready_entities("subscription")
        for subscription in filter(None, map(self._by_pointer.get, ready)):
            for message, _ in waiting(subscription, 1):
                subscription.callback(message)
        if (now := time.monotonic()) >= self._due:
            self._due = now + CHORES
            self._do_chores()

    def _do_chores(self) -> None:
        # Bounded, since under overload a message is always ready.
        with suppress(TimeoutException):
            for _ in range(2 * len(self._subscriptions) + 8):
                handler = self._executor.wait_for_ready_callbacks(timeout_sec=0.0)[0]
                handler()
                handler.result()
        self._gather()

    def _gather(self) -> None:
        found = [each for node in self._nodes for each in node.subscriptions]
        if found != self._subscriptions or not found:
            self._subscriptions, self._by_pointer = found, {x.handle.pointer: x for x in found}
            context = self._executor.context.handle
            self._waits = rclpy_implementation.WaitSet(len(found), 1, 0, 0, 0, 0, context)


def waiting(subscription: Subscription, limit: int) -> Iterator[tuple[Any, Any]]:
    """The messages in a subscription's queue and their info, without the executor's round trip."""
    for _ in range(limit):
        with subscription.handle:
            taken = subscription.handle.take_message(subscription.msg_type, subscription.raw)
        if taken is None:
            return
        yield taken
