"""The attitude's noise from a link that stalls, by how fast the rates have been changing.

If the samples are lost, only the stall itself is unseen. If they come late, and are stamped as they
arrive, the stamps are off by about its length, which costs that times each change of the rate.
A logger may hide a stall, by holding the last value or by drawing a line to the next.
"""

import numpy as np

from gyronet_ros.imu.compiled import compiled

FILLED_IN = 0.02  # of the usual second difference: no sensor's noise leaves so little.
UNREMARKABLE = 2.0  # usual intervals: a sample may be lost, or several come in a clump.
FIRST_INTERVAL = 0.05  # s: longer than any that is usual.
HURRIED = 0.8  # of the mean period: the late samples are catching up.
MEMORY, CATCHING_UP = 3.0, 0.2  # s: of the stalls; and for which one puts the stamps off
MARGIN = 2.5  # on the sigma: stalls come in bursts.
NEGLIGIBLE = 1e-4  # rad/s/sqrt(Hz)
USUAL_SAMPLES, USUAL_TIME = 50, 0.5  # Over which a value is usual; the second in s.

STALLS = np.dtype(
    [
        ("step", "f8", 6),  # The last, from one sample to the next.
        ("roughness", "f8"),  # Its usual change.
        ("waited", "f8"),  # s since the last true sample
        ("interval", "f8"),  # The usual one between two.
        ("stall", "f8"),  # s beyond that, in the last.
        ("power", "f8"),  # The stalls' squared lengths, a second.
        ("slow_rate", "f8", 3),
        ("agility", "f8"),  # (rad/s)^2: the mean square of the rates about `slow_rate`
    ]
)


@compiled
def attitude_variance(
    stalls: np.ndarray,
    last: np.ndarray,
    sample: np.ndarray,
    period: float,
    mean_period: float,
    noisy: bool,
) -> float:
    """What this sample adds. Only a `noisy` sensor shows which samples are filled in."""
    stalls["power"] *= 1.0 - period / MEMORY
    if period < HURRIED * mean_period:
        stalls["power"] += stalls["stall"] ** 2 / MEMORY
    stalls["stall"], stalls["waited"] = 0.0, stalls["waited"] + period
    if not (_is_filled_in(stalls, last, sample) and noisy):
        _end_interval(stalls, period)
    gain, change, leap = min(period / CATCHING_UP, 1.0), 0.0, 0.0
    for axis in range(3):
        stalls["slow_rate"][axis] += gain * (sample[axis] - stalls["slow_rate"][axis])
        change += (sample[axis] - stalls["slow_rate"][axis]) ** 2
        leap += stalls["step"][axis] ** 2
    stalls["agility"] += (change - stalls["agility"]) * period / USUAL_TIME
    unseen = stalls["stall"] ** 2 * (leap + stalls["agility"] * period / CATCHING_UP) / 12
    variance = unseen + MARGIN**2 * stalls["power"] * change * period
    return float(variance) if variance > NEGLIGIBLE**2 * period else 0.0


@compiled
def _is_filled_in(stalls: np.ndarray, last: np.ndarray, sample: np.ndarray) -> bool:
    roughness = moved = 0.0
    for axis in range(6):
        step = sample[axis] - last[axis]
        roughness, moved = roughness + abs(step - stalls["step"][axis]), moved + abs(step)
        stalls["step"][axis] = step
    stalls["roughness"] += (roughness - stalls["roughness"]) / USUAL_SAMPLES
    return bool(min(roughness, moved) < FILLED_IN * stalls["roughness"])


@compiled
def _end_interval(stalls: np.ndarray, period: float) -> None:
    """Each weighs by its length, so that regular clumps have the interval between two."""
    waited, usual = stalls["waited"], stalls["interval"] or FIRST_INTERVAL
    stall = max(waited - UNREMARKABLE * usual, 0.0)
    if waited > period:  # The stamps are made up, and can't show whether it has caught up.
        stalls["power"] += stall**2 / MEMORY
    else:
        stalls["stall"] = stall
    stalls["interval"] = usual + (waited - usual) * min(waited / USUAL_TIME, 1.0)
    stalls["waited"] = 0.0
