"""What the displacement estimator needs to run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from gyronet_ros.displacement.kernel import CompiledResNet
from gyronet_ros.displacement.net2 import Net2
from gyronet_ros.displacement.novelty import Familiarity
from gyronet_ros.displacement.windows import BODY_FRAME, WindowSpec
from gyronet_ros.errors import ModelError
from gyronet_ros.imu.samples import GRAVITY

REMOUNTED = np.radians(1.3)  # 1 sigma
MIN_SIGMA = 0.01  # m


class Backend(Protocol):
    name: str

    def predict(self, window: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Displacement and log sigma for one (rows, channels) window."""


@dataclass(frozen=True)
class DisplacementModel:
    spec: WindowSpec
    net1: dict[str, np.ndarray]  # Empty for a file from TLIO.
    net2: Net2 = field(default_factory=Net2.untrained)
    sigma_scale: np.ndarray = field(default_factory=lambda: np.ones(3))
    sigma_floor: float = MIN_SIGMA  # m
    familiarity: Familiarity | None = None
    gravity: float | None = None  # m/s^2, as it read in training. None leaves the force as it is.
    create_backend: Callable[[Mapping[str, np.ndarray]], Backend] = CompiledResNet

    def sigma(self, log_sigma: np.ndarray) -> np.ndarray:
        """Calibrated, in m, along the axes of the network's frame."""
        spread = np.exp(2 * np.minimum(log_sigma, 5.0)) + self.sigma_floor**2
        return np.asarray(self.sigma_scale * np.sqrt(spread))

    @property
    def offset_sigma(self) -> float:
        """In m: what an IMU that has been taken off and put back may add to each displacement."""
        if self.spec.frame != BODY_FRAME or "linear_slopes" not in self.net1:
            return 0.0
        by_force = (
            self.net1["linear_slopes"].reshape(3, -1, self.spec.channels).sum(axis=1)[:2, 3:5]
        )
        return float(GRAVITY * REMOUNTED * np.linalg.norm(by_force, 2))

    def backend(self) -> Backend:
        """Runs it once, so that a model that doesn't fit its card fails now and not in flight."""
        try:
            backend = self.create_backend(self.net1)
            backend.predict(np.zeros((self.spec.rows, self.spec.channels)))
        except (KeyError, IndexError, ValueError, TypeError, RuntimeError) as error:
            reason = str(error).strip().splitlines()[-1]
            message = f"the displacement network doesn't fit its window: {reason}"
            raise ModelError(message) from error
        return backend
