"""The gyro's bias about the vertical from positions alone: on wheels, the course turns as the
vehicle does. That needs neither the heading nor the way forward, which take far longer to find."""

from collections import deque

import numpy as np

from gyronet_ros.imu.samples import SECOND

CHORDS, FEWEST, SHORTEST = 20, 4, 2.0  # The last is in m.
SLIP = 0.02  # rad, 1 sigma, between the course and the heading
MARGIN = 2.0  # on the sigma: a slip lasts for a whole bend.
UNKNOWN_BIAS = (0.0, np.inf)


class Course:
    def __init__(self) -> None:
        self._rows: deque[tuple[float, float, float]] = deque(maxlen=CHORDS)

    def observe(self, stamp: int, chord: np.ndarray, turned: float) -> None:
        """`chord` is level. `turned` is what the raw gyro has summed by the chord's middle."""
        if (size := float(np.hypot(*chord))) < SHORTEST:
            self._rows.clear()
            return
        self._rows.append((stamp / SECOND, turned - float(np.arctan2(chord[1], chord[0])), size))

    def bias(self) -> tuple[float, float]:
        """In rad/s, and its variance."""
        if len(self._rows) < FEWEST:
            return UNKNOWN_BIAS
        times, apart, sizes = np.transpose(self._rows)
        weights = sizes**2 / np.sum(sizes**2)
        apart = np.unwrap(apart, period=np.pi)  # It may reverse.
        times, apart = times - weights @ times, apart - weights @ apart
        spread = weights @ times**2
        slope = weights @ (times * apart) / spread
        noise = weights @ (apart - slope * times) ** 2 + SLIP**2
        return slope, MARGIN**2 * noise / spread / (len(times) - 2)
