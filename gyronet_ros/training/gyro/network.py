"""Gyro-Net in torch. `forward` takes whole sequences; `step` streams with cached activations."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from gyronet_ros.gyro import architecture


class CausalConvolution(nn.Module):
    """Sees only the past, which before the first sample is taken to equal it (start padding)."""

    def __init__(self, inputs: int, outputs: int, kernel: int, dilation: int, groups: int) -> None:
        super().__init__()
        initial = nn.Conv1d(inputs, outputs, kernel, groups=groups)
        assert initial.bias is not None
        self.weight, self.bias = initial.weight, initial.bias
        self.dilation, self.groups, self.reach = dilation, groups, (kernel - 1) * dilation
        self.history = torch.zeros(0)

    def forward(self, features: Tensor, streaming: bool, first: bool) -> Tensor:
        if streaming:
            return self._step(features, first)
        batch, channels, length = features.shape
        surplus = -length % self.dilation
        padded = torch.cat([features[:, :, :1].expand(-1, -1, self.reach + surplus), features], 2)
        # Rows of `dilation` samples turn it into a plain convolution, which trains twice as fast.
        rows = padded.reshape(batch, channels, -1, self.dilation)
        output = functional.conv2d(rows, self.weight.unsqueeze(3), self.bias, groups=self.groups)
        return output.flatten(2)[:, :, surplus:] if surplus else output.flatten(2)

    def _step(self, features: Tensor, first: bool) -> Tensor:
        past = features.expand(-1, -1, self.reach) if first else self.history[:, :, 1:]
        self.history = torch.cat([past, features], dim=2)
        taps = self.history[:, :, :: self.dilation]
        if self.groups > 1:
            return ((taps * self.weight[:, 0]).sum(dim=2) + self.bias).unsqueeze(2)
        return functional.linear(taps.flatten(1), self.weight.flatten(1), self.bias).unsqueeze(2)


def running_mean(values: Tensor, gains: Tensor) -> Tensor:
    """mean += gain * (value - mean) along the last axis, from the first value, without a loop.

    In blocks, so that the products of (1 - gain) stay within float32.
    """
    mean = values[:, :, :1]
    means = []
    # The first gain is one; with the mean starting at that value, zero does the same.
    gains = torch.where(gains < 1.0, gains, torch.zeros_like(gains))
    for block, gain in zip(values.split(1024, 2), gains.split(1024, 2)):  # noqa: B905 TorchScript
        kept = torch.cumprod(1.0 - gain.double(), dim=2).float()
        weighted = block * (gain / kept)
        means.append(kept * (mean + torch.cumsum(weighted, dim=2)))
        mean = kept[:, :, -1:] * (mean + weighted.sum(dim=2, keepdim=True))
    return torch.cat(means, dim=2)


class IfesBlock(nn.Module):
    """Feature extraction at two scales, then selection by channel attention (Eq. 4 and 5)."""

    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__()
        short, long = architecture.SHORT_KERNEL, architecture.LONG_KERNEL
        self.short_branch = CausalConvolution(channels, channels, short, dilation, channels)
        self.long_branch = CausalConvolution(channels, channels, long, dilation, channels)
        self.squeeze = nn.Conv1d(channels, architecture.ATTENTION_WIDTH, 1)
        self.excite = nn.Conv1d(architecture.ATTENTION_WIDTH, channels, 1)
        self.pooled = torch.zeros(0)

    def forward(self, features: Tensor, gains: Tensor, streaming: bool, first: bool) -> Tensor:
        extracted = torch.relu(self.short_branch(features, streaming, first))
        extracted = extracted + torch.relu(self.long_branch(features, streaming, first))
        if streaming:
            fresh = self.pooled.numel() == 0
            self.pooled = extracted if fresh else torch.lerp(self.pooled, extracted, gains)
            pooled = self.pooled
        else:
            pooled = running_mean(extracted, gains)
        attention = torch.softmax(self.excite(torch.relu(self.squeeze(pooled))), dim=1)
        # Scaled so that even attention changes nothing.
        return features.shape[1] * attention * extracted


class Stage(nn.Module):
    """An IFES block, an IFC block and a transition layer."""

    def __init__(self, index: int) -> None:
        super().__init__()
        inputs, outputs = architecture.IFES_CHANNELS[index : index + 2]
        link = architecture.LINKS[index]
        self.ifes = IfesBlock(inputs, architecture.IFES_DILATIONS[index])
        self.ifc = CausalConvolution(inputs, outputs, architecture.IFC_KERNEL, link.dilation, 1)
        self.transition = CausalConvolution(
            inputs, outputs, link.transition_kernel, link.dilation, 1
        )
        self.transition_relu = link.transition_relu

    def forward(
        self,
        features: Tensor,
        skipped: Tensor,
        own: Tensor,
        gains: Tensor,
        streaming: bool,
        first: bool,
    ) -> tuple[Tensor, Tensor]:
        """The IFC block's output, into which `skipped` goes; and the transition of `own`."""
        selected = joined(self.ifes(features, gains, streaming, first), skipped)
        carried = self.transition(own, streaming, first)
        carried = torch.relu(carried) if self.transition_relu else functional.gelu(carried)
        return functional.gelu(self.ifc(selected, streaming, first)), carried


def joined(wide: Tensor, narrow: Tensor) -> Tensor:
    """Their sum. Table I has no layer that widens, so the missing channels count as zero."""
    return wide + functional.pad(narrow, (0, 0, 0, wide.shape[1] - narrow.shape[1]))


class GyroNet(nn.Module):
    """corrected rate = calibration @ measured rate + the output of `forward` or `step`"""

    input_mean: Tensor
    input_scale: Tensor
    offset: Tensor

    def __init__(self, dropout: float = 0.0) -> None:
        super().__init__()
        self.register_buffer("input_mean", torch.zeros(6))
        self.register_buffer("input_scale", torch.ones(6))
        self.register_buffer("offset", torch.zeros(3))
        self.register_buffer("far", torch.ones(()))
        self.calibration = nn.Parameter(torch.eye(3))
        channels = architecture.IFES_CHANNELS[-1]
        self.stages = nn.ModuleList(Stage(index) for index in range(len(architecture.LINKS)))
        self.last_ifes = IfesBlock(channels, architecture.IFES_DILATIONS[-1])
        self.head = nn.Conv1d(channels, 3, 1)
        for parameter in self.head.parameters():  # Training starts from the fixed calibration.
            nn.init.zeros_(parameter)
        self.output_scale = architecture.OUTPUT_SCALE
        self.dropout = dropout

    def forward(self, samples: Tensor, gains: Tensor) -> Tensor:
        """(B, N, 6) samples and their (B, N) pooling gains give (B, N, 3), in rad/s."""
        return self._run(samples, gains, False, True)

    @torch.jit.export
    def step(self, sample: Tensor, gain: Tensor, first: bool) -> Tensor:
        """`forward` for one more sample. `first` pads the windows anew; a gain of 1, the pools."""
        return self._run(sample.view(1, 1, 6), gain.view(1, 1), True, first).view(3)

    def _run(self, samples: Tensor, gains: Tensor, streaming: bool, first: bool) -> Tensor:
        """Each IFC block's output skips the next stage, and joins the one after it."""
        features = own = ((samples - self.input_mean) / self.input_scale).transpose(1, 2)
        skipped = carried = torch.zeros_like(own)
        gains = gains.unsqueeze(1)
        for stage in self.stages:
            compressed, transition = stage(features, skipped, own, gains, streaming, first)
            kept = self.kept_channels(compressed)
            features, skipped = joined(compressed, carried) * kept, own
            own, carried = compressed * kept, transition
        features = self.last_ifes(features, gains, streaming, first) + own
        return self.output(joined(features, skipped) + carried)

    def kept_channels(self, features: Tensor) -> Tensor:
        return functional.dropout(torch.ones_like(features[:, :, :1]), self.dropout, self.training)

    def output(self, features: Tensor) -> Tensor:
        return self.offset + self.output_scale * self.head(features).transpose(1, 2)
