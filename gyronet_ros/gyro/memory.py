"""How much each sample counts in Gyro-Net's averages over the past.

The attention pools features, and the correction is a mean of the network's outputs.
Both forget by time spent moving: once a rest has been seen, more of it changes nothing, so a
robot that waited for an hour corrects its flight like one that didn't.
"""

import numpy as np

from gyronet_ros.imu.compiled import compiled

FAST, SLOW = 0.1, 1.0  # s. Motion is what lies between these time scales; vibration is faster.
TURNING = 0.02  # rad/s in that band: below it is rest, and from twice as much on it is motion.
REST_CREDIT = 2.0  # s of each rest that count
PRIOR = 1.0  # s that the fixed calibration's offset counts for in the mean

_FAST, _FASTER, _SLOW = slice(0, 3), slice(3, 6), slice(6, 9)
_SEEN, _CREDIT_USED, _POOLED, _SMOOTHED = 9, 10, 11, 12
MOVED, STATE_SIZE = 13, 14  # The first holds the seconds of motion since the start.


@compiled
def advance(
    state: np.ndarray, sample: np.ndarray, period: float, pooling: float, smoothing: float
) -> tuple[float, float]:
    """The gains of this sample in the pooled features and in the mean of the outputs.

    `state` starts as zeros. `pooling` and `smoothing` are the two memories' lengths in seconds.
    """
    state[_SEEN] = min(state[_SEEN] + period, SLOW)
    fast_gain, slow_gain = min(1.0, period / min(state[_SEEN], FAST)), period / state[_SEEN]
    first, second, slow = state[_FASTER], state[_FAST], state[_SLOW]
    turning = 0.0
    for axis in range(3):
        first[axis] += fast_gain * (sample[axis] - first[axis])
        second[axis] += fast_gain * (first[axis] - second[axis])
        slow[axis] += slow_gain * (second[axis] - slow[axis])
        turning += (second[axis] - slow[axis]) ** 2
    moving = min(max(np.sqrt(turning) / TURNING - 1.0, 0.0), 1.0)
    state[_CREDIT_USED] = min(
        max(state[_CREDIT_USED] + (1 - 2 * moving) * period, 0.0), REST_CREDIT
    )
    state[MOVED] += moving * period
    weight = period * max(moving, 1.0 - state[_CREDIT_USED] / REST_CREDIT)
    state[_POOLED] = min(state[_POOLED] + weight, pooling)
    state[_SMOOTHED] = min(state[_SMOOTHED] + weight, smoothing)
    return weight / state[_POOLED], weight / (PRIOR + state[_SMOOTHED])


@compiled
def gains(samples: np.ndarray, period: float, pooling: float, smoothing: float) -> np.ndarray:
    """(N, 2): `advance` over a whole series."""
    state, result = np.zeros(STATE_SIZE), np.empty((len(samples), 2))
    for index in range(len(samples)):
        result[index, 0], result[index, 1] = advance(
            state, samples[index], period, pooling, smoothing
        )
    return result
