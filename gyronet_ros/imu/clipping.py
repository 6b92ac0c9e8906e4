"""Readings that have hit the sensor's range, or that jump as no motion does."""

import numpy as np

from gyronet_ros.imu.compiled import compiled

SMALLEST_RANGES = (2.1, 19.0)  # 125 deg/s and 2 g: no IMU clips below these.
SPIKES = (8.0, 100.0)  # rad/s and m/s^2 from one sample to the next
FLAT = 3e-4  # A clipped value repeats to this share.
# A steady spin is flat too. A clipped reading has run into its plateau, and has lost its noise.
APPROACH_TIME, APPROACH, NOISELESS = 0.05, 0.01, 0.1  # s; share of its size; of the others' change
# A calibration that mixes the axes roughens the plateau. Still, no smooth peak stays this long
# below such a share of the slope that led up to it, and at the last one's level.
BLUNTED, BLUNTED_FOR, SAME_LEVEL = 0.1, 0.025, 0.02

# A calibration's offset also gives each sign a limit of its own.
AXIS = np.dtype(
    [("highest", "f8"), ("lowest", "f8"), ("lagging", "f8"), ("plateau", "f8"), ("run", "i8")]
)


@compiled
def clipped(
    axes: np.ndarray, last: np.ndarray, values: np.ndarray, period: float, sensor: int
) -> float:
    """One sensor's squared reading that can't be trusted, weighted so that a run adds up."""
    worst, changes, share = 0.0, 0.0, min(1.0, period / APPROACH_TIME)
    for index in range(3):
        changes += abs(values[index] - last[index])
    for index in range(3):
        axis, value = axes[index], values[index]
        size, change = abs(value), abs(value - last[index])
        if change > SPIKES[sensor]:
            axis["run"] += 1
            worst = max(worst, size**2 * (2 * axis["run"] - 1))
            continue
        peak = axis["highest"] if value > 0 else -axis["lowest"]
        risen, ended = size - axis["lagging"], axis["run"]
        flat = change < FLAT * size and (ended >= 3 or change < NOISELESS * (changes - change))
        flat &= ended > 0 or risen > APPROACH * size
        blunted = change < BLUNTED * risen * share and risen > APPROACH * size
        at_peak = size > max(SMALLEST_RANGES[sensor], 0.995 * peak)
        axis["run"] = run = ended + 1 if at_peak and (flat or blunted) else 0
        axis["highest"], axis["lowest"] = max(axis["highest"], value), min(axis["lowest"], value)
        axis["lagging"] += risen * (share if axis["lagging"] else 1.0)
        # The top of a smooth peak is flat too, but only for a sample or two.
        lasting = run >= 3 and flat
        if run >= 3 and run * period >= BLUNTED_FOR:
            lasting |= abs(size - axis["plateau"]) < SAME_LEVEL * size
        if not run and ended >= 3:
            axis["plateau"] = abs(last[index])
        if lasting or (flat and run and 0.3 * size >= 0.5 * SPIKES[sensor]):
            worst = max(worst, (0.3 * size) ** 2 * (2 * run - 1))
    return worst
