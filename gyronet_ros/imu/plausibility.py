"""What a stream's values say about it: wrong units, saturation, and its rate."""

from typing import NamedTuple

import numpy as np

from gyronet_ros.imu.compiled import compiled
from gyronet_ros.imu.kalman import add, place
from gyronet_ros.imu.rotations import apply, exp, length, product
from gyronet_ros.imu.samples import GRAVITY

MIN_RATE, MAX_RATE = 5.0, 10_000.0  # Hz
SHORTEST_SPAN, LONGEST_SPAN = 0.5, 5.0  # s over which gravity is looked for
SMALLEST_RANGES = (2.1, 19.0)  # 125 deg/s and 2 g: no IMU clips below these.
SPIKES = (8.0, 100.0)  # rad/s and m/s^2 from one sample to the next
FLAT = 3e-4  # A clipped value repeats to this share, even after a calibration mixed the axes.
UNSEEN_TURNING, UNSEEN_JERK = 1.5, 10.0  # rad/s^2 and m/s^3 that lost samples may hide

_FINE, _ACCEL_IN_G, _NO_GRAVITY, _GYRO_IN_DEGREES, _BAD_RATE = range(5)
_PROBLEMS = {
    _FINE: "",
    _ACCEL_IN_G: "the accelerometer reads about 1, so it seems to be in g; set accel_unit to g",
    _NO_GRAVITY: "the accelerometer doesn't show gravity at 9.8 m/s^2; check accel_unit, and that "
    "the driver doesn't remove gravity",
    _GYRO_IN_DEGREES: "the gyro turns far more than gravity does, so it seems to be in deg/s; set "
    "gyro_unit to deg/s",
    _BAD_RATE: f"the stamps give a rate outside {MIN_RATE:g} to {MAX_RATE:g} Hz; check their unit",
}


class Doubt(NamedTuple):
    """Process noise that one sample adds, because it is clipped or follows lost ones."""

    attitude_variance: float  # rad^2
    velocity_variance: float  # (m/s)^2
    saturated: bool


class Plausibility:
    def __init__(self) -> None:
        self._state = np.zeros(_SIZE)
        self._frames = np.zeros((2, 3, 3))
        self.saturated = 0
        self.problem = ""  # Why nothing should be estimated from this stream, if so.

    @property
    def missing(self) -> int:
        """Samples that never came, judged by the stamps. Stamps that clump hide that."""
        return int(self._state[_MISSING]) if self._state[_CLUMPED] < 5 else 0

    @property
    def settled(self) -> bool:
        """Whether `problem` rests on a whole span of samples."""
        return bool(self._state[_SETTLED])

    def skip(self, gap: float) -> None:
        if self._state[_PERIOD]:
            self._state[_MISSING] += round(gap / self._state[_PERIOD]) - 1

    def examine(self, sample: np.ndarray, period: float) -> Doubt | None:
        """`period` is the time since the last sample in s, or 0 if the stream starts here."""
        attitude, velocity, saturated, verdict = _examine(self._state, self._frames, sample, period)
        self.saturated += saturated
        self.problem = _PROBLEMS[verdict]
        return Doubt(attitude, velocity, saturated) if attitude or velocity else None


_SPAN, _COUNT, _MAGNITUDE, _TURNED, _FORCES, _LAST, _PEAKS, _RUNS = 0, 1, 2, 3, 4, 10, 16, 22
_PERIOD, _VERDICT, _SEEN_GRAVITY, _MISSING, _CLUMPED, _SETTLED, _SIZE = range(24, 31)


@compiled
def _examine(
    state: np.ndarray, frames: np.ndarray, sample: np.ndarray, period: float
) -> tuple[float, float, bool, int]:
    if period == 0.0:
        state[:_LAST] = 0.0
        for axis in range(6):
            state[_LAST + axis] = sample[axis]
        return 0.0, 0.0, False, int(state[_VERDICT])
    turn = _clipped(state, sample, 0) * period**2
    push = _clipped(state, sample, 1) * period**2
    saturated = turn + push > 0.0
    if not saturated or state[_RUNS] + state[_RUNS + 1] > 20:
        _check_units(state, frames, sample, period)
    for axis in range(6):
        state[_LAST + axis] = sample[axis]
    if 0.0 < 2.5 * state[_PERIOD] < period:
        turn += (UNSEEN_TURNING * period**2) ** 2
        push += (UNSEEN_JERK * period**2) ** 2
    if 0.0 < 1.8 * state[_PERIOD] < period:
        state[_MISSING] += round(period / state[_PERIOD]) - 1
    state[_CLUMPED] += period < 0.3 * state[_PERIOD]
    state[_PERIOD] += (period - state[_PERIOD]) * (0.02 if state[_PERIOD] else 1.0)
    return turn, push, saturated, int(state[_VERDICT])


@compiled
def _clipped(state: np.ndarray, sample: np.ndarray, sensor: int) -> float:
    """The squared reading that can't be trusted, weighted so that a run's errors add up."""
    worst = 0.0
    for axis in range(3 * sensor, 3 * sensor + 3):
        size, change = abs(sample[axis]), abs(sample[axis] - state[_LAST + axis])
        at_peak = size > max(SMALLEST_RANGES[sensor], 0.995 * state[_PEAKS + axis])
        if change > SPIKES[sensor]:
            worst = max(worst, size)
        else:
            state[_PEAKS + axis] = max(state[_PEAKS + axis], size)
            if at_peak and change < FLAT * size:
                worst = max(worst, 0.3 * size)
    # The top of a smooth peak is flat too, but only for a sample or two.
    state[_RUNS + sensor] = state[_RUNS + sensor] + 1 if worst else 0
    if state[_RUNS + sensor] < 3 and worst < 0.5 * SPIKES[sensor]:
        return 0.0
    return worst**2 * (2 * state[_RUNS + sensor] - 1)


@compiled
def _check_units(state: np.ndarray, frames: np.ndarray, sample: np.ndarray, period: float) -> None:
    """Gravity adds up in a frame that the gyro holds still, if its unit is the right one."""
    for guess in range(2):
        if state[_SPAN] == 0.0:
            place(frames[guess], 0, 0, np.eye(3))
        turn = exp(sample[:3] * (period * (np.pi / 180 if guess else 1.0)))
        place(frames[guess], 0, 0, product(frames[guess], turn))
        add(state[_FORCES + 3 * guess :][:3], apply(frames[guess], sample[3:]), period)
    state[_SPAN] += period
    state[_COUNT] += 1
    state[_MAGNITUDE] += length(sample[3:]) * period
    state[_TURNED] += length(sample[:3]) * period
    span = state[_SPAN]
    if span < SHORTEST_SPAN:
        if state[_COUNT] > 2 * MAX_RATE * SHORTEST_SPAN:
            state[_VERDICT] = _BAD_RATE
        return
    weight = span * GRAVITY
    magnitude = state[_MAGNITUDE] / weight
    as_radians = length(state[_FORCES : _FORCES + 3]) / weight
    as_degrees = length(state[_FORCES + 3 : _LAST]) / weight
    steady = max(as_radians, as_degrees)  # What motion adds to the force cancels in time.
    if not 0.9 * MIN_RATE <= state[_COUNT] / span <= 1.1 * MAX_RATE:
        if span >= 2.0:
            state[_VERDICT] = _BAD_RATE
    elif not 0.4 < magnitude < 6.0 or steady < 0.3:
        if not state[_SEEN_GRAVITY]:  # Later on, it is a fall or a launch.
            in_g = 0.07 < steady < 0.14 and magnitude < 0.4
            state[_VERDICT] = _ACCEL_IN_G if in_g else _NO_GRAVITY
    elif span >= LONGEST_SPAN or state[_SEEN_GRAVITY] or not state[_SETTLED]:
        if span >= LONGEST_SPAN:  # For a moment, motion can pass for gravity.
            state[_SEEN_GRAVITY] = 1.0
        if state[_VERDICT] != _GYRO_IN_DEGREES:  # That one stays: a rest would hide it.
            state[_VERDICT] = _FINE
        # The wilder the rates would be in rad/s, the less gravity has to contradict them.
        # Hard shaking hides gravity, and then only the wildest rates count.
        rate = state[_TURNED] / span
        believable = min(0.75 + 0.03 * rate, 0.97) if magnitude < 1.1 else 0.75 * (rate > 15.0)
        if 0.9 < as_degrees < 1.1 and as_radians < believable * min(as_degrees, 1.0):
            state[_VERDICT] = _GYRO_IN_DEGREES
    if span >= LONGEST_SPAN:
        state[:_LAST], state[_SETTLED] = 0.0, 1.0
