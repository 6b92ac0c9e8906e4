"""Tables of scores, as Markdown that also reads well in a terminal."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

Cell = float | str | None
Scores = dict[str, dict[str, float | None]]  # By method, then by metric.


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Mapping[str, Sequence[Cell]]

    def cells(self) -> list[list[str]]:
        """The header first."""
        body = [[name, *map(_formatted, values)] for name, values in self.rows.items()]
        return [["", *self.columns], *body]

    def text(self) -> str:
        cells = self.cells()
        widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
        cells.insert(1, ["-" * width for width in widths])
        lines = [" | ".join(map(str.ljust, row, widths)) for row in cells]
        return "\n".join([self.title, "", *(f"| {line} |" for line in lines), ""])


def mean_scores(each: Sequence[Scores]) -> Scores:
    return {
        method: {key: _mean(scores[method][key] for scores in each) for key in metrics}
        for method, metrics in each[0].items()
    }


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


def _formatted(cell: Cell) -> str:
    if cell is None or isinstance(cell, str):
        return cell or "-"
    return (
        f"{cell:.0f}" if abs(cell) >= 1000 else f"{cell:.2f}" if abs(cell) >= 0.2 else f"{cell:.3f}"
    )
