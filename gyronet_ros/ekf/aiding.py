"""All the aids of a filter: which reading to fuse when, and which aids are in use."""

import math
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from gyronet_ros.displacement.measurement import UPDATE_PERIOD
from gyronet_ros.ekf.aid import Aid, Circumstances
from gyronet_ros.ekf.clones import Clones
from gyronet_ros.ekf.odometry_aid import OdometryAid
from gyronet_ros.ekf.parking import Parking
from gyronet_ros.ekf.position_aid import PositionAid
from gyronet_ros.ekf.reading import AidSource, Kind, Reading
from gyronet_ros.ekf.state import EkfState
from gyronet_ros.ekf.watch import Fault
from gyronet_ros.imu.samples import SECOND

LATENESS = SECOND // 2  # that a displacement or a reading may have
EARLINESS = 10 * SECOND  # by which a reading may be ahead of the IMU, and wait for it
LOST_READINGS, SHORTEST_OUTAGE = 3.5, SECOND // 2  # An outage is longer than both.


@dataclass
class Channel:
    """An aid's readings as they come."""

    source: AidSource
    aid: Aid | None = None
    kind: Kind | None = None
    waiting: deque[Reading] = field(default_factory=lambda: deque(maxlen=400))
    newest: int | None = None
    taken: int | None = None  # The stamp of the last one that has left `waiting`.
    period: float = SECOND
    unusable: Fault | None = None  # What was wrong with the last one.
    heard_at: int | None = None  # On the IMU's clock.
    counts: Counter[str] = field(default_factory=Counter)

    @property
    def longest_gap(self) -> float:
        return max(LOST_READINGS * self.period, SHORTEST_OUTAGE)


class Aiding:
    def __init__(self, sources: Sequence[AidSource], state: EkfState, clones: Clones) -> None:
        self.channels = [Channel(source) for source in sources]
        self._state, self._clones = state, clones

    @property
    def aids(self) -> list[Aid]:
        return [channel.aid for channel in self.channels if channel.aid]

    def in_use(self, now: int) -> list[Aid]:
        return [
            each.aid
            for each in self.channels
            if each.aid and each.aid.fused_at is not None and not self.fault(each, now)
            if now - each.aid.fused_at <= LATENESS + each.longest_gap
        ]

    def fault(self, channel: Channel, now: int) -> Fault | None:
        if channel.heard_at is None or now - channel.heard_at > LATENESS + channel.longest_gap:
            return Fault.SILENT
        return channel.unusable or (channel.aid.watch.fault if channel.aid else None)

    def last_used(self) -> Aid | None:
        last, last_at = None, -math.inf
        for channel in self.channels:
            if (aid := channel.aid) and aid.fused_at is not None and aid.fused_at > last_at:
                last, last_at = aid, aid.fused_at
        return last

    def unused_positions(self, now: int) -> list[PositionAid]:
        used = self.in_use(now)
        return [aid for aid in self.aids if isinstance(aid, PositionAid) and aid not in used]

    def gives_velocity(self, now: int) -> bool:
        """Whether one does, or will with its next readings."""
        return any(x.aid.oriented for x in self.channels if x.aid and not self.fault(x, now))

    def moving(self, now: int) -> bool:
        return any(x.aid.moving for x in self.channels if x.aid and not self.fault(x, now))

    def describe(self, index: int, source: AidSource) -> None:
        """What was learned of an aid holds only for the mounting that it had."""
        self.channels[index].source, self.channels[index].aid = source, None

    def set_aside(self, index: int, fault: Fault, now: int) -> None:
        channel = self.channels[index]
        channel.waiting.clear()
        channel.heard_at = now
        channel.counts["set aside"] += 1
        if channel.aid:
            channel.aid.watch.set_aside(fault, now)
            channel.aid.interrupt()

    def interrupt(self) -> None:
        for aid in self.aids:
            aid.interrupt()

    def add(self, index: int, reading: Reading, now: int) -> None:
        """Of those in one update period, the first is kept."""
        channel = self.channels[index]
        channel.heard_at = now if reading.stamp != channel.newest else channel.heard_at
        if not now - 2 * LATENESS < reading.stamp < now + EARLINESS:
            channel.unusable = Fault.LATE
            channel.counts["late"] += 1
        elif reading.null:
            channel.unusable = Fault.NULL
            channel.waiting.append(reading)
        elif channel.newest is None or _is_next(reading.stamp, channel.newest):
            while channel.waiting and channel.waiting[-1].stamp >= reading.stamp:
                channel.waiting.pop()
            channel.unusable, channel.newest = None, reading.stamp
            channel.waiting.append(reading)

    def due(
        self, now: int, held: bool, quiet: bool, rolls: bool, parking: Parking
    ) -> Iterator[tuple[Aid, np.ndarray]]:
        """Fuses what the clones have come to cover. Each error must be applied before the next."""
        stamps = self._clones.stamps
        for index, channel in enumerate(self.channels):
            while channel.waiting and len(stamps) > 1:
                reading = channel.waiting[0]
                if not (channel.aid and (reading.null or reading.kind is channel.kind)):
                    channel.aid, channel.kind = self._new_aid(index, reading), reading.kind
                aid = channel.aid
                if aid.when(reading) > stamps[-1]:
                    break
                channel.waiting.popleft()
                if reading.null or aid.when(reading) <= stamps[0]:
                    aid.interrupt()
                    continue
                self._follow_period(channel, aid, reading)
                alone = all(other is aid for other in self.in_use(now))
                error = aid.fuse(reading, Circumstances(alone, held, quiet, rolls, parking))
                if error is not None:
                    channel.counts["fused"] += 1
                    yield aid, error

    def _new_aid(self, index: int, reading: Reading) -> Aid:
        kind = PositionAid if reading.kind is Kind.POSITION else OdometryAid
        self._state.settle()
        return kind(self.channels[index].source, index, self._state, self._clones)

    def _follow_period(self, channel: Channel, aid: Aid, reading: Reading) -> None:
        if channel.taken is not None:
            gap = reading.stamp - channel.taken
            if gap > channel.longest_gap:
                aid.interrupt()
            gain = 0.1 if channel.counts["fused"] > 2 else 1.0
            channel.period += gain * (min(gap, 2 * channel.period, SECOND) - channel.period)
        channel.taken = reading.stamp


def _is_next(stamp: int, newest: int) -> bool:
    """One that is far older shows that the newest had a stray stamp."""
    return update_of(stamp) > update_of(newest) or stamp < newest - 2 * LATENESS


def update_of(stamp: int) -> int:
    return (stamp + UPDATE_PERIOD // 4) // UPDATE_PERIOD  # Whole multiples are no border.
