"""What a quiet window tells the tracker: the gyro's bias, unless it is a steady turn."""

from collections.abc import Callable

import numpy as np

from gyronet_ros.imu import grades
from gyronet_ros.imu.kalman import observe, widen
from gyronet_ros.imu.rest import Window
from gyronet_ros.imu.rotations import levelled
from gyronet_ros.imu.tracker_state import GYRO_BIAS, RESTING_TURN, STATES

GATE = 3.0  # sigma
STEADY = 2.0  # s for which a surprising rate must hold, before it may be the bias after all
LIKELIER = 20.0  # How much more usual a bias it must be than the last rests', to overrule them.
FASTEST_DRIFT = 3e-4  # rad/s^2, of a bias in motion


class RestUpdate:
    """Each rest measures the bias plus RESTING_TURN, so what it has taught can be taken back."""

    def __init__(self, slowest_turn: float, still: float, overrule: Callable[[], None]) -> None:
        """`overrule` takes back the rests so far, which were turns."""
        self._slowest_turn, self._still, self._overrule = slowest_turn, still, overrule
        self._moved = 0.0  # s of motion whose drift no rest has measured yet
        self._surprise, self._held = 0.0, 0.0  # A rate in rad/s, and for how long.

    def skip(self, duration: float) -> None:
        self._moved, self._held = self._moved + duration, 0.0

    def observe(
        self,
        mean: np.ndarray,
        covariance: np.ndarray,
        window: Window,
        variance: float,
        duration: float,
        biases: grades.Grades,
    ) -> bool:
        """Whether it took the window for rest. `variance` is that of its mean rate."""
        rate, axes = window.mean[:3], levelled(window.mean[3:])
        rows = np.zeros((3, STATES))
        rows[:, GYRO_BIAS : GYRO_BIAS + 3], rows[2, RESTING_TURN] = axes, 1.0
        measured = axes @ rate
        if abs(measured[2]) > GATE * max(grades.GYRO_BIASES):
            return False
        miss = measured[2] - rows[2] @ mean
        if miss**2 > GATE**2 * (rows[2] @ covariance @ rows[2] + variance):
            if not self._is_steady(measured[2], variance, duration):
                return False
            before = grades.bias_density(biases, rate - miss * axes[2])
            if grades.bias_density(biases, rate) > LIKELIER * before:
                self._overrule()
            elif abs(miss) < min(self._slowest_turn, FASTEST_DRIFT * self._moved):
                widen(covariance, GYRO_BIAS, miss**2)
            else:
                return False
        for row, value in zip(rows, measured.tolist(), strict=True):
            observe(covariance, mean, row, value, variance / duration)  # Windows last 1 s.
        self._moved *= 1.0 - min(1.0, duration * self._still**2 / variance)
        self._held = 0.0
        return True

    def _is_steady(self, rate: float, variance: float, duration: float) -> bool:
        if (rate - self._surprise) ** 2 > 2 * GATE**2 * variance:
            self._surprise, self._held = rate, 0.0
        self._held += duration
        return self._held > STEADY and variance < (GATE * self._still) ** 2
