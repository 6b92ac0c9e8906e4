"""Adam in NumPy, so that the small networks tune on a robot without torch."""

from collections.abc import Mapping

import numpy as np


class Adam:
    """Decays toward the weights that it started from. Each step makes new `weights`."""

    def __init__(self, start: Mapping[str, np.ndarray], decay: float) -> None:
        self.weights, self._start, self._decay = dict(start), start, decay
        self._moments = {name: np.zeros((2, *array.shape)) for name, array in start.items()}
        self._steps = 0

    def step(self, gradients: Mapping[str, np.ndarray], rate: float) -> None:
        self._steps += 1
        weights = {}
        for name, gradient in gradients.items():
            mean, square = self._moments[name]
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            size = np.sqrt(square / (1 - 0.99**self._steps)) + 1e-8
            pull = self._decay * (self.weights[name] - self._start[name])
            change = mean / (1 - 0.9**self._steps) / size + pull
            weights[name] = self.weights[name] - rate * change
        self.weights = weights
