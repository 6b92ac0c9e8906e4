"""The pose of one TF frame in another, through whatever chain joins them."""

from collections.abc import Mapping

import numpy as np
from scipy.spatial.transform import Rotation

from gyronet_ros.errors import RecordingError
from gyronet_ros.imu.poses import PoseSeries

Links = Mapping[str, tuple[str, PoseSeries]]  # child: its parent, and its poses; one if static


def relative_poses(links: Links, parent: str, child: str) -> PoseSeries:
    chains = [_to_root(links, frame) for frame in (parent, child)]
    if chains[0][-1] != chains[1][-1] or parent == child:
        known = ", ".join(f"{above}:{below}" for below, (above, _) in links.items()) or "none"
        raise RecordingError(f"TF doesn't join {parent} to {child}; its pairs are: {known}")
    shared = set(chains[0]) & set(chains[1])
    branches = [[links[frame][1] for frame in chain if frame not in shared] for chain in chains]
    stamps = max(branches[0] + branches[1], key=len).stamps
    if len(stamps) < 2:
        raise RecordingError(f"{child} never moves in {parent}, so it is no reference")
    covered = np.ones(len(stamps), dtype=bool)
    ends = []
    for branch in branches:
        rotation, position = Rotation.identity(len(stamps)), np.zeros((len(stamps), 3))
        for poses in branch:
            if len(poses) > 1:
                poses, known_here = poses.at(stamps)
                covered &= known_here
            position = poses.rotations.apply(position) + poses.positions
            rotation = poses.rotations * rotation
        ends.append((rotation, position))
    (base_rotation, base_position), (rotation, position) = ends
    positions = base_rotation.inv().apply(position - base_position)
    return PoseSeries(stamps, positions, (base_rotation.inv() * rotation).as_quat())[covered]


def _to_root(links: Links, frame: str) -> list[str]:
    chain = [frame]
    while chain[-1] in links and links[chain[-1]][0] not in chain:
        chain.append(links[chain[-1]][0])
    return chain
