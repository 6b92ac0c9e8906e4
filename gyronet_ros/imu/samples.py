"""IMU samples as arrays."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

GRAVITY = 9.80665  # m/s^2
SECOND = 1_000_000_000  # ns


@dataclass(frozen=True)
class ImuSeries:
    stamps: np.ndarray  # (N,) int64, ns
    samples: np.ndarray  # (N, 6) float64: rad/s, then m/s^2

    @classmethod
    def of(cls, stamps: Iterable[int], samples: Iterable[Iterable[float]]) -> "ImuSeries":
        return cls(
            np.array(stamps, dtype=np.int64),
            np.array(samples, dtype=np.float64, order="C").reshape(-1, 6),
        )

    @classmethod
    def joined(cls, chunks: Iterable["ImuSeries"]) -> "ImuSeries":
        parts = [cls.of([], []), *chunks]
        return cls(
            np.concatenate([part.stamps for part in parts]),
            np.concatenate([part.samples for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.stamps)

    def __getitem__(self, selection: slice | np.ndarray) -> "ImuSeries":
        return ImuSeries(self.stamps[selection], self.samples[selection])

    def __iter__(self) -> Iterator[tuple[int, np.ndarray]]:
        return zip(self.stamps.tolist(), self.samples, strict=True)

    @property
    def gyro(self) -> np.ndarray:
        return self.samples[:, :3]

    @property
    def accel(self) -> np.ndarray:
        return self.samples[:, 3:]

    @property
    def seconds(self) -> np.ndarray:
        """Time since the first sample."""
        return (self.stamps - self.stamps[0]) / SECOND

    @property
    def rate(self) -> float:
        """Samples a second, leaving out gaps. A mean, so that clumped stamps don't fool it."""
        steps = np.diff(self.stamps)
        return float(SECOND / steps[steps <= max(0.1 * SECOND, 3 * np.median(steps))].mean())

    def with_gyro(self, gyro: np.ndarray) -> "ImuSeries":
        return ImuSeries(self.stamps, np.hstack([gyro, self.accel]))

    def with_accel(self, accel: np.ndarray) -> "ImuSeries":
        return ImuSeries(self.stamps, np.hstack([self.gyro, accel]))
