"""What NET1 sees: a window of rows, turned into the network's frame, whose z axis is up."""

from dataclasses import dataclass, field

import numpy as np

from gyronet_ros.displacement.gait_frame import in_gait_frame
from gyronet_ros.imu.compiled import compiled
from gyronet_ros.imu.rotations import levelled
from gyronet_ros.imu.samples import GRAVITY, SECOND

GRAVITY_FRAME, GAIT_FRAME, BODY_FRAME = FRAMES = "gravity", "gait", "body"


@dataclass(frozen=True)
class WindowSpec:
    frame: str
    rate: float  # Hz
    window: float  # s that a displacement spans
    past: float  # s of context before that
    usual_up: np.ndarray  # In the IMU's frame: for a multirotor, the axis of thrust.
    rotation_model_imu: np.ndarray = field(default_factory=lambda: np.eye(3))

    @property
    def problem(self) -> str:
        """Why windows of this timing can't be formed; empty if they can."""
        if not (20 <= self.rate <= 1000 and self.rate % 20 == 0 and SECOND % self.rate == 0):
            return "the rate must be 20, 40, 80, 100, 160, 200, 400, 500, 800 or 1000 Hz"
        if not (0.1 <= self.window <= 4.0 and 0.0 <= self.past <= 4.0):
            return "the window must last 0.1 to 4 s, and the past before it 4 s at most"
        if abs(20 * self.window - round(20 * self.window)) > 1e-6:
            return "the window must be a multiple of 0.05 s"
        return ""

    @property
    def period(self) -> int:
        return round(SECOND / self.rate)

    @property
    def window_rows(self) -> int:
        return round(self.window * self.rate)

    @property
    def rows(self) -> int:
        return self.window_rows + round(self.past * self.rate)

    @property
    def channels(self) -> int:
        return 9 if self.frame == BODY_FRAME else 6

    def view(self, samples: np.ndarray, rotations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The network's inputs, and the matrices into its frame from the IMU's at each start."""
        rotations_net_imu, rotation_net_start = self.frames(rotations)
        inputs = self.inputs(samples, rotations, rotations_net_imu)
        if self.frame != GAIT_FRAME:
            return inputs, rotation_net_start
        inputs, turns = in_gait_frame(inputs)
        return inputs, turns @ rotation_net_start

    def frames(self, rotations_world_imu: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For (B, rows, 3, 3) attitudes: the rotations into the network's frame of each row's
        sample, and of a displacement that is given in the IMU's frame at the window's start."""
        start = rotations_world_imu[:, -self.window_rows]
        if self.frame != BODY_FRAME:
            rotation_net_start = _each_levelled(np.ascontiguousarray(start[:, 2]))
            rotation_net_world = rotation_net_start @ start.swapaxes(1, 2)
            return _each_product(rotation_net_world, rotations_world_imu), rotation_net_start
        # The frame of the window's middle: there, the displacement is the mean body velocity.
        rotation_net_imu = levelled(self.usual_up) @ self.rotation_model_imu
        middle = rotations_world_imu[:, -self.window_rows // 2]
        rotation_net_start = rotation_net_imu @ middle.swapaxes(1, 2) @ start
        each = np.empty(rotations_world_imu.shape)
        each[:] = rotation_net_imu
        return each, rotation_net_start

    def inputs(
        self, samples: np.ndarray, rotations_world_imu: np.ndarray, rotations_net_imu: np.ndarray
    ) -> np.ndarray:
        """(B, rows, channels): gyro, accelerometer and, for body input, the direction of gravity
        as what is left of the accelerometer without it."""
        if self.frame == BODY_FRAME:
            moving = samples[..., 3:] - GRAVITY * rotations_world_imu[:, :, 2]
            samples = np.concatenate([samples, moving], axis=2)
        return rotated(rotations_net_imu, samples)


@compiled
def rotated(rotations: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """(B, N, 3, 3) rotations applied to each triple of (B, N, 3 * K) values."""
    result = np.zeros(vectors.shape)
    for window in range(vectors.shape[0]):
        for row in range(vectors.shape[1]):
            for first in range(0, vectors.shape[2], 3):
                for down in range(3):
                    for across in range(3):
                        factor = rotations[window, row, down, across]
                        result[window, row, first + down] += (
                            factor * vectors[window, row, first + across]
                        )
    return result


@compiled
def _each_levelled(ups: np.ndarray) -> np.ndarray:
    result = np.empty((len(ups), 3, 3))
    for index in range(len(ups)):
        rotation = levelled(ups[index])
        for down in range(3):
            for across in range(3):
                result[index, down, across] = rotation[down, across]
    return result


@compiled
def _each_product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    result = np.zeros(right.shape)
    for window in range(right.shape[0]):
        for row in range(right.shape[1]):
            for down in range(3):
                for inner in range(3):
                    factor = left[window, down, inner]
                    for across in range(3):
                        result[window, row, down, across] += (
                            factor * right[window, row, inner, across]
                        )
    return result
