"""`gyronet demo`: a recording through all the real nodes, scored on what they published."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu
from tqdm import tqdm

from gyronet_ros.bench.harness import Harness
from gyronet_ros.errors import GyronetError
from gyronet_ros.imu.samples import ImuSeries
from gyronet_ros.nodes import wire
from gyronet_ros.nodes.aid_names import replayed_topics


@dataclass(frozen=True)
class Published:
    clean: ImuSeries
    attitude: ImuSeries
    stamps: np.ndarray
    odometry: np.ndarray  # Rows of its numbers.
    log: str


def replay_through_nodes(
    source: str, topic: str, model: str, rate: float, samples: int, aid: Path | None
) -> Published:
    with Harness() as harness:
        aids = ",".join(replayed_topics(str(aid or "")))
        node = harness.start("odometry_node", {"model": model, "aids": aids})
        clean, attitude = (harness.record(Imu, name) for name in ("imu/clean", "imu/attitude"))
        odometry = harness.record(Odometry, "odom")
        harness.wait_ready(node)
        wait_for = f"imu/raw imu/clean imu/attitude odom {aids}"
        parameters = {"recording": source, "bag_topic": topic, "rate": rate, "wait_for": wait_for}
        replay = harness.start(
            "replay_node", parameters | {"cameras": False, "aids": str(aid or "")}
        )
        harness.wait_ready(replay)
        with tqdm(desc="replaying", total=samples, unit=" samples", mininterval=1.0) as progress:
            while replay.popen.poll() is None:
                harness.idle(0.2)
                progress.update(len(clean.data) - progress.n)
        harness.drain(odometry)
        log = node.output()
        if not odometry.data or node.popen.poll() is not None:
            raise GyronetError(f"the nodes gave no odometry. They said: {log}{replay.output()}")
        numbers = np.array([wire.odometry_numbers(data) for data in odometry.data])
        return Published(clean.imu(), attitude.imu(), odometry.stamps(), numbers, log)
