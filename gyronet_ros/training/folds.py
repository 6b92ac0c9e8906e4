"""Leaving data out of training, to judge a model on what it hasn't seen."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from gyronet_ros.recordings.referenced import Referenced

Fold = tuple[list[Referenced], list[Referenced]]


def folds(recordings: Sequence[Referenced], count: int) -> Iterator[Fold]:
    """(training, held out). Whole recordings if there are enough; else stretches of each."""
    pieces = list(recordings)
    if len(pieces) < count:
        pieces = [piece for recording in recordings for piece in _cut(recording, count)]
    for fold in range(count):
        held_out = pieces[fold::count]
        yield [piece for index, piece in enumerate(pieces) if index % count != fold], held_out


def wins(challenger: Sequence[float], incumbent: Sequence[float]) -> bool:
    """Of errors by fold: whether the mean relative gain is larger than its spread."""
    gains = np.log(np.divide(incumbent, challenger))
    return bool(gains.mean() > gains.std(ddof=1))


def balanced_shares(data_sets: np.ndarray) -> np.ndarray:
    """Each example's chance to be drawn. A data set counts by the square root of its size."""
    _, which, sizes = np.unique(data_sets, return_inverse=True, return_counts=True)
    return np.asarray(sizes[which] ** -0.5 / np.sqrt(sizes).sum())


def _cut(recording: Referenced, count: int) -> list[Referenced]:
    known = np.flatnonzero(recording.known)
    edges = known[np.linspace(0, len(known) - 1, count + 1).astype(int)]
    return [recording[start:end] for start, end in pairwise(edges)]
