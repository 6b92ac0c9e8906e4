"""How the platform has turned in a short gap of the stream."""

import numpy as np

from gyronet_ros.imu.motion import Motion

UNSEEN_TURNING = 0.01  # rad/s^2, beyond what came before
ROCKING = 0.3  # s after which a rate about a level axis has been undone


def bridged(ends: np.ndarray, motion: Motion, gap: float) -> tuple[np.ndarray, np.ndarray]:
    """From the rates at both ends, in the world frame: those to take, and the turn's variances.

    The rate may be linear, give or take how it has been changing. But a platform that only rocks
    rather keeps its tilt, give or take how much it has been rocking. Each guess has its weight.
    """
    wander = motion.rate_walks * gap + (UNSEEN_TURNING * gap) ** 2
    linear = gap**2 * ((ends[1] - ends[0]) ** 2 + wander) / 12
    rocking = np.maximum(motion.rate_powers, (ends**2).mean(axis=0)) * ROCKING * gap
    weights = np.r_[(rocking / (rocking + linear))[:2], 1.0]
    return ends * weights, linear * weights
