"""The three estimating nodes in one process, which hands samples on in memory."""

from gyronet_ros.nodes.displacement_node import DisplacementNode
from gyronet_ros.nodes.ekf_node import EkfNode
from gyronet_ros.nodes.gyro_node import GyroNode
from gyronet_ros.nodes.runtime import LoopNode, run_nodes


def create() -> list[LoopNode]:
    gyro, displacement = GyroNode(), DisplacementNode(in_memory=True)
    gyro.follower = ekf = EkfNode(in_memory=True, hears_displacements=not displacement.has_model)
    if not displacement.has_model:
        displacement.destroy_node()
        return [gyro, ekf]
    ekf.follower, displacement.on_displacement = displacement, ekf.fuse
    return [gyro, displacement, ekf]


def main() -> None:
    run_nodes(create)
