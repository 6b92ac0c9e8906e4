"""The three estimating nodes in one process, which hands samples on in memory."""

from gyronet_ros.nodes.displacement_node import DisplacementNode
from gyronet_ros.nodes.ekf_node import EkfNode
from gyronet_ros.nodes.gyro_node import GyroNode
from gyronet_ros.nodes.runtime import LoopNode, run_nodes


def create() -> list[LoopNode]:
    gyro, displacement = GyroNode(), DisplacementNode(in_memory=True)
    if displacement.has_model:
        ekf = EkfNode(in_memory=True, hears_displacements=False)
        displacement.on_displacement = ekf.fuse
        gyro.followers = [ekf, displacement]
    else:
        displacement.destroy_node()
        gyro.followers = [EkfNode(in_memory=True)]
    return [gyro, *gyro.followers]


def main() -> None:
    run_nodes(create)
