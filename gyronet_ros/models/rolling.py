"""A model's rolling part, to and from its card."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gyronet_ros.ekf.rolling_network import SHAPES, RollingNetwork
from gyronet_ros.models.store import ROLLING, open_part, store_part


def load_rolling_network(name: str) -> RollingNetwork:
    part = open_part(name, ROLLING)
    weights = part.weights()
    if {key: array.shape for key, array in weights.items()} != SHAPES:
        raise part.damaged("its weights are not a rolling network's")
    weights = {key: array.astype(float) for key, array in weights.items()}
    return RollingNetwork(weights, part.number("size_spread", 0.0, 3.0))


def store_rolling_network(network: RollingNetwork, card: Mapping[str, Any], output: Path) -> None:
    store_part(
        output / ROLLING, {**card, "size_spread": network.size_spread}, network.weights, None
    )
