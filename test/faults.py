"""Faults from the field, injected into a 200 Hz flight. The command line and the nodes get each."""

from typing import NamedTuple

import numpy as np

from gyronet_ros.imu.samples import SECOND, ImuSeries

AT = 1600  # The sample that a fault hits: in flight, 8 s in.


class Fault(NamedTuple):
    imu: ImuSeries
    kept: np.ndarray  # The input's rows that must come out, in order.
    says: str | None  # None: nothing is lost, so nothing may be said.
    harm: float = 0.3  # m that RTE5 may grow by

    def is_told_in(self, output):
        notes = [line for line in output.splitlines() if not line.startswith("wrote")]
        return self.says in output if self.says else not notes


def _changed(imu, says, stamp=None, value=None, **options):
    stamps, samples = imu.stamps.copy(), imu.samples.copy()
    if stamp is not None:
        stamps[AT] = stamp
    if value is not None:
        samples[AT, 1] = value
    return Fault(ImuSeries(stamps, samples), np.delete(np.arange(len(imu)), AT), says, **options)


def _without(imu, count, says, harm):
    rows = np.r_[:AT, AT + count : len(imu)]
    return Fault(imu[rows], np.arange(len(rows)), says, harm)


def _restamped(imu, shifts):
    return Fault(ImuSeries(imu.stamps + shifts, imu.samples), np.arange(len(imu)), None, harm=0.9)


def _saturated(imu):
    samples = imu.samples.copy()
    samples[AT, 0] = 34.9
    return Fault(ImuSeries(imu.stamps, samples), np.arange(len(imu)), "saturated", 5.0)


FAULTS = {
    "stamp far in the future": lambda imu: _changed(imu, "stray", imu.stamps[AT] + 10**6 * SECOND),
    "stamp far in the past": lambda imu: _changed(imu, "stray", imu.stamps[AT] - 10**6 * SECOND),
    "repeated stamp": lambda imu: _changed(imu, "repeated", imu.stamps[AT - 1]),
    "out of order": lambda imu: _changed(imu, "out of order", imu.stamps[AT - 3]),
    "NaN": lambda imu: _changed(imu, "not finite", value=np.nan),
    "infinity": lambda imu: _changed(imu, "not finite", value=np.inf),
    "saturation": _saturated,
    "5 samples lost": lambda imu: _without(imu, 5, "5 missing", 0.3),
    "stall of 0.1 s": lambda imu: _without(imu, 20, "20 missing", 0.3),
    "gap of 10 s": lambda imu: _without(imu, 2000, "gap", 8.0),
    "jitter": lambda imu: _restamped(
        imu, np.random.default_rng(0).integers(-2_000_000, 2_000_000, len(imu))
    ),
    "clumps": lambda imu: _restamped(imu, (3 - np.arange(len(imu)) % 4) * 4_950_000),
}
