"""How far an aid has led the filter beyond what one of its witnesses saw.

A runaway of 0.1 m/s^2 is a tilt of 0.6 degrees, and no test tells its first seconds from a
witness' own error. So that way is in the covariance before anything is suspected.
"""

import math

import numpy as np

MEMORY = 60.0  # s of agreement: a runaway keeps gaining speed, and would have shown by then.


class UnconfirmedWay:
    def __init__(self) -> None:
        self.forget()

    @property
    def covariance(self) -> np.ndarray:
        """In the world frame."""
        return self._kept + np.outer(self._way, self._way)

    def add(self, step: np.ndarray) -> None:
        self._way += step

    def confirm(self, period: float) -> None:
        self._way *= math.exp(-period / MEMORY)

    def keep(self) -> None:
        """Nothing that follows can clear the way so far."""
        self._kept, self._way = self.covariance, np.zeros(3)

    def forget(self) -> None:
        self._kept, self._way = np.zeros((3, 3)), np.zeros(3)
