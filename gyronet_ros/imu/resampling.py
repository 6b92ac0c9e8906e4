"""From the driver's rate to a network's."""

import numpy as np

from gyronet_ros.imu.compiled import compiled
from gyronet_ros.imu.samples import SECOND, ImuSeries

RATE_TOLERANCE = 0.1
CLOCK_MEMORY, CLUMPED, LONGEST_CLUMP = 400, 0.2, SECOND // 10  # samples; share of the steps; ns


class Resampler:
    """Means over consecutive periods that end on multiples of the period in header time.

    The signal is taken as linear between samples, which bridges lost ones. The mean is the
    anti-aliasing filter: its nulls lie on the frequencies that would fold onto slow motion.
    """

    def __init__(self, period: int) -> None:
        self._period = period
        self.restart()

    def restart(self) -> None:
        self._stamp: int | None = None

    def push(self, stamp: int, sample: np.ndarray) -> list[tuple[int, np.ndarray]]:
        if self._stamp is None:
            self._stamp, self._sample = stamp, sample
            self._area = sample * (stamp % self._period)
            return []
        first_end = self._stamp - self._stamp % self._period + self._period
        ends = range(first_end, stamp + 1, self._period)
        step, to_end = stamp - self._stamp, first_end - self._stamp
        means = _means(self._area, self._sample, sample, step, to_end, self._period, len(ends))
        self._stamp, self._sample = stamp, sample
        return [(end, means[index]) for index, end in enumerate(ends)]


@compiled
def _means(
    area: np.ndarray,
    previous: np.ndarray,
    sample: np.ndarray,
    step: int,
    to_end: int,
    period: int,
    count: int,
) -> np.ndarray:
    """The `count` means that this step completes. `area` carries the rest over to the next."""
    means = np.empty((count, len(area)))
    for axis in range(len(area)):
        start, first = 0, previous[axis]
        for index in range(count):
            end = to_end + index * period
            last = previous[axis] + (sample[axis] - previous[axis]) * (end / step)
            means[index, axis] = (area[axis] + (first + last) * (0.5 * (end - start))) / period
            start, first, area[axis] = end, last, 0.0
        area[axis] += (first + sample[axis]) * (0.5 * (step - start))
    return means


class EvenClock:
    """A driver that stamps on arrival gives clumps, although the IMU has sampled evenly.

    Weighted by such stamps, a clump's inner samples would be lost, and vibration would alias.
    """

    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self._stamp = self._even = self._count = 0
        self._period = self._clumped = 0.0

    def push(self, stamp: int) -> int:
        """The stamp itself, unless the stamps clump."""
        step, self._stamp = stamp - self._stamp, stamp
        even = stamp
        if self._count:
            gain = 1 / min(self._count, CLOCK_MEMORY)
            self._period += gain * (step - self._period)
            self._clumped += gain * ((step < 0.3 * self._period) - self._clumped)
            expected = self._even + round(self._period)
            if self._clumped > CLUMPED and abs(stamp - expected) < LONGEST_CLUMP:
                even = expected + round((stamp - expected) * min(1.0, 8 * gain))
        self._even, self._count = max(even, self._even + 1), self._count + 1
        return self._even


class RateMatcher:
    """Passes samples through untouched while they come at about `rate`; else resamples them.

    Averaging would dull the vibration that a gyro model was trained on, so it isn't done for a
    clock that is merely a little off, nor for jitter.
    """

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._resampler = Resampler(round(SECOND / rate))
        self.resampling = False
        self.restart()

    def restart(self) -> None:
        self._resampler.restart()
        self._counted_from: int | None = None
        self._count = 0

    def push(self, stamp: int, sample: np.ndarray) -> list[np.ndarray]:
        if self._counted_from is None:
            self._counted_from = stamp
        elif stamp - self._counted_from >= SECOND:
            measured = self._count * SECOND / (stamp - self._counted_from)
            self.resampling = not _about_equal(measured, self._rate)
            self._counted_from, self._count = stamp, 0
            if not self.resampling:
                self._resampler.restart()
        self._count += 1
        if self.resampling:
            return [mean for _, mean in self._resampler.push(stamp, sample)]
        return [sample]


def at_rate(series: ImuSeries, rate: float) -> ImuSeries:
    """A whole series as `RateMatcher` would pass it on, each mean stamped at its middle."""
    if _about_equal(series.rate, rate):
        return series
    period = round(SECOND / rate)
    resampler = Resampler(period)
    means = [mean for stamp, sample in series for mean in resampler.push(stamp, sample)]
    return ImuSeries.of([end - period // 2 for end, _ in means], [mean for _, mean in means])


def _about_equal(measured: float, rate: float) -> bool:
    return abs(measured / rate - 1) <= RATE_TOLERANCE
