"""What the launch files share. `ros2 launch` may run outside the nodes' virtual environment, so
nothing here imports numba or rosbags."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.utilities import make_namespace_absolute, prefix_namespace

from gyronet_ros.errors import SettingError
from gyronet_ros.files import read_yaml
from gyronet_ros.models.choice import NONE, ModelChoice, no_displacement_model

Arguments = Mapping[str, tuple[str, str]]  # name: its default and its meaning
Remappings = Sequence[tuple[str, str]]

GYRO_ARGUMENTS: Arguments = {
    "imu_topic": ("imu/raw", "The IMU driver's topic"),
    "namespace": ("", "Namespace of the nodes and their topics"),
    "params_file": ("", "A YAML file like config/gyronet.yaml; arguments that are set win over it"),
    "use_sim_time": ("", "true to follow /clock"),
    "model": ("", "A shipped model's name, or a model folder"),
    "gyro_model": ("", "The gyro part alone; none leaves the gyro as it is"),
    "backend": ("", "auto, compiled or torchscript"),
    "device": ("", "cpu or cuda"),
    "gyro_unit": ("", "rad/s or deg/s"),
    "accel_unit": ("", "m/s^2 or g"),
    "accel_sign": ("", "reversed for a driver that reports -g at rest"),
    "frame_id": ("", "Replaces the input's frame_id"),
    "stamp_source": ("", "header or arrival"),
}
ODOMETRY_ARGUMENTS: Arguments = {
    "displacement_model": ("", "The displacement part alone"),
    "aid": ("", "Topics of a VIO, lidar or wheel odometry, or GNSS, with commas between them"),
    "aid_mountings": ("", "Each aid's pose in the child frame, with semicolons; else from TF"),
    "map_frame": ("", "The frame of an absolute aid"),
    "datum": ("", "The map's origin, 'latitude longitude altitude'; else the first fix"),
    "save_model": ("", "The folder in which ekf_node/save_model stores what the aids have taught"),
    "remounting": ("", "The IMU's pose in the frame of the model's training IMU"),
    "odom_frame": ("", "The fixed frame"),
    "base_frame": ("", "The child frame"),
    "mounting": ("", "The IMU's pose in base_frame, 'x y z roll pitch yaw'; else from TF"),
    "publish_tf": ("", "false to leave TF to another node"),
    "imu_yaml": ("", "The IMU's noise, in Kalibr's format"),
    "separate": ("false", "true to run each node in a process of its own"),
    "rviz": ("false", "true to open RViz"),
}
REPLAY_ARGUMENTS: Arguments = {
    "recording": ("", "A recording to play as the IMU: a folder, a bag or a file"),
    "bag_topic": ("", "The IMU's topic, in a bag that has several"),
    "rate": ("", "Speed of the replay, as a multiple of real time"),
    "loop": ("", "true to start over at the end"),
    "cameras": ("", "false to leave the images out"),
}
_SWITCHES = ("use_sim_time", "publish_tf", "loop", "cameras")
_MODELS = ("model", "gyro_model", "displacement_model")
_BACKEND = ("model", "backend", "device")
_INPUT = ("gyro_unit", "accel_unit", "accel_sign", "frame_id", "stamp_source")
_FRAMES = ("odom_frame", "base_frame", "mounting", "publish_tf", "imu_yaml")
_AIDING = ("aids", "aid_mountings", "map_frame", "datum", "save_model")
_PARAMETERS = {
    "gyro_node": (*_BACKEND, "gyro_model", *_INPUT),
    "displacement_node": (*_BACKEND, "displacement_model", "remounting"),
    "ekf_node": (*_FRAMES, *_AIDING, *_MODELS),
    "replay_node": (*REPLAY_ARGUMENTS, "aids", "gyro_unit", "accel_unit"),
}


def described(
    arguments: Arguments, build: Callable[[dict[str, str]], list[Any]]
) -> LaunchDescription:
    def resolved(context: LaunchContext) -> list[Any]:
        given = context.launch_configurations
        pushed = {"ros_namespace": given.get("ros_namespace", "")}  # By a file that includes ours.
        return build({name: given[name] for name in arguments} | pushed)

    declared = [
        DeclareLaunchArgument(name, default_value=default, description=meaning)
        for name, (default, meaning) in arguments.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=resolved)])


def switch(values: Mapping[str, str], name: str) -> bool:
    if values[name].lower() not in ("true", "false", "1", "0"):
        raise SettingError(f"{name} must be true or false, not {values[name]!r}")
    return values[name].lower() in ("true", "1")


def whole_number(values: Mapping[str, str], name: str) -> int:
    if not (values[name].isdecimal() and int(values[name])):
        raise SettingError(f"{name} must be a whole number from 1 up, not {values[name]!r}")
    return int(values[name])


def gyro_node(values: Mapping[str, str], **fixed: Any) -> Node:
    return _node("gyro_node", values, fixed)


def has_network(values: Mapping[str, str]) -> bool:
    """Whether displacement_node has a model to run."""
    own = {name: values[name] or _from_file(values, "displacement_node", name) for name in _MODELS}
    return ModelChoice(**own).offers_displacement


def can_navigate(values: Mapping[str, str]) -> bool:
    aids = values["aid"] or _from_file(values, "ekf_node", "aids")
    model = values["model"] or _from_file(values, "ekf_node", "model")
    return (
        bool(aids)
        or has_network(values)
        or ModelChoice(model, displacement_model=NONE).offers_odometry
    )


def clean_readers(values: Mapping[str, str]) -> list[str]:
    """imu/clean, once for each of the odometry nodes that subscribes to it."""
    return ["imu/clean"] * (1 + has_network(values)) * switch(values, "separate")


def odometry_nodes(values: Mapping[str, str], **fixed: Any) -> list[Node]:
    """With gyro_node, which gets the `fixed` parameters."""
    from ament_index_python import get_package_share_directory

    if not can_navigate(values):
        raise no_displacement_model()
    values = {**values, "aids": values["aid"]}
    wanted = {"gyro_node": fixed, "ekf_node": {}, "displacement_node": {}}
    if not switch(values, "separate"):
        nodes = [_one_process(values, wanted)]
    else:
        nodes = [
            _node(name, values, wanted[name]) for name in list(wanted)[: 2 + has_network(values)]
        ]
    if switch(values, "rviz"):
        config = Path(get_package_share_directory("gyronet_ros"), "config", "odometry.rviz")
        nodes.append(Node(package="rviz2", executable="rviz2", arguments=["-d", str(config)]))
    return nodes


def replay_node(
    values: Mapping[str, str], wait_for: str, remappings: Remappings = (), **fixed: Any
) -> Node:
    """The launch ends with it."""
    if not values["recording"]:
        raise SettingError("set recording:= to a folder, a bag or a file")
    own = {**values, "use_sim_time": "", "aids": values.get("aid", "")}
    fixed["wait_for"] = wait_for
    return _node("replay_node", own, fixed, remappings, on_exit=Shutdown())


def _files(values: Mapping[str, str]) -> list[str]:
    if values["params_file"] and not Path(values["params_file"]).is_file():
        raise SettingError(f"params_file {values['params_file']} doesn't exist")
    return [values["params_file"]] if values["params_file"] else []


def _from_file(values: Mapping[str, str], node: str, name: str) -> str:
    """A node's parameter in `params_file`, however deep its namespace is nested there."""

    def found(tree: Any, key: str) -> Iterator[Any]:
        for child, below in tree.items() if isinstance(tree, dict) else ():
            if child != "ros__parameters":
                yield from found(below, str(child))
            elif key.rpartition("/")[2] in (node, "*", "**") and isinstance(below, dict):
                yield below.get(name)

    given = [x for file in _files(values) for x in found(read_yaml(Path(file)), "") if x]
    return str(given[-1]) if given else ""


def _parameters(node: str, values: Mapping[str, str], fixed: Mapping[str, Any]) -> dict[str, Any]:
    parameters = dict(fixed)
    for name in filter(values.get, (*_PARAMETERS[node], "use_sim_time")):
        if name in _SWITCHES:
            parameters[name] = switch(values, name)
        else:
            parameters[name] = float(values[name]) if name == "rate" else values[name]
    return parameters


def _node(
    name: str,
    values: Mapping[str, str],
    fixed: Mapping[str, Any],
    remappings: Remappings = (),
    **options: Any,
) -> Node:
    parameters = {  # Text stays text, also a model folder named 2024.
        key: ParameterValue(value, value_type=str) if isinstance(value, str) else value
        for key, value in _parameters(name, values, fixed).items()
    }
    # Unnamed, its parameters would go under /**, and lose to a file's under /**/NAME.
    return _process(name, values, parameters, remappings, name=name, **options)


def _one_process(values: Mapping[str, str], fixed: Mapping[str, Mapping[str, Any]]) -> Node:
    """launch_ros can address the parameters of one node alone, so they go into a file."""
    space = prefix_namespace(values["ros_namespace"], values["namespace"] or None) or ""
    root = make_namespace_absolute(space).rstrip("/")
    tree = {
        f"{root}/{name}": {"ros__parameters": parameters}
        for name, own in fixed.items()
        if (parameters := _parameters(name, values, own))
    }
    with NamedTemporaryFile("w", prefix="launch_params_", delete=False) as file:
        json.dump(tree, file, ensure_ascii=False)  # It is YAML too, with all text quoted.
    return _process("odometry_node", values, file.name if tree else {})


def _process(
    executable: str,
    values: Mapping[str, str],
    parameters: Mapping[str, Any] | str,
    remappings: Remappings = (),
    **options: Any,
) -> Node:
    return Node(
        package="gyronet_ros",
        executable=executable,
        namespace=values["namespace"],
        parameters=[*_files(values), parameters],
        remappings=[("imu/raw", values["imu_topic"]), *remappings],
        output="screen",
        **options,
    )
