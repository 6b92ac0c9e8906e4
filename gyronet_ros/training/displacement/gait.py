"""Remaking a walk in a small room as other people's walks in other buildings.

Inputs are in a gravity-aligned frame. Each change keeps inputs and displacement physically
consistent, except for stairs, of which only the changed speeds are simulated.
"""

import numpy as np

from gyronet_ros.displacement.windows import WindowSpec
from gyronet_ros.imu.samples import GRAVITY

TEMPO = (0.9, 1.25)
STRIDE = (0.85, 1.45)
STANDING_SHARE, STAIRS_SHARE = 0.08, 0.04
STAIRS_CLIMB = 0.3  # m/s


def remake_walks(
    spec: WindowSpec,
    inputs: np.ndarray,
    targets: np.ndarray,
    slow_motion: np.ndarray,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    count = len(inputs)
    gyro, velocity, slow_accel = inputs[..., :3], slow_motion[..., :3], slow_motion[..., 3:]
    swing = inputs[..., 3:] - [0.0, 0.0, GRAVITY] - slow_accel
    tilt_leak = swing.mean(axis=1, keepdims=True)

    # The body vaults over the standing leg, so its bounce grows with the square of the stride.
    stride = random.uniform(*STRIDE, (count, 1, 1))
    bounce = stride**2 * random.lognormal(0.0, 0.12, (count, 1, 1))
    sway = stride * random.lognormal(0.0, 0.25, (count, 1, 1))
    swing_gain = np.concatenate([sway, sway, bounce], axis=2)
    kind = random.random(count)
    standing, stairs = kind < STANDING_SHARE, kind > 1 - STAIRS_SHARE
    stride[standing], stride[stairs] = 0.0, 0.6
    swing_gain[standing] *= random.uniform(0.0, 0.15, (standing.sum(), 1, 1))

    # A room forces turns, from which a network would read the speed. Most walks are straight.
    turn_rate = gyro[..., 2].mean(axis=1, keepdims=True)
    added_turn = -turn_rate * random.uniform(0.3, 1.5, (count, 1)).clip(max=1.0)
    # How a device wobbles depends on who holds it and where.
    wobble = gyro - turn_rate[..., None] * [0, 0, 1]
    wobble = _turned(wobble, random.uniform(-np.pi, np.pi, (count, 1)) * (kind[::-1, None] < 0.5))
    gyro = wobble * random.lognormal(-0.1, 0.4, (count, 1, 1))
    gyro[..., 2] += turn_rate + added_turn

    centripetal = added_turn[..., None] * np.cross([0, 0, 1], velocity)
    accel = stride * (slow_accel + centripetal) + swing_gain * (swing - tilt_leak) + tilt_leak
    heading = added_turn * (np.arange(-spec.rows, 0) + spec.window_rows / 2) / spec.rate
    path = velocity[:, -spec.window_rows :].sum(axis=1) / spec.rate
    new_path = _turned(stride * velocity, heading)[:, -spec.window_rows :].sum(axis=1) / spec.rate
    targets = new_path + swing_gain[:, 0] * (targets - path)
    targets[stairs, 2] += random.choice([-1, 1], stairs.sum()) * STAIRS_CLIMB * spec.window
    accel[..., 2] += GRAVITY
    return np.concatenate([_turned(gyro, heading), _turned(accel, heading)], axis=2), targets


def _turned(vectors: np.ndarray, angles: np.ndarray) -> np.ndarray:
    cos, sin, x, y = np.cos(angles), np.sin(angles), vectors[..., 0], vectors[..., 1]
    return np.stack([cos * x - sin * y, sin * x + cos * y, vectors[..., 2]], axis=-1)
