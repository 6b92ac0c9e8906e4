"""Tables of numbers in text files, as people and spreadsheets save them."""

import csv
import logging
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from gyronet_ros.errors import RecordingError

logger = logging.getLogger(__name__)

PREAMBLE_LINES = 200
LONGEST_LINE = 2**16  # characters
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf(inity)?)", re.I)
_SEPARATORS = (";", "\t", "|", ",", " ")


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
                is_data &= separator != " " or 2 * numbers > len(cells)  # Or it is a sentence.
                if is_data and not line.lstrip().startswith("#"):
                    self._first_line, self.width = number, len(cells)
                    above = [text for _, text in head[:position]]
                    self.preamble, self.header = "".join(above), self._header(above, min_columns)
                    # Without units in brackets, punctuation and case.
                    self.names = [
                        re.sub(r"\[.*|\(.*|[^a-z0-9]", "", x.lower()) for x in self.header
                    ]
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
                width = max(self.width, len(self.header))
                problem = f"{self.path}, line {number}: {len(cells)} of {width} values"
            elif len(cells) > max(self.width, len(self.header)):
                raise RecordingError(
                    f"{self.path}, line {number}: {len(cells)} values, where line "
                    f"{self._first_line} has {self.width}"
                )
            elif self._separator == "," and '"' not in line:
                yield number, [cells[column] for column in columns]
            else:
                yield number, [cells[column].replace(",", ".") for column in columns]
        if problem:
            logger.warning("%s; left out, as a last line that was cut short", problem)

    def numbers(self, number: int, cells: Sequence[str]) -> list[float]:
        try:
            return [float(cell or "nan") for cell in cells]
        except ValueError as error:
            raise RecordingError(f"{self.path}, line {number}: {error}") from None

    def columns_named(self, pattern: str) -> list[int]:
        return [index for index, name in enumerate(self.names) if re.fullmatch(pattern, name)]

    def find(self, patterns: Sequence[str]) -> list[int] | None:
        """The column whose name fits each pattern, or None if the header names none of them."""
        fits = [self.columns_named(pattern) for pattern in patterns]
        if not any(fits):
            return None
        if any(len(columns) != 1 for columns in fits):
            raise RecordingError(
                f"{self.path}: can't tell the columns apart by the names {', '.join(self.header)}; "
                "see the column names in docs/formats.md"
            )
        return [columns[0] for columns in fits]

    def estimated_rows(self) -> int:
        """From the lines in a few places, and rather too few than too many."""
        size, ends = self.path.stat().st_size, []
        with self.path.open("rb") as file:
            for tenth in range(10):
                file.seek(size * tenth // 10)
                ends.append(len(re.findall(rb"\d.*\n", file.read(LONGEST_LINE))))
        return size // LONGEST_LINE * min(ends)

    def _lines(self) -> Iterator[tuple[int, str]]:
        with self.path.open(encoding="utf-8-sig", errors="replace") as file:
            for number, line in enumerate(iter(lambda: file.readline(LONGEST_LINE), ""), start=1):
                # A power cut leaves a log padded with zeros, which is no fault of its rows.
                if "\0" in line and line.strip("\0\n"):
                    raise RecordingError(f"{self.path}, line {number}: not UTF-8 text")
                if len(line) == LONGEST_LINE and (number == 1 or line.strip("\0")):
                    raise RecordingError(
                        f"{self.path}, line {number}: no line break in {LONGEST_LINE:,} characters"
                    )
                if line.strip("\0\n \t"):
                    yield number, line

    def _split(self, line: str) -> list[str]:
        if self._separator == " ":
            return line.split()
        if '"' in line:
            cells = next(csv.reader([line], delimiter=self._separator, skipinitialspace=True))
        else:
            cells = line.split(self._separator)
        cells = list(map(str.strip, cells))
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
