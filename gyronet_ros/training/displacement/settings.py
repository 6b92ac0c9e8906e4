"""The settings of `gyronet train displacement`."""

from dataclasses import dataclass

import numpy as np

from gyronet_ros.displacement.linear_path import BIN_ROWS
from gyronet_ros.displacement.windows import FRAMES, WindowSpec
from gyronet_ros.errors import SettingError
from gyronet_ros.settings import Settings, choice, number


@dataclass(frozen=True)
class DisplacementTraining(Settings):
    seed: int = number(0, 0, 2**31, "Seed of the weights, the windows and their augmentation")
    frame: str = choice(
        "auto",
        ("auto", *FRAMES),
        "gait for people, body for vehicles, gravity as in TLIO; auto tries the first two",
    )
    loss: str = choice("mse", ("likelihood", "mse"), "What the displacement head minimises")
    net2: str = choice("auto", ("auto", "always"), "auto keeps NET2 only if it validates")
    width: int = number(8, 4, 128, "Channels of the first layer; the paper has 64")
    rate: int = number(100, 20, 1000, "Rows a second in a window")
    window: float = number(1.0, 0.5, 2.0, "Span of a displacement, s")
    past: float = number(1.0, 0.0, 4.0, "Context before the window, s")
    folds: int = number(3, 2, 20, "Parts of the data that are held out in turn")
    steps: int = number(1000, 1, 10**7, "Optimiser steps")
    batch: int = number(64, 2, 4096, "Windows in a step")
    learning_rate: float = number(3e-3, 1e-6, 1.0, "Peak learning rate of AdamW")
    weight_decay: float = number(0.05, 0.0, 100.0, "Weight decay of AdamW")
    dropout: float = number(0.3, 0.0, 0.9, "Dropout in the heads; the paper has 0.5")
    gyro_bias: float = number(0.005, 0.0, 1.0, "Largest added gyro bias, rad/s; the paper has 0.05")
    accel_bias: float = number(0.01, 0.0, 2.0, "Largest added bias, m/s^2; the paper has 0.2")
    scale_error: float = number(0.0, 0.0, 0.3, "Largest added error of a sensor's scale")
    tilt: float = number(0.3, 0.0, 30.0, "Largest added tilt, degrees; the paper has 5")
    rest_share: float = number(0.03, 0.0, 0.5, "Share of windows replaced by a simulated rest")
    gait_share: float = number(0.0, 0.0, 1.0, "Share of level windows remade as others' walks")
    gesture_share: float = number(
        0.0, 0.0, 1.0, "Share of level windows with a standing person's gestures added"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        spec = WindowSpec(self.frame, self.rate, self.window, self.past, np.zeros(3))
        if spec.problem:
            raise SettingError(spec.problem)
        if spec.rows < BIN_ROWS:
            raise SettingError(f"a window needs {BIN_ROWS} rows; raise rate, window or past")
