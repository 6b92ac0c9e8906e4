"""When to play each sample of a recording, whatever is wrong with its stamps."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise

from gyronet_ros.imu.samples import SECOND
from gyronet_ros.imu.stream import LONG_GAP, RESTART

USUAL_PERIOD = 0.005  # s, where the stamps don't say
LONGEST_WAIT = 10.0  # s


def paced(
    rows: Iterable[tuple[int, Sequence[float]]],
) -> Iterator[tuple[float, int, int, Sequence[float]]]:
    """The seconds to wait, the recording's clock after that, and the row as it was recorded."""
    now, period = None, USUAL_PERIOD
    for row, following in pairwise(chain(rows, [None])):
        assert row
        stamp, sample = row
        step = 0 if now is None else stamp - now
        confirmed = following is None or 0 < following[0] - stamp <= LONG_GAP
        if now is None or (confirmed and step < -RESTART):
            wait, now = period, stamp
        elif 0 < step <= LONG_GAP or (confirmed and step > 0):
            wait, now = min(step / SECOND, LONGEST_WAIT), stamp
            period = wait if step <= LONG_GAP else period
        else:
            wait = period if stamp == 0 or step > 0 else 0.0
        yield wait, now, stamp, sample
