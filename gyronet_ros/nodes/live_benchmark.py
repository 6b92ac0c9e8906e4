"""The nodes over real DDS, each beside the plain relay in the same run."""

import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu

from gyronet_ros.evaluation.speed import endless_flight
from gyronet_ros.evaluation.tables import Cell, Table
from gyronet_ros.nodes import wire
from gyronet_ros.nodes.harness import Harness
from gyronet_ros.nodes.runtime import OUTPUT

LEAD_IN = 4.0  # s that aren't measured
STACK = ("gyro_node", "displacement_node", "ekf_node")
COLUMNS = [
    "CPU, %",
    "ratio",
    "median, ms",
    "ratio",
    "p99, ms",
    "ratio",
    "max, ms",
    "lost",
    "MB",
    "ready, s",
]


@dataclass(frozen=True)
class Case:
    nodes: tuple[str, ...]  # None of them: the relay.
    rate: float = 200.0
    all_topics: bool = False
    executor: str = "auto"


@dataclass(frozen=True)
class Measured:
    cpu: float  # % of one core
    latencies: np.ndarray  # ms from publishing an input to the node's publishing its output
    lost: int
    memory: tuple[float, float]  # MB after the lead-in, and at the end
    ready: float  # s

    def cells(self, relay: "Measured") -> list[Cell]:
        own, plain = (np.quantile(each.latencies, [0.5, 0.99]) for each in (self, relay))
        latency = [own[0], own[0] / plain[0], own[1], own[1] / plain[1], self.latencies.max()]
        return [
            self.cpu,
            self.cpu / relay.cpu,
            *latency,
            str(self.lost),
            f"{self.memory[1]:.0f}",
            self.ready,
        ]


def measure(case: Case, model: str, seconds: float, lead_in: float = LEAD_IN) -> Measured:
    with Harness() as harness:
        processes, ready = [], 0.0
        for name in case.nodes or ["relay"]:
            began = time.monotonic()
            parameters = {"executor": case.executor} | (
                {} if name == "ekf_node" else {"model": model}
            )
            relay = [sys.executable, "-m", "gyronet_ros.nodes.relay"]
            processes.append(
                harness.start(name, parameters) if case.nodes else harness.spawn(name, relay)
            )
            harness.wait_ready(processes[-1])
            ready = max(ready, time.monotonic() - began)
        has_ekf = "ekf_node" in case.nodes
        output = harness.record(Odometry, "odom") if has_ekf else harness.record(Imu, "imu/clean")
        if case.all_topics:
            _record_the_rest(harness, has_ekf)
        publisher = harness.node.create_publisher(Imu, "imu/raw", OUTPUT)
        harness.connect(publisher)

        flight, stamps = endless_flight(case.rate), []

        def messages(duration: float) -> Iterator[tuple[float, bytes]]:
            for _, (stamp, sample) in zip(range(round(duration * case.rate)), flight, strict=False):
                stamps.append(stamp)
                yield 1 / case.rate, wire.bare_imu(stamp, b"imu", sample.tolist())

        skipped = len(harness.feed(publisher, messages(lead_in)))
        memory = sum(each.resident_mb() for each in processes)
        cpu, began = sum(each.cpu_seconds() for each in processes), time.monotonic()
        sent_at = harness.feed(publisher, messages(seconds))
        cpu = (sum(each.cpu_seconds() for each in processes) - cpu) / (time.monotonic() - began)
        harness.drain(output)
        _, sent, received = np.intersect1d(stamps[skipped:], output.stamps(), return_indices=True)
        latencies = (np.array(output.published_at)[received] - np.array(sent_at)[sent]) / 1e6
        memories = memory, sum(each.resident_mb() for each in processes)
        return Measured(100 * cpu, latencies, len(sent_at) - len(sent), memories, ready)


def node_table(model: str, seconds: float) -> Table:
    cases = {
        "gyro_node": Case(STACK[:1]),
        "gyro_node, every topic subscribed": Case(STACK[:1], all_topics=True),
        "gyro_node, Humble's executor": Case(STACK[:1], executor="single_threaded"),
        "all three nodes": Case(STACK),
        "all three, every topic subscribed": Case(STACK, all_topics=True),
        "all three, Humble's executor": Case(STACK, executor="single_threaded"),
    }
    return _table(f"At 200 Hz, over {seconds:g} s", Case(()), cases, model, seconds)


def high_rate_tables(model: str, seconds: float) -> list[Table]:
    return [
        _table(
            f"At {rate:g} Hz, over {seconds:g} s",
            Case((), rate),
            {name: Case(nodes, rate)},
            model,
            seconds,
        )
        for name, nodes, rate in (("gyro_node", STACK[:1], 2000), ("all three nodes", STACK, 1000))
    ]


def soak_table(model: str, seconds: float) -> Table:
    result = measure(Case(STACK), model, seconds, lead_in=seconds / 20)
    first, last = (np.median(part) for part in np.array_split(result.latencies, 10)[::9])
    rows = {
        "resident MB": result.memory,
        "median latency, ms": [first, last],
        "lost": ["0", str(result.lost)],
    }
    return Table(
        f"All three nodes at 200 Hz, over {seconds / 60:g} minutes", ["start", "end"], rows
    )


def _table(title: str, plain: Case, cases: dict[str, Case], model: str, seconds: float) -> Table:
    relay = measure(plain, model, seconds)
    rows = {name: measure(case, model, seconds).cells(relay) for name, case in cases.items()}
    return Table(title, COLUMNS, {"plain relay": relay.cells(relay), **rows})


def _record_the_rest(harness: Harness, has_ekf: bool) -> None:
    harness.record(Imu, "imu/attitude")
    if has_ekf:
        from nav_msgs.msg import Path
        from tf2_msgs.msg import TFMessage

        for kind, topic in ((Imu, "imu/clean"), (TFMessage, "/tf"), (Path, "ekf_node/path")):
            harness.record(kind, topic)
