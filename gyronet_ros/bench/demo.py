"""`gyronet demo`: a recording through all the real nodes, scored on what they published."""

from dataclasses import dataclass

import numpy as np
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu
from tqdm import tqdm

from gyronet_ros.bench.harness import Harness
from gyronet_ros.errors import GyronetError
from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.imu.samples import ImuSeries


@dataclass(frozen=True)
class Published:
    clean: ImuSeries
    attitude: ImuSeries
    odometry: PoseSeries
    log: str


def replay_through_nodes(
    source: str, topic: str, model: str, rate: float, samples: int
) -> Published:
    with Harness() as harness:
        nodes = [
            harness.start(name, {"model": model}) for name in ("gyro_node", "displacement_node")
        ]
        nodes.append(harness.start("ekf_node", {}))
        clean, attitude = (harness.record(Imu, name) for name in ("imu/clean", "imu/attitude"))
        odometry = harness.record(Odometry, "odom")
        harness.wait_ready(*nodes)
        wait_for = "imu/raw imu/clean imu/clean imu/clean imu/displacement imu/attitude odom"
        parameters = {"recording": source, "bag_topic": topic, "rate": rate, "wait_for": wait_for}
        replay = harness.start("replay_node", parameters | {"cameras": False})
        harness.wait_ready(replay)
        with tqdm(desc="replaying", total=samples, unit=" samples", mininterval=1.0) as progress:
            while replay.popen.poll() is None:
                harness.idle(0.2)
                progress.update(len(clean.data) - progress.n)
        harness.drain(odometry)
        log = "".join(node.output() for node in nodes)
        if not odometry.data or any(node.popen.poll() is not None for node in nodes):
            raise GyronetError(f"the nodes gave no odometry. They said: {log}{replay.output()}")
        poses = PoseSeries.usable(odometry.stamps(), np.asarray(odometry.poses()))
        return Published(clean.imu(), attitude.imu(), poses, log)
