"""NET2 (RLIO): a small MLP that predicts NET1's error from its last second of (d, u).

In NumPy, so that it runs and tunes on a robot without torch.
"""

from dataclasses import dataclass

import numpy as np

HISTORY = 20  # NET1's outputs, oldest first: displacement, then log sigma
HIDDEN = 32
INPUTS = 6 * HISTORY
HUBER_THRESHOLD = 0.1  # m. Beyond it the loss is the absolute error.
WEIGHT_DECAY = 0.05
BATCH = 64
SHAPES = {
    "hidden": (INPUTS, HIDDEN),
    "hidden_bias": (HIDDEN,),
    "output": (HIDDEN, 3),
    "output_bias": (3,),
}
_CENTRE = np.tile([0.0, 0.0, 0.0, -2.0, -2.0, -2.0], HISTORY)


@dataclass(frozen=True)
class Net2:
    weights: dict[str, np.ndarray]

    @classmethod
    def untrained(cls, seed: int = 0) -> "Net2":
        """Predicts no error, which leaves plain TLIO."""
        weights = {name: np.zeros(shape) for name, shape in SHAPES.items()}
        weights["hidden"] = np.random.default_rng(seed).normal(0, INPUTS**-0.5, SHAPES["hidden"])
        return cls(weights)

    def predict(self, features: np.ndarray) -> np.ndarray:
        """(..., INPUTS) features give the (..., 3) to add to NET1's displacement."""
        return np.asarray(
            self._hidden(features) @ self.weights["output"] + self.weights["output_bias"]
        )

    def gradients(self, features: np.ndarray, errors: np.ndarray) -> dict[str, np.ndarray]:
        """Of the mean Huber loss."""
        hidden = self._hidden(features)
        outer = (self.predict(features) - errors).clip(-HUBER_THRESHOLD, HUBER_THRESHOLD)
        outer /= len(features)
        inner = outer @ self.weights["output"].T * (1 - hidden**2)
        return {
            "hidden": (features - _CENTRE).T @ inner,
            "hidden_bias": inner.sum(axis=0),
            "output": hidden.T @ outer,
            "output_bias": outer.sum(axis=0),
        }

    def _hidden(self, features: np.ndarray) -> np.ndarray:
        summed = (features - _CENTRE) @ self.weights["hidden"] + self.weights["hidden_bias"]
        return np.asarray(np.tanh(summed))


class Net2Optimiser:
    """Adam, decaying toward the weights that it started from. Each step makes a new `net2`."""

    def __init__(self, start: Net2) -> None:
        self.net2 = self._start = start
        self._moments = {name: np.zeros((2, *shape)) for name, shape in SHAPES.items()}
        self.steps = 0

    def step(self, features: np.ndarray, errors: np.ndarray, rate: float) -> None:
        self.steps += 1
        weights = {}
        for name, gradient in self.net2.gradients(features, errors).items():
            mean, square = self._moments[name]
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            size = np.sqrt(square / (1 - 0.99**self.steps)) + 1e-8
            pull = WEIGHT_DECAY * (self.net2.weights[name] - self._start.weights[name])
            change = mean / (1 - 0.9**self.steps) / size + pull
            weights[name] = self.net2.weights[name] - rate * change
        self.net2 = Net2(weights)


def fit_net2(start: Net2, features: np.ndarray, errors: np.ndarray, steps: int, seed: int) -> Net2:
    optimiser, random = Net2Optimiser(start), np.random.default_rng(seed)
    for step in range(steps):
        chosen = random.integers(len(features), size=BATCH)
        optimiser.step(features[chosen], errors[chosen], 3e-3 * (1 - step / steps))
    return optimiser.net2
