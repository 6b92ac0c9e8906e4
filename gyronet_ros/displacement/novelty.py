"""Telling motion that a network was trained on from motion that it wasn't.

A network's own sigma says nothing there: it has never seen such input either. So each window's
spectrum is compared with those of training windows.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from gyronet_ros.imu.compiled import compiled, vectorised

BAND_EDGES = (0.0, 0.3, 1.3, 3.5, 10.0)  # Hz: the mean, manoeuvres, steps, their harmonics, motors
FLOORS = np.array([0.01, 0.01, 0.05, 0.05])  # rad/s and m/s^2: differences below these don't count
FEATURES = len(BAND_EDGES) * len(FLOORS)
PROTOTYPES = 1024
FAMILIAR_SHARE, MARGIN = 0.9, 1.15


def spectra(windows: np.ndarray, rate: float) -> np.ndarray:
    """(B, FEATURES): the log amplitude by band, of rate and force, horizontal and vertical."""
    taper, bands = _plan(windows.shape[1], rate)
    samples = windows[..., :6]
    mean = np.add.reduce(samples, axis=1, keepdims=True) / windows.shape[1]
    return _band_levels(
        np.ascontiguousarray(np.fft.rfft((samples - mean) * taper, axis=1)), mean, bands
    )


@cache
def _plan(rows: int, rate: float) -> tuple[np.ndarray, np.ndarray]:
    """The taper, scaled to keep the power; and the band of each frequency."""
    bands = np.searchsorted(BAND_EDGES, np.fft.rfftfreq(rows, 1 / rate), side="right") - 1
    return np.hanning(rows)[:, None] * (16 / 3) ** 0.5 / rows, bands


@compiled
def _band_levels(spectrum: np.ndarray, mean: np.ndarray, bands: np.ndarray) -> np.ndarray:
    levels = np.zeros((len(spectrum), FEATURES))
    for window in range(len(spectrum)):
        for channel in range(6):
            kind = 2 * (channel // 3) + (channel % 3 == 2)
            levels[window, kind] += mean[window, 0, channel] ** 2 * (channel != 5)  # Not gravity.
            for line in range(1, len(bands)):
                value = spectrum[window, line, channel]
                levels[window, 4 * bands[line] + kind] += value.real**2 + value.imag**2
        for feature in range(FEATURES):
            levels[window, feature] = 0.5 * np.log(
                levels[window, feature] + FLOORS[feature % 4] ** 2
            )
    return levels


@dataclass(frozen=True)
class Familiarity:
    prototypes: np.ndarray  # (N, FEATURES)
    radius: float

    @classmethod
    def fit(cls, training: np.ndarray, held_out: np.ndarray) -> "Familiarity":
        """From spectra. The radius is what recordings of the same kind need."""
        unit = cls(training[:PROTOTYPES], 1.0)
        distances = [unit.novelty(spectrum) for spectrum in held_out]
        return cls(unit.prototypes, MARGIN * float(np.quantile(distances, FAMILIAR_SHARE)))

    def novelty(self, spectrum: np.ndarray) -> float:
        """Above 1 is unfamiliar."""
        return _nearest(np.ascontiguousarray(self.prototypes), np.array(spectrum)) / self.radius


@vectorised
def _nearest(points: np.ndarray, point: np.ndarray) -> float:
    least = np.inf
    for index in range(len(points)):
        square = 0.0
        for axis in range(len(point)):
            square += (points[index, axis] - point[axis]) ** 2
        least = min(least, square)
    return float(np.sqrt(least))
