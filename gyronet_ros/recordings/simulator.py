"""A simulated multirotor with a cheap IMU, for the demo and for tests with a known answer."""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.imu.samples import GRAVITY, SECOND, ImuSeries

FIRST_STAMP = 1_700_000_000 * SECOND
REST, SPEEDING_UP = 4.0, 3.0  # s on the ground before take-off, and s after it
ROTOR_DRAG = 0.4  # 1/s. It tilts the vehicle by its speed, which is what makes speed learnable.
_STEP = 1e-3  # s, for numerical derivatives


@dataclass(frozen=True)
class SensorErrors:
    """measured = scale @ true + bias + noise. The defaults are the demo's IMU."""

    gyro_scale: np.ndarray = field(
        default_factory=lambda: np.array(
            [[1.015, 0.006, -0.004], [-0.003, 0.988, 0.008], [0.005, -0.007, 1.011]]
        )
    )
    gyro_bias: tuple[float, float, float] = (0.012, -0.018, 0.009)  # rad/s
    gyro_bias_spread: float = 2e-4  # rad/s, from one recording to the next
    accel_bias_spread: float = 0.03  # m/s^2
    gyro_noise_density: float = 1.7e-4  # rad/s/sqrt(Hz)
    accel_noise_density: float = 2e-3  # m/s^2/sqrt(Hz)
    vibration: float = 0.3  # m/s^2 from the rotors; the gyro gets a thirtieth of it in rad/s
    rectification: tuple[float, float, float] = (0.002, -0.001, 0.003)  # rad/s at that vibration

    @classmethod
    def none(cls) -> "SensorErrors":
        return cls(np.eye(3), (0.0, 0.0, 0.0), 0.0, 0.0, 0.0, 0.0, 0.0, (0.0, 0.0, 0.0))


class _Flight:
    """Position and heading as sums of sines; the attitude follows from the thrust they need."""

    def __init__(self, random: np.random.Generator, turns_back: float) -> None:
        self._turns_back = turns_back  # s after take-off. As long again, and it has landed.
        self._frequencies = random.uniform(0.12, 1.3, (4, 6))  # rad/s; rows are x, y, z, heading
        speeds = np.array([[0.55], [0.55], [0.12], [0.22]])
        self._amplitudes = speeds * random.uniform(0.5, 1.2, (4, 6)) / self._frequencies
        self._phases = random.uniform(0, 2 * np.pi, (4, 6))

    def path(self, seconds: np.ndarray) -> np.ndarray:
        flown = seconds - REST
        clock = _speeding_up(flown) - 2 * _speeding_up(flown - self._turns_back)
        clock += _speeding_up(flown - 2 * self._turns_back)
        waves = np.sin(self._frequencies * clock[:, None, None] + self._phases)
        return (self._amplitudes * (waves - np.sin(self._phases))).sum(axis=2)

    def motion(self, seconds: np.ndarray) -> tuple[Rotation, np.ndarray]:
        """The attitude, and the specific force in the world frame."""
        before, now, after = (self.path(seconds + shift) for shift in (-_STEP, 0.0, _STEP))
        velocity = (after - before)[:, :3] / (2 * _STEP)
        force = (after - 2 * now + before)[:, :3] / _STEP**2 + [0.0, 0.0, GRAVITY]
        up = force + ROTOR_DRAG * velocity
        up /= np.linalg.norm(up, axis=1, keepdims=True)
        tilt = np.column_stack([-up[:, 1], up[:, 0], np.zeros(len(up)), 1 + up[:, 2]])
        return Rotation.from_quat(tilt) * Rotation.from_rotvec(now[:, 3:] * [0, 0, 1]), force


def _speeding_up(seconds: np.ndarray) -> np.ndarray:
    """A clock that starts smoothly from standstill, so that every derivative is continuous."""
    ramp = np.clip(seconds / SPEEDING_UP, 0.0, 1.0)
    clock = SPEEDING_UP * ramp**5 * (7 - 14 * ramp + 10 * ramp**2 - 2.5 * ramp**3)
    return np.asarray(clock + np.maximum(seconds - SPEEDING_UP, 0.0))


def simulate_flight(
    seed: int,
    duration: float = 60.0,
    rate: float = 200.0,
    errors: SensorErrors | None = None,
    round_trip: bool = False,
) -> tuple[ImuSeries, PoseSeries]:
    """A round trip ends at rest where it began, so it can be repeated."""
    errors = errors or SensorErrors()
    random = np.random.default_rng(seed)
    flight = _Flight(random, (duration - SPEEDING_UP) / 2 - REST if round_trip else np.inf)
    offsets = np.round(np.arange(round(duration * rate)) * SECOND / rate).astype(np.int64)
    seconds = offsets / SECOND
    attitude, force = flight.motion(seconds)
    turn = flight.motion(seconds - _STEP)[0].inv() * flight.motion(seconds + _STEP)[0]

    # Each flight's rotors shake differently, and shaking shifts a MEMS gyro's bias.
    airborne = np.minimum(seconds, duration - seconds) if round_trip else seconds
    shaking = random.uniform(0.4, 1.4) * (airborne > REST - 1.0)[:, None]
    gyro = turn.as_rotvec() / (2 * _STEP) @ errors.gyro_scale.T
    gyro += random.normal(errors.gyro_bias, errors.gyro_bias_spread)
    gyro += shaking**2 * errors.rectification
    accel = attitude.inv().apply(force) + random.normal(0.0, errors.accel_bias_spread, 3)

    densities = np.repeat([errors.gyro_noise_density, errors.accel_noise_density], 3)
    noise = random.normal(size=(len(seconds), 6)) * densities * np.sqrt(rate)
    rotor_angle = 2 * np.pi * random.uniform(55.0, 75.0) * seconds[:, None]
    vibration = np.sin(rotor_angle + random.uniform(0, 2 * np.pi, 6)) * np.repeat([1 / 30, 1], 3)
    samples = np.hstack([gyro, accel]) + noise + errors.vibration * shaking * vibration
    stamps = FIRST_STAMP + offsets
    truth = PoseSeries(stamps, flight.path(seconds)[:, :3], attitude.as_quat())
    return ImuSeries(stamps, samples), truth
