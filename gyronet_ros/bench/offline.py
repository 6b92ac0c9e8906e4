"""Benchmarks of the streaming classes, without ROS."""

import os
import time
from collections.abc import Callable, Iterator
from itertools import count, cycle, islice
from pathlib import Path

import numpy as np

from gyronet_ros.displacement.model import DisplacementModel
from gyronet_ros.ekf.odometer import Odometer
from gyronet_ros.ekf.reading import AidSource, Kind, Reading, RecordedAid
from gyronet_ros.errors import ModelError
from gyronet_ros.evaluation.tables import Cell, Table
from gyronet_ros.gyro.architecture import RECEPTIVE_FIELD
from gyronet_ros.gyro.corrector import GyroCorrector
from gyronet_ros.gyro.model import GyroModel
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.imu.stream import Accepted, StreamGuard
from gyronet_ros.models.backends import BackendSettings
from gyronet_ros.models.gyro import load_gyro_model
from gyronet_ros.models.store import GYRO, TORCHSCRIPT, open_part
from gyronet_ros.recordings.simulator import FIRST_STAMP, simulate_flight

RATE = 200.0  # Hz
LAP = 120.0  # s
AID_RATE, AIDED_FOR, OUTAGE = 20.0, 40 * SECOND, 10 * SECOND
WARMING = np.array([0.002, -0.003, 0.002])  # rad/s that the bias drifts by, and back, in 2 hours


def endless_flight(rate: float) -> Iterator[tuple[int, np.ndarray]]:
    """A simulated round trip, again and again."""
    lap = simulate_flight(0, LAP, rate, round_trip=True)[0].samples
    return (
        (FIRST_STAMP + round(index * SECOND / rate), lap[index % len(lap)]) for index in count()
    )


def endless_poses(rate: float) -> Iterator[np.ndarray]:
    """The true pose at each sample of `endless_flight`."""
    truth = simulate_flight(0, LAP, rate, round_trip=True)[1]
    return cycle(np.hstack([truth.positions, truth.quaternions]))


def has_aid(stamp: int) -> bool:
    """Whether the aid that comes and goes is there."""
    return (stamp - FIRST_STAMP) % (AIDED_FOR + OUTAGE) < AIDED_FOR


def sample_table(model: str, device: str) -> Table:
    import torch

    from gyronet_ros.models.torchscript import load_torchscript

    if not load_gyro_model(model).has_network:
        raise ModelError(f"the model {model!r} is a fixed calibration, with no network to time")
    network = load_torchscript(open_part(model, GYRO).verified(TORCHSCRIPT), "cpu")
    stream = list(islice(_accepted(), 3000))
    window = torch.tensor(np.array([[each.sample for each in stream[-RECEPTIVE_FIELD:]]])).float()
    gains = 1 / torch.arange(1.0, RECEPTIVE_FIELD + 1)[None]
    with torch.inference_mode():
        times = {"TorchScript, the whole window": _median_time(lambda: network(window, gains), 200)}
    offsets = np.zeros((2, 3))
    for settings in (BackendSettings("torchscript", device), BackendSettings("compiled")):
        corrector, samples = GyroCorrector(load_gyro_model(model, settings)), iter(stream)

        def step(
            corrector: GyroCorrector = corrector, samples: Iterator[Accepted] = samples
        ) -> None:
            accepted = next(samples)
            corrector.observe(accepted)
            corrector.for_clean(accepted.sample, offsets)

        assert corrector.backend
        times[f"streamed, {corrector.backend.name}"] = _median_time(step, len(stream))
    slowest = next(iter(times.values()))
    rows = {name: [1e6 * seconds, slowest / seconds] for name, seconds in times.items()}
    return Table("One sample through Gyro-Net, on one core", ["median, us", "speed-up"], rows)


def long_run_table(gyro_model: GyroModel | None, model: DisplacementModel, hours: float) -> Table:
    """All three estimators, while the gyro's bias drifts as with temperature."""
    rows_of_aid = zip(endless_flight(RATE), endless_poses(RATE), strict=True)
    readings = (
        Reading(stamp, Kind.POSE, pose)
        for (stamp, _), pose in islice(rows_of_aid, 0, None, round(RATE / AID_RATE))
        if has_aid(stamp)
    )
    odometer = Odometer(gyro_model, model, aids=[RecordedAid(AidSource("the aid"), readings)])
    stream = _accepted(WARMING)
    stamps, rows = odometer.run(stream), {}
    tenth = round(hours * 360 * RATE)
    for index in range(10):
        began, misses = time.process_time(), []
        for _ in islice(stamps, tenth):
            odometry = odometer.ekf.odometry()
            # At rest, all that is left of the rate on /imu/attitude is its bias.
            if odometer.cleaner.tracker.at_rest:
                misses.append(odometer.cleaner.tracker.rates)
        period = (time.process_time() - began) / tenth
        rotation = odometer.ekf.state.rotations[0]
        cells: list[Cell] = [
            1e6 * period,
            1 / RATE / period,
            resident_mb(os.getpid()),
            float(np.degrees(np.linalg.norm(np.mean(misses, axis=0)))) if misses else None,
            f"{np.abs(rotation @ rotation.T - np.eye(3)).max():.0e}",
            f"{np.linalg.eigvalsh(odometry[7:43].reshape(6, 6))[0]:.0e}",
        ]
        if index in (0, 4, 9):
            rows[f"up to {hours * (index + 1) / 10:.2g} h"] = cells
    columns = [
        "us a sample",
        "times real time",
        "MB",
        "bias left, deg/s",
        "R R' - I",
        "least variance",
    ]
    return Table("The three estimators offline, with an aid that comes and goes", columns, rows)


def _accepted(drift: np.ndarray | None = None) -> Iterator[Accepted]:
    def rows() -> Iterator[tuple[int, np.ndarray, None]]:
        bias = np.zeros(6)
        for index, (stamp, sample) in enumerate(endless_flight(RATE)):
            if drift is not None and index % 200 == 0:
                bias[:3] = drift * np.sin(np.pi * index / RATE / 7200) ** 2
            yield stamp, sample + bias, None

    return StreamGuard().run_rows(rows())


def _median_time(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return float(np.median(times))


def resident_mb(process: int) -> float:
    return (
        int(Path(f"/proc/{process}/statm").read_text().split()[1])
        * os.sysconf("SC_PAGE_SIZE")
        / 2**20
    )
