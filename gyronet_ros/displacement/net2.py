"""NET2 (RLIO): a small MLP that predicts NET1's error from its last second of (d, u).

In NumPy, so that it runs and tunes on a robot without torch.
"""

from dataclasses import dataclass

import numpy as np

from gyronet_ros.displacement.adam import Adam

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


def fit_net2(start: Net2, features: np.ndarray, errors: np.ndarray, steps: int, seed: int) -> Net2:
    optimiser, random = Adam(start.weights, WEIGHT_DECAY), np.random.default_rng(seed)
    for step in range(steps):
        chosen = random.integers(len(features), size=BATCH)
        gradients = Net2(optimiser.weights).gradients(features[chosen], errors[chosen])
        optimiser.step(gradients, 3e-3 * (1 - step / steps))
    return Net2(optimiser.weights)
