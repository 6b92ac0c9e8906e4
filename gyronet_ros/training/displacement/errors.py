"""NET1's errors on recordings that it wasn't trained on, and what is fitted to them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gyronet_ros.displacement.estimator import DisplacementEstimator
from gyronet_ros.displacement.model import DisplacementModel
from gyronet_ros.displacement.net2 import Net2, fit_net2
from gyronet_ros.errors import RecordingError
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.imu.stream import StreamGuard
from gyronet_ros.recordings.referenced import Referenced

NET2_STEPS = 1500
MIN_WINDOWS = 100
MIN_GAIN = 0.03  # of the RMS error, for NET2 to be kept
STRETCHES = 6
ONE_SIGMA = (0.68, 0.8)  # of the errors: at least, and at most
THREE_SIGMA = (0.99, 0.997)  # at least, and if one sigma allows
SIGMA_FLOORS = (0.01, 0.03, 0.06, 0.1, 0.15, 0.2)  # m


@dataclass(frozen=True)
class Errors:
    features: np.ndarray  # NET2's input
    errors: np.ndarray  # truth - NET1, in the network's frame

    @classmethod
    def of(cls, model: DisplacementModel, recordings: Sequence[Referenced]) -> "Errors":
        """From the streaming estimator, so that they are the errors of what runs."""
        estimator = DisplacementEstimator(replace(model, familiarity=None))
        window, features, errors = round(model.spec.window * SECOND), [], []
        for recording in recordings:
            stream = StreamGuard().run([recording.imu])
            predictions = [each for accepted in stream for each in estimator.push(accepted)]
            ends = np.array([each.displacement.stamp for each in predictions], dtype=np.int64)
            if not predictions:
                continue
            truths = recording.displacements(ends - window, ends)
            for prediction, truth in zip(predictions, truths, strict=True):
                if np.isfinite(truth).all():
                    features.append(prediction.features)
                    errors.append(prediction.net1_error(truth))
        if len(errors) < MIN_WINDOWS:
            raise RecordingError("too little of the recordings has a reference; record for longer")
        return cls(np.array(features), np.array(errors))

    @classmethod
    def joined(cls, parts: Sequence["Errors"]) -> "Errors":
        return cls(np.vstack([x.features for x in parts]), np.vstack([x.errors for x in parts]))

    def __getitem__(self, selection: np.ndarray) -> "Errors":
        return Errors(self.features[selection], self.errors[selection])

    @property
    def truths(self) -> np.ndarray:
        return np.asarray(self.errors + self.features[:, -6:-3])

    def in_all_headings(self) -> "Errors":
        """Also turned by quarters and mirrored, so that NET2 doesn't learn how a phone was held."""
        parts = []
        for order in ([0, 1, 2], [1, 0, 2]):
            for signs in ([1, 1, 1], [-1, 1, 1], [1, -1, 1], [-1, -1, 1]):
                history = self.features.reshape(len(self.features), -1, 2, 3)[..., order]
                history[:, :, 0] *= signs
                parts.append(
                    Errors(history.reshape(self.features.shape), self.errors[:, order] * signs)
                )
        return Errors.joined(parts)


def tuned(
    model: DisplacementModel, errors: Errors, any_heading: bool, seed: int, always: bool = False
) -> tuple[DisplacementModel, float, float]:
    """The model with NET2 tuned if that validates, and with its sigma calibrated either way.

    Also the RMS error before and after, each stretch predicted by a NET2 that didn't see it.
    """

    def fit(part: Errors) -> Net2:
        part = part.in_all_headings() if any_heading else part
        return fit_net2(model.net2, part.features, part.errors, NET2_STEPS, seed)

    stretch = np.arange(len(errors.errors)) * STRETCHES // len(errors.errors)
    before = errors.errors - model.net2.predict(errors.features)
    after = errors.errors.copy()
    for held_out in (stretch == index for index in range(STRETCHES)):
        after[held_out] -= fit(errors[~held_out]).predict(errors.features[held_out])
    better = always or rms(after) < (1 - MIN_GAIN) * rms(before)
    model = _calibrated(model, errors.features[:, -3:], after if better else before, any_heading)
    return replace(model, net2=fit(errors)) if better else model, rms(before), rms(after)


def _calibrated(
    model: DisplacementModel, log_sigma: np.ndarray, errors: np.ndarray, any_heading: bool
) -> DisplacementModel:
    """Wide enough for both the bulk and the tails, which are heavier than a Gaussian's.

    A floor covers the tails of windows that the network is too sure of, at no cost to the rest.
    """
    candidates = []
    for floor in SIGMA_FLOORS:
        unscaled = replace(model, sigma_scale=np.ones(3), sigma_floor=floor)
        sizes = np.abs(errors) / unscaled.sigma(log_sigma)
        needed, wanted = np.quantile(sizes, THREE_SIGMA, axis=0) / 3
        scale = np.maximum(needed, wanted.clip(*np.quantile(sizes, ONE_SIGMA, axis=0)))
        scale = scale.clip(0.05, 100.0)
        if any_heading:
            scale[:2] = scale[:2].mean()
        candidates.append(replace(unscaled, sigma_scale=scale))
    return min(candidates, key=lambda each: np.median(each.sigma(log_sigma), axis=0).prod())


def rms(errors: np.ndarray) -> float:
    return float(np.sqrt(3 * np.mean(errors**2)))
