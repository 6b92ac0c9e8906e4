"""How fast a vehicle can be that was parked, until the IMU feels it under way.

No start leaves the accelerometer's mean as it was. A filter that follows an aid doesn't use that,
since it allows for a tilt and a bias that walk as they would in motion.
"""

import math

import numpy as np

from gyronet_ros.ekf.standstill import REST_SIGMA, SLOWEST_GLIDE
from gyronet_ros.imu.rest import Window
from gyronet_ros.imu.rotations import length
from gyronet_ros.imu.tracker import BLOCK

MEMORY = 30.0  # s in which a change of the force at rest is put down to the sensor
MARGIN = 2.0  # on the speed that was felt: the mean lags, and takes in a gentle start.
INSTABILITY = 0.005  # m/s^2, of an accelerometer's bias


class Parking:
    def __init__(self) -> None:
        self.top_speed, self.rested_at = math.inf, 0  # m/s; and the last rest's stamp
        self._parked = 0.0  # s in all, since it was under way
        self._force, self._felt = np.zeros((2, 3))  # m/s^2 at rest; m/s gained since

    def follow(self, stamp: int, window: Window, at_rest: bool, aided: bool) -> None:
        """After each of the tracker's blocks. Only an aid tells the first rest from a cruise."""
        under_way = not window.quiet and self.top_speed > SLOWEST_GLIDE
        if under_way or not (self._parked or (at_rest and aided)):
            self.top_speed, self._parked, self._felt[:] = math.inf, 0.0, 0.0
            return
        if at_rest:
            self.top_speed, self.rested_at, self._parked = 0.0, stamp, self._parked + BLOCK
            self._force += (window.mean[3:] - self._force) * BLOCK / min(self._parked, MEMORY)
            self._felt *= 1.0 - BLOCK / MEMORY
        self._felt += BLOCK * (window.mean[3:] - self._force)
        # It never falls on the way, since a slope may cancel what was felt.
        felt = REST_SIGMA + MARGIN * length(self._felt)
        self.top_speed = max(self.top_speed + INSTABILITY * BLOCK, felt)
