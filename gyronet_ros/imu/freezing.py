"""Values that have stopped changing, in a sensor whose noise should change them."""

import numpy as np

from gyronet_ros.imu.compiled import compiled

ALL_FROZEN, ONE_STUCK = 0.25, 1.0  # s
FEWEST_REPEATS = 10
# Of a noisy value's steps, two in three reverse the last; of a simulator's, hardly any. A coarse
# sensor, or one with a dead band, repeats itself often and proves nothing by it.
NOISY, COARSE, MEMORY = 0.08, 0.2, 500  # shares of the steps, and how many are remembered
NONE, ALL = -1, 6

AXIS = np.dtype(
    [
        (name, "f8")
        for name in ("steps", "reversals", "repeats", "direction", "run", "seconds", "noisy")
    ]
)


@compiled
def frozen_axis(axes: np.ndarray, last: np.ndarray, sample: np.ndarray, period: float) -> int:
    """The index of an axis that is stuck, or ALL, or NONE."""
    for index in range(6):
        _count(axes[index], sample[index] - last[index], period)
    shortest = np.inf
    for axis in axes:
        shortest = min(shortest, axis["seconds"] if axis["run"] >= FEWEST_REPEATS else 0.0)
    if shortest >= ALL_FROZEN and noisy(axes):
        return ALL
    for index in range(6):
        axis, first = axes[index], index // 3 * 3
        if axis["seconds"] < ONE_STUCK or axis["run"] < 2 * FEWEST_REPEATS:
            continue
        others = axes[first + (index + 1) % 3], axes[first + (index + 2) % 3]
        live = others[0]["run"] < FEWEST_REPEATS or others[1]["run"] < FEWEST_REPEATS
        if sample[index] == 0.0:  # A dead band gives zeros, and so does a gyro with fewer axes.
            stuck = _is_fine(axis) and (live or first == 3)
        else:
            stuck = _is_fine(axis if axis["steps"] else others[0]) and (live or axis["steps"] > 0)
        if stuck:
            return index
    return NONE


@compiled
def noisy(axes: np.ndarray) -> bool:
    """Whether the values should change with each sample."""
    found = False
    for axis in axes:
        found |= _is_fine(axis)
    return found


@compiled
def _count(axis: np.ndarray, step: float, period: float) -> None:
    if step == 0.0:
        axis["run"] += 1
        axis["seconds"] += period
        return
    kept = 1.0 - 1.0 / MEMORY
    repeats = axis["run"] if axis["seconds"] < ALL_FROZEN or axis["repeats"] > 3 else 0.0
    axis["steps"] = kept * axis["steps"] + 1 + repeats
    axis["repeats"] = kept * axis["repeats"] + repeats
    axis["reversals"] = kept * axis["reversals"] + (step * axis["direction"] < 0.0)
    axis["direction"], axis["run"], axis["seconds"] = step, 0.0, 0.0
    # Brisk motion hides the noise, so it counts once it has been seen.
    if axis["steps"] > 20 and axis["reversals"] > NOISY * axis["steps"]:
        axis["noisy"] = 1.0


@compiled
def _is_fine(axis: np.ndarray) -> bool:
    """Whether it has been noisy, and has hardly ever repeated itself."""
    return bool(axis["noisy"] and axis["repeats"] < COARSE * axis["steps"])
