"""NET1: TLIO's one-dimensional ResNet-18, with a head each for displacement and log sigma."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from gyronet_ros.displacement.kernel import GROUPS, feature_length
from gyronet_ros.displacement.linear_path import BANDS, BIN_ROWS, POWER_FLOOR, empty_linear_path
from gyronet_ros.imu.samples import GRAVITY


def _convolution(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Sequential:
    convolution = nn.Conv1d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm1d(outputs))


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.first = _convolution(inputs, outputs, 3, stride)
        self.second = _convolution(outputs, outputs, 3, 1)
        self.shortcut = _convolution(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()
        nn.init.zeros_(self.second.get_parameter("1.weight"))  # Each block starts as a shortcut.

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(self.second(torch.relu(self.first(features))) + self.shortcut(features))


class Head(nn.Module):
    def __init__(self, width: int, length: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.reduce = _convolution(8 * width, 2 * width, 1, 1)
        self.first = nn.Linear(2 * width * length, 8 * width)
        self.second = nn.Linear(8 * width, 8 * width)
        self.last = nn.Linear(8 * width, outputs)
        self.dropout = nn.Dropout(dropout)

    def forward(self, features: Tensor) -> Tensor:
        hidden = self.reduce(features).transpose(1, 2).flatten(1)
        hidden = self.dropout(torch.relu(self.first(hidden)))
        output: Tensor = self.last(self.dropout(torch.relu(self.second(hidden))))
        return output


class ResNet(nn.Module):
    """Takes (B, channels, rows), as upstream TLIO does. The paper's width is 64."""

    input_mean: Tensor
    input_scale: Tensor
    linear_slopes: Tensor
    linear_arms: Tensor
    linear_offsets: Tensor
    mounting_weights: Tensor
    mounting_biases: Tensor

    def __init__(
        self,
        channels: int,
        rows: int,
        width: int,
        dropout: float = 0.0,
        linear: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        super().__init__()
        self.register_buffer("input_mean", torch.zeros(channels))
        self.register_buffer("input_scale", torch.ones(channels))
        for name, values in (linear or empty_linear_path(rows, channels)).items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))
        self.bin_rows, self.bands, self.power_floor = BIN_ROWS, BANDS, POWER_FLOOR
        self.input_mean[5] = GRAVITY
        self.stem = _convolution(channels, width, 7, 2)
        blocks = []
        for group in range(GROUPS):
            outputs = width << group
            blocks.append(Block(outputs // 2, outputs, 2) if group else Block(width, width, 1))
            blocks.append(Block(outputs, outputs, 1))
        self.blocks = nn.Sequential(*blocks)
        # The fourth output gates the linear path, which is wrong on the ground.
        self.displacement = Head(width, feature_length(rows), 4, dropout)
        self.log_sigma = Head(width, feature_length(rows), 3, dropout)
        if linear:  # Training starts from that path, with its gate open.
            nn.init.zeros_(self.displacement.last.weight)
            self.displacement.last.bias.data = torch.tensor([0.0, 0.0, 0.0, 1.5])

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        features = self.trunk(windows)
        return self.displace(windows, features), self.log_sigma(features)

    def displace(self, windows: Tensor, features: Tensor) -> Tensor:
        output: Tensor = self.displacement(features)
        return output[:, :3] + (0.5 + 0.5 * output[:, 3:].tanh()) * self.linear_path(windows)

    def linear_path(self, windows: Tensor) -> Tensor:
        """`linear_path.linear_displacement`, in torch."""
        count, rows = windows.shape[0], windows.shape[2]
        bins = torch.avg_pool1d(windows[:, :, rows % self.bin_rows :], [self.bin_rows]).mT
        rates = bins[..., :3]
        swings = torch.cross(rates, torch.cross(rates, self.linear_arms[None], 2), 2).sum(dim=1)
        swings[:, 2] = 0.0
        spectrum = torch.fft.rfft(windows[:, :6] * torch.hann_window(rows, device=windows.device))
        power = spectrum[:, :, -self.bands * (rows // 20) :].abs().square()
        bands = power.reshape(count, 6, self.bands, -1).mean(dim=3)
        scores = (bands + self.power_floor).log().mT.flatten(1) @ self.mounting_weights.T
        offsets = (scores + self.mounting_biases).softmax(dim=1) @ self.linear_offsets
        return bins.flatten(1) @ self.linear_slopes.T + swings + offsets

    def trunk(self, windows: Tensor) -> Tensor:
        features = (windows - self.input_mean[:, None]) / self.input_scale[:, None]
        features = torch.max_pool1d(torch.relu(self.stem(features)), 3, 2, 1)
        output: Tensor = self.blocks(features)
        return output
