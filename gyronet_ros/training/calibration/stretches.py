"""Cutting recordings into unbroken stretches, each a chain of poses for the solver."""

from array import array
from bisect import bisect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from gyronet_ros.imu import rest
from gyronet_ros.imu.samples import SECOND, ImuSeries
from gyronet_ros.imu.stream import Accepted, Continuity
from gyronet_ros.imu.tracker import AttitudeTracker

STEP = 0.25  # s between two poses
SHORTEST, LONGEST = 5.0, 180.0  # s. The biases are constant within a stretch.
MAX_RATE = 400.0  # Hz. A faster IMU is averaged down.
UNNOTICED = 3 * SECOND // 2  # for which a value may have been frozen before that shows
_SAMPLE, _NOISE, _ATTITUDE, _BIAS = slice(0, 6), slice(6, 8), slice(8, 17), slice(17, 20)


@dataclass(frozen=True)
class Stretch:
    recording: int
    imu: ImuSeries  # A whole number of steps, and one sample more.
    stride: int  # samples in a step
    resting: np.ndarray  # By step.
    extra_noises: (
        np.ndarray
    )  # By step: what clipped or lost samples add to the variances of both gains.
    attitudes: np.ndarray  # At each pose, by the tracker: where the solver starts.
    bias: np.ndarray  # Likewise, the gyro's.

    def __len__(self) -> int:
        return len(self.resting)

    def part(self, first: int, last: int) -> "Stretch":
        """From one pose to another."""
        return replace(
            self,
            imu=self.imu[first * self.stride : last * self.stride + 1],
            resting=self.resting[first:last],
            extra_noises=self.extra_noises[first:last],
            attitudes=self.attitudes[first : last + 1],
        )


def stretches_of(stream: Iterable[Accepted], recording: int) -> list[Stretch]:
    found = []
    for stamps, rows in _unbroken(stream):
        if (stamps[-1] - stamps[0]) / SECOND > SHORTEST + STEP:
            whole = _stretch(stamps, rows, recording)
            edges = np.linspace(0, len(whole), int(np.ceil(len(whole) * STEP / LONGEST)) + 1)
            found += [whole.part(*ends) for ends in pairwise(edges.round().astype(int))]
    return found


def _unbroken(stream: Iterable[Accepted]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Between gaps: the stamps, and each sample with its extra noise and the tracker's state."""
    tracker, stamps, rows = AttitudeTracker(), array("q"), array("d")

    def before(end: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        if count := bisect(stamps, end):
            yield np.array(stamps)[:count], np.array(rows).reshape(len(stamps), -1)[:count]
        del stamps[:], rows[:]

    for accepted in stream:
        if not accepted.usable:
            yield from before(accepted.stamp - UNNOTICED)
            continue
        if accepted.continuity is not Continuity.NEXT:
            yield from before(np.inf)
        tracker.update(accepted)
        extra_noise = accepted.extra_noise if accepted.continuity is Continuity.NEXT else None
        stamps.append(accepted.stamp)
        rows.extend([*accepted.sample.tolist(), *(extra_noise[:2] if extra_noise else (0.0, 0.0))])
        rows.extend(tracker.rotation_level_imu.ravel().tolist() + tracker.bias.tolist())
    yield from before(np.inf)


def _stretch(stamps: np.ndarray, rows: np.ndarray, recording: int) -> Stretch:
    size = int(np.ceil(ImuSeries(stamps, rows).rate / MAX_RATE))
    count = len(stamps) // size * size
    groups = rows[:count].reshape(-1, size, rows.shape[1])
    middles = stamps[0] + (stamps[:count] - stamps[0]).reshape(-1, size).sum(axis=1) // size
    imu = ImuSeries(middles, groups[..., _SAMPLE].mean(axis=1))
    stride = max(1, round(STEP * imu.rate))
    end = (len(imu) - 1) // stride * stride
    quiet = np.zeros(len(imu), dtype=bool)
    for last in rest.quiet_windows(imu)[0]:
        quiet[max(0, last - round(imu.rate)) : last + 1] = True
    return Stretch(
        recording,
        imu[: end + 1],
        stride,
        quiet[:end].reshape(-1, stride).min(axis=1),
        groups[1 : end + 1, :, _NOISE].reshape(-1, stride * size, 2).sum(axis=1),
        groups[: end + 1 : stride, 0, _ATTITUDE].reshape(-1, 3, 3),
        rows[-1, _BIAS],
    )
