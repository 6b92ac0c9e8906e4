"""A node's status on /diagnostics, and the same findings in its log."""

import re
import time
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

PERIOD = 1.0  # s
LOG_AGAIN = 30.0  # s


class Finding(NamedTuple):
    level: bytes
    text: str


def notice(text: str) -> Finding:
    return Finding(DiagnosticStatus.OK, text)


def warning(text: str) -> Finding:
    return Finding(DiagnosticStatus.WARN, text)


def error(text: str) -> Finding:
    return Finding(DiagnosticStatus.ERROR, text)


class Health:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._published = (0.0, DiagnosticStatus.OK)
        self._logged: dict[str, float] = {}

    def due(self, findings: Iterable[Finding]) -> bool:
        """Once a period, and at once when things get worse."""
        at, level = self._published
        worse = any(each.level > level for each in findings if each.text)
        return worse or time.monotonic() - at >= PERIOD - 0.1

    def report(self, findings: Iterable[Finding], values: Mapping[str, object]) -> None:
        found, now = (
            sorted((each for each in findings if each.text), reverse=True),
            time.monotonic(),
        )
        status = DiagnosticStatus(
            level=found[0].level if found else DiagnosticStatus.OK,
            name=self._node.get_fully_qualified_name().lstrip("/"),
            message="; ".join(each.text for each in found) or "OK",
            hardware_id="gyronet",
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        self._logged = {kind: at for kind, at in self._logged.items() if now - at < LOG_AGAIN}
        for level, text in found:
            kind = re.sub(r"[\d.]+", "", text)  # A count that grows is still the same finding.
            if level == DiagnosticStatus.OK and kind in self._logged:
                self._logged[kind] = now  # Good news is told once.
            elif kind not in self._logged:
                self._logged[kind] = now
                if level == DiagnosticStatus.ERROR:
                    self._node.get_logger().error(text)
                elif level == DiagnosticStatus.WARN:
                    self._node.get_logger().warning(text)
                else:
                    self._node.get_logger().info(text)
        # Last, so that whoever sees a status finds its line in the log.
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)
        self._published = now, status.level
