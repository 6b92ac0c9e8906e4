"""How a vehicle shakes when it stands and when it cruises, as an aid has shown.

A smooth robot passes the test for rest at any steady speed. But its wheels still hum.
"""

import math

STANDING, CRUISING = 0.03, 0.15  # m/s
MEMORY = 300  # of the tracker's blocks
USUAL_RATIO, LEAST_RATIO = 4.0, 2.0  # of the two powers: until a rest is seen; to tell them apart


class Ride:
    def __init__(self) -> None:
        self._logs, self._counts = [0.0, 0.0], [0, 0]  # Of the power at rest, and in a cruise.

    def learn(self, shaking: float, speed: float) -> None:
        """From a block in which the IMU is quiet, and an aid gives the speed."""
        if not STANDING < speed < CRUISING:
            kind = int(speed >= CRUISING)
            self._counts[kind] = min(self._counts[kind] + 1, MEMORY)
            self._logs[kind] += (math.log(shaking + 1e-9) - self._logs[kind]) / self._counts[kind]

    def is_cruise(self, shaking: float) -> bool:
        if not self._counts[1]:
            return False
        rest, cruise = map(math.exp, self._logs)
        if not self._counts[0]:
            rest = cruise / USUAL_RATIO
        return cruise > LEAST_RATIO * rest and shaking**2 > rest * cruise
