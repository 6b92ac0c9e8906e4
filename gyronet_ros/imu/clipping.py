"""Readings that have hit the sensor's range, or that jump as no motion does."""

import numpy as np

from gyronet_ros.imu.compiled import compiled

SMALLEST_RANGES = (2.1, 19.0)  # 125 deg/s and 2 g: no IMU clips below these.
SPIKES = (8.0, 100.0)  # rad/s and m/s^2 from one sample to the next
FLAT = 3e-4  # A clipped value repeats to this share, even after a calibration mixed the axes.
# A steady spin is flat too. A clipped reading has run into its plateau, and has lost its noise.
APPROACH_TIME, APPROACH, NOISELESS = 0.05, 0.01, 0.1  # s; share of its size; of the others' change

AXIS = np.dtype([("peak", "f8"), ("lagging", "f8"), ("run", "i8")])


@compiled
def clipped(
    axes: np.ndarray, last: np.ndarray, values: np.ndarray, period: float, sensor: int
) -> float:
    """One sensor's squared reading that can't be trusted, weighted so that a run adds up."""
    worst, changes = 0.0, 0.0
    for index in range(3):
        changes += abs(values[index] - last[index])
    for index in range(3):
        axis, size, change = axes[index], abs(values[index]), abs(values[index] - last[index])
        if change > SPIKES[sensor]:
            axis["run"] += 1
            worst = max(worst, size**2 * (2 * axis["run"] - 1))
            continue
        at_peak = size > max(SMALLEST_RANGES[sensor], 0.995 * axis["peak"])
        flat = change < FLAT * size and (
            axis["run"] >= 3 or change < NOISELESS * (changes - change)
        )
        arrived = axis["run"] > 0 or size - axis["lagging"] > APPROACH * size
        axis["run"] = axis["run"] + 1 if at_peak and flat and arrived else 0
        axis["peak"] = max(axis["peak"], size)
        share = min(1.0, period / APPROACH_TIME) if axis["lagging"] else 1.0
        axis["lagging"] += (size - axis["lagging"]) * share
        # The top of a smooth peak is flat too, but only for a sample or two.
        if axis["run"] >= 3 or (axis["run"] and 0.3 * size >= 0.5 * SPIKES[sensor]):
            worst = max(worst, (0.3 * size) ** 2 * (2 * axis["run"] - 1))
    return worst
