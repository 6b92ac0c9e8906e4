"""The rolling network: from how a vehicle shakes, how far its wheels can be trusted just now.

It sees the last two seconds at 20 Hz, which leaves out the engine and the IMU's own filter; and
only amplitudes along and across the vertical, which leaves out the mounting.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.fft import dct

ROWS = 40
BANDS = {10: [1, 3, 6], ROWS: [1, 2, 4, 8, 16, 28]}  # By window: each band's first cosine.
FLOORS = np.array([[5e-4], [5e-3]])  # rad/s and m/s^2 below which amplitudes don't count
RATE_FLOOR = 0.03  # rad/s, of the mean, which holds the gyro's bias
LOWEST_SPEED = 0.05  # m/s, added before the logarithm
FEATURES, HIDDEN = sum(4 * len(edges) + 1 for edges in BANDS.values()), 24
_BASES = {rows: dct(np.eye(rows), axis=0, norm="ortho") / np.sqrt(rows) for rows in BANDS}


class Trust(NamedTuple):
    rolls: float  # The log of the odds that this is a vehicle on wheels,
    stands: float  # and that it stands still.
    speed: float  # m/s, if it doesn't
    speed_spread: float  # 1 sigma, as a share of that
    change: float  # m/s by which the speed changes in a second, 1 sigma
    sideslip: float  # m/s, 1 sigma
    lift: float  # The same, off the ground.


OUTPUTS = len(Trust._fields)
SHAPES = {
    "hidden": (FEATURES, HIDDEN),
    "hidden_bias": (HIDDEN,),
    "output": (HIDDEN, OUTPUTS),
    "output_bias": (OUTPUTS,),
}
CENTRE, SCALE = 1.5, 1.5  # of the features
_UNTRAINED = np.r_[0.0, 0.0, np.log([1.0, 1.0, 1.0, 0.03, 0.03])]


@dataclass(frozen=True)
class RollingNetwork:
    weights: dict[str, np.ndarray]
    size_spread: float = 0.0  # 1 sigma of the log of the sizes that it was trained for

    @classmethod
    def untrained(cls, seed: int = 0) -> "RollingNetwork":
        """Says the same of any motion."""
        weights = {name: np.zeros(shape) for name, shape in SHAPES.items()}
        weights["hidden"] = np.random.default_rng(seed).normal(0, FEATURES**-0.5, SHAPES["hidden"])
        return cls(weights | {"output_bias": _UNTRAINED.copy()}, 1.0)

    def hidden(self, inputs: np.ndarray) -> np.ndarray:
        return np.asarray(np.tanh(inputs @ self.weights["hidden"] + self.weights["hidden_bias"]))

    def outputs(self, inputs: np.ndarray) -> np.ndarray:
        """As in `Trust`, but all are logarithms."""
        weights = self.weights
        return np.asarray(self.hidden(inputs) @ weights["output"] + weights["output_bias"])

    def trust(self, window: np.ndarray) -> Trust:
        outputs = self.outputs(features(window[None]))[0].clip(-8.0, 8.0)
        return Trust(*outputs[:2].tolist(), *np.exp(outputs[2:]).tolist())


def features(windows: np.ndarray) -> np.ndarray:
    """(B, FEATURES), of (B, ROWS, 6) mean samples."""
    count, up = len(windows), windows[..., 3:].mean(axis=1)
    up /= np.linalg.norm(up, axis=1, keepdims=True) + 1e-9
    parts = []
    for rows, edges in BANDS.items():
        cosines = (_BASES[rows] @ windows[:, -rows:]).reshape(count, rows, 2, 3)
        along = np.einsum("brsi,bi->brs", cosines, up) ** 2
        powers = np.stack([(cosines**2).sum(axis=3) - along, along], axis=3)
        parts.append((np.add.reduceat(powers, edges, axis=1) / FLOORS**2).reshape(count, -1))
        parts.append(along[:, 0, :1] / RATE_FLOOR**2)
    return np.asarray((0.5 * np.log1p(np.abs(np.hstack(parts))) - CENTRE) / SCALE)
