"""The nodes' own parameters. The rest are the settings of the classes that they run."""

from dataclasses import dataclass
from itertools import zip_longest

from gyronet_ros.ekf.reading import MOST_AIDS
from gyronet_ros.errors import SettingError
from gyronet_ros.imu.stream import STAMP_SOURCES, Units
from gyronet_ros.nodes.aid_names import listed
from gyronet_ros.settings import Settings, choice, number, plain


@dataclass(frozen=True)
class LoopSettings(Settings):
    executor: str = choice(
        "auto", ("auto", "single_threaded"), "auto is the events executor, if rclpy has it"
    )


@dataclass(frozen=True)
class InputSettings(Units):
    frame_id: str = plain("", "Replaces the input's frame_id, for a driver that leaves it empty")
    stamp_source: str = choice("header", STAMP_SOURCES, "arrival stamps each sample as it comes")


@dataclass(frozen=True)
class TuningSettings(Settings):
    reference_topic: str = plain(
        "", "A nav_msgs/Odometry topic that tunes NET2 as it runs; off if empty"
    )
    reference_mounting: str = plain("", "The IMU's pose in its child frame, written as mounting is")


@dataclass(frozen=True)
class OutputSettings(Settings):
    odom_frame: str = plain("odom", "The fixed frame; in a namespace, NAMESPACE/odom")
    base_frame: str = plain("", "The child frame; if empty, the IMU's own pose as gyronet_imu")
    mounting: str = plain(
        "", "The IMU's pose in base_frame: x y z, then roll pitch yaw or qx qy qz qw; else from TF"
    )
    publish_tf: bool = plain(True, "Publish odom_frame -> child frame on /tf")
    publish_clones: bool = plain(False, "Publish the clones and their sigmas on ~/clones")
    path_length: int = number(1000, 1, 100_000, "Poses kept on ~/path, five a second")
    window: float = number(0.0, 0.0, 4.0, "The displacements' span to insist on, s; 0 takes any")
    imu_yaml: str = plain("", "A Kalibr imu.yaml, which overrides the four noise parameters")


@dataclass(frozen=True)
class AidSettings(Settings):
    aids: str = plain(
        "", "Topics of a VIO, lidar or wheel odometry, or GNSS: a list, or with commas"
    )
    aid_mountings: str = plain(
        "", "Each aid's pose in the child frame, as mounting is written: a list, or with semicolons"
    )
    map_frame: str = plain(
        "map", "The frame of odometry/global; an aid with poses in it is absolute"
    )
    datum: str = plain("", "The map's origin: latitude, longitude, altitude; else the first fix")
    save_model: str = plain("", "The folder in which ~/save_model stores what the aids have taught")

    def each(self) -> list[tuple[str, str]]:
        """Every aid, and its mounting if that is given."""
        names, mountings = listed(self.aids), [x.strip() for x in self.aid_mountings.split(";")]
        if len(set(names)) < len(names) or len(names) > MOST_AIDS:
            raise SettingError(f"aids takes up to {MOST_AIDS} topics, each once")
        if self.aid_mountings and len(mountings) != len(names):
            raise SettingError(
                f"aid_mountings has {len(mountings)} entries for {len(names)} aids; an empty one "
                "stands for TF's"
            )
        return list(zip_longest(names, mountings[: len(names)], fillvalue=""))


@dataclass(frozen=True)
class ReplaySettings(Settings):
    recording: str = plain("", "Any recording that the command line reads")
    bag_topic: str = plain("", "The IMU's topic, in a bag that has several")
    aids: str = plain("", "The bag's topics to play too, or tables to play as aid_0, aid_1, ...")
    rate: float = number(1.0, 0.01, 100.0, "Speed, as a multiple of real time")
    loop: bool = plain(False, "Start over at the end")
    publish_clock: bool = plain(True, "Publish /clock, for nodes with use_sim_time")
    cameras: bool = plain(True, "Publish the recording's images")
    required_images: str = plain("", "Image topics without which playing it is an error")
    wait_for: str = plain("imu/raw", "Topics that need a subscriber first; name one twice for two")
