"""The settings of `gyronet train rolling`."""

from dataclasses import dataclass

from gyronet_ros.settings import Settings, number


@dataclass(frozen=True)
class RollingTraining(Settings):
    seed: int = number(0, 0, 2**31, "Seed of the weights, the windows and their augmentation")
    folds: int = number(3, 2, 20, "Parts of the data that are held out in turn")
    steps: int = number(4000, 1, 10**7, "Optimiser steps")
    size_spread: float = number(
        0.0, 0.0, 3.0, "For other vehicles too: 1 sigma of the log of their size and roughness"
    )
