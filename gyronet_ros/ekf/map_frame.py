"""The global pose, in an absolute aid's frame if there is one. Unlike /odom, it steps."""

import numpy as np

from gyronet_ros.ekf import output
from gyronet_ros.ekf.aid import Aid
from gyronet_ros.ekf.aiding import Channel
from gyronet_ros.ekf.filter import Ekf
from gyronet_ros.ekf.odom_frame import OdomFrame
from gyronet_ros.ekf.position_aid import PositionAid
from gyronet_ros.imu.kalman import VELOCITY
from gyronet_ros.imu.rotations import heading, length
from gyronet_ros.imu.samples import SECOND

LONGEST_GUESS = 2.0  # s for which the last two fixes give the velocity


def best_odometry(ekf: Ekf) -> np.ndarray:
    """From the first pose, as /odom is, but with all that has been learned of the way since."""
    return ekf.odometry(OdomFrame(ekf.state))


def may_have_map(ekf: Ekf) -> bool:
    """Whether an aid is absolute, or has yet to show that it isn't."""
    return any(each.kind is None or _is_absolute(each) for each in ekf.aiding.channels)


def map_pose(ekf: Ekf) -> np.ndarray | None:
    """None until an absolute aid has given a place."""
    aid = _defining_aid(ekf)
    return ekf.odometry(_frame(ekf, aid)[0])[output.POSE] if aid else None


def map_odometry(ekf: Ekf) -> np.ndarray | None:
    """Likewise, laid out as `Ekf.odometry`."""
    aid = _defining_aid(ekf)
    if not (aid and aid.anchored):
        return None
    (frame, guessed), (covariance, heading_variance) = (
        _frame(ekf, aid),
        aid.covariance_since_anchor(),
    )
    swing = heading_variance * length(ekf.mounting.imu_in_base) ** 2
    numbers = ekf.odometry(frame)
    spread = numbers[output.POSE_COVARIANCE].reshape(6, 6)
    spread[:3], spread[:, :3], spread[5], spread[:, 5] = 0.0, 0.0, 0.0, 0.0
    spread[:3, :3] = frame.rotation @ covariance @ frame.rotation.T
    spread[:3, :3] += (aid.anchored.variance + guessed**2 + swing) * np.eye(3)
    spread[5, 5] = heading_variance + output.VARIANCE_FLOOR
    return numbers


def _is_absolute(channel: Channel) -> bool:
    return channel.source.in_map(channel.kind)


def _frame(ekf: Ekf, aid: Aid) -> tuple[OdomFrame, float]:
    """And how much of the way since the last fix is a guess, in m."""
    assert aid.anchored
    frame, guessed = OdomFrame(ekf.state), 0.0
    frame.rotation = aid.rotation_map_world()
    frame.angle = heading(frame.rotation)
    # By the mounting as it is given: motion shows too little of it to overrule that.
    frame.origin = aid.anchored.values[:3] - frame.rotation @ (aid.anchor - aid.arm_error)
    if isinstance(aid, PositionAid) and aid.fused_at is None:
        # Without the heading, the filter's velocity may point anywhere.
        elapsed = (ekf.stamp - aid.anchored.stamp) / SECOND
        apart = aid.velocity - frame.rotation @ ekf.state.part(VELOCITY)
        frame.origin += apart * min(elapsed, LONGEST_GUESS)
        guessed = length(apart) * elapsed
    return frame, guessed


def _defining_aid(ekf: Ekf) -> Aid | None:
    """The first absolute aid. Another of its kind, such as a second receiver, stands in for it."""
    aids = [each.aid for each in ekf.aiding.channels if each.aid and _is_absolute(each)]
    alike = [aid for aid in aids if type(aid) is type(aids[0]) and aid.anchored]
    in_use = [aid for aid in alike if aid in ekf.aids_in_use]
    return in_use[0] if in_use else max(alike, key=lambda aid: aid.fused_at or 0, default=None)
