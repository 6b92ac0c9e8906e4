"""An IMU that has turned by a degree or two on its vehicle, since the displacement model was made.

A drag law takes that for speed. A prior wide enough for it would cost every other flight, so the
offset that it gives is a state with next to no spread. What the data say of that state can be read
off all the same, and its prior is widened, exactly, once they ask for it.
"""

import math

import numpy as np

from gyronet_ros.ekf.state import POSITION, EkfState
from gyronet_ros.imu.kalman import forget, invert
from gyronet_ros.imu.rotations import length

NARROW = 0.01  # m, 1 sigma
ODDS, CERTAIN = 0.25, 0.95  # that it has been remounted: at first; and the chance to act on


class Remounted:
    def __init__(self, state: EkfState) -> None:
        self._state, self._rows = state, slice(state.offset, state.offset + 3)
        self.found = False
        self.position_spread = np.zeros((3, 3))  # What the chance of it adds to the covariance.
        forget(state.covariance, state.offset, 3, NARROW)

    @property
    def warning(self) -> str:
        if not self.found:
            return ""
        return (
            f"the displacements are off by a steady {length(self._state.mean[self._rows]):.1f} m, "
            "which is taken out: the IMU may have been remounted since its model was made"
        )

    def weigh(self, sigma: float) -> np.ndarray | None:
        """`sigma` is a remounted IMU's offset. Returns the state's error, if it is that."""
        if self.found or sigma <= NARROW:
            return None
        covariance, rows, offset = self._state.covariance, self._rows, self._state.mean[self._rows]
        # A measurement of zero with a negative variance takes information away.
        variance = 1.0 / (sigma**-2 - NARROW**-2)
        gain = -variance * np.eye(3) - covariance[rows, rows]
        widening = 3 * math.log(-variance) - invert(gain) - 6 * math.log(sigma / NARROW)
        chance = 0.5 + 0.5 * math.tanh(
            0.5 * math.log(ODDS) + 0.25 * (offset @ gain @ offset + widening)
        )
        if chance < CERTAIN:
            cross = covariance[POSITION : POSITION + 3, rows]
            moved = cross @ gain @ offset
            self.position_spread = chance * (cross @ gain @ cross.T + moved[:, None] * moved)
            return None
        cross = covariance[:, rows].copy()
        added = cross @ gain @ cross.T
        covariance += 0.5 * (added + added.T)
        self.found, self.position_spread = True, np.zeros((3, 3))
        return np.asarray(cross @ gain @ offset)
