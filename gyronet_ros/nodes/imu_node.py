"""What the three estimating nodes share: a checked IMU input, `~/reset`, and diagnostics."""

import time
from collections import deque
from collections.abc import Iterator
from statistics import median

import numpy as np
from sensor_msgs.msg import Imu
from std_srvs.srv import Trigger

from gyronet_ros.imu.recent_faults import REMEMBERED, RecentFaults
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.imu.stream import Accepted, StreamGuard
from gyronet_ros.nodes import wire
from gyronet_ros.nodes.health import Finding, Health, error, warning
from gyronet_ros.nodes.loop import waiting
from gyronet_ros.nodes.parameters import InputSettings
from gyronet_ros.nodes.runtime import INPUT, LoopNode
from gyronet_ros.nodes.source import Source

FIRST_SAMPLE_PATIENCE, SILENCE = 5.0, 1.0  # s
BACKLOG = 100  # samples handled before other callbacks get their turn
BUSY = 2e-4  # s: a callback that follows the last this closely has a queue behind it.


class ImuNode(LoopNode):
    gathering = 0.0  # s to let samples queue up: in a batch, with warm caches, they cost far less.
    follower: "ImuNode | None" = None

    def listen(self, topic: str, settings: InputSettings, in_memory: bool = False) -> None:
        """Call it last: samples start to queue. Or they come `in_memory`, through `follow`."""
        self._topic = self.resolve_topic_name(topic)
        self.guard = StreamGuard(settings)
        self._frame = settings.frame_id.encode()
        self._by_arrival = settings.stamp_source == "arrival"
        self.frame = self._frame
        self._health = Health(self)
        self._latencies: deque[float] = deque(maxlen=1000)
        self._heard_at = self._reported_at = time.perf_counter()
        self._received = self._reported = 0
        self._faults = RecentFaults(self.guard)
        self._source, self._rival_at = Source(), -REMEMBERED
        self._stamp = 0
        self._speed = 1.0  # A fast replay must not gather for longer in its own time.
        self.create_service(Trigger, "~/reset", self._on_reset)
        if not in_memory:
            self._input = self.create_subscription(Imu, topic, self._on_imu, INPUT, raw=True)

    def follow(self, leader: "ImuNode", accepted: Accepted) -> None:
        """Gets each valid sample of the node that it follows in this process, once that has
        passed it on."""
        self._heard_at = time.perf_counter()
        self._take(self._heard_at, accepted.stamp, leader.frame, accepted.sample, None)

    def catch_up(self) -> None:
        """What can wait until the last sample's outputs have gone."""
        if self.follower:
            self.follower.catch_up()

    def pass_on(self, accepted: Accepted) -> np.ndarray:
        """Gets every valid sample, and returns it for the follower. The payload holds all the
        numbers of its message."""
        return accepted.sample

    def estimate(self, accepted: Accepted) -> None:
        """Gets them too, unless the sensor is frozen, or their units or rate can't be right."""

    def findings(self) -> list[Finding]:
        return []

    def values(self) -> dict[str, object]:
        return {}

    def reset(self) -> None:
        self.guard.reset()

    def tick(self) -> None:
        now = time.perf_counter()
        findings = [*self._input_findings(now), *self.findings()]
        if not self._health.due(findings):
            return
        latencies = self._latencies or [0.0]
        values = {
            "rate_hz": f"{(self._received - self._reported) / (now - self._reported_at):.1f}",
            "latency_median_ms": f"{1e3 * median(latencies):.3f}",
            "latency_max_ms": f"{1e3 * max(latencies):.3f}",
            "received": self._received,
            "dropped": self.guard.dropped.total(),
            "missing": self.guard.plausibility.missing,
            "saturated": self.guard.plausibility.saturated,
            "gaps": self.guard.gaps,
            "restarts": self.guard.restarts,
        }
        self._health.report(findings, values | self.values())
        self._reported, self._reported_at = self._received, now
        self._latencies.clear()

    def finish(self) -> None:
        """A fast replay ends the launch while its last samples may still be queued."""
        for queued, _ in waiting(self._input, INPUT.depth):
            self._handle(queued)

    def _on_imu(self, data: bytes) -> None:
        behind, first = time.perf_counter() - self._heard_at < BUSY, self._stamp
        self._handle(data)
        if self.gathering and not behind:
            time.sleep(self.gathering / self._speed)
        # Under overload the executor's own queue of events would grow without bound.
        for queued, _ in waiting(self._input, BACKLOG) if behind or self.gathering else ():
            self._handle(queued)
        last, self._heard_at = self._heard_at, time.perf_counter()
        if self.gathering:
            self._speed = max(1.0, (self._stamp - first) / SECOND / (self._heard_at - last))

    def _handle(self, data: bytes) -> None:
        began, (stamp, frame, numbers) = time.perf_counter(), wire.read_imu(data)
        if self._by_arrival:
            stamp = self.get_clock().now().nanoseconds
        self._take(began, stamp, frame, wire.sample_of(numbers), numbers)
        self.catch_up()

    def _take(
        self, began: float, stamp: int, frame: bytes, sample: np.ndarray, payload: object
    ) -> None:
        self._received += 1
        if not self._source.admits(frame, stamp):
            self.guard.dropped["another frame_id"] += 1
            self._rival_at = began
            return
        self._stamp, self.frame = stamp, self._frame or frame
        for accepted in self.guard.push(stamp, sample, payload):
            passed_on = self.pass_on(accepted)
            self._latencies.append(time.perf_counter() - began)
            if self.follower:
                self.follower.follow(self, accepted._replace(sample=passed_on))
            if accepted.usable:
                self.estimate(accepted)

    def _input_findings(self, now: float) -> Iterator[Finding]:
        topic, silence = self._topic, now - self._heard_at
        if silence > (SILENCE if self._received else FIRST_SAMPLE_PATIENCE):
            topics = [
                name
                for name, types in self.get_topic_names_and_types()
                if "sensor_msgs/msg/Imu" in types and self.count_publishers(name)
            ]
            own = self.get_publisher_names_and_types_by_node(self.get_name(), self.get_namespace())
            others = ", ".join(sorted(set(topics) - {name for name, _ in own})) or "none"
            yield error(
                f"nothing on {topic} for {silence:.0f} s; Imu topics with a publisher: {others}"
            )
        elif not self._received:
            yield warning(f"waiting for {topic}" if silence > 2 * SILENCE else "")
        elif not self.frame:
            yield warning(f"frame_id is empty on {topic}; set gyro_node's frame_id parameter")
        yield error(self.guard.plausibility.problem)
        if now - self._rival_at < REMEMBERED:
            kept, other = (
                x.decode(errors="replace") for x in (self._source.frame, self._source.rival)
            )
            yield error(f"two IMUs share {topic}: frame_id {kept!r} is used, and {other!r} dropped")
        if self.guard.stuck:
            yield error(
                f"the stamps on {topic} are all zero or don't advance; fix the driver, or set "
                "gyro_node's stamp_source to arrival"
            )
        if faults := self._faults.at(now):
            yield warning(f"{topic}: {faults}")

    def _on_reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self.reset()
        response.success, response.message = True, "starts afresh from the next sample"
        return response
