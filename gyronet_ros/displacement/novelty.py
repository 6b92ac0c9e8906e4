"""Telling motion that a network was trained on from motion that it wasn't.

A network's own sigma says nothing there: it has never seen such input either. So each window's
spectrum is compared with those of training windows.
"""

from dataclasses import dataclass

import numpy as np

BAND_EDGES = (0.0, 0.3, 1.3, 3.5, 10.0)  # Hz: the mean, manoeuvres, steps, their harmonics, motors
FLOORS = np.array([0.01, 0.01, 0.05, 0.05])  # rad/s and m/s^2: differences below these don't count
FEATURES = len(BAND_EDGES) * len(FLOORS)
PROTOTYPES = 1024
FAMILIAR_SHARE, MARGIN = 0.9, 1.15


def spectra(windows: np.ndarray, rate: float) -> np.ndarray:
    """(B, FEATURES): the log amplitude by band, of rate and force, horizontal and vertical."""
    rows = windows.shape[1]
    mean = windows[..., :6].mean(axis=1, keepdims=True)
    power = np.abs(np.fft.rfft((windows[..., :6] - mean) * np.hanning(rows)[:, None], axis=1)) ** 2
    power *= 16 / (3 * rows**2)
    power[:, :1] = mean**2 * [1, 1, 1, 1, 1, 0]
    band = np.searchsorted(BAND_EDGES, np.fft.rfftfreq(rows, 1 / rate), side="right") - 1
    bands = (np.arange(len(BAND_EDGES))[:, None] == band) @ power
    paired = np.add.reduceat(bands, [0, 2, 3, 5], axis=2)
    return np.reshape(0.5 * np.log(paired + FLOORS**2), (len(windows), FEATURES))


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
        differences = self.prototypes - spectrum
        return float(np.sqrt(np.einsum("nf,nf->n", differences, differences).min()) / self.radius)
