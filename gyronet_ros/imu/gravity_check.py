"""Gravity adds up in a frame that the gyro holds still, if both units are right."""

from typing import NamedTuple

import numpy as np

from gyronet_ros.imu.axes_check import READINGS
from gyronet_ros.imu.compiled import compiled
from gyronet_ros.imu.rotations import length, turn
from gyronet_ros.imu.samples import GRAVITY

SHORTEST_SPAN, LONGEST_SPAN = 0.5, 5.0  # s over which gravity is looked for
LIGHTEST, HEAVIEST = 0.78, 1.25  # g: up to these the tracker learns the accelerometer's error.
BRISK = 5.0  # rad/s
JUDGED_EVERY = 0.1  # s
FRAMES = np.concatenate([READINGS[:1], READINGS[:1] * np.pi / 180, READINGS[1:]])
AS_IT_IS, IN_DEGREES = 0, 1
FINE, IN_G, NO_GRAVITY, WRONG_SCALE = range(4)  # Of the accelerometer.

_STATE = np.dtype(
    [(name, "f8") for name in ("span", "magnitude", "squares", "turned", "gravity")]
    + [(name, "i8") for name in ("accelerometer", "gyro", "spans", "seen_gravity", "misread")]
)


class GravityCheck(NamedTuple):
    state: np.ndarray
    frames: np.ndarray  # For each way of reading the gyro, the frame that it holds still.
    velocities: np.ndarray  # In each: the force's integral.

    @classmethod
    def empty(cls) -> "GravityCheck":
        return cls(np.zeros(1, _STATE), np.zeros_like(FRAMES), np.zeros((len(FRAMES), 3)))


@compiled
def check_gravity(check: GravityCheck, sample: np.ndarray, period: float) -> None:
    """A `period` of zero starts a new span."""
    state = check.state[0]
    if period == 0.0 or state["span"] >= LONGEST_SPAN:
        _restart(check)
    before = state["span"]
    state["span"] += period
    _add_forces(check.frames, check.velocities, sample, period)
    state["magnitude"] += length(sample[3:]) * period
    state["squares"] += length(sample[3:]) ** 2 * period
    state["turned"] += length(sample[:3]) * period
    due = state["span"] // JUDGED_EVERY > before // JUDGED_EVERY or state["span"] >= LONGEST_SPAN
    if due and state["span"] >= SHORTEST_SPAN:
        _judge_accelerometer(check)
        if state["accelerometer"] == FINE:
            _judge_unit(check)
        state["spans"] += state["span"] >= LONGEST_SPAN


@compiled
def _restart(check: GravityCheck) -> None:
    state = check.state[0]
    state["span"] = state["magnitude"] = state["squares"] = state["turned"] = 0.0
    check.velocities[:] = check.frames[:] = 0.0
    for frame in check.frames:
        frame[0, 0] = frame[1, 1] = frame[2, 2] = 1.0


@compiled
def _add_forces(
    frames: np.ndarray, velocities: np.ndarray, sample: np.ndarray, period: float
) -> None:
    """By index, since each view of an array would cost more than its arithmetic."""
    rate = np.zeros(3)
    for reading in range(len(FRAMES)):
        for axis in range(3):
            rate[axis] = 0.0
            for other in range(3):
                rate[axis] += FRAMES[reading, axis, other] * sample[other]
        turn(frames[reading], rate[0] * period, rate[1] * period, rate[2] * period)
        for axis in range(3):
            for other in range(3):
                velocities[reading, axis] += (
                    frames[reading, axis, other] * sample[3 + other] * period
                )


@compiled
def _judge_accelerometer(check: GravityCheck) -> None:
    state, steady = check.state[0], 0.0
    whole, weight = state["span"] >= LONGEST_SPAN, state["span"] * GRAVITY
    if state["seen_gravity"] or (state["spans"] and not whole):
        return  # Once gravity has been seen, its lack is a fall or a launch.
    for reading in range(len(FRAMES)):  # What motion adds to the force cancels in time.
        steady = max(steady, length(check.velocities[reading]) / weight)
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
    if (as_degrees < 0.99 * magnitude or state["misread"]) and rate < BRISK:
        for reading in range(IN_DEGREES + 1, len(FRAMES)):
            as_radians = max(as_radians, length(check.velocities[reading]) / weight)
    if 0.9 < as_degrees < 1.1 and as_radians < believable * min(as_degrees, 1.0) and rate > 1.0:
        state["gyro"] = IN_DEGREES
