"""A linear law from a window's slow part to its displacement, for body-frame input.

A multirotor's drag makes its horizontal specific force nearly proportional to its speed. Least
squares finds that law in minutes of flight, from which a ResNet learns it with twice the error.
"""

from collections.abc import Sequence

import numpy as np

from gyronet_ros.odometry.examples import Examples
from gyronet_ros.odometry.resnet_kernel import BIN_ROWS, binned
from gyronet_ros.odometry.windows import WindowSpec

RIDGE = 2e-3
MAX_WINDOWS = 3000  # of each recording


def fit_linear_path(parts: Sequence[Examples], spec: WindowSpec) -> tuple[np.ndarray, np.ndarray]:
    """(3, features) weights and the offset, fitted where the motors run and the vehicle moves.

    Each recording has its own offset, so that a remounted IMU doesn't flatten the slope.
    """
    features, targets = [], []
    for part in parts:
        ends = part.update_rows(spec)
        inputs, truth = part.windows(spec, ends[:: len(ends) // MAX_WINDOWS + 1])
        jolts = np.abs(np.diff(inputs[..., 3:6], axis=1)).sum(axis=2)
        shaking = np.minimum(jolts[:, :BIN_ROWS].mean(axis=1), jolts[:, -BIN_ROWS:].mean(axis=1))
        moving = np.linalg.norm(np.nan_to_num(truth), axis=1) > 0.05
        if moving.any():
            used = moving & (shaking > 0.5 * np.median(shaking[moving]))
            features.append(binned(inputs[used]))
            targets.append(truth[used])
    if not features:
        return np.zeros((3, spec.rows // BIN_ROWS * spec.channels)), np.zeros(3)

    scale = np.vstack(features).std(axis=0) + 1e-6
    owners = np.repeat(np.eye(len(features)), [len(rows) for rows in features], axis=0)
    centre, truth = np.vstack(features).mean(axis=0), np.vstack(targets)
    design = np.hstack([(np.vstack(features) - centre) / scale, owners])
    penalty = np.diag(np.r_[np.full(len(scale), RIDGE), np.zeros(len(features))])
    weights = np.ones(len(design))
    for _ in range(5):
        weighted = design.T * weights / weights.sum()
        solution = np.linalg.solve(weighted @ design + penalty, weighted @ truth)
        misses = np.linalg.norm(design @ solution - truth, axis=1)
        weights = 1 / (1 + (misses / (2.5 * np.median(misses) + 1e-9)) ** 4)
    slopes = solution[: len(scale)].T / scale
    return slopes, solution[len(scale) :].mean(axis=0) - slopes @ centre
