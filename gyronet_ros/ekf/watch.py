"""Whether an aid is in use, and if it isn't, why."""

import enum
import math

import numpy as np

from gyronet_ros.imu.compiled import compiled
from gyronet_ros.imu.kalman import add, chi_square, invert, shear, variance_of, widen
from gyronet_ros.imu.rotations import length
from gyronet_ros.imu.samples import GRAVITY, SECOND

OUTLIERS = 4  # steps more than it has had good ones
ONWARD = 0.9  # The cosine between two misses that point the same way.
PULL_MEMORIES = 2.0, 4.0  # s: a gentler runaway, or a noisier IMU, takes longer.
PULL_FLOOR, PARKED_FLOOR, PULL_GATE = 0.15, 0.04, 20.0  # m/s, 1 sigma; chi-square
CALM = 2.0  # The pull's chi-square below which a fault hasn't shown yet.
UNNOTICED = SECOND  # for which it may have been there by then
AHEAD = 1.5  # s: a filter soon takes a false acceleration for a tilt or a bias.
LONG_MEMORY = 6.0  # s, for the pull that decides a dispute
BENT_MEMORY = 120.0  # s
AGREEMENT = 12.5  # chi-square
PATIENCE = 0.08  # m/s per s aside, 1 sigma: by and by the filter may be the one that is wrong.
SLOWEST_RUNAWAY = 0.1  # m/s^2
UNFELT = 0.1  # m/s beyond `top_speed`, from which on it is more than drift
PROBATION = 2 * SECOND  # for which a runaway must have stopped gaining on the filter


class Fault(enum.Enum):
    SILENT = "has stopped"
    LATE = "is over 0.5 s late, or on another clock than the IMU"
    NULL = "says that it has no estimate"
    FROZEN = "has frozen"
    JUMPING = "jumps"
    RUNAWAY = "runs away from the IMU"


class Watch:
    """Judges an aid by what it does to the filter: the IMU feels every true acceleration."""

    def __init__(self) -> None:
        self.fault: Fault | None = None  # By which it is set aside until it agrees again.
        self.since = 0  # When that last changed.
        self.calm_at: int | None = 0  # The last reading above suspicion, if that is known.
        # For each memory: the corrections of the velocity and of the acceleration.
        self._pull, self._expected = np.zeros((3, 6)), np.zeros((3, 6, 6))
        self.bent = np.zeros(3)  # m/s^2 that it has added to the filter's acceleration.
        self._outliers, self._miss, self._floor = 0.0, np.zeros(3), PULL_FLOOR
        self.top_speed = math.inf  # m/s that the IMU leaves room for, at the aid's own point
        self._lead, self._gained_at = 0.0, 0  # While it is aside: its greatest, in m/s, and when.

    def set_aside(self, fault: Fault, stamp: int) -> None:
        self.fault, self.since = fault, stamp
        self._lead, self._gained_at = 3 * min(self._floor, PULL_FLOOR), stamp - PROBATION

    def convict(self, stamp: int, calm_at: int | None = None) -> None:
        """Of a runaway that began after `calm_at`, or at an unknown time."""
        self.set_aside(Fault.RUNAWAY, stamp)
        self.calm_at = calm_at

    def take(self, stamp: int) -> None:
        self.fault, self.since, self.calm_at = None, stamp, stamp
        self._pull[:], self._expected[:], self._outliers = 0.0, 0.0, 0.0

    def agrees(
        self,
        stamp: int,
        velocities: tuple[np.ndarray, np.ndarray],
        miss: np.ndarray,
        spread: np.ndarray,
    ) -> bool:
        """Whether to take it back. All is in m/s; `velocities` are the filter's and its own."""
        own, its = velocities
        lead = length(its - own)
        # So soon after its start, a runaway could hide in the filter's own uncertainty.
        waited = (stamp - max(self.since, self._gained_at)) / SECOND
        gaining = lead > self._lead + SLOWEST_RUNAWAY * waited
        if self.fault is Fault.RUNAWAY and length(its) > length(own) and gaining:
            self._lead, self._gained_at = lead, stamp
        fits = chi_square(miss, spread + (PATIENCE * waited) ** 2 * np.eye(3)) < AGREEMENT
        possible = length(own + miss) < self.top_speed + UNFELT
        return fits and possible and stamp - self._gained_at >= PROBATION

    def follow(self, period: float, parked: bool, gyro_variance: float, top_speed: float) -> None:
        """Motion brings errors that no noise describes. And a gyro's come in bursts, so the floor
        allows for a tilt of a whole memory's noise at once."""
        memory = PULL_MEMORIES[0]
        burst = GRAVITY * math.sqrt(gyro_variance * memory) * (0.5 * memory + AHEAD)
        floor = math.hypot(PULL_FLOOR, burst)
        kept, self.top_speed = math.exp(-period / memory), top_speed
        self._floor = PARKED_FLOOR + kept * (self._floor - PARKED_FLOOR) if parked else floor

    def fused(self, stamp: int, period: float, pull: np.ndarray, expected: np.ndarray) -> None:
        """`pull` is its correction of the velocity and the acceleration: white, if it is sound."""
        size, longer = _follow(self._pull, self._expected, period, pull, expected, self._floor)
        self.bent = math.exp(-period / BENT_MEMORY) * self.bent + pull[3:]
        self._outliers = max(self._outliers - 1.0, 0.0)
        if max(size, longer) > PULL_GATE:
            self.set_aside(Fault.RUNAWAY, stamp)
        elif size < CALM and not self._outliers:
            self.calm_at = stamp

    def pulled(self, way: np.ndarray) -> tuple[float, float]:
        """The speed lately gained that way by its own doing, and not the IMU's; and its sigma."""
        along = way / length(way)
        variance = along @ self._expected[-1, :3, :3] @ along + PULL_FLOOR**2
        return float(self._pull[-1, :3] @ along), math.sqrt(variance)

    def rejected(self, stamp: int, miss: np.ndarray) -> None:
        self._outliers += 1.0
        onward, self._miss = miss @ self._miss > ONWARD * length(miss) * length(self._miss), miss
        if self._outliers >= OUTLIERS:
            self.set_aside(Fault.RUNAWAY if onward else Fault.JUMPING, stamp)


@compiled
def _follow(
    pulls: np.ndarray,
    spreads: np.ndarray,
    period: float,
    pull: np.ndarray,
    expected: np.ndarray,
    floor: float,
) -> tuple[float, float]:
    """Returns the chi-squares of the velocity to come, for the two short memories."""
    lasting = np.eye(3) * period  # The long memory counts what a correction has done since.
    add(pulls[2, :3], pulls[2, 3:], period)
    shear(spreads[2], 0, 3, lasting)
    sizes = np.zeros(len(PULL_MEMORIES))
    for index, memory in enumerate((*PULL_MEMORIES, LONG_MEMORY)):
        kept = np.exp(-period / memory)
        for row in range(6):
            pulls[index, row] = kept * pulls[index, row] + pull[row]
            for column in range(6):
                spreads[index, row, column] *= kept**2
                spreads[index, row, column] += expected[row, column]
    for index in range(len(PULL_MEMORIES)):
        ahead, spread = pulls[index, :3].copy(), spreads[index].copy()
        add(ahead, pulls[index, 3:], AHEAD)
        shear(spread, 0, 3, np.eye(3) * AHEAD)
        precision = spread[:3, :3].copy()
        widen(precision, 0, floor**2)
        invert(precision)
        sizes[index] = variance_of(precision, ahead)
    return sizes[0], sizes[1]
