"""Input that makes an estimator load its compiled code before the first real sample."""

from collections.abc import Iterator

import numpy as np

from gyronet_ros.imu.plausibility import Doubt
from gyronet_ros.imu.samples import GRAVITY, SECOND
from gyronet_ros.imu.stream import Accepted, StreamGuard


def rehearsal(seconds: float) -> Iterator[Accepted]:
    """A rest at 50 Hz, with a doubtful sample, that ends in a gap."""
    guard, steps = StreamGuard(), round(50 * seconds)
    for step in (*range(steps), steps + 50, steps + 51):
        sample = np.array([0.0, 0.0, 0.0, 0.0, 0.0, GRAVITY])
        for accepted in guard.push(SECOND + step * SECOND // 50, sample):
            yield accepted._replace(doubt=Doubt(1e-9, 1e-9, False)) if step == 5 else accepted
