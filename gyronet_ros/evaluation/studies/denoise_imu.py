"""The ablation's baseline: a plain stack of dilated convolutions, as in Denoise-IMU."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional

from gyronet_ros.gyro.architecture import IFC_KERNEL, IFES_CHANNELS, LINKS
from gyronet_ros.training.gyro.network import CausalConvolution, GyroNet


class PlainNet(GyroNet):
    """Gyro-Net's IFC blocks alone: no attention, skip connections or transition layers."""

    def __init__(self, dropout: float = 0.0) -> None:
        super().__init__(dropout)
        del self.stages, self.last_ifes
        self.layers = nn.ModuleList(
            CausalConvolution(inputs, outputs, IFC_KERNEL, link.dilation, 1)
            for (inputs, outputs), link in zip(pairwise(IFES_CHANNELS), LINKS, strict=True)
        )
        self.norms = nn.ModuleList(nn.BatchNorm1d(channels) for channels in IFES_CHANNELS[1:])

    def forward(self, samples: Tensor, gains: Tensor) -> Tensor:
        features = ((samples - self.input_mean) / self.input_scale).transpose(1, 2)
        for layer, norm in zip(self.layers, self.norms, strict=True):
            features = functional.gelu(norm(layer(features, False, True)))
            features = functional.dropout(features, self.dropout, self.training)
        return self.output(features)
