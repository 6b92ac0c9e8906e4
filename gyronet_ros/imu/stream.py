"""The checks between a driver and any estimator: units, finite values, and increasing stamps."""

import enum
import math
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from gyronet_ros.errors import RecordingError
from gyronet_ros.imu.gravity_check import LONGEST_SPAN
from gyronet_ros.imu.plausibility import MAX_RATE, MIN_RATE, UNNOTICED, ExtraNoise, Plausibility
from gyronet_ros.imu.samples import GRAVITY, SECOND, ImuSeries
from gyronet_ros.settings import Settings, choice

GYRO_UNITS = {"rad/s": 1.0, "deg/s": math.pi / 180}
ACCEL_UNITS = {"m/s^2": 1.0, "g": GRAVITY}
ACCEL_SIGNS = {"normal": 1.0, "reversed": -1.0}
STAMP_SOURCES = ("header", "arrival")
STUCK = 20  # samples in a row whose stamp doesn't advance
LONG_GAP = SECOND // 4  # Shorter gaps are bridged.
RESTART = SECOND  # A stamp this far back is a new run, not a late sample.
MAX_MAGNITUDE = 1e5  # Beyond any IMU in any unit; such a value would overflow a filter.


@dataclass(frozen=True)
class Units(Settings):
    gyro_unit: str = choice("rad/s", tuple(GYRO_UNITS), "Unit of the input's angular velocity")
    accel_unit: str = choice("m/s^2", tuple(ACCEL_UNITS), "Unit of the input's acceleration")
    accel_sign: str = choice("normal", tuple(ACCEL_SIGNS), "reversed if it reads -g along up")

    @property
    def to_si(self) -> np.ndarray:
        accel = ACCEL_UNITS[self.accel_unit] * ACCEL_SIGNS[self.accel_sign]
        return np.repeat([GYRO_UNITS[self.gyro_unit], accel], 3)


class Continuity(enum.Enum):
    START = enum.auto()  # The first sample, or time went back: estimators start afresh.
    GAP = enum.auto()  # After a long gap: windows restart, what was learned stays.
    NEXT = enum.auto()


class Accepted(NamedTuple):
    stamp: int
    sample: np.ndarray  # SI units
    continuity: Continuity
    payload: Any  # Whatever the caller needs back with the sample, such as its message.
    extra_noise: ExtraNoise | None = None
    usable: bool = True  # Else it is passed on, but nothing is estimated from it.


class StreamGuard:
    """Passes valid samples on at once. Only the first after a jump waits for the next to decide."""

    def __init__(self, units: Units | None = None) -> None:
        self._scale = units.to_si if units and (units.to_si != 1).any() else None
        self.dropped: Counter[str] = Counter()
        self.gaps = 0
        self.restarts = 0
        self.faults: dict[str, str] = {}  # By kind: the sensor's, with when each first showed.
        self.reset()

    def reset(self) -> None:
        self._last: int | None = None
        self._held: Accepted | None = None
        self._repeats = self._first = 0
        self._resumption: Continuity | None = None  # How estimators go on after unusable samples.
        self.plausibility = Plausibility()

    @property
    def stuck(self) -> bool:
        return self._repeats >= STUCK

    def push(self, stamp: int, sample: np.ndarray, payload: Any = None) -> list[Accepted]:
        if not math.hypot(*sample.tolist()) < MAX_MAGNITUDE:
            self.dropped["not finite"] += 1
            return []
        if self._scale is not None:
            sample = sample * self._scale
        accepted = self._decide_held(stamp)
        step = 0 if self._last is None else stamp - self._last
        self._repeats = 0 if step else self._repeats + 1
        if self._last is None or 0 < step <= LONG_GAP:
            continuity = Continuity.START if self._last is None else Continuity.NEXT
            extra_noise = self.plausibility.examine(sample, step / SECOND)
            accepted.append(self._judged(Accepted(stamp, sample, continuity, payload, extra_noise)))
            self._last = stamp
        elif step > 0 or step < -RESTART:
            continuity = Continuity.GAP if step > 0 else Continuity.START
            self._held = Accepted(stamp, sample, continuity, payload)
        elif stamp == 0:
            self.dropped["zero stamp"] += 1
        else:
            self.dropped["out of order" if step else "repeated stamp"] += 1
        return accepted

    def finish(self) -> None:
        """The stream has ended, so nothing will confirm a sample that waits."""
        if self._held is not None:
            self.dropped["stray stamp"] += 1
            self._held = None

    def _decide_held(self, next_stamp: int) -> list[Accepted]:
        held = self._held
        if held is None or self._last is None:
            return []
        back_on_track = -RESTART <= next_stamp - self._last <= LONG_GAP
        if next_stamp <= held.stamp or (back_on_track and next_stamp - held.stamp > LONG_GAP):
            self.finish()
            return []
        last, self._held, self._last = self._last, None, held.stamp
        if held.continuity is Continuity.GAP:
            self.gaps += 1
            self.plausibility.skip((held.stamp - last) / SECOND)
        else:
            self.restarts += 1
            self.plausibility = Plausibility()
        self.plausibility.examine(held.sample, 0.0)
        return [self._judged(held)]

    def _judged(self, accepted: Accepted) -> Accepted:
        found = self.plausibility
        if accepted.continuity is Continuity.START:
            self._first, self._resumption = accepted.stamp, None
        for kind, fault in (("frozen", found.frozen), ("disagreement", found.disagreement)):
            if fault and kind not in self.faults:
                self.faults[kind] = f"at {(accepted.stamp - self._first) / SECOND:.1f} s {fault}"
        if found.wrong_input or found.frozen:
            self._resumption = Continuity.START if found.wrong_input else self._resumption
            self._resumption = self._resumption or Continuity.GAP
            return accepted._replace(usable=False)
        if self._resumption:
            accepted = accepted._replace(continuity=self._resumption, extra_noise=UNNOTICED)
            self._resumption = None
        return accepted

    def summary(self) -> str:
        """What went wrong with the stream so far; empty if nothing did."""
        notes = [f"dropped {count} ({reason})" for reason, count in self.dropped.items()]
        if self.plausibility.saturated:
            notes.append(f"{self.plausibility.saturated} saturated")
        if self.plausibility.missing:
            notes.append(f"about {self.plausibility.missing} missing")
        if self.gaps:
            notes.append(f"{self.gaps} gap(s) over {LONG_GAP / SECOND:g} s")
        if self.restarts:
            notes.append(f"time went back {self.restarts} time(s)")
        return ", ".join(notes)

    def problems(self) -> list[str]:
        """For the end of a recording."""
        return [*self.faults.values(), *filter(None, [self.summary()])]

    def run(self, chunks: Iterable[ImuSeries]) -> Iterator[Accepted]:
        return self.run_rows(_rows(chunks))

    def run_rows(self, rows: Iterable[tuple[int, np.ndarray, Any]]) -> Iterator[Accepted]:
        """A whole recording. Offline, a stream that can't be used is refused."""
        remaining = iter(rows)
        for accepted in self._run_all(remaining):
            if self.plausibility.wrong_input:
                raise RecordingError(as_option(self._diagnosis(remaining)))
            yield accepted

    def conclude(self, passed: int) -> None:
        """At the end of a recording: losing most of it is an error."""
        self.finish()
        if self.dropped["zero stamp"] > passed:
            raise RecordingError("the stamps are all zero; for a bag, use --stamp-source arrival")
        if self.gaps > passed / 2 > 2:
            raise RecordingError(f"the stamps give a rate below {MIN_RATE:g} Hz; check their unit")
        if (lost := self.dropped.total()) > passed or passed < min(2, lost):
            raise RecordingError(
                f"only {passed} of {passed + lost} samples are valid: {self.summary()}"
            )

    def run_leniently(self, chunks: Iterable[ImuSeries]) -> Iterator[Accepted]:
        """As a node would: values that can't be right come out, marked as not usable."""
        return self._run_all(_rows(chunks))

    def _run_all(self, rows: Iterable[tuple[int, np.ndarray, Any]]) -> Iterator[Accepted]:
        count = 0
        for row in rows:
            for accepted in self.push(*row):
                count += 1
                yield accepted
        self.conclude(count)

    def _diagnosis(self, rows: Iterator[tuple[int, np.ndarray, Any]]) -> str:
        """The first half second shows that something is wrong; it takes longer to tell what."""
        problem, plausibility = self.plausibility.wrong_input, self.plausibility
        for row in islice(rows, round(LONGEST_SPAN * MAX_RATE)):
            if plausibility.settled:
                break
            self.push(*row)
            problem = plausibility.wrong_input or problem
        return problem


def _rows(chunks: Iterable[ImuSeries]) -> Iterator[tuple[int, np.ndarray, None]]:
    return ((stamp, sample, None) for chunk in chunks for stamp, sample in chunk)


def as_option(message: str) -> str:
    """The command line spells a node's parameters with hyphens."""
    for parameter in ("accel_unit", "gyro_unit", "accel_sign"):
        message = message.replace(parameter, f"--{parameter.replace('_', '-')} ({parameter})")
    return message


def longest_run(stream: Iterable[Accepted]) -> ImuSeries:
    """The longest stretch in which time never restarts."""
    runs: list[tuple[array[int], array[float]]] = []
    for accepted in stream:
        if accepted.continuity is Continuity.START:
            runs.append((array("q"), array("d")))
        runs[-1][0].append(accepted.stamp)
        runs[-1][1].extend(accepted.sample.tolist())
    stamps, values = max(runs, key=lambda run: len(run[0]), default=(array("q"), array("d")))
    return ImuSeries(np.array(stamps), np.array(values).reshape(-1, 6))
