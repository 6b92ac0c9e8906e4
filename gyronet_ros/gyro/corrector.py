"""A model's corrections on a live stream."""

import numpy as np

from gyronet_ros.gyro import memory
from gyronet_ros.gyro.model import GyroModel, LinearCalibration
from gyronet_ros.imu.compiled import compiled
from gyronet_ros.imu.resampling import RateMatcher
from gyronet_ros.imu.stream import Accepted, Continuity

MAX_DEPARTURE = 0.05  # rad/s from the fixed offset: a crash must not linger in the mean.
SETTLING = 4.0  # s of motion
CREEP = 2e-6  # rad/s^2: over 100 s, about what OpenVINS expects of a bias


class GyroCorrector:
    """corrected = calibration @ measured + an offset, which carries on through gaps.

    The network's own output jumps with every gust, so `offset` is its running mean. Even that
    moves too fast for a filter that takes the bias for a slow random walk: `steady_offset` follows
    it while such a filter starts up, and then only creeps.
    """

    def __init__(self, model: GyroModel) -> None:
        self.backend = model.create_backend(model.weights) if model.has_network else None
        self.accelerometer = model.accelerometer
        accel = model.accelerometer or LinearCalibration.neutral()
        self._accel = np.c_[accel.matrix, accel.offset]
        self.rate_matcher = RateMatcher(model.rate)
        self._timing = (1 / model.rate, model.pooling, model.smoothing)
        self.matrix = model.weights["calibration"].astype(np.float64)
        self.fixed_offset = model.weights["offset"].astype(np.float64)
        self._on_clean = self.matrix if model.matrix_on_clean else np.eye(3)
        # What the matrix does to the bias stays, so that both outputs agree at rest.
        self._kept = (self._on_clean - self.matrix) @ self.fixed_offset
        if not model.offset_on_clean:
            self._kept = -self.fixed_offset
        self._to_bias = -np.linalg.pinv(self.matrix)
        self.fixed_bias = self._to_bias @ self.fixed_offset
        self._memory = np.zeros(memory.STATE_SIZE)
        self._count = 0
        self._last_sound = np.zeros(6)
        self.offset, self.steady_offset = self.fixed_offset.copy(), self.fixed_offset.copy()

    @property
    def bias(self) -> np.ndarray:
        """The model's guess at what the gyro reads when it doesn't turn."""
        return np.asarray(self._to_bias @ self.offset)

    def observe(self, accepted: Accepted) -> None:
        """Run the network on one more sample, which moves both offsets."""
        if not self.backend:
            return
        stamp, sample, continuity, _, extra_noise, _ = accepted
        if extra_noise and extra_noise.saturated:
            sample = self._last_sound
        self._last_sound = sample
        if continuity is not Continuity.NEXT:
            self.rate_matcher.restart()
            self._count = 0
            if continuity is Continuity.START:
                self._memory[:] = 0.0
                self.offset[:] = self.steady_offset[:] = self.fixed_offset
                self.rate_matcher.resampling = False
        for network_input in self.rate_matcher.push(stamp, sample):
            pooling_gain, mean_gain = memory.advance(self._memory, network_input, *self._timing)
            output = self.backend.step(network_input, pooling_gain, self._count)
            _average(self.offset, output, mean_gain, self.fixed_offset)
            _follow(self.steady_offset, self.offset, self._memory, self._timing[0])
            self._count += 1

    def for_clean(self, sample: np.ndarray, offsets: np.ndarray, share: float = 1.0) -> np.ndarray:
        """`share` of the way from one earlier `steady_offset` to another."""
        return _corrected(sample, self._on_clean, offsets, share, self._kept, self._accel)

    def for_tracker(self, accepted: Accepted) -> Accepted:
        """It estimates all but the accelerometer's matrix, and so can overrule the model."""
        if not self.accelerometer:
            return accepted
        return accepted._replace(sample=_with_force(accepted.sample, self._accel, 0.0))

    def turned(self, sample: np.ndarray) -> np.ndarray:
        """What the matrix adds to a rate on `/imu/clean`."""
        return np.asarray(self._on_clean @ sample[:3] - sample[:3])


@compiled
def _average(offset: np.ndarray, output: np.ndarray, gain: float, centre: np.ndarray) -> None:
    for axis in range(3):
        departure = output[axis] - centre[axis]
        if np.isfinite(departure):
            guess = centre[axis] + min(max(departure, -MAX_DEPARTURE), MAX_DEPARTURE)
            offset[axis] += gain * (guess - offset[axis])


@compiled
def _follow(steady: np.ndarray, offset: np.ndarray, state: np.ndarray, period: float) -> None:
    step = CREEP * period if state[memory.MOVED] > SETTLING else np.inf
    for axis in range(3):
        steady[axis] += min(max(offset[axis] - steady[axis], -step), step)


@compiled
def _with_force(sample: np.ndarray, accel: np.ndarray, offset_share: float) -> np.ndarray:
    """`accel` is a matrix, and an offset as its last column."""
    result = sample.copy()
    for axis in range(3):
        result[3 + axis] = offset_share * accel[axis, 3]
        for other in range(3):
            result[3 + axis] += accel[axis, other] * sample[3 + other]
    return result


@compiled
def _corrected(
    sample: np.ndarray,
    calibration: np.ndarray,
    offsets: np.ndarray,
    share: float,
    constant: np.ndarray,
    accel: np.ndarray,
) -> np.ndarray:
    result = _with_force(sample, accel, 1.0)
    for axis in range(3):
        result[axis] = offsets[1, axis] + (1.0 - share) * (offsets[0, axis] - offsets[1, axis])
        result[axis] += constant[axis]
        for other in range(3):
            result[axis] += calibration[axis, other] * sample[other]
    return result
