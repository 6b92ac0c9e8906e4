"""Gyro-Net's relative and absolute losses (Eq. 6 to 11), on quaternions x y z w."""

import torch
from torch import Tensor
from torch.nn import functional

HUBER_THRESHOLD = 0.005  # rad
RELATIVE_SPANS = {16: 1.0, 32: 0.5}  # samples: weight
ABSOLUTE_SPAN = 64  # samples


def orientation_losses(
    rates: Tensor, periods: Tensor, truth: Tensor, known: Tensor
) -> tuple[Tensor, Tensor]:
    """The relative and the absolute loss.

    rates (B, N + 1, 3), periods (B, N), truth (B, N + 1, 4), known (B, N + 1). N is a multiple of
    ABSOLUTE_SPAN. A term counts only if the truth is known at both of its ends.
    """
    turns = _exp(0.5 * (rates[:, 1:] + rates[:, :-1]) * periods[..., None])
    relative, span = rates.new_zeros(()), 1
    while span < ABSOLUTE_SPAN:
        turns, span = _multiply(turns[:, 0::2], turns[:, 1::2]), 2 * span
        if span in RELATIVE_SPANS:
            poses, valid = truth[:, ::span], known[:, ::span]
            true_turns = _multiply(_inverse(poses[:, :-1]), poses[:, 1:])
            loss = _huber(true_turns, turns, valid[:, :-1] & valid[:, 1:])
            relative = relative + RELATIVE_SPANS[span] * loss

    shift = 1
    while shift < turns.shape[1]:  # A prefix product in logarithmic depth.
        turns = torch.cat([turns[:, :shift], _multiply(turns[:, :-shift], turns[:, shift:])], dim=1)
        shift *= 2
    true_turns = _multiply(_inverse(truth[:, :1]), truth[:, span::span])
    return relative, _huber(true_turns, turns, known[:, :1] & known[:, span::span])


def _huber(truth: Tensor, estimate: Tensor, valid: Tensor) -> Tensor:
    difference = _multiply(_inverse(truth), estimate)[valid]
    # Twice the vector part is the rotation vector, to 1% for errors up to 28 degrees.
    angles = 2 * difference[:, :3] * torch.sign(difference[:, 3:]) / HUBER_THRESHOLD
    total = functional.smooth_l1_loss(angles, torch.zeros_like(angles), reduction="sum")
    return total / max(1, angles.numel())


def _exp(rotation_vectors: Tensor) -> Tensor:
    half_angles = 0.5 * (rotation_vectors.square().sum(dim=-1, keepdim=True) + 1e-20).sqrt()
    vector = 0.5 * rotation_vectors * torch.sinc(half_angles / torch.pi)
    return torch.cat([vector, half_angles.cos()], dim=-1)


def _inverse(quaternions: Tensor) -> Tensor:
    return quaternions * quaternions.new_tensor([-1.0, -1.0, -1.0, 1.0])


def _multiply(left: Tensor, right: Tensor) -> Tensor:
    a, s, b, t = left[..., :3], left[..., 3:], right[..., :3], right[..., 3:]
    vector = s * b + t * a + torch.linalg.cross(a, b)
    return torch.cat([vector, s * t - (a * b).sum(dim=-1, keepdim=True)], dim=-1)
