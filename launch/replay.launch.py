"""A recording through gyro_node, and through the odometry nodes if the model has that part."""

from launch import LaunchDescription
from launch_ros.actions import Node

from gyronet_ros.models.choice import ModelChoice
from gyronet_ros.nodes import launching

ARGUMENTS = {
    **launching.GYRO_ARGUMENTS,
    **launching.ODOMETRY_ARGUMENTS,
    **launching.REPLAY_ARGUMENTS,
    "odometry": ("auto", "true or false; auto runs it if the model has a displacement part"),
}


def nodes(values: dict[str, str]) -> list[Node]:
    choice = ModelChoice(values["model"], displacement_model=values["displacement_model"])
    auto = values["odometry"] == "auto"
    if not (choice.offers_displacement if auto else launching.switch(values, "odometry")):
        return [launching.replay_node(values, "imu/raw"), launching.gyro_node(values)]
    replay = launching.replay_node(values, "imu/raw imu/clean imu/clean")
    return [replay, launching.gyro_node(values), *launching.odometry_nodes(values)]


def generate_launch_description() -> LaunchDescription:
    return launching.described(ARGUMENTS, nodes)
