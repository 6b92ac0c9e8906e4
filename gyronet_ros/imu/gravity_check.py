"""Gravity adds up in a frame that the gyro holds still, if units, signs and axes are right."""

from typing import NamedTuple

import numpy as np

from gyronet_ros.imu.compiled import compiled
from gyronet_ros.imu.kalman import add
from gyronet_ros.imu.rotations import length, turn
from gyronet_ros.imu.samples import GRAVITY

SHORTEST_SPAN, LONGEST_SPAN = 0.5, 5.0  # s over which gravity is looked for
LIGHTEST, HEAVIEST = 0.78, 1.25  # g: up to these the tracker learns the accelerometer's error.
# With the gyro right, the force adds up to a smooth velocity.
FAR_BETTER, ANY_ROUGHNESS = 7.0, 0.04  # and (m/s)^2 that say nothing
BRISK = 5.0  # rad/s
JUDGED_FROM, JUDGED_EVERY = 2.4, 1.25  # s of a span

# How the gyro may be wrong, and the matrix that would mend it.
_AXES = np.eye(3)
MISTAKES = {
    "": _AXES,
    "it is in deg/s": _AXES * np.pi / 180,
    "its x axis seems to be negated": np.diag([-1.0, 1.0, 1.0]),
    "its y axis seems to be negated": np.diag([1.0, -1.0, 1.0]),
    "its z axis seems to be negated": np.diag([1.0, 1.0, -1.0]),
    "its y and z axes seem to be negated": np.diag([1.0, -1.0, -1.0]),
    "its x and y axes seem to be negated": np.diag([-1.0, -1.0, 1.0]),
    "all its axes seem to be negated": -_AXES,
    "its x and y axes seem to be swapped": _AXES[[1, 0, 2]],
    "it seems to read half the rate": _AXES * 2,
    "its x and z axes seem to be swapped": _AXES[[2, 1, 0]],
    "its y and z axes seem to be swapped": _AXES[[0, 2, 1]],
    "its axes seem to come as y z x": _AXES[[2, 0, 1]],
    "its axes seem to come as z x y": _AXES[[1, 2, 0]],
    "it seems to read twice the rate": _AXES / 2,
}
MENDINGS = np.array(list(MISTAKES.values()))
AS_IT_IS, IN_DEGREES = 0, 1
# These may turn a multirotor's lean into nothing, and so must beat having no gyro at all too.
FIRST_FLATTENING = list(MISTAKES).index("its x and z axes seem to be swapped")
FINE, IN_G, NO_GRAVITY, WRONG_SCALE = range(4)  # Of the accelerometer.

_STATE = np.dtype(
    [(name, "f8") for name in ("span", "magnitude", "squares", "turned", "gravity")]
    + [(name, "i8") for name in ("accelerometer", "gyro", "spans", "seen_gravity")]
)


class GravityCheck(NamedTuple):
    state: np.ndarray
    frames: np.ndarray  # For each mistake, the frame that the mended gyro holds still.
    velocities: np.ndarray  # In each: the force's integral.
    moments: np.ndarray  # Of each axis of that, v: the integrals of v, v t, v t^2 and v^2.
    times: np.ndarray  # The integrals of 1, t, ... t^4.

    @classmethod
    def empty(cls) -> "GravityCheck":
        shapes = (3, 3), (3,), (3, 4)
        each = [np.zeros((len(MISTAKES), *shape)) for shape in shapes]
        return cls(np.zeros(1, _STATE), each[0], each[1], each[2], np.zeros(5))


@compiled
def check_gravity(check: GravityCheck, sample: np.ndarray, period: float) -> None:
    """A `period` of zero starts a new span."""
    state = check.state[0]
    if period == 0.0 or state["span"] >= LONGEST_SPAN:
        _restart(check)
    before = state["span"]
    state["span"] += period
    for power in range(5):
        check.times[power] += state["span"] ** power * period
    for mistake in range(len(MENDINGS)):
        _add_force(check, mistake, sample, state["span"], period)
    state["magnitude"] += length(sample[3:]) * period
    state["squares"] += length(sample[3:]) ** 2 * period
    state["turned"] += length(sample[:3]) * period
    if state["span"] >= SHORTEST_SPAN:
        _judge_accelerometer(check)
        if state["accelerometer"] == FINE:
            _judge_unit(check)
            if (
                state["span"] > JUDGED_FROM
                and state["span"] // JUDGED_EVERY > before // JUDGED_EVERY
            ):
                _judge_axes(check)
        state["spans"] += state["span"] >= LONGEST_SPAN


@compiled
def _restart(check: GravityCheck) -> None:
    state = check.state[0]
    state["span"] = state["magnitude"] = state["squares"] = state["turned"] = 0.0
    check.velocities[:] = check.moments[:] = check.times[:] = check.frames[:] = 0.0
    for frame in check.frames:
        frame[0, 0] = frame[1, 1] = frame[2, 2] = 1.0


@compiled
def _add_force(
    check: GravityCheck, mistake: int, sample: np.ndarray, time: float, period: float
) -> None:
    mend, frame, moments = MENDINGS[mistake], check.frames[mistake], check.moments[mistake]
    x, y, z = _dot(mend[0], sample, 0), _dot(mend[1], sample, 0), _dot(mend[2], sample, 0)
    turn(frame, x * period, y * period, z * period)
    for axis in range(3):
        check.velocities[mistake, axis] += _dot(frame[axis], sample, 3) * period
        velocity = check.velocities[mistake, axis]
        moments[axis, 0] += velocity * period
        moments[axis, 1] += velocity * period * time
        moments[axis, 2] += velocity * period * time * time
        moments[axis, 3] += velocity * period * velocity


@compiled
def _dot(row: np.ndarray, sample: np.ndarray, first: int) -> float:
    return row[0] * sample[first] + row[1] * sample[first + 1] + row[2] * sample[first + 2]


@compiled
def _judge_accelerometer(check: GravityCheck) -> None:
    state, steady = check.state[0], 0.0
    whole, weight = state["span"] >= LONGEST_SPAN, state["span"] * GRAVITY
    if state["seen_gravity"] or (state["spans"] and not whole):
        return  # Once gravity has been seen, its lack is a fall or a launch.
    for mistake in range(len(MENDINGS)):  # What motion adds to the force cancels in time.
        steady = max(steady, length(check.velocities[mistake]) / weight)
    as_it_is = length(check.velocities[AS_IT_IS]) / weight
    as_given = max(as_it_is, length(check.velocities[IN_DEGREES]) / weight)
    magnitude = state["magnitude"] / weight
    unevenness = np.sqrt(max(state["squares"] / weight / GRAVITY / magnitude**2 - 1.0, 0.0))
    plain = unevenness < 0.25 and as_given > 0.8 * magnitude  # One steady force, as gravity is.
    sure, usual = whole or unevenness < 0.02, LIGHTEST < magnitude < HEAVIEST
    state["accelerometer"], state["gravity"] = FINE, GRAVITY * (magnitude if plain else as_it_is)
    if magnitude < 0.4:
        state["accelerometer"] = IN_G if 0.07 < as_given < 0.14 and plain else NO_GRAVITY
    elif LIGHTEST < as_it_is < HEAVIEST:
        state["seen_gravity"] = whole
    elif (sure and plain and not usual) or (whole and as_it_is > HEAVIEST**2):
        state["accelerometer"] = WRONG_SCALE
    elif whole and steady < 0.9 and (magnitude < LIGHTEST or unevenness > 0.15):
        state["accelerometer"] = NO_GRAVITY


@compiled
def _judge_unit(check: GravityCheck) -> None:
    state = check.state[0]
    weight = state["span"] * GRAVITY
    magnitude, rate = state["magnitude"] / weight, state["turned"] / state["span"]
    as_radians = length(check.velocities[AS_IT_IS]) / weight
    as_degrees = length(check.velocities[IN_DEGREES]) / weight
    # The wilder the rates would be in rad/s, the less gravity has to contradict them.
    # Hard shaking hides gravity, and then only the wildest rates count.
    believable = min(0.75 + 0.03 * rate, 0.97) if magnitude < 1.1 else 0.75 * (rate > 15.0)
    # On an IMU that does tilt, at rates that may be rad/s, another mistake may have lost gravity.
    if as_degrees < 0.99 * magnitude and rate < BRISK:
        for mistake in range(IN_DEGREES + 1, len(MENDINGS)):
            as_radians = max(as_radians, length(check.velocities[mistake]) / weight)
    if 0.9 < as_degrees < 1.1 and as_radians < believable * min(as_degrees, 1.0) and rate > 1.0:
        state["gyro"] = IN_DEGREES


@compiled
def _judge_axes(check: GravityCheck) -> None:
    """A verdict stays while the IMU rests, which would hide the mistake."""
    state, own = check.state[0], _roughness(check, AS_IT_IS)
    # In a hard swing, a wrong frame may happen to hold the centripetal force still.
    if state["gyro"] == IN_DEGREES or state["magnitude"] > HEAVIEST * GRAVITY * state["span"]:
        return
    if _roughness(check, state["gyro"]) > FAR_BETTER * own:
        state["gyro"] = AS_IT_IS
    still = _roughness(check, IN_DEGREES)
    least = min(own / FAR_BETTER, _roughness(check, state["gyro"]) / 2)
    for mistake in range(IN_DEGREES + 1, len(MENDINGS)):
        if mistake == FIRST_FLATTENING:
            least = min(least, still / 2)
        if _roughness(check, mistake) < least:
            state["gyro"], least = mistake, _roughness(check, mistake)


@compiled
def _roughness(check: GravityCheck, mistake: int) -> float:
    """The velocity's mean square about a parabola, which takes up gravity and the gyro's bias."""
    total, products = 0.0, np.empty((4, 4))
    for moments in check.moments[mistake]:
        for row in range(4):
            for column in range(3):
                products[row, column] = check.times[row + column] if row < 3 else moments[column]
            products[row, 3] = moments[row]
        for pivot in range(3):
            for row in range(pivot + 1, 4):
                add(products[row], products[pivot], -products[row, pivot] / products[pivot, pivot])
        total += products[3, 3]
    return total / check.times[0] + ANY_ROUGHNESS
