"""A level frame that the walk itself defines, so that a network need not learn every heading.

A walker is fastest when lowest. So the level force, weighted by the vertical velocity, lies along
the way. Windows that turn to the right are mirrored. Turning or mirroring a window then leaves the
network's input as it is, and its output is exactly equivariant.
"""

import numpy as np


def in_gait_frame(windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of (B, rows, 6) level windows; and the (B, 3, 3) orthogonal matrices that took them there."""
    count, rows = windows.shape[:2]
    force = windows[..., 3:] - windows[..., 3:].mean(axis=1, keepdims=True)
    climb, times = np.cumsum(force[..., 2], axis=1), np.arange(rows) - (rows - 1) / 2
    climb -= climb.mean(axis=1, keepdims=True) + np.outer(climb @ times / (times @ times), times)
    along = np.einsum("bri,br->ib", force[..., :2], climb * np.hanning(rows))
    angles = np.arctan2(along[1], along[0])
    cos, sin = np.cos(angles), np.sin(angles)
    hand = np.where(windows[..., 2].sum(axis=1) < 0.0, -1.0, 1.0)
    turns = np.zeros((count, 3, 3))
    turns[:, 0, 0], turns[:, 0, 1], turns[:, 2, 2] = cos, sin, 1.0
    turns[:, 1, 0], turns[:, 1, 1] = -hand * sin, hand * cos
    turned = (windows.reshape(count, 2 * rows, 3) @ turns.swapaxes(1, 2)).reshape(windows.shape)
    turned[..., :3] *= hand[:, None, None]  # A rate of turn is an axial vector.
    return turned, turns
