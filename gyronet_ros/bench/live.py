"""The nodes over real DDS, each beside the plain relay in the same run."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count, islice

import numpy as np
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu

from gyronet_ros.bench.harness import Harness
from gyronet_ros.bench.offline import AID_RATE, endless_flight, endless_poses, has_aid
from gyronet_ros.evaluation.tables import Cell, Table
from gyronet_ros.nodes import wire
from gyronet_ros.nodes.runtime import OUTPUT

LEAD_IN = 4.0  # s that aren't measured
GYRO, TOGETHER, APART = (
    ("gyro_node",),
    ("odometry_node",),
    ("gyro_node", "displacement_node", "ekf_node"),
)
SINGLE = "single_threaded"
RATIOS = ["CPU", "median", "p99"]
COLUMNS = ["CPU, %", "median, ms", "p99, ms", "max, ms", "lost", "MB", "ready, s"]


@dataclass(frozen=True)
class Case:
    nodes: tuple[str, ...]  # None of them: the relay.
    rate: float = 200.0
    all_topics: bool = False
    executor: str = "auto"  # Empty for `rclpy.spin`.


@dataclass(frozen=True)
class Measured:
    cpu: float  # % of one core
    latencies: np.ndarray  # ms from publishing an input to the node's publishing its output
    lost: int
    memory: tuple[float, float]  # MB after the lead-in, and at the end
    ready: float  # s

    @property
    def costs(self) -> np.ndarray:
        """As in `RATIOS`."""
        return np.array([self.cpu, *np.quantile(self.latencies, [0.5, 0.99])])

    def cells(self) -> list[Cell]:
        counts = str(self.lost), f"{self.memory[1]:.0f}"
        return [*self.costs.tolist(), self.latencies.max(), *counts, self.ready]


class _Run:
    """One case's processes, fed in turns."""

    def __init__(self, harness: Harness, case: Case, model: str) -> None:
        self._harness, self._rate = harness, case.rate
        self._processes, self._ready = [], 0.0
        for name in case.nodes or ["relay"]:
            began = time.monotonic()
            if case.nodes:
                parameters = {"executor": case.executor, "model": model, "aids": "aid"}
                process = harness.start(name, parameters)
            else:
                command = [sys.executable, "-m", "gyronet_ros.bench.relay", *case.executor.split()]
                process = harness.spawn(name, command)
            harness.wait_ready(process)
            self._processes.append(process)
            self._ready = max(self._ready, time.monotonic() - began)
        has_ekf = case.nodes in (TOGETHER, APART)
        self._output = harness.record(*((Odometry, "odom") if has_ekf else (Imu, "imu/clean")))
        if case.all_topics:
            _record_the_rest(harness, has_ekf)
        self._publisher = harness.node.create_publisher(Imu, "imu/raw", OUTPUT)
        self._aid = harness.node.create_publisher(Odometry, "aid", OUTPUT) if has_ekf else None
        harness.connect(self._aid or self._publisher)
        self._flight = zip(count(), endless_flight(case.rate), endless_poses(case.rate))

    def begin(self, lead_in: float) -> None:
        self._stamps: list[int] = []
        self._sent_at: list[int] = []
        self._cpu = self._elapsed = 0.0
        self.feed(lead_in)
        self._stamps, self._sent_at, self._cpu, self._elapsed = [], [], 0.0, 0.0
        self._memory = self._resident_mb()

    def feed(self, seconds: float) -> None:
        def messages() -> Iterator[tuple[float, bytes]]:
            for index, (stamp, sample), pose in islice(self._flight, round(seconds * self._rate)):
                self._stamps.append(stamp)
                yield 1 / self._rate, wire.bare_imu(stamp, b"imu", sample.tolist())
                # Midway between two samples, as a VIO's output comes when it is ready.
                if self._aid and index % round(self._rate / AID_RATE) == 0 and has_aid(stamp):
                    time.sleep(0.4 / self._rate)
                    numbers = np.pad(pose, (0, 78)).tobytes()
                    self._aid.publish(wire.stamped(stamp, (b"world", b"imu"), numbers))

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


def node_tables(model: str, seconds: float) -> list[Table]:
    cases = {
        "gyro_node": Case(GYRO),
        "gyro_node, both topics read": Case(GYRO, all_topics=True),
        "gyro_node, Humble's executor": Case(GYRO, executor=SINGLE),
        "odometry_node": Case(TOGETHER),
        "odometry_node, every topic read": Case(TOGETHER, all_topics=True),
        "odometry_node, Humble's executor": Case(TOGETHER, executor=SINGLE),
        "three processes": Case(APART),
    }
    return _tables(cases, model, seconds, round(seconds))


def high_rate_tables(model: str, seconds: float) -> list[Table]:
    """The question is what a long unbroken run loses."""
    cases = Case(GYRO, 2000), Case(TOGETHER, 1000)
    return [x for case in cases for x in _tables({case.nodes[0]: case}, model, seconds, 1)]


def soak_table(model: str, seconds: float) -> Table:
    (result,) = measure([Case(TOGETHER)], model, seconds, lead_in=seconds / 20)
    first, last = (np.median(part) for part in np.array_split(result.latencies, 10)[::9])
    rows = {
        "resident MB": result.memory,
        "median latency, ms": [first, last],
        "lost": ["0", str(result.lost)],
    }
    return Table(f"odometry_node at 200 Hz, over {seconds / 60:g} minutes", ["start", "end"], rows)


def _tables(cases: dict[str, Case], model: str, seconds: float, turns: int) -> list[Table]:
    """With the plain relay, and one on each executor that the cases use."""
    rate, executors = next(iter(cases.values())).rate, sorted({x.executor for x in cases.values()})
    relays = {f"relay, executor {name}": Case((), rate, executor=name) for name in executors}
    everything = {"plain relay": Case((), rate, executor=""), **relays, **cases}
    found = dict(
        zip(everything, measure(list(everything.values()), model, seconds, turns), strict=True)
    )
    ratios = {
        name: [
            ratio
            for relay in ("plain relay", f"relay, executor {case.executor}")
            for ratio in (found[name].costs / found[relay].costs).tolist()
        ]
        for name, case in cases.items()
    }
    title, rows = f"At {rate:g} Hz, over {seconds:g} s", {x: y.cells() for x, y in found.items()}
    columns = [*RATIOS, *(f"{name}, same executor" for name in RATIOS)]
    return [Table(title, COLUMNS, rows), Table("As ratios to a relay's", columns, ratios)]


def _record_the_rest(harness: Harness, has_ekf: bool) -> None:
    harness.record(Imu, "imu/attitude")
    if has_ekf:
        from nav_msgs.msg import Path
        from tf2_msgs.msg import TFMessage

        for kind, topic in ((Imu, "imu/clean"), (TFMessage, "/tf"), (Path, "ekf_node/path")):
            harness.record(kind, topic)
