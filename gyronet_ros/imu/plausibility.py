"""What a stream's values say about it: its rate, wrong units, a broken sensor, saturation."""

from typing import NamedTuple

import numpy as np

from gyronet_ros.imu import clipping, freezing, gravity_check, stalls
from gyronet_ros.imu.axes_check import AxesCheck, gather
from gyronet_ros.imu.compiled import compiled
from gyronet_ros.imu.gravity_check import GravityCheck, check_gravity
from gyronet_ros.imu.rotations import length

MIN_RATE, MAX_RATE = 5.0, 10_000.0  # Hz
RATE_SPAN = 2.0  # s over which the rate is judged
UNSEEN_JERK = 10.0  # m/s^3 that lost samples may hide
FILLING, FULL, BROKEN = range(3)  # The rows of the check on the axes.

_TIMING = np.dtype(
    [(name, "f8") for name in ("period", "span", "count", "missing", "clumped", "bad_rate")]
)


class ExtraNoise(NamedTuple):
    """Process noise that one sample adds, because it is clipped, mistimed or follows lost ones."""

    attitude_variance: float  # rad^2
    velocity_variance: float  # (m/s)^2
    saturated: bool

    def added_to(self, other: "ExtraNoise | None") -> "ExtraNoise":
        attitude, velocity, saturated = other or (0.0, 0.0, False)
        return ExtraNoise(self[0] + attitude, self[1] + velocity, self.saturated or saturated)


UNNOTICED = ExtraNoise(0.5, 1.0, False)  # What a fault may have cost by the time that it shows.


class Plausibility:
    def __init__(self) -> None:
        self._timing, self._last = np.zeros(1, _TIMING), np.zeros(6)
        self._clipping, self._freezing = np.zeros(6, clipping.AXIS), np.zeros(6, freezing.AXIS)
        self._stalls = np.zeros(1, stalls.STALLS)
        self._gravity, self._axes = GravityCheck.empty(), AxesCheck()
        self._verdicts = 0, 0, 0, freezing.NONE
        self.saturated = 0
        self.wrong_input = ""  # A wrong unit, scale or rate, which spoils all of the stream.
        self.frozen = ""  # This may pass.
        self.disagreement = ""  # Estimates go on, with the gyro's rates all but unknown.

    @property
    def problem(self) -> str:
        return self.wrong_input or self.frozen or self.disagreement

    @property
    def missing(self) -> int:
        """Samples that never came, judged by the stamps. Stamps that clump hide that."""
        timing = self._timing[0]
        return int(timing["missing"]) if timing["clumped"] < 5 else 0

    @property
    def settled(self) -> bool:
        """Whether `wrong_input` rests on a whole span of samples."""
        return bool(self._gravity.state[0]["spans"])

    def skip(self, gap: float) -> None:
        if period := self._timing[0]["period"]:
            self._timing[0]["missing"] += round(gap / period) - 1

    def examine(self, sample: np.ndarray, period: float) -> ExtraNoise | None:
        """`period` is the time since the last sample in s, or 0 if the stream starts here."""
        attitude, velocity, saturated, gathered, verdicts = _examine(
            self._timing,
            self._clipping,
            self._freezing,
            self._stalls,
            *self._gravity,  # numba takes microseconds to type a NamedTuple.
            self._axes.rows,
            self._last,
            sample,
            period,
        )
        self.saturated += saturated
        if verdicts != self._verdicts:
            self._verdicts = bad_rate, accelerometer, gyro, frozen = verdicts
            self.wrong_input = self._wrong_input(bad_rate, accelerometer, gyro)
            self.frozen = _frozen(frozen)
        if gathered == BROKEN or (gathered == FULL and self.wrong_input):
            self._axes.restart()
        elif gathered == FULL:
            self._axes.close_window()
        if self._axes.judging:
            self._axes.fit_next()
            noticed = bool(self._axes.mistake) and not self.disagreement
            self.disagreement = _disagreement(self._axes.mistake)
            self._gravity.state["misread"] = bool(self.disagreement)
            attitude += UNNOTICED.attitude_variance * noticed
        if self.disagreement:
            attitude += (2 * length(sample[:3])) ** 2 * period
        return ExtraNoise(attitude, velocity, saturated) if attitude or velocity else None

    def _wrong_input(self, bad_rate: int, accelerometer: int, gyro: int) -> str:
        if bad_rate:
            return (
                f"the stamps give a rate outside {MIN_RATE:g} to {MAX_RATE:g} Hz; check their unit"
            )
        if accelerometer == gravity_check.IN_G:
            return "the accelerometer reads about 1, so it seems to be in g; set accel_unit to g"
        if accelerometer == gravity_check.WRONG_SCALE:
            return (
                f"gravity reads {self._gravity.state[0]['gravity']:.1f} and not 9.8 m/s^2; check "
                "accel_unit, and the range that the accelerometer's driver assumes"
            )
        if accelerometer == gravity_check.NO_GRAVITY:
            return (
                "the accelerometer doesn't show gravity at 9.8 m/s^2; check accel_unit, and that "
                "the driver doesn't remove gravity"
            )
        if gyro == gravity_check.IN_DEGREES:
            return (
                "the gyro turns far more than gravity does, so it seems to be in deg/s; set "
                "gyro_unit to deg/s"
            )
        return ""


def _frozen(frozen: int) -> str:
    if frozen == freezing.ALL:
        return "the IMU's values have stopped changing: it is frozen; check its driver and wiring"
    if frozen != freezing.NONE:
        name = f"{('gyro', 'accelerometer')[frozen // 3]}'s {'xyz'[frozen % 3]} axis"
        return f"the {name} has stopped changing: it is stuck, or beyond its range"
    return ""


def _disagreement(mistake: str) -> str:
    advice = "check the gyro's axes, signs and scale"
    return f"the gyro and gravity disagree ({mistake}); {advice}" if mistake else ""


@compiled
def _examine(
    timings: np.ndarray,
    peaks: np.ndarray,
    repeats: np.ndarray,
    stalled: np.ndarray,
    gravity_state: np.ndarray,
    frames: np.ndarray,
    velocities: np.ndarray,
    rows: np.ndarray,
    last: np.ndarray,
    sample: np.ndarray,
    period: float,
) -> tuple[float, float, bool, int, tuple[int, int, int, int]]:
    gravity = GravityCheck(gravity_state, frames, velocities)
    turn = push = 0.0
    frozen = freezing.NONE
    if period:
        turn = clipping.clipped(peaks[:3], last[:3], sample[:3], period, 0) * period**2
        push = clipping.clipped(peaks[3:], last[3:], sample[3:], period, 1) * period**2
        frozen = freezing.frozen_axis(repeats, last, sample, period)
    saturated, longest = turn + push > 0.0, 0
    for axis in range(6):
        longest = max(longest, peaks[axis]["run"])
    # A gyro that is clipped or frozen loses gravity for a known cause. Wild units clip for ever.
    excused = frozen != freezing.NONE or (saturated and longest <= 20)
    check_gravity(gravity, sample, 0.0 if excused else period)
    gathered = BROKEN
    if period and not saturated and frozen == freezing.NONE:
        gathered = FULL if gather(rows, last, sample, period) else FILLING
    timing, state, noisy = timings[0], gravity.state[0], freezing.noisy(repeats)
    if period and frozen == freezing.NONE:
        turn += stalls.attitude_variance(stalled[0], last, sample, period, timing["period"], noisy)
    else:
        stalled[0]["waited"] = 0.0
    for axis in range(6):
        last[axis] = sample[axis]
    if 0.0 < 2.5 * timing["period"] < period:
        push += (UNSEEN_JERK * period**2) ** 2
    if period:
        _time(timing, period)
    verdicts = int(timing["bad_rate"]), state["accelerometer"], state["gyro"], frozen
    return turn, push, saturated, gathered, verdicts


@compiled
def _time(timing: np.ndarray, period: float) -> None:
    if 0.0 < 1.8 * timing["period"] < period:
        timing["missing"] += round(period / timing["period"]) - 1
    timing["clumped"] += period < 0.3 * timing["period"]
    timing["period"] += (period - timing["period"]) * (0.02 if timing["period"] else 1.0)
    timing["span"] += period
    timing["count"] += 1
    if timing["span"] >= RATE_SPAN or timing["count"] > MAX_RATE:
        timing["bad_rate"] = (
            not 0.9 * MIN_RATE <= timing["count"] / timing["span"] <= 1.1 * MAX_RATE
        )
        timing["span"] = timing["count"] = 0.0
