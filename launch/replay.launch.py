"""A recording through gyro_node, and with an aid or a model through the odometry nodes."""

from launch import LaunchDescription
from launch_ros.actions import Node

from gyronet_ros.nodes import launching
from gyronet_ros.nodes.aid_names import replayed_topics

ARGUMENTS = {
    **launching.GYRO_ARGUMENTS,
    **launching.ODOMETRY_ARGUMENTS,
    **launching.REPLAY_ARGUMENTS,
    "odometry": ("auto", "true or false; auto runs it with an aid, or with a model that can"),
}


def nodes(values: dict[str, str]) -> list[Node]:
    auto = values["odometry"] == "auto"
    if not (launching.can_navigate(values) if auto else launching.switch(values, "odometry")):
        return [launching.replay_node(values, "imu/raw"), launching.gyro_node(values)]
    aids = replayed_topics(values["aid"])
    readers = ["imu/raw", *launching.clean_readers(values), *aids]
    return [
        launching.replay_node(values, " ".join(readers)),
        *launching.odometry_nodes({**values, "aid": ",".join(aids)}),
    ]


def generate_launch_description() -> LaunchDescription:
    return launching.described(ARGUMENTS, nodes)
