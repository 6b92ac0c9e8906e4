"""RLIO's real-time tuning: NET2 keeps learning while a reference odometry is at hand."""

from collections import deque

import numpy as np

from gyronet_ros.displacement import net2
from gyronet_ros.displacement.adam import Adam
from gyronet_ros.displacement.estimator import DisplacementEstimator, Prediction
from gyronet_ros.imu.mounting import Mounting
from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.imu.samples import SECOND

MEMORY = 2400  # windows: two minutes
PATIENCE = 100  # windows that wait for the reference
LEARNING_RATE = 1e-3
MAX_ERROR = 5.0  # m. More is a jump of the reference.


class Tuner:
    """The `add` methods only append, so a node can leave `learn` to another thread."""

    def __init__(self, estimator: DisplacementEstimator, mounting: Mounting | None = None) -> None:
        self._estimator, self._mounting = estimator, mounting or Mounting()
        self._window = round(estimator.model.spec.window * SECOND)
        self._optimiser = Adam(estimator.model.net2.weights, net2.WEIGHT_DECAY)
        self._random = np.random.default_rng(0)
        self._poses: deque[tuple[int, np.ndarray]] = deque(maxlen=4096)
        self._waiting: deque[Prediction] = deque(maxlen=PATIENCE)
        self._examples = np.zeros((MEMORY, net2.INPUTS + 3))
        self.learned = 0

    def add_pose(self, stamp: int, pose: np.ndarray) -> None:
        """x y z qx qy qz qw of the frame that the IMU is mounted on."""
        if self._poses and stamp < self._poses[-1][0] - SECOND:
            self._poses.clear()
        self._poses.append((stamp, pose))

    def add_prediction(self, prediction: Prediction) -> None:
        self._waiting.append(prediction)

    def learn(self) -> None:
        """One step for each window that the reference has come to cover."""
        poses = self._poses.copy()
        if len(poses) < 2 or not self._waiting:
            return
        needed = self._waiting[0].displacement.stamp - self._window - SECOND
        stamps, values = zip(*([each for each in poses if each[0] >= needed] or poses), strict=True)
        reference = PoseSeries.usable(np.array(stamps), np.array(values))
        while len(reference) > 1 and self._waiting:
            if 0 < self._waiting[0].displacement.stamp - reference.stamps[-1] < 10 * SECOND:
                break
            self._learn_from(self._waiting.popleft(), reference)

    def _learn_from(self, prediction: Prediction, reference: PoseSeries) -> None:
        end = prediction.displacement.stamp
        poses, known = reference.at(np.array([end - self._window, end]))
        start, finish = poses.positions + poses.rotations.apply(self._mounting.imu_in_base)
        moved = poses.rotations[0].inv().apply(finish - start) @ self._mounting.rotation_base_imu
        error = prediction.net1_error(moved)
        if known.all() and np.linalg.norm(error) < MAX_ERROR:
            self._examples[self.learned % MEMORY] = np.r_[prediction.features, error]
            self.learned += 1
            batch = self._examples[
                self._random.integers(min(self.learned, MEMORY), size=net2.BATCH)
            ]
            tuned = net2.Net2(self._optimiser.weights)
            self._optimiser.step(tuned.gradients(batch[:, :-3], batch[:, -3:]), LEARNING_RATE)
            self._estimator.net2 = net2.Net2(self._optimiser.weights)
