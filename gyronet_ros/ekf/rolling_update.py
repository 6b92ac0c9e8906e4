"""What wheels impose: no sideslip, no lift, and a speed that changes only when the IMU feels it."""

import math
from typing import NamedTuple

import numpy as np

from gyronet_ros.displacement.measurement import UPDATE_PERIOD
from gyronet_ros.ekf.course import UNKNOWN_BIAS
from gyronet_ros.ekf.rolling_network import LOWEST_SPEED, Trust
from gyronet_ros.ekf.standstill import REST_SIGMA, REST_SPREAD
from gyronet_ros.ekf.state import ROLLING_STATES, EkfState
from gyronet_ros.ekf.stops import Stops
from gyronet_ros.imu.compiled import compiled
from gyronet_ros.imu.kalman import (
    ACCEL_BIAS,
    ATTITUDE,
    GYRO_BIAS,
    OUTLIER,
    VELOCITY,
    add,
    bias_variance,
    forget,
    log_likelihood,
    narrow_to,
    observe,
    observe_robustly,
    observe_state,
    place,
    shear,
    unlearn_bias,
    variance_of,
    widen,
)
from gyronet_ros.imu.rotations import apply, length, product, skew
from gyronet_ros.imu.samples import GRAVITY, SECOND

ROLLING_PERIOD = 2 * UPDATE_PERIOD
STEP = ROLLING_PERIOD / SECOND
# The states: how the way ahead leans left and up from the assumed axis; the arm from the IMU to
# the axle that doesn't steer; how tyres and springs give under a force; the gyro's lag behind the
# accelerometer; what it adds on each axis to a turn about the vertical; the log of this vehicle's
# speed over the network's; and the speed, as a random walk.
LEAN, ARM, GIVE, LAG, LEAK, GAIN, CRUISE = 0, 2, 5, 7, 8, 11, 12
assert CRUISE + 1 == ROLLING_STATES
SPREADS = np.r_[0.25, 0.05, 1.0, 0.3, 0.5, 2e-3, 1e-3, 0.02, [0.007] * 3, 0.0, 30.0]  # at first
LEAN_WALK, UP_MEMORY = 1e-4, 30.0  # rad/sqrt(s); s
# The sigmas of sideslip and lift: times the network's, as slips last; a share of the speed; m/s.
SLIP_INFLATION, SLIP_SHARES, SLIP_FLOORS = 2.0, (0.002, 0.1), (0.04, 0.03)
FAST = 2.0  # m/s, above which it is the angle of slip that errs
MISLED = 2.0  # s for which a gyro's bias that has since been corrected may have bent the lean
SETTLING = 30.0  # s for which the first errors of tilt and lean outweigh any shaking
# The speed's walk: times the network's; a share of the speed; of a sudden push; m/s/sqrt(s).
CHANGE_INFLATION, CHANGE_SHARE, PUSH_SHARE, CHANGE_FLOOR = 2.0, 0.1, 0.7, 0.02
PUSH_GAINS, CRUISE_SIGMA, CRUISE_ARM = (0.3, 0.05), 0.05, 0.1  # of each step; m/s; m
STRONG_PUSH = 1.2  # m/s^2: no wrong tilt gives so much.
SPEED_INFLATION = 25.0  # steps that share an error of the network's speed
# What the network's `size_spread` adds to that error, and to the gain's walk; which has a floor.
SIZE_SHARE, SIZE_WALK, GAIN_WALK = 0.4, 0.02, 0.005
WILDEST_GAIN, SURPRISED_FOR = 5.0, 30.0  # The second is the s in which a miss becomes the gain's
STEEPEST = 0.6  # rad of tilt


class Told(NamedTuple):
    """What an aid can say without a heading."""

    speed: float = np.nan  # m/s
    variance: float = 0.0
    signed: bool = False  # Whether the speed is negative in reverse.
    age: float = 0.0  # s since it held
    bias: tuple[float, float] = UNKNOWN_BIAS  # About the vertical, as `Course` has it.


class Circumstances(NamedTuple):
    """Of one step."""

    sample: np.ndarray
    trust: Trust
    size_spread: float
    shaken_below: float  # m/s: slower than this, slips are the accelerometer's noise, not an angle.
    quiet: bool
    bias: tuple[np.ndarray, float] | None  # If the IMU doesn't turn: its mean rate, and variance.
    told: Told


class Outcome(NamedTuple):
    likelihood: float  # Its logarithm.
    misfit: float  # The larger chi-square of the two constraints.
    resting: bool
    speed: float  # m/s. This and the rest are from before the update.
    speed_variance: float
    slips: np.ndarray  # Sideways, and up.


class RollingUpdate:
    def __init__(self, state: EkfState, axes: np.ndarray) -> None:
        """`axes` are the vehicle's forward, left and up, roughly, as rows in the IMU's frame."""
        self._state, self.axes = state, axes.copy()
        self.rows = slice(state.rolling, state.rolling + ROLLING_STATES)
        self.age, self.sign = STEP, 1.0  # The sign of the last speed that was sure.
        self.stops = Stops(STEP)
        self._bias = state.part(GYRO_BIAS).copy()
        self.pushes = np.zeros(2)  # The acceleration ahead: over a moment, and over seconds.

    @property
    def forward(self) -> np.ndarray:
        left, up = self._state.mean[self.rows][LEAN : LEAN + 2].tolist()
        return np.asarray(np.array([1.0, left, up]) @ self.axes / (1.0 + left**2 + up**2) ** 0.5)

    @property
    def forward_variance(self) -> float:
        return float(self._state.covariance[self.rows, self.rows][LEAN, LEAN])

    def moved_to(self, state: EkfState) -> "RollingUpdate":
        """The same, in another filter."""
        moved, rows = RollingUpdate(state, self.axes), self.rows
        moved.sign = self.sign
        moved.age, moved.stops, moved.pushes = self.age, self.stops, self.pushes
        moved.expect(self._state.mean[rows], self._state.covariance[rows, rows])
        return moved

    def expect(self, mean: np.ndarray, covariance: np.ndarray) -> None:
        forget(self._state.covariance, self.rows.start, ROLLING_STATES, 0.0)
        self._state.mean[self.rows], self._state.covariance[self.rows, self.rows] = mean, covariance

    def fuse(self, now: Circumstances, error: np.ndarray) -> Outcome:
        state, first = self._state, self.rows.start
        state.settle()
        rotation, covariance, own = state.rotations[0], state.covariance, state.mean[self.rows]
        self.age += STEP
        before, self._bias = self._bias, state.part(GYRO_BIAS).copy()
        covariance[first + LEAN, first + LEAN] += (MISLED * length(self._bias - before)) ** 2
        _follow_up(self.axes, own, rotation, STEP / min(self.age, UP_MEMORY))
        rate = _follow_sample(self.axes, self.pushes, now.sample, rotation, state.mean)
        leak = -rate[2] * STEP * rotation
        error[ATTITUDE : ATTITUDE + 3] += leak @ own[LEAK : LEAK + 3]
        shear(covariance, ATTITUDE, first + LEAK, leak)
        velocity, rows = _at_axle(rotation, state.mean, first, self.axes, rate)
        speed, speed_variance = float(velocity[0]), variance_of(covariance, rows[0])
        unknown = bias_variance(covariance, rotation[2])

        fast = math.hypot(FAST, now.shaken_below * min(self.age / SETTLING, 1.0) ** 2)
        spread, sizes, slips = _observe_slips(
            covariance, error, first, own, velocity, rows, rate, self.pushes, now.trust, fast
        )
        likelihood, misfit = log_likelihood(spread, sizes[0]), float(sizes.max())
        _observe_cruise(covariance, error, first, own, speed, rows[0], rate, self.pushes, now.trust)
        quiet = now.quiet and misfit < OUTLIER
        usual = math.exp(min(max(own[GAIN], -WILDEST_GAIN), WILDEST_GAIN)) * now.trust.speed
        tipped = GRAVITY * math.sqrt(abs(covariance[0, 0] + covariance[1, 1]))
        moving = tipped, speed, speed_variance, usual
        resting = self.stops.stands(quiet, now.trust.stands, self.pushes, *moving)
        misfit = max(misfit, (np.arccos(min(self.axes[2] @ rotation[2], 1.0)) / STEEPEST) ** 4)
        if speed**2 > OUTLIER * speed_variance:
            self.sign = 1.0 if speed > 0.0 else -1.0
        sign, walk = self.sign, GAIN_WALK + SIZE_WALK * now.size_spread
        covariance[first + GAIN, first + GAIN] += STEP * walk**2
        if not resting and now.trust.stands < 0.0:
            likelihood += self._observe_network_speed(
                now, error, usual, sign * speed, sign * rows[0]
            )
        if np.isfinite((told := now.told).speed):
            miss = told.speed * (1.0 if told.signed else sign) + told.age * self.pushes[0] - speed
            fit = observe_robustly(covariance, error, rows[0], miss, told.variance)
            likelihood += log_likelihood(*fit)
        unlearn_bias(covariance, error, rotation[2], unknown)
        bias, variance = told.bias
        if variance < unknown:
            row = np.zeros(len(error))
            row[GYRO_BIAS : GYRO_BIAS + 3] = rotation[2]
            narrow_to(covariance, error, row, bias - float(row @ state.mean), variance)
        if resting:
            widen(
                covariance, VELOCITY, max(speed**2 / OUTLIER - speed_variance - REST_SPREAD**2, 0)
            )
            for row, value in zip(rows, velocity.tolist(), strict=True):
                observe(covariance, error, row, -value, REST_SIGMA**2)
        if resting and now.bias:
            for axis, left in enumerate((now.bias[0] - state.part(GYRO_BIAS)).tolist()):
                observe_state(covariance, error, GYRO_BIAS + axis, left, now.bias[1])
        across = rotation @ self.axes[1:].T
        _carry_over(covariance, error, first, state.part(VELOCITY), across, fast)
        self.stops.follow(resting, error)
        return Outcome(likelihood, misfit, resting, speed, speed_variance, slips)

    def _observe_network_speed(
        self, now: Circumstances, error: np.ndarray, usual: float, speed: float, row: np.ndarray
    ) -> float:
        """Returns this step's share of the log likelihood.

        The network errs by a factor. The logarithm is linearised by its secant, since a tangent at
        either speed would favour that one, and the speed and the gain would creep together.
        """
        covariance, gain_at = self._state.covariance, self.rows.start + GAIN
        own = math.sqrt(max(speed, 0.0) ** 2 + variance_of(covariance, row) + LOWEST_SPEED**2)
        apart = math.log(usual / own)
        scale = own * (math.expm1(apart) / apart if apart else 1.0)
        row[gain_at], miss = -scale, usual - speed
        stranger = self._state.mean[gain_at]  # The further off it is, the less its changes tell.
        sigma = scale * math.hypot(now.trust.speed_spread + SIZE_SHARE * now.size_spread, stranger)
        spread = sigma**2 + variance_of(covariance, row)
        if miss**2 > OUTLIER * spread:  # The filter is sure: this vehicle is not as expected.
            covariance[gain_at, gain_at] += STEP / SURPRISED_FOR * apart**2
        observe_robustly(covariance, error, row, miss, SPEED_INFLATION * sigma**2)
        return log_likelihood(spread / scale**2, miss**2 / spread) / SPEED_INFLATION


@compiled
def _follow_up(axes: np.ndarray, own: np.ndarray, rotation: np.ndarray, gain: float) -> None:
    """Rolls the axes upright: gravity has misled them if the vehicle was in a bend or on a bank."""
    roll = -gain * apply(axes, rotation[2].copy())[1]
    cos, sin = np.cos(roll), np.sin(roll)
    for column in range(3):
        left, up = axes[1, column], axes[2, column]
        axes[1, column], axes[2, column] = cos * left + sin * up, cos * up - sin * left
    for at in (LEAN, ARM + 1):
        own[at], own[at + 1] = cos * own[at] + sin * own[at + 1], cos * own[at + 1] - sin * own[at]


@compiled
def _follow_sample(
    axes: np.ndarray, pushes: np.ndarray, sample: np.ndarray, rotation: np.ndarray, mean: np.ndarray
) -> np.ndarray:
    """Returns the rates about the vehicle's axes."""
    push = apply(axes, sample[3:] - mean[ACCEL_BIAS : ACCEL_BIAS + 3] - GRAVITY * rotation[2])[0]
    pushes[0] += PUSH_GAINS[0] * (push - pushes[0])
    pushes[1] += PUSH_GAINS[1] * (pushes[0] - pushes[1])
    return apply(axes, sample[:3] - mean[GYRO_BIAS : GYRO_BIAS + 3])


@compiled
def _carry_over(
    covariance: np.ndarray,
    error: np.ndarray,
    first: int,
    velocity: np.ndarray,
    across: np.ndarray,
    fast: float,
) -> None:
    """The covariance, to the corrected velocity. Otherwise a correction along the way would show
    the lean as a true push does, and one across it would show the speed as a true bend does."""
    change, square = error[VELOCITY : VELOCITY + 3], length(velocity) ** 2
    along, turn = 0.0, np.empty((3, 3))
    for axis in range(3):
        along += change[axis] * velocity[axis] / (square + 1e-9)
    for down in range(3):
        for axis in range(3):
            turn[down, axis] = (change[down] - along * velocity[down]) * velocity[axis]
    forward = apply(skew(across[:, 0].copy()), across[:, 1].copy())
    gained = forward[0] * change[0] + forward[1] * change[1] + forward[2] * change[2]
    shear(covariance, VELOCITY, VELOCITY, turn / (square + fast**2))
    shear(covariance, VELOCITY, first + LEAN, across * gained)


@compiled
def _at_axle(
    rotation: np.ndarray, mean: np.ndarray, first: int, axes: np.ndarray, rate: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The velocity there along the vehicle's axes, and its Jacobian."""
    turn, spin = product(axes, rotation.T.copy()), skew(rate)
    velocity, arm = mean[VELOCITY : VELOCITY + 3], mean[first + ARM : first + ARM + 3]
    own = apply(turn, velocity)
    swept, rows = apply(spin, own), np.zeros((3, len(mean)))
    place(rows, 0, ATTITUDE, product(turn, skew(velocity)))
    place(rows, 0, GYRO_BIAS, product(skew(arm), axes))
    place(rows, 0, VELOCITY, turn)
    place(rows, 0, first + ARM, spin)
    for axis in range(3):
        rows[axis, first + LAG] = -swept[axis]
    add(own, apply(spin, arm), 1.0)
    add(own, swept, -mean[first + LAG])
    return own, rows


@compiled
def _observe_slips(
    covariance: np.ndarray,
    error: np.ndarray,
    first: int,
    own: np.ndarray,
    velocity: np.ndarray,
    rows: np.ndarray,
    rate: np.ndarray,
    pushes: np.ndarray,
    trust: Trust,
    fast: float,
) -> tuple[float, np.ndarray, np.ndarray]:
    """The variance of the sideslip's residual; and both chi-squares, and both slips."""
    speed, spreads, sizes, slips = velocity[0], np.zeros(2), np.zeros(2), np.zeros(2)
    for axis in range(2):
        covariance[first + LEAN + axis, first + LEAN + axis] += LEAN_WALK**2 * STEP
        load = speed * (pushes[0] if axis else speed * rate[2])
        slips[axis] = velocity[1 + axis] - own[LEAN + axis] * speed - own[GIVE + axis] * load
        row = rows[1 + axis].copy()
        # The second term keeps any noise from arguing for a lower speed.
        add(row, rows[0], -own[LEAN + axis] - slips[axis] * speed / (speed**2 + fast**2))
        row[first + LEAN + axis], row[first + GIVE + axis] = -speed, -load
        variance = (SLIP_INFLATION * (trust.lift if axis else trust.sideslip)) ** 2
        variance += (SLIP_SHARES[axis] * speed) ** 2 + SLIP_FLOORS[axis] ** 2
        spreads[axis], sizes[axis] = observe_robustly(
            covariance, error, row, -slips[axis], variance
        )
    return spreads[0], sizes, slips


@compiled
def _observe_cruise(
    covariance: np.ndarray,
    error: np.ndarray,
    first: int,
    own: np.ndarray,
    speed: float,
    speed_row: np.ndarray,
    rate: np.ndarray,
    pushes: np.ndarray,
    trust: Trust,
) -> None:
    """A small robot changes its speed at once. So a lasting acceleration is a wrong tilt."""
    walk = (CHANGE_INFLATION * trust.change) ** 2 + (CHANGE_SHARE * speed) ** 2
    walk += (PUSH_SHARE * (pushes[0] - pushes[1])) ** 2 + CHANGE_FLOOR**2
    walk += (pushes[0] / STRONG_PUSH) ** 4
    covariance[first + CRUISE, first + CRUISE] += STEP * walk
    row = speed_row.copy()
    row[first + CRUISE] = -1.0
    variance = CRUISE_SIGMA**2 + (CRUISE_ARM * rate[2]) ** 2
    observe_robustly(covariance, error, row, own[CRUISE] - speed, variance)
