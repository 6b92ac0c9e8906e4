"""An IMU's noise, from the Allan deviation of a long rest."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from gyronet_ros.imu.samples import ImuSeries

MIN_REST = 60.0  # s
CLUSTERS = 9  # The longest averaging time fits this often into the rest.
SHORTEST_FITTED = 0.1  # s. Below it, the IMU's own low-pass filter bends the curve.


@dataclass(frozen=True)
class AllanDeviation:
    times: np.ndarray  # (N,), s
    deviations: np.ndarray  # (N, 6)

    @classmethod
    def of(cls, rest: ImuSeries) -> "AllanDeviation":
        """The overlapping estimate."""
        sizes = np.unique(np.geomspace(1, len(rest) // CLUSTERS, 40).astype(int))
        deviations = np.zeros((len(sizes), 6))
        for axis, values in enumerate(rest.samples.T):
            sums = np.r_[0.0, np.cumsum(values - values.mean())]
            for index, size in enumerate(sizes):
                starts = np.arange(0, len(sums) - 2 * size, max(1, size // 16))
                steps = sums[starts + 2 * size] - 2 * sums[starts + size] + sums[starts]
                deviations[index, axis] = np.sqrt(0.5 * np.mean(steps**2)) / size
        return cls(sizes / rest.rate, deviations)

    def noise(self) -> dict[str, float]:
        """Under Kalibr's names, for the noisiest axis of each sensor."""
        white, walk = np.transpose([self._fit(axis) for axis in range(6)])
        return {
            "accelerometer_noise_density": float(white[3:].max()),
            "accelerometer_random_walk": float(walk[3:].max()),
            "gyroscope_noise_density": float(white[:3].max()),
            "gyroscope_random_walk": float(walk[:3].max()),
        }

    def _fit(self, axis: int) -> tuple[float, float]:
        used = self.times >= SHORTEST_FITTED
        times, variances = self.times[used], self.deviations[used, axis] ** 2 + 1e-24
        terms = np.column_stack([1 / times, times / 3])
        expected = variances
        for _ in range(3):  # A long averaging time has few clusters, and so counts less.
            weights = 1 / (expected * np.sqrt(times))
            scales = np.linalg.norm(terms * weights[:, None], axis=0)
            fitted = nnls(terms * weights[:, None] / scales, variances * weights)[0] / scales
            expected = terms @ fitted
        # A walk too small to show in this rest is taken as the largest that could hide in it.
        hidden = 1.5 * fitted[0] / times[-1] ** 2
        return float(np.sqrt(fitted[0])), float(np.sqrt(max(fitted[1], hidden)))
