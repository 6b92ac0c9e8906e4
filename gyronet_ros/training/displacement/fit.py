"""Training NET1."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from gyronet_ros.displacement.model import MIN_SIGMA
from gyronet_ros.displacement.windows import BODY_FRAME, WindowSpec
from gyronet_ros.models.torchscript import checked_device
from gyronet_ros.training.displacement.augmentation import WindowSampler
from gyronet_ros.training.displacement.examples import Examples
from gyronet_ros.training.displacement.linear_fit import fit_linear_path
from gyronet_ros.training.displacement.network import ResNet
from gyronet_ros.training.displacement.settings import DisplacementTraining
from gyronet_ros.training.optimisation import Run, fingerprint, optimise

MSE_SHARE = 0.3  # of the steps come first, as the likelihood alone can give up on hard windows


def train_resnet(
    parts: Sequence[Examples],
    spec: WindowSpec,
    settings: DisplacementTraining,
    device: str = "cpu",
    checkpoints: Path | None = None,
    run: Run | None = None,
) -> ResNet:
    target = checked_device(device)
    sampler = WindowSampler(parts, spec, settings)
    torch.manual_seed(settings.seed)
    linear = fit_linear_path(parts, spec) if spec.frame == BODY_FRAME else None
    network = ResNet(spec.channels, spec.rows, settings.width, settings.dropout, linear)
    typical, _ = sampler.draw(1024, np.random.default_rng(settings.seed))
    network.input_scale.copy_(torch.tensor(typical.std(axis=(0, 1)).clip(min=0.02)))
    network.to(target)
    optimiser = torch.optim.AdamW(
        network.parameters(), settings.learning_rate, weight_decay=settings.weight_decay, fused=True
    )

    def loss_at(step: int, random: np.random.Generator) -> Tensor:
        inputs, truth = (
            torch.tensor(array, dtype=torch.float32, device=target)
            for array in sampler.draw(settings.batch, random)
        )
        features = network.trunk(inputs.transpose(1, 2))
        squares = (network.displace(inputs.transpose(1, 2), features) - truth).square()
        if settings.loss == "likelihood" and step >= MSE_SHARE * settings.steps:
            return _negative_log_likelihood(squares, network.log_sigma(features))
        # The other head still learns the errors' size, without a say in the features.
        log_sigma = network.log_sigma(features.detach())
        return 10 * squares.mean() + _negative_log_likelihood(squares.detach(), log_sigma)

    arrays = [array for part in parts for array in (part.samples, part.true_positions)]
    name = f"net1-{fingerprint((settings, spec), arrays)}.checkpoint"
    checkpoint = checkpoints and checkpoints / name
    optimise(network, optimiser, loss_at, settings.steps, settings.seed, checkpoint, run or Run())
    return network.cpu()


def _negative_log_likelihood(squares: Tensor, log_sigma: Tensor) -> Tensor:
    variance = (2 * log_sigma).exp() + MIN_SIGMA**2
    return 0.5 * (squares / variance + variance.log()).mean()
