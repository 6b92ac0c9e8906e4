"""The tracker's memory of motion, which must be short.

A robot does the same things all day, so whatever the model of its path gets wrong comes back
each time. Counted as new evidence for hours, it would overrule any prior on the sensors.
"""

import numpy as np

from gyronet_ros.imu.kalman import variance_of
from gyronet_ros.imu.tracker_state import (
    ATTITUDE,
    BODY_VELOCITY,
    ESTIMATED,
    LEVER_ARM,
    RESTING_TURN,
    STATES,
    THRUST,
    TURN_ON_BIAS,
)

MEMORY, STEP = 120.0, 5.0  # s of motion: what all the evidence is worth; between two fadings
HEADING = ATTITUDE + 2
_ESTIMATED = np.r_[RESTING_TURN:BODY_VELOCITY, THRUST:ESTIMATED]
CONSTANTS = np.r_[_ESTIMATED, LEVER_ARM:STATES]


class Fading:
    def __init__(self, mean: np.ndarray, covariance: np.ndarray) -> None:
        """From the filter's prior."""
        self._prior_mean, self._prior_variances = mean.copy(), covariance.diagonal().copy()
        self._moved = 0.0
        # The heading's error, from the states': it keeps what the constants' errors did long ago.
        self._heading_error = np.eye(ESTIMATED)[HEADING]

    def heading_variance(self, spread: np.ndarray) -> float:
        return variance_of(spread, self._heading_error)

    def follow(
        self, mean: np.ndarray, covariance: np.ndarray, estimate: np.ndarray, duration: float
    ) -> None:
        """After that long in motion. A rest brings no such evidence, and so costs none."""
        self._moved += duration
        if self._moved < MEMORY + STEP:
            return
        self._moved, kept = self._moved - STEP, MEMORY / (MEMORY + STEP)
        follows = _regression(covariance, CONSTANTS)[HEADING, : len(_ESTIMATED)]

        # Or each change of the scale's estimate would turn the heading by all the day's turns.
        settled = (1.0 - kept) * follows
        mean[HEADING] -= settled @ (mean[_ESTIMATED] - estimate[_ESTIMATED])
        covariance[HEADING] -= settled @ covariance[_ESTIMATED]
        covariance[:, HEADING] -= covariance[:, _ESTIMATED] @ settled
        self._heading_error[_ESTIMATED] += settled
        self._fade(mean, covariance, CONSTANTS, kept)

    def unlearn(self, mean: np.ndarray, covariance: np.ndarray) -> None:
        """All that was learned of the sensors and the speed, and what it did to the attitude."""
        self._fade(mean, covariance, np.r_[TURN_ON_BIAS:ESTIMATED, LEVER_ARM:STATES], 0.0)

    def _fade(
        self, mean: np.ndarray, covariance: np.ndarray, states: np.ndarray, kept: float
    ) -> None:
        """Keep that share of the evidence on `states`. The others follow them as before."""
        before, follows = covariance[np.ix_(states, states)], _regression(covariance, states)
        prior = np.diag((1.0 - kept) / self._prior_variances[states])
        after = np.linalg.inv(kept * np.linalg.inv(before) + prior)
        mean += follows @ after @ prior @ (self._prior_mean - mean)[states]
        growth = follows @ (after - before) @ follows.T
        covariance += 0.5 * (growth + growth.T)


def _regression(covariance: np.ndarray, states: np.ndarray) -> np.ndarray:
    """How each state's error follows those of `states`."""
    return np.linalg.solve(covariance[np.ix_(states, states)], covariance[states]).T
