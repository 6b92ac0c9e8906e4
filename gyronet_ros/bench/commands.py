"""The offline commands' speed, and the tracker's beside VQF's."""

import resource
import subprocess
import sys
import time
from collections.abc import Callable
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from gyronet_ros.bench.offline import RATE, endless_flight
from gyronet_ros.evaluation.tables import Table
from gyronet_ros.imu.stream import Accepted, Continuity
from gyronet_ros.imu.tracker import AttitudeTracker
from gyronet_ros.recordings.text_files import write_imu_csv

SHORT = 10.0  # s of a run whose time is taken off, as that of the start


def command_table(model: str, seconds: float) -> Table:
    rows = {}
    with TemporaryDirectory() as folder:
        sources = [Path(folder, name) for name in ("short.csv", "long.csv")]
        for source, length in zip(sources, (SHORT, SHORT + seconds), strict=True):
            write_imu_csv(source, islice(endless_flight(RATE), round(length * RATE)))
        for command in (["attitude"], ["odometry", "--model", model]):
            runs = (_cpu_seconds([*command, str(x), "-o", f"{folder}/out.txt"]) for x in sources)
            short, long = runs
            rows[f"gyronet {command[0]}"] = [seconds / (long - short), short]
    title = f"From a table at {RATE:g} Hz to a file, on one core"
    return Table(title, ["times real time", f"s for the start and {SHORT:g} s"], rows)


def tracker_table() -> Table:
    flight = list(islice(endless_flight(RATE), 20_000))
    stream = [Accepted(stamp, sample, Continuity.NEXT, None) for stamp, sample in flight]
    tracker = AttitudeTracker()
    tracker.update(stream[0]._replace(continuity=Continuity.START))
    for accepted in stream[1:1000]:  # Its compiled code loads.
        tracker.update(accepted)
    works: dict[str, Callable[[], object]] = {}
    works["the tracker"] = lambda: list(map(tracker.update, stream[1000:]))
    if find_spec("vqf"):
        from vqf import VQF

        vqf, samples = VQF(1 / RATE), np.array([sample for _, sample in flight[1000:]])
        rates, forces = map(np.ascontiguousarray, np.hsplit(samples, 2))
        works["VQF, a call for each sample"] = lambda: list(map(vqf.update, rates, forces))
        works["VQF, one call for all"] = lambda: vqf.updateBatch(rates, forces)
    times = {}
    for name, work in works.items():
        began = time.process_time()
        work()
        times[name] = 1e6 * (time.process_time() - began) / len(stream[1000:])
    rows = {name: [each, each / times["the tracker"]] for name, each in times.items()}
    return Table("One sample through an attitude filter", ["us", "ratio"], rows)


def _cpu_seconds(arguments: list[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    command = [sys.executable, "-m", "gyronet_ros", "gyronet", *arguments]
    subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before
