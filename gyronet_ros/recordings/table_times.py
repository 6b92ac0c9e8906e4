"""Which of a table's columns tell the time, and in what unit."""

import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal, InvalidOperation
from itertools import chain, islice, pairwise
from statistics import median

from gyronet_ros.errors import RecordingError
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.recordings.tables import PREAMBLE_LINES, Table

UNITS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9}
COUNTER_RANGE = 2**16  # Where loggers' packet counters start over.
_UNIT_NAMES = {
    "ns": "ns|nsec|nsecs|nanos|nanosec|nanoseconds",
    "us": "us|µs|μs|usec|usecs|micros|microsec|microseconds",
    "ms": "ms|msec|msecs|millis|millisec|milliseconds",
    "s": "s|sec|secs|seconds",
}
_ANY_UNIT = "|".join(_UNIT_NAMES.values())
_TIME = rf"(t|ts|time|stamp|timestamp|.*headerstamp)({_ANY_UNIT})?|{_ANY_UNIT}"
_COUNTER = (
    r".*(count|counter|number|index|seq|sequence)|unnamed\d*"
    r"|(packet|sample|frame|row)?s?(n|no|nr|num|id|idx|i)?"
)
_STATED_RATE = re.compile(r"(?:rate|frequency)\W+(\d+(?:[.,]\d+)?)\s*hz", re.I)

Row = tuple[int, list[str]]


def timed_rows(
    table: Table,
    times: Sequence[int],
    values: Sequence[int],
    unit: str | None = None,
    sparse: bool = False,
) -> Iterator[tuple[int, list[float]]]:
    """Stamps, exact to the nanosecond, from one column or from seconds and their fraction.

    A `sparse` table may have one row a second, and gaps.
    """
    rows = table.rows([*times, *values])
    head = list(islice(rows, PREAMBLE_LINES))
    if len(times) > 1:
        stamp_of = _joining(table, times[1])
    else:
        stamp_of = (
            _sparse_clock(table, times[0], head) if sparse else _clock(table, times[0], head, unit)
        )
    for number, cells in chain(head, rows):
        stamp = round(stamp_of([_time(table, number, cell) for cell in cells[: len(times)]]))
        if abs(stamp) >= 2**62:
            raise RecordingError(f"{table.path}, line {number}: time {cells[0]} is out of range")
        yield stamp, table.numbers(number, cells[len(times) :])


def time_columns(table: Table, values: Sequence[int], by_arrival: bool = False) -> list[int]:
    """By the header's names. A message's own stamp wins over the time of its arrival."""
    named = table.columns_named(_TIME)
    stamps = [column for column in named if "headerstamp" in table.names[column]]
    others = [column for column in named if column not in stamps]
    named = (others or stamps) if by_arrival else (stamps or others)
    for seconds, fraction in ((x, y) for x in named for y in named):
        if _unit(table, seconds) == "s" and _unit(table, fraction) not in ("s", None):
            first = [cells for _, cells in islice(table.rows([seconds, fraction]), PREAMBLE_LINES)]
            whole = SECOND // UNITS[_unit(table, fraction) or "ns"]
            if all(x.isdecimal() and y.isdecimal() and int(y) < whole for x, y in first):
                return [seconds, fraction]
    if len(named) > 1:
        names = " and ".join(table.header[column] for column in named)
        raise RecordingError(f"{table.path}: {names} could each be the time; keep one of them")
    if not named and 0 in values:
        raise RecordingError(f"{table.path} has no time column; add one named time")
    return named or [0]


def _joining(table: Table, fraction: int) -> Callable[[list[Decimal]], Decimal]:
    scale = UNITS[_unit(table, fraction) or "ns"]
    return lambda parts: parts[0] * SECOND + parts[1] * scale


def _clock(
    table: Table, column: int, head: list[Row], unit: str | None
) -> Callable[[list[Decimal]], Decimal]:
    times = [_time(table, number, cells[0]) for number, cells in head]
    steps = sorted(later - earlier for earlier, later in pairwise(times))
    name, unit = table.names[column] if table.header else "", _unit(table, column) or unit
    if not unit and column not in table.columns_named(_TIME):
        counts_up = steps and steps[len(steps) // 2] == 1
        if counts_up or (name and re.fullmatch(_COUNTER, name)):
            return _counting(table, column)
    if steps and not any(steps[len(steps) // 50 : len(steps) - len(steps) // 50]):
        cell = head[0][1][0]
        cause = "it has been rounded, as spreadsheets do; export it again with all its digits"
        if cell.isdecimal():
            cause = (
                "it holds no fraction of a second; if that is in a column of its own, name the two "
                "sec and nanosec, and else export the time with all its digits"
            )
        if not times[0]:
            cause = "the samples were never stamped; with a column of arrival times, use that one"
        raise RecordingError(f"{table.path}: the time stays at {cell}: {cause}")
    scale = _scale(table, steps, unit)
    return lambda parts: parts[0] * scale


def _sparse_clock(table: Table, column: int, head: list[Row]) -> Callable[[list[Decimal]], Decimal]:
    """Unless it is named, the unit is the largest that puts the rows at most 2 s apart."""
    times = sorted({_time(table, number, cells[0]) for number, cells in head})
    step = median([later - earlier for earlier, later in pairwise(times)] or [Decimal(1)])
    fitting = [scale for scale in UNITS.values() if step * scale <= 2 * SECOND]
    scale = UNITS[unit] if (unit := _unit(table, column)) else max(fitting, default=1)
    return lambda parts: parts[0] * scale


def _counting(table: Table, column: int) -> Callable[[list[Decimal]], Decimal]:
    stated = _STATED_RATE.search(table.preamble)
    if not stated or not (rate := Decimal(stated[1].replace(",", "."))):
        name = table.header[column] if table.header else "the first column"
        raise RecordingError(
            f"{table.path} has no time column: {name} counts samples. Write the rate above the "
            "table, as '# rate: 100 Hz'; or, if that column is the time, name it as 'time [ms]'"
        )
    last, passed = Decimal(0), 0

    def stamp_of(parts: list[Decimal]) -> Decimal:
        nonlocal last, passed
        if last < COUNTER_RANGE and last - parts[0] > 0.9 * COUNTER_RANGE:
            passed += COUNTER_RANGE
        last = parts[0]
        return (last + passed) * SECOND / rate

    return stamp_of


def _scale(table: Table, steps: list[Decimal], unit: str | None) -> int:
    """The unit named for the column if the rate is then believable, else the one that is."""
    if not steps:
        return UNITS[unit or "ns"]
    # Without the extremes, which stray stamps cause; a mean, since stamps may clump.
    kept = steps[len(steps) // 50 : len(steps) - len(steps) // 50]
    if kept[len(kept) * 9 // 10] < 0:
        raise RecordingError(f"{table.path}: the time runs backward; sort the rows by it")
    step = sum(kept) / len(kept)
    step = step if step > 0 else max(kept)
    if unit and 2e4 <= step * UNITS[unit] <= 2e9:
        return UNITS[unit]
    # The units are a factor of 1000 apart, so only one gives a rate from 5 Hz to 5 kHz.
    for scale in UNITS.values():
        if 2e5 <= step * scale < 2e8:
            return scale
    raise RecordingError(f"{table.path}: a time step of {step:.3g} fits no unit from s to ns")


def _unit(table: Table, column: int) -> str | None:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", table.header[column]).lower() if table.header else ""
    for unit, words in _UNIT_NAMES.items():
        if re.search(rf"(^|[^a-zµμ])({words})([^a-z]|$)", name):
            return unit
    return None


def _time(table: Table, number: int, cell: str) -> Decimal:
    try:
        if (time := Decimal(cell)).is_finite() and time.adjusted() < 30:
            return time
    except InvalidOperation:
        pass
    raise RecordingError(f"{table.path}, line {number}: {cell[:40]!r} is not a time")
