"""The nodes over real DDS, each beside the plain relay in the same run."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice

import numpy as np
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu

from gyronet_ros.bench.harness import Harness
from gyronet_ros.bench.offline import endless_flight
from gyronet_ros.evaluation.tables import Cell, Table
from gyronet_ros.nodes import wire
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


class _Run:
    """One case's processes, fed in turns."""

    def __init__(self, harness: Harness, case: Case, model: str) -> None:
        self._harness, self._rate = harness, case.rate
        self._processes, self._ready = [], 0.0
        for name in case.nodes or ["relay"]:
            began = time.monotonic()
            if case.nodes:
                process = harness.start(name, {"executor": case.executor, "model": model})
            else:
                process = harness.spawn(name, [sys.executable, "-m", "gyronet_ros.bench.relay"])
            harness.wait_ready(process)
            self._processes.append(process)
            self._ready = max(self._ready, time.monotonic() - began)
        has_ekf = "ekf_node" in case.nodes
        self._output = harness.record(*((Odometry, "odom") if has_ekf else (Imu, "imu/clean")))
        if case.all_topics:
            _record_the_rest(harness, has_ekf)
        self._publisher = harness.node.create_publisher(Imu, "imu/raw", OUTPUT)
        harness.connect(self._publisher)
        self._flight = endless_flight(case.rate)

    def begin(self, lead_in: float) -> None:
        self._stamps: list[int] = []
        self._sent_at: list[int] = []
        self._cpu = self._elapsed = 0.0
        self.feed(lead_in)
        self._stamps, self._sent_at, self._cpu, self._elapsed = [], [], 0.0, 0.0
        self._memory = self._resident_mb()

    def feed(self, seconds: float) -> None:
        def messages() -> Iterator[tuple[float, bytes]]:
            for stamp, sample in islice(self._flight, round(seconds * self._rate)):
                self._stamps.append(stamp)
                yield 1 / self._rate, wire.bare_imu(stamp, b"imu", sample.tolist())

        cpu, began = self._cpu_seconds(), time.monotonic()
        self._sent_at += self._harness.feed(self._publisher, messages())
        self._cpu += self._cpu_seconds() - cpu
        self._elapsed += time.monotonic() - began

    def result(self) -> Measured:
        self._harness.drain(self._output)
        _, sent, received = np.intersect1d(self._stamps, self._output.stamps(), return_indices=True)
        delays = np.array(self._output.published_at)[received] - np.array(self._sent_at)[sent]
        lost, memory = len(self._stamps) - len(sent), (self._memory, self._resident_mb())
        return Measured(100 * self._cpu / self._elapsed, delays / 1e6, lost, memory, self._ready)

    def _cpu_seconds(self) -> float:
        return sum(process.cpu_seconds() for process in self._processes)

    def _resident_mb(self) -> float:
        return sum(process.resident_mb() for process in self._processes)


def measure(
    cases: Sequence[Case], model: str, seconds: float, turns: int = 1, lead_in: float = LEAD_IN
) -> list[Measured]:
    """The cases take turns, so that a machine whose speed drifts treats them alike."""
    with ExitStack() as stack:
        runs = [_Run(stack.enter_context(Harness()), case, model) for case in cases]
        for run in runs:
            run.begin(lead_in)
        for run in runs * turns:
            run.feed(seconds / turns)
        return [run.result() for run in runs]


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
    (result,) = measure([Case(STACK)], model, seconds, lead_in=seconds / 20)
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
    # At a high rate the question is what a long unbroken run loses.
    turns = round(seconds) if plain.rate == Case.rate else 1
    relay, *results = measure([plain, *cases.values()], model, seconds, turns)
    rows = {name: result.cells(relay) for name, result in zip(cases, results, strict=True)}
    return Table(title, COLUMNS, {"plain relay": relay.cells(relay), **rows})


def _record_the_rest(harness: Harness, has_ekf: bool) -> None:
    harness.record(Imu, "imu/attitude")
    if has_ekf:
        from nav_msgs.msg import Path
        from tf2_msgs.msg import TFMessage

        for kind, topic in ((Imu, "imu/clean"), (TFMessage, "/tf"), (Path, "ekf_node/path")):
            harness.record(kind, topic)
