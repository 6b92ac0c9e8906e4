"""Tables of numbers in text files, as people and spreadsheets save them."""

import csv
import logging
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal, InvalidOperation
from itertools import chain, islice, pairwise
from pathlib import Path

from gyronet_ros.errors import RecordingError

logger = logging.getLogger(__name__)

PREAMBLE_LINES = 200
TIME_UNITS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9}
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf(inity)?)", re.I)
_SEPARATORS = (";", "\t", "|", ",", " ")
_UNIT_NAMES = {
    "ns": "ns|nsec|nanos|nanosec|nanoseconds",
    "us": "us|µs|usec|micros|microseconds",
    "ms": "ms|msec|millis|milliseconds",
    "s": "s|sec|secs|seconds",
}


class Table:
    """Finds the separator and the header, then reads rows as they are asked for."""

    def __init__(self, path: Path, min_columns: int) -> None:
        self.path = path
        head = list(islice(self._lines(), PREAMBLE_LINES))
        for position, (number, line) in enumerate(head):
            for separator in _SEPARATORS:
                self._separator = separator
                cells = self._split(line)
                numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
                # Half of them is enough, so that a bad value doesn't make a title of a row.
                is_data = len(cells) >= min_columns and numbers > min_columns // 2
                if is_data and not line.lstrip().startswith("#"):
                    self._first_line, self.width = number, len(cells)
                    self.header = self._header([text for _, text in head[:position]], min_columns)
                    return
        raise RecordingError(
            f"{path}: found no row of {min_columns} or more plain numbers, such as -1234.5"
        )

    def rows(self, columns: Sequence[int]) -> Iterator[tuple[int, list[str]]]:
        """Each data line's number, and its cells in those columns with a decimal point."""
        problem = None
        for number, line in self._lines():
            if number < self._first_line or line.lstrip().startswith("#"):
                continue
            cells = self._split(line)
            if not cells or cells == self.header:
                continue
            if problem:
                raise RecordingError(problem)
            if len(cells) <= max(columns) or (len(cells) < self.width and line[-1] != "\n"):
                problem = f"{self.path}, line {number}: {len(cells)} of {self.width} values"
            elif len(cells) > max(self.width, len(self.header)):
                raise RecordingError(
                    f"{self.path}, line {number}: {len(cells)} values, where line "
                    f"{self._first_line} has {self.width}"
                )
            else:
                yield number, [cells[column].replace(",", ".") for column in columns]
        if problem:
            logger.warning("%s; left out, as a last line that was cut short", problem)

    def numbers(self, number: int, cells: Sequence[str]) -> list[float]:
        try:
            return [float(cell or "nan") for cell in cells]
        except ValueError as error:
            raise RecordingError(f"{self.path}, line {number}: {error}") from None

    def timed_rows(
        self, columns: Sequence[int], unit: str | None = None
    ) -> Iterator[tuple[int, list[float]]]:
        """Stamps from the first of `columns`, exact to the nanosecond, and the others' values."""
        rows = self.rows(columns)
        head = list(islice(rows, PREAMBLE_LINES))
        times = [self._time(number, cells[0]) for number, cells in head]
        scale = self._time_scale(columns[0], times, unit)
        for number, cells in chain(head, rows):
            stamp = round(self._time(number, cells[0]) * scale)
            if abs(stamp) >= 2**62:
                raise RecordingError(f"{self.path}, line {number}: time {cells[0]} is out of range")
            yield stamp, self.numbers(number, cells[1:])

    def named_columns(self, patterns: Sequence[str]) -> list[int] | None:
        """The column whose name fits each pattern, or None if the header names none of them."""
        names = [re.sub(r"\[.*|\(.*|[^a-z0-9]", "", name.lower()) for name in self.header]
        fits = [
            [index for index, name in enumerate(names) if re.fullmatch(pattern, name)]
            for pattern in patterns
        ]
        if not any(fits[1:]):
            return None
        if not fits[0] and not any(0 in columns for columns in fits):
            fits[0] = [0]
        # rostopic's CSV has the time of arrival first, and the header's stamp later.
        fits[0] = [index for index in fits[0] if "headerstamp" in names[index]] or fits[0]
        if any(len(columns) != 1 for columns in fits):
            raise RecordingError(
                f"{self.path}: can't tell the columns apart by the names {', '.join(self.header)}; "
                "see the column names in docs/formats.md"
            )
        return [columns[0] for columns in fits]

    def _lines(self) -> Iterator[tuple[int, str]]:
        with self.path.open(encoding="utf-8-sig", errors="replace") as file:
            for number, line in enumerate(file, start=1):
                if "\0" in line and line.strip("\0\n"):
                    raise RecordingError(f"{self.path}, line {number}: not UTF-8 text")
                if line.strip("\0\n \t"):
                    yield number, line

    def _split(self, line: str) -> list[str]:
        if self._separator == " ":
            return line.split()
        if '"' in line:
            cells = next(csv.reader([line], delimiter=self._separator, skipinitialspace=True))
        else:
            cells = line.split(self._separator)
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        return cells

    def _header(self, preamble: list[str], min_columns: int) -> list[str]:
        candidates = [self._split(line.lstrip("# ")) for line in preamble]
        candidates = [cells for cells in candidates if len(cells) >= min_columns]
        if self._separator == " ":  # Any sentence splits at spaces.
            candidates = [cells for cells in candidates if len(cells) == self.width]
        if candidates and len(candidates[0]) < self.width:
            raise RecordingError(
                f"{self.path}, line {self._first_line}: {self.width} values under "
                f"{len(candidates[0])} names; decimal commas need semicolons between values"
            )
        return candidates[0] if candidates else []

    def _time(self, number: int, cell: str) -> Decimal:
        try:
            if (time := Decimal(cell)).is_finite():
                return time
        except InvalidOperation:
            pass
        raise RecordingError(f"{self.path}, line {number}: the time {cell!r} is not a number")

    def _time_scale(self, column: int, times: list[Decimal], unit: str | None) -> int:
        """The unit named for the column if the rate is then believable, else the one that is."""
        name = self.header[column].lower() if self.header else ""
        for candidate, words in _UNIT_NAMES.items():
            if re.search(rf"(^|[^a-zµ])({words})([^a-z]|$)", name):
                unit = candidate
        steps = sorted(later - earlier for earlier, later in pairwise(times))
        if not steps:
            return TIME_UNITS[unit or "ns"]
        # Without the extremes, which stray stamps cause; a mean, since stamps may clump.
        kept = steps[len(steps) // 50 : len(steps) - len(steps) // 50]
        step = sum(kept) / len(kept)
        if not any(kept):
            raise RecordingError(
                f"{self.path}: the time stays at {times[0]}; if a spreadsheet rounded the column, "
                "export it again with all its digits"
            )
        step = step if step > 0 else max(kept)
        if unit and 2e4 <= step * TIME_UNITS[unit] <= 2e9:
            return TIME_UNITS[unit]
        # The units are a factor of 1000 apart, so only one gives a rate from 5 Hz to 5 kHz.
        for scale in TIME_UNITS.values():
            if 2e5 <= step * scale < 2e8:
                return scale
        raise RecordingError(f"{self.path}: a time step of {step:.3g} fits no unit from s to ns")
