"""A vehicle's displacement as a linear function of what its IMU feels, fitted while an aid is good.

A multirotor's drag makes its speed proportional to the force across its thrust, which shows in the
slopes. A vehicle that rolls moves along one of its axes, which shows in the errors' covariance.
"""

from typing import NamedTuple

import numpy as np

from gyronet_ros.imu.compiled import compiled

# 1 sigma of the slope on each input: a constant, the force, the rate, its change, its products.
SPREADS = np.repeat([30.0, 10.0, 1.0, 0.3, 1.0], [1, 3, 3, 3, 6])
INPUTS = len(SPREADS)
MOMENTS, ERRORS = (INPUTS + 3, INPUTS + 3), (5, 5)
INDEPENDENT = 2.0  # s between two errors that are
MEMORY = 300.0  # s
STEADY = 0.3  # of the mean displacement's square, which is added to the covariance
FLOOR, CLIMB_FLOOR = 0.04, 0.2  # m, 1 sigma
FAMILIAR = 2.0  # times the RMS displacement so far
SLOPE = 0.05  # 1 sigma, of the way ahead, however level it has been so far
DIRECTION = 0.012  # rad: a heading that was wrong all along shows in no error.
# It predicts well if, but for its worst direction, it errs by less than this share of a
# displacement, or these m.
WELL, CLOSE = 0.5, 0.7


class Example(NamedTuple):
    """Vectors are along the IMU's axes in the window's middle."""

    inputs: np.ndarray
    displacement: np.ndarray
    up: np.ndarray


@compiled
def inputs_of(samples: np.ndarray) -> np.ndarray:
    """Of a window's (N, 6) evenly spaced samples, in the order of SPREADS."""
    inputs, count, end = np.zeros(INPUTS), len(samples), max(len(samples) // 4, 1)
    inputs[0] = 1.0
    for row in range(count):
        product_at = 10
        for axis in range(3):
            rate = samples[row, axis]
            inputs[1 + axis] += samples[row, 3 + axis] / count
            inputs[4 + axis] += rate / count
            inputs[7 + axis] += rate * (int(row >= count - end) - int(row < end)) / end
            for other in range(axis, 3):
                inputs[product_at] += rate * samples[row, other] / count
                product_at += 1
    return inputs


class VehicleLaw:
    """Both arrays are sums over time of outer products: `moments` of the inputs and the
    displacement; `errors` of the error on a window not yet learned from, the true climb, and 1."""

    def __init__(self, moments: np.ndarray | None = None, errors: np.ndarray | None = None) -> None:
        self.moments = np.zeros(MOMENTS) if moments is None else moments
        self.errors = np.zeros(ERRORS) if errors is None else errors
        self.seconds = float(self.moments[0, 0])
        mean = self.moments[0] / max(self.seconds, 1e-9)
        centred = self.moments - self.seconds * np.outer(mean, mean)
        self._centre, steady = mean[:INPUTS], mean[INPUTS:]
        squares = self.errors / self.errors[4, 4] if self.errors[4, 4] else 0.1 * np.eye(5)
        self.error_variance = float(squares[:3, :3].trace())
        noise = INDEPENDENT * (self.error_variance / 3 + FLOOR**2)
        self._inverse = np.linalg.inv(centred[:INPUTS, :INPUTS] + np.diag(noise / SPREADS**2))
        self._slopes = centred[INPUTS:, :INPUTS] @ self._inverse
        self._slopes[:, 0] = steady - self._slopes @ self._centre
        # A speed that merely was steady is no law.
        self._covariance = squares[:3, :3] + STEADY * np.outer(steady, steady)
        self._covariance += (FLOOR**2 + DIRECTION**2 * steady @ steady) * np.eye(3)
        self._climb = squares[3, 3] + CLIMB_FLOOR**2
        self._size = size = self.moments[INPUTS:, INPUTS:].trace() / max(self.seconds, 1e-9)
        self.predicts_well = bool(
            self.errors[4, 4] >= 1.0
            and np.linalg.eigvalsh(self._covariance)[:2].sum() < WELL**2 * size + CLOSE**2
        )

    def after(self, example: Example, period: float, earlier: "VehicleLaw") -> "VehicleLaw":
        """With an example that stands for `period` s. `earlier` knows none that is like it."""
        row, errors = np.concatenate((example.inputs, example.displacement)), self.errors
        moments = self.moments + period * (np.outer(row, row) - self.moments / MEMORY)
        if earlier.seconds >= INDEPENDENT:
            miss = earlier._slopes @ example.inputs - example.displacement
            row = np.concatenate((miss, [example.up @ example.displacement, 1.0]))
            # The first errors are of a law that knew little, and fade soonest.
            errors = errors + period * (np.outer(row, row) - errors / min(self.seconds, MEMORY))
        return VehicleLaw(moments, errors)

    def outrun(self, distance: float) -> float:
        """The factor on its covariance for a vehicle that goes so far: errors grow with speed."""
        return max(distance**2 / (FAMILIAR**2 * self._size + CLOSE**2), 1.0)

    def predict(self, inputs: np.ndarray, up: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With its covariance, which grows for inputs unlike those so far."""
        vector, unusual = self._slopes @ inputs, inputs - self._centre
        covariance = self._covariance * (1.0 + INDEPENDENT * unusual @ self._inverse @ unusual)
        climb = self._climb + SLOPE**2 * vector @ vector
        if 4.0 / (up @ np.linalg.solve(self._covariance, up)) < climb:
            return vector, covariance
        level = np.eye(3) - np.outer(up, up)  # Nothing tells of a climb, and none lasts.
        return level @ vector, level @ covariance @ level + climb * np.outer(up, up)
