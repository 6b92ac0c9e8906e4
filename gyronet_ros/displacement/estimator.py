"""What `displacement_node` computes: NET1, then NET2, then an honest covariance."""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gyronet_ros.displacement import net2
from gyronet_ros.displacement.levelling import Leveller, Row
from gyronet_ros.displacement.measurement import UPDATE_PERIOD, Displacement
from gyronet_ros.displacement.model import DisplacementModel
from gyronet_ros.displacement.novelty import spectra
from gyronet_ros.displacement.remounting import Remounting, RemountingSettings
from gyronet_ros.displacement.windows import BODY_FRAME
from gyronet_ros.imu.stream import Accepted, Continuity
from gyronet_ros.imu.tracker import TrackerSettings

NOVELTY_GAIN = 0.1  # of each update in the running mean: one knock is not another motion
ADDED_SIGMA, MAX_ADDED_SIGMA = (
    2.0,
    10.0,
)  # m of added sigma: at first per excess of novelty, and at most
ANY_HEADING = 2.0  # Backward for forward errs by twice the way.
STRAYED = 60  # unfamiliar updates in a row, after which no later position can be vouched for


class Prediction(NamedTuple):
    displacement: Displacement
    features: np.ndarray  # NET2's input. It ends with NET1's displacement and log sigma.
    rotation_net_start: np.ndarray

    def net1_error(self, true_displacement: np.ndarray) -> np.ndarray:
        """What NET2 should have said, given the truth in the IMU's frame at the window's start."""
        return np.asarray(self.rotation_net_start @ true_displacement - self.features[-6:-3])


class DisplacementEstimator:
    def __init__(
        self,
        model: DisplacementModel,
        tracker: TrackerSettings | None = None,
        remounting: RemountingSettings | None = None,
    ) -> None:
        self.model, self._spec = model, model.spec
        self.net2 = model.net2  # Real-time tuning swaps it.
        self.backend = model.backend()
        self._leveller = Leveller(model.spec.period, model.gravity, tracker)
        # Twice a window, with each row written to both halves, so that a window is one slice.
        self._samples = np.zeros((2 * model.spec.rows, 6))
        self._rotations = np.zeros((2 * model.spec.rows, 3, 3))
        self._history: deque[np.ndarray] = deque(maxlen=net2.HISTORY)
        self._mounted = remounting
        self._remounting = Remounting(model.spec.usual_up, remounting)
        self._count = 0
        self.rotation_world_imu = np.eye(3)  # By the tracker, at the last prediction.
        self.novelty = 0.0  # Above 1, the motion is unlike the training data.
        self._strangeness = 0

    @property
    def warning(self) -> str:
        """Why the displacements, or the path that they add up to, can't be trusted."""
        if self._remounting.warning:
            return self._remounting.warning
        if self.novelty > 1.0:
            return "the motion is unlike the model's training data, so the covariance is widened"
        if self._strangeness >= STRAYED:
            return "some motion since the start was unlike the model's training data"
        return ""

    def push(self, accepted: Accepted) -> list[Prediction]:
        if accepted.continuity is Continuity.START:
            self._remounting = Remounting(self.model.spec.usual_up, self._mounted)
            self.novelty, self._strangeness = 0.0, 0
        predictions = []
        for row in self._leveller.push(accepted):
            window = self._remember(row)
            if row.stamp % UPDATE_PERIOD == 0 and self._count > self.model.spec.rows:
                prediction = self._predict(
                    row.stamp, self._samples[window], self._rotations[window]
                )
                if np.isfinite(prediction.features).all():
                    predictions.append(prediction)
        return predictions

    def _remember(self, row: Row) -> slice:
        if row.first:
            self._count = 0
            self._history.clear()
        rows = self.model.spec.rows
        at = self._count % rows
        self._samples[at::rows], self._rotations[at::rows] = row.sample, row.rotation_world_imu
        self._count += 1
        return slice(at + 1, at + 1 + rows)

    def _predict(self, stamp: int, samples: np.ndarray, rotations: np.ndarray) -> Prediction:
        spec, self.rotation_world_imu = self._spec, rotations[-1].copy()
        if spec.frame == BODY_FRAME:
            self._remounting.observe(rotations[:, 2].mean(axis=0))
            if spec.rotation_model_imu is not self._remounting.rotation_model_imu:
                self._spec = spec = replace(
                    spec, rotation_model_imu=self._remounting.rotation_model_imu
                )
        window, (rotation_net_start,) = spec.view(samples[None], rotations[None])
        vector, log_sigma = self.backend.predict(window[0])
        self._history.extend(
            [np.concatenate((vector, log_sigma))] * (1 if self._history else net2.HISTORY)
        )
        features = np.concatenate(self._history)
        vector = vector + self.net2.predict(features)
        variances = self.model.sigma(log_sigma) ** 2 + self._added_sigma(window) ** 2
        if self._remounting.ambiguous:
            variances[:2] += (ANY_HEADING * np.linalg.norm(vector[:2])) ** 2
        covariance = rotation_net_start.T * variances @ rotation_net_start
        displacement = Displacement(
            stamp,
            vector @ rotation_net_start,
            0.5 * (covariance + covariance.T),
            rotations[-min(spec.window_rows + 1, spec.rows)].T @ rotations[-1],
        )
        return Prediction(displacement, features, rotation_net_start)

    def _added_sigma(self, window: np.ndarray) -> float:
        if self.model.familiarity:
            novelty = self.model.familiarity.novelty(spectra(window, self.model.spec.rate)[0])
            self.novelty += (novelty - self.novelty) * (NOVELTY_GAIN if self.novelty else 1.0)
        excess = max(self.novelty - 1.0, 0.0)
        if self._strangeness < STRAYED:
            self._strangeness = self._strangeness + 1 if excess else 0
        return min(ADDED_SIGMA * (excess + 3 * excess**3), MAX_ADDED_SIGMA)
