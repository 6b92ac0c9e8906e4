"""The tracker owns the sensors' errors. The EKF refines them, but only within what it allows."""

import math
from collections.abc import Sequence

import numpy as np

from gyronet_ros.ekf.aid import Aid
from gyronet_ros.ekf.state import KEPT, POSITION, EkfState
from gyronet_ros.ekf.strapdown import INITIAL_TILT
from gyronet_ros.imu.kalman import (
    ACCEL_BIAS,
    ATTITUDE,
    GYRO_BIAS,
    at_least,
    chi_square,
    forget,
    narrow_to,
)
from gyronet_ros.imu.rotations import exp, heading, length, levelled, log
from gyronet_ros.imu.samples import GRAVITY, SECOND
from gyronet_ros.imu.tracker import BLOCK, AttitudeTracker

BIAS_FLOOR, FORCE_FLOOR = 5e-4, 0.03  # rad/s and m/s^2, 1 sigma, by which the two may differ
HEADING_FLOOR, HEADING_GATE = 0.02, 4.0  # rad; chi-square
CALIBRATED = 0.15  # m/s^2
FAINT = 3.0
SETTLED = 5 * SECOND  # of an aid, after which the filter knows the biases better than the tracker
TAUGHT_FOR = 60 * SECOND  # for which that lasts


class Adoption:
    def __init__(self, state: EkfState, tracker: AttitudeTracker, gate: float, aided: bool) -> None:
        self._aided = aided  # Then what is adopted stays in doubt: the aid will tell.
        self._state, self._tracker, self._gate = state, tracker, gate
        self._exposure = np.zeros(3)  # s for which each axis has been vertical.
        self._taught_until = -math.inf
        self.anchor()

    def is_taught(self, aids: Sequence[Aid], now: int) -> bool:
        """Whether aids have lately told the filter more than the tracker can know."""
        if any(now - aid.watch.since > SETTLED for aid in aids):
            self._taught_until = now + TAUGHT_FOR
            self.anchor()
        return now < self._taught_until

    def start_over(self) -> None:
        """What the aids have taught was wrong."""
        self._take_accel_error(0.0)
        self._taught_until = -math.inf

    def anchor(self) -> None:
        """The EKF's heading is right as it is now: only what comes after can be taken back."""
        self._before = self._exposure.copy(), self._tracker.turn_on_bias.copy()
        self._offset = 0.0
        self._offset = -self._heading_error()
        self._variances = self._state.covariance[2, 2], self._tracker.heading_correction[1]
        self._origin = self._state.part(POSITION).copy()

    @property
    def heading_variance(self) -> float:
        """As the tracker has it, which allows for any gyro."""
        gained = self._tracker.heading_correction[1] - self._variances[1]
        return float(self._variances[0] + gained)

    def heading(self) -> None:
        """Adopt it, if a rest rules out the EKF's. Call this after each of the tracker's blocks."""
        self._exposure += BLOCK * self._tracker.rotation_level_imu[2]
        variance = self._tracker.heading_correction[1] + HEADING_FLOOR**2
        if self._tracker.at_rest and self._heading_error() ** 2 > HEADING_GATE * variance:
            self._take_back_heading()

    def gyro_bias(self) -> float:
        """Adopt it, if the EKF's is ruled out. Returns by how much it changed, in rad/s."""
        state, tracker = self._state, self._tracker
        change, up = tracker.bias - state.part(GYRO_BIAS), state.rotations[0][2]
        # About the vertical the EKF has no evidence of its own, however wide its prior is.
        level = np.eye(3) - np.outer(up, up)
        spread = level @ state.block(GYRO_BIAS) @ level + np.eye(3) * BIAS_FLOOR**2
        if not tracker.at_rest:  # Motion shows that bias faintly, and a walk in circles feigns one.
            spread += np.outer(up, up) * FAINT * (up @ tracker.bias_covariance @ up)
        if chi_square(change, spread + tracker.bias_covariance) <= self._gate:
            return 0.0
        state.settle()
        forget(state.covariance, GYRO_BIAS, 3, 0.0)
        state.part(GYRO_BIAS)[:], state.block(GYRO_BIAS)[:] = tracker.bias, tracker.bias_covariance
        self._take_back_heading()
        return length(change)

    def open_to_aid(self) -> None:
        """The EKF's priors are for a calm start and a fair IMU, and the tracker's for any. An aid
        can tell the tilt and the biases, unless they rule it out."""
        state, tracker = self._state, self._tracker
        rotation, covariance = tracker.orientation()
        up = state.rotations[0] @ rotation[2]
        tilt = covariance[0, 0] + covariance[1, 1] + up[0] ** 2 + up[1] ** 2
        at_least(state.block(ATTITUDE), np.array([tilt, tilt, 0.0]))
        at_least(state.block(ACCEL_BIAS), tracker.accel_error[1].diagonal())
        self._doubt_gyro_bias()

    def level(self, unchecked: bool, seeking_heading: bool) -> None:
        """A filter that nothing holds drifts too far to be linearised. So it takes the tracker's
        tilt once that is the surer one, or all along if it has been `unchecked` from the start."""
        state, tracker = self._state, self._tracker
        limit = INITIAL_TILT**2 + tracker.orientation()[1].diagonal()[:2].sum()
        if not (unchecked or state.block(ATTITUDE).diagonal()[:2].max() > limit):
            return
        state.settle()
        rotation = state.rotations[0]
        # The tracker's tilt takes in the slow accelerations that show a GNSS' heading.
        apart = log(levelled(rotation @ tracker.rotation_level_imu[2]))
        kept = min(INITIAL_TILT * seeking_heading / (length(apart) + 1e-9), 1.0)
        rotation[:] = exp(apart * (1.0 - kept)) @ rotation
        for row in np.eye(2, len(state.mean), ATTITUDE):
            narrow_to(state.covariance, np.zeros_like(row), row, 0.0, limit)
        if unchecked and not seeking_heading:  # The tilt's error owes nothing to the EKF's bias.
            own = state.block(GYRO_BIAS).copy()
            forget(state.covariance, GYRO_BIAS, 3, 0.0)
            state.block(GYRO_BIAS)[:] = own
        if unchecked:
            self._doubt_gyro_bias()

    def accel_error(self, warmed_up: bool) -> float:
        """Likewise, in m/s^2. At first the EKF has only a prior, which is for a calibrated IMU."""
        state, tracker = self._state, self._tracker
        (error, covariance), weight = tracker.accel_error, GRAVITY * state.rotations[0][2]
        change = (error + weight) / state.accel_scale - weight - state.part(ACCEL_BIAS)
        spread = covariance + state.block(ACCEL_BIAS) + np.eye(3) * FORCE_FLOOR**2
        if chi_square(change, spread) <= self._gate and (warmed_up or length(change) < CALIBRATED):
            return 0.0
        self._take_accel_error(self._aided * np.outer(change, change))
        return length(change)

    def _take_accel_error(self, widening: np.ndarray | float) -> None:
        state, tracker = self._state, self._tracker
        (error, covariance), weight = tracker.accel_error, GRAVITY * tracker.rotation_level_imu[2]
        state.settle()
        forget(state.covariance, ACCEL_BIAS, 3, 0.0)
        state.accel_scale = tracker.accel_scale
        state.part(ACCEL_BIAS)[:] = (error + weight) / state.accel_scale - weight
        state.block(ACCEL_BIAS)[:] = covariance + np.eye(3) * FORCE_FLOOR**2 + widening

    def _doubt_gyro_bias(self) -> None:
        """The tracker's is only a hint: in its first seconds, a turn may pass for a bias."""
        apart = self._tracker.bias - self._state.part(GYRO_BIAS)
        doubt = self._tracker.bias_covariance.diagonal() + apart**2
        at_least(self._state.block(GYRO_BIAS), doubt)

    def _heading_error(self) -> float:
        """The tracker's less the EKF's, but for what it has revised of the time before `anchor`."""
        tracker, (exposure, bias) = self._tracker, self._before
        apart = heading(tracker.rotation_level_imu @ self._state.rotations[0].T) + self._offset
        apart += tracker.heading_correction[0] + exposure @ (tracker.turn_on_bias - bias)
        return math.remainder(apart, math.tau)

    def _take_back_heading(self) -> None:
        state, angle = self._state, self._heading_error()
        here, known = state.part(POSITION).copy(), KEPT.copy()
        known[3, 3] = self._variances[0] + self._tracker.heading_correction[1]
        state.move_world(exp(np.array([0.0, 0.0, angle])), here, known)
        # The path was drawn with the wrong heading, and stays.
        effect = np.zeros(len(state.mean))
        for axis in range(2):
            effect[:] = 0.0
            effect[[first + axis for first in state.positions]] = angle * length(
                here - self._origin
            )
            state.covariance += np.outer(effect, effect)
