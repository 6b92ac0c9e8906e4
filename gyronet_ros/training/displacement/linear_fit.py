"""Fitting the linear path. From minutes of flight, least squares learns it better than a ResNet."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gyronet_ros.displacement.linear_path import BIN_ROWS, binned, signatures, swings
from gyronet_ros.displacement.windows import WindowSpec
from gyronet_ros.training.displacement.examples import Examples

RIDGE = 2e-3
ARM_RIDGE = 1e-4  # Keeps the arm at zero along an axis that the vehicle never turns across.
SIGNATURE_NOISE = 0.1  # 1 sigma of a band's log power, on top of its spread within a recording
TEMPERATURE = 2.0  # Another flight on the same mounting vibrates less alike than the same flight.
SAME_OFFSET = 0.2  # m
MAX_WINDOWS = 3000  # of each recording


class _Drive(NamedTuple):
    """A recording's windows in which the motors run and the vehicle moves."""

    bins: np.ndarray
    signatures: np.ndarray
    truth: np.ndarray


def fit_linear_path(parts: Sequence[Examples], spec: WindowSpec) -> dict[str, np.ndarray]:
    """Each recording counts as one mounting. Empty if the vehicle never moves."""
    drives = [drive for part in parts if (drive := _drive(part, spec))]
    if not drives:
        return {}
    law = _fit_law(drives, spec)
    return law | _fit_mountings(drives, law["linear_offsets"])


def _drive(part: Examples, spec: WindowSpec) -> _Drive | None:
    ends = part.update_rows(spec)
    inputs, truth = part.windows(spec, ends[:: len(ends) // MAX_WINDOWS + 1])
    jolts = np.abs(np.diff(inputs[..., 3:6], axis=1)).sum(axis=2)
    shaking = np.minimum(jolts[:, :BIN_ROWS].mean(axis=1), jolts[:, -BIN_ROWS:].mean(axis=1))
    moving = np.linalg.norm(np.nan_to_num(truth), axis=1) > 0.05
    if not moving.any():
        return None
    used = moving & (shaking > 0.5 * np.median(shaking[moving]))
    return _Drive(binned(inputs[used]), signatures(inputs[used]), truth[used])


def _fit_law(drives: Sequence[_Drive], spec: WindowSpec) -> dict[str, np.ndarray]:
    bins, _, truth = (np.concatenate(column) for column in zip(*drives, strict=True))
    features = bins.reshape(len(bins), -1)
    centre, scale = features.mean(axis=0), features.std(axis=0) + 1e-6
    owners = np.repeat(np.eye(len(drives)), [len(drive.truth) for drive in drives], axis=0)
    design = np.hstack([(features - centre) / scale, owners])
    penalty = np.diag(np.r_[np.full(len(scale), RIDGE), np.zeros(len(drives))])
    shares = np.zeros((bins.shape[1], 1))  # of each bin in the displacement's span
    spanned = max(1, spec.window_rows // BIN_ROWS)
    shares[-spanned:] = 1 / spanned
    swung = np.stack([swings(bins, shares * axis) for axis in np.eye(3)], axis=2)

    weights = np.ones(len(design))
    for _ in range(5):
        weights /= weights.sum()
        solver = np.linalg.solve(design.T * weights @ design + penalty, design.T * weights)
        # One arm serves both level axes. It is fitted to what the slopes can't explain.
        novel = swung - np.tensordot(design, np.tensordot(solver, swung, 1), 1)
        information = np.einsum("n,nai,naj->ij", weights, novel, swung) + ARM_RIDGE * np.eye(3)
        arm = np.linalg.solve(information, np.einsum("n,nai,na->i", weights, novel, truth))
        rest = truth - swung @ arm
        solution = solver @ rest
        misses = np.linalg.norm(design @ solution - rest, axis=1)
        weights = 1 / (1 + (misses / (2.5 * np.median(misses) + 1e-9)) ** 4)
    slopes = solution[: len(scale)].T / scale
    offsets = solution[len(scale) :] - slopes @ centre
    offsets[:, 2] = offsets[:, 2].mean()  # A tilted mounting doesn't read as a climb.
    return {"linear_slopes": slopes, "linear_arms": shares * arm, "linear_offsets": offsets}


def _fit_mountings(drives: Sequence[_Drive], offsets: np.ndarray) -> dict[str, np.ndarray]:
    """A linear discriminant, which scores how much a window vibrates like each recording."""
    means = np.array([drive.signatures.mean(axis=0) for drive in drives])
    scatter = np.vstack([drive.signatures - drive.signatures.mean(axis=0) for drive in drives])
    spread = scatter.T @ scatter / len(scatter) + SIGNATURE_NOISE**2 * np.eye(means.shape[1])
    # Where two recordings differ although their offsets agree, the vibration says nothing.
    alike = np.exp(-0.5 * ((offsets[:, None] - offsets) ** 2).sum(axis=2) / SAME_OFFSET**2)
    differences = means[:, None] - means
    spread += np.einsum("ab,abi,abj->ij", alike, differences, differences) / (2 * alike.sum())
    centre = means.mean(axis=0)
    weights = np.linalg.solve(spread, (means - centre).T).T / TEMPERATURE
    biases = -0.5 * (weights * (means + centre)).sum(axis=1)
    return {"mounting_weights": weights, "mounting_biases": biases}
