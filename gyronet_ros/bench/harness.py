"""Real nodes in their own processes, on a private loopback domain, and a probe that talks to them.

The demo, the benchmarks and the tests run on it.
"""

import json
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.publisher import Publisher
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from rclpy.signals import SignalHandlerOptions
from rclpy.subscription import Subscription

from gyronet_ros.bench.offline import resident_mb
from gyronet_ros.errors import GyronetError
from gyronet_ros.imu.samples import ImuSeries
from gyronet_ros.nodes import wire
from gyronet_ros.nodes.loop import waiting

PATIENCE = 180.0  # s. The very first start compiles.
EVERYTHING = QoSProfile(depth=20_000, reliability=ReliabilityPolicy.BEST_EFFORT)


@dataclass
class Process:
    name: str
    popen: "subprocess.Popen[bytes]"
    log: Path

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def ready(self) -> bool:
        ended = self.popen.poll() is not None
        if "]: ready" in self.output():
            return True
        if ended:
            raise GyronetError(self.output().strip() or f"{self.name} ended at its start")
        return False

    def stop(self) -> int:
        """As by Ctrl-C; returns the exit status."""
        self.popen.send_signal(signal.SIGCONT)
        self.popen.send_signal(signal.SIGINT)
        try:
            return self.popen.wait(15)
        except subprocess.TimeoutExpired:
            self.popen.kill()
            return self.popen.wait()

    def cpu_seconds(self) -> float:
        threads = Path(f"/proc/{self.popen.pid}/task").glob("*/schedstat")
        return sum(int(each.read_text().split()[0]) for each in threads) / 1e9

    def resident_mb(self) -> float:
        return resident_mb(self.popen.pid)


@dataclass
class Recorder:
    subscription: Subscription
    data: list[bytes] = field(default_factory=list)
    published_at: list[int] = field(default_factory=list)  # ns, on the system's clock

    def messages(self) -> list[Any]:
        return [deserialize_message(data, self.subscription.msg_type) for data in self.data]

    def stamps(self) -> np.ndarray:
        return np.array([wire.read_stamp(data) for data in self.data], dtype=np.int64)

    def imu(self) -> ImuSeries:
        numbers = [wire.read_imu(data)[2] for data in self.data]
        return ImuSeries.of(self.stamps(), [each[wire.GYRO] + each[wire.ACCEL] for each in numbers])

    def poses(self) -> np.ndarray:
        return np.array([wire.pose_numbers(message.pose.pose) for message in self.messages()])


class Harness:
    def __init__(self) -> None:
        domain, self._claim = _claim_domain()
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
        if os.environ.get("ROS_DISTRO") == "humble":  # It has no discovery range yet.
            os.environ["ROS_LOCALHOST_ONLY"] = "1"
        self._logs = tempfile.TemporaryDirectory()
        self.environment = {
            **os.environ,
            "ROS_DOMAIN_ID": str(domain),
            "ROS_LOG_DIR": self._logs.name,
        }
        self._context = rclpy.Context()
        rclpy.init(
            args=[],
            context=self._context,
            domain_id=domain,
            signal_handler_options=SignalHandlerOptions.NO,
        )
        self.node = rclpy.create_node(
            "probe", context=self._context, start_parameter_services=False, enable_rosout=False
        )
        self._processes: list[Process] = []
        self._recorders: list[Recorder] = []

    def __enter__(self) -> "Harness":
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            process.popen.send_signal(signal.SIGINT)
        for process in self._processes:
            process.stop()
        self.node.destroy_node()
        self._context.try_shutdown()
        self._logs.cleanup()
        self._claim.close()

    def start(self, executable: str, parameters: Mapping[str, Any], *ros_args: str) -> Process:
        values = [
            f"{name}:={json.dumps(value, ensure_ascii=False)}" for name, value in parameters.items()
        ]
        arguments = ["--ros-args", *(word for value in values for word in ("-p", value)), *ros_args]
        return self.spawn(executable, [sys.executable, "-m", "gyronet_ros", executable, *arguments])

    def spawn(self, name: str, command: Sequence[str]) -> Process:
        log = Path(self._logs.name, f"{len(self._processes)}.log")
        with log.open("wb") as file:
            popen = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, env=self.environment
            )
        self._processes.append(Process(name, popen, log))
        return self._processes[-1]

    def wait_ready(self, *processes: Process) -> None:
        for process in processes:
            self.wait(process.ready, f"{process.name} to start")

    def record(self, kind: type, topic: str, qos: QoSProfile = EVERYTHING) -> Recorder:
        subscription = self.node.create_subscription(kind, topic, lambda _: None, qos, raw=True)
        self._recorders.append(Recorder(subscription))
        return self._recorders[-1]

    def connect(self, publisher: Publisher) -> None:
        """Wait until the probe's publisher is matched and every recorded topic has a publisher."""
        topics = [each.subscription.topic_name for each in self._recorders]
        self.wait(
            lambda: (
                bool(publisher.get_subscription_count())
                and all(map(self.node.count_publishers, topics))
            ),
            "discovery",
        )
        self.idle(1.0)  # The other side of each match can't be seen from here.

    def feed(self, publisher: Publisher, messages: Iterable[tuple[float, bytes]]) -> list[int]:
        """Publish each message that many seconds after the last; returns when each left, in ns."""
        sent_at, due = [], time.monotonic()
        for wait, data in messages:
            due = max(due + wait, time.monotonic() - 0.01)
            self.collect()
            time.sleep(max(0.0, due - time.monotonic()))
            sent_at.append(time.time_ns())
            publisher.publish(data)
        return sent_at

    def call(self, kind: Any, service: str, request: Any = None) -> Any:
        """From a node of its own: spinning the probe would take its recorders' messages."""
        caller = rclpy.create_node("caller", context=self._context)
        client, executor = (
            caller.create_client(kind, service),
            SingleThreadedExecutor(context=self._context),
        )
        self.wait(client.service_is_ready, service)
        answer = client.call_async(request or kind.Request())
        rclpy.spin_until_future_complete(caller, answer, executor, timeout_sec=PATIENCE)
        caller.destroy_node()
        return answer.result()

    def collect(self) -> None:
        for recorder in self._recorders:
            for data, info in waiting(recorder.subscription, 1000):
                recorder.data.append(data)
                recorder.published_at.append(info["source_timestamp"])

    def idle(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        self.wait(lambda: time.monotonic() >= deadline, "time to pass", seconds + 1.0)

    def drain(self, recorder: Recorder) -> None:
        """Wait until the recorder has been quiet for half a second."""
        count = -1
        while count != len(recorder.data):
            count = len(recorder.data)
            self.idle(0.5)

    def wait(self, condition: Callable[[], object], what: str, patience: float = PATIENCE) -> None:
        deadline = time.monotonic() + patience
        self.collect()
        while not condition():
            if time.monotonic() > deadline:
                said = " ".join(process.output()[-400:] for process in self._processes)
                raise GyronetError(f"gave up waiting for {what}. The nodes said: {said}")
            time.sleep(0.01)
            self.collect()


def _claim_domain() -> tuple[int, socket.socket]:
    """One that no other harness has. The claim is a name that ends with its process."""
    claim = socket.socket(socket.AF_UNIX)
    for domain in random.SystemRandom().sample(range(20, 100), 80):
        with suppress(OSError):
            claim.bind(f"\0gyronet-domain-{domain}")
            return domain, claim
    raise GyronetError("every private ROS domain is in use")
