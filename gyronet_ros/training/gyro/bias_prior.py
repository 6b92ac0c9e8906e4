"""What the training recordings tell the tracker about this IMU's bias."""

from collections.abc import Sequence

import numpy as np

from gyronet_ros.imu import rest, vibration
from gyronet_ros.imu.tracker import BiasPrior
from gyronet_ros.recordings.referenced import Referenced

MIN_SIGMA = 5e-4  # rad/s: a few recordings agree better than the next one will.
SIGMA_OF_ONE_RECORDING = 2e-3  # rad/s: one recording says nothing of the turn-on bias.
SHIFT_SHRINKAGE = 0.2  # Pulls the shift to zero unless the rests are far calmer than the motion.
MAX_REST_DEPARTURE = 0.01  # rad/s. More than that was a steady turn.


def fit_bias_prior(
    recordings: Sequence[Referenced], matrix: np.ndarray, offsets: np.ndarray
) -> BiasPrior:
    """`offsets` holds each recording's own offset, as `fit_calibration` gives them."""
    count = len(recordings)
    sigma = np.full(3, SIGMA_OF_ONE_RECORDING)
    if count > 1:  # The spread to expect of one more recording.
        sigma = (offsets.std(axis=0) * np.sqrt((count + 1) / (count - 1))).clip(min=MIN_SIGMA)
    usual, moment, weight = [], np.zeros(3), SHIFT_SHRINKAGE
    for recording, offset in zip(recordings, offsets, strict=True):
        levels = vibration.levels(recording.imu.samples, 1 / recording.imu.rate)
        usual.append(levels.mean())
        ends, rates = rest.quiet_windows(recording.imu)
        departures = rates @ matrix.T + offset
        still = np.linalg.norm(departures, axis=1) < MAX_REST_DEPARTURE
        if still.any():
            calmer = np.median(levels[ends[still]]) - usual[-1]
            moment += calmer * np.median(departures[still], axis=0)
            weight += calmer**2
    return BiasPrior(sigma, float(np.mean(usual)), moment / weight)
