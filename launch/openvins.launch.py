"""gyro_node, and OpenVINS on imu/clean: live, or from a recording with images.

With an aid, such as OpenVINS' own ov_msckf/odomimu, the odometry nodes run too.
"""

from pathlib import Path

from ament_index_python import get_package_share_directory
from launch import LaunchDescription
from launch.actions import Shutdown
from launch_ros.actions import Node

from gyronet_ros.nodes import launching
from gyronet_ros.nodes.aid_names import listed
from gyronet_ros.nodes.openvins import camera_topics, gyro_part, refuse_double_correction

ARGUMENTS = {
    **launching.GYRO_ARGUMENTS,
    **launching.ODOMETRY_ARGUMENTS,
    **launching.REPLAY_ARGUMENTS,
    "separate": ("true", "false for one process, in which the odometry may hold up imu/clean"),
    "config": ("euroc_mav", "One of the configs that OpenVINS ships"),
    "config_path": ("", "Your own estimator_config.yaml; it wins over config"),
    "max_cameras": ("", "How many cameras OpenVINS uses, in place of the config's number"),
    "use_stereo": ("", "false to track each camera by itself"),
    "verbosity": ("INFO", "OpenVINS' verbosity"),
}


def nodes(values: dict[str, str]) -> list[Node]:
    config = Path(values["config_path"]).expanduser()
    if not values["config_path"]:
        share = get_package_share_directory("ov_msckf")
        config = Path(share, "config", values["config"], "estimator_config.yaml")
    root = f"/{values['namespace'].strip('/')}".rstrip("/")
    # topic_imu would be overwritten by the rostopic in OpenVINS' IMU chain; this parameter wins.
    parameters = {"config_path": str(config.resolve()), "imu0_rostopic": f"{root}/imu/clean"}
    cameras = launching.whole_number(values, "max_cameras") if values["max_cameras"] else None
    if cameras:
        parameters["max_cameras"] = cameras
    if values["use_stereo"]:
        parameters["use_stereo"] = launching.switch(values, "use_stereo")
    if part := gyro_part(values):
        refuse_double_correction(config, part)
    # A step in the correction would break the filter's bias model, so a wrong one is held.
    if values["aid"]:
        actions = launching.odometry_nodes(values, on_wrong_model="hold")
    else:
        actions = [launching.gyro_node(values, on_wrong_model="hold")]
    if values["recording"]:
        # A bag's images keep their names, within the namespace. A folder's get the config's.
        topics = camera_topics(config, cameras)
        parameters |= {f"cam{n}_rostopic": f"{root}/{topic}" for n, topic in enumerate(topics)}
        renamed = [(f"cam{n}/image_raw", topic) for n, topic in enumerate(topics)]
        remappings = [(old, new) for old, new in renamed if old not in topics]
        required = " ".join(f"{root}/{topic}" for topic in topics)
        readers = launching.clean_readers(values) if values["aid"] else []
        played = [name for name in listed(values["aid"]) if "ov_msckf/" not in name]
        replay = launching.replay_node(
            {**values, "aid": ",".join(played)},
            " ".join(["imu/raw", "imu/clean", *readers, *played]),
            remappings,
            required_images=required,
        )
        actions.append(replay)
    openvins = Node(
        package="ov_msckf",
        executable="run_subscribe_msckf",
        namespace=f"{root}/ov_msckf",
        parameters=[{**parameters, "verbosity": values["verbosity"]}],
        output="screen",
        # The replay would wait for it for ever. Live, others may need the IMU.
        on_exit=Shutdown() if values["recording"] else None,
    )
    return [openvins, *actions]


def generate_launch_description() -> LaunchDescription:
    return launching.described(ARGUMENTS, nodes)
