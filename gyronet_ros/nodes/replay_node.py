"""Plays any recording as imu/raw, with /clock, the images, the aids and the ground truth."""

import time
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
from geometry_msgs.msg import PoseStamped
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image, Imu

from gyronet_ros.errors import SettingError
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.imu.stream import Units
from gyronet_ros.nodes import wire
from gyronet_ros.nodes.aid_replay import AidReplay
from gyronet_ros.nodes.loop import loop_for
from gyronet_ros.nodes.parameters import ReplaySettings
from gyronet_ros.nodes.runtime import OUTPUT, TICK, LoopNode, run_nodes
from gyronet_ros.recordings.base import Frame
from gyronet_ros.recordings.formats import open_recording
from gyronet_ros.recordings.pacing import paced

CLOCK_PERIOD = 0.02  # s: each /clock message costs every node with use_sim_time a callback.
SETTLING = 1.0  # s for the subscribers' side of each match


class ReplayNode(LoopNode):
    def __init__(self) -> None:
        super().__init__("replay_node")
        self._settings = settings = self.declare(ReplaySettings)
        if not settings.recording:
            raise SettingError("set the recording parameter to a folder, a bag or a file")
        topic, units = settings.bag_topic or None, self.declare(Units)
        self._recording = open_recording(settings.recording, topic, units=units)
        next(self._recording.chunks())  # An unreadable file fails now, not after the wait.
        self._truth = self._recording.reference()
        self._imu = self.create_publisher(Imu, "imu/raw", OUTPUT)
        self._aids = AidReplay(self, self._recording, settings.aids)
        self._poses = self.create_publisher(PoseStamped, "ground_truth", OUTPUT)
        self._clock_out = settings.publish_clock and self.create_publisher(Clock, "/clock", 1)
        topics = self._recording.camera_topics() if settings.cameras else []
        self._cameras = {topic: self.create_publisher(Image, topic, 10) for topic in topics}
        if names := [publisher.topic_name for publisher in self._cameras.values()]:
            self.get_logger().info(f"images go to {', '.join(names)}")
        required = map(self.resolve_topic_name, settings.required_images.split())
        if settings.cameras and (missing := [name for name in required if name not in names]):
            raise SettingError(
                f"{settings.recording} has no images for {', '.join(missing)}, but for "
                f"{', '.join(names) or 'no camera'}; check the cameras' topics, and max_cameras"
            )

    def run(self, nodes: Sequence[LoopNode]) -> None:
        self.loop = loop_for(nodes, self.loop_settings)
        self._wait_for_subscribers()
        with ThreadPoolExecutor(max_workers=1) as decoder:
            count = self._play(decoder)
            while self._settings.loop and not self.stopping:
                count += self._play(decoder)
        self._sleep_until(time.monotonic() + 0.5)  # For what is still on its way.
        self.get_logger().info(f"played {count} samples")

    def _wait_for_subscribers(self) -> None:
        wanted = Counter(map(self.resolve_topic_name, self._settings.wait_for.split()))
        while not self.stopping:
            missing = [
                name for name, count in wanted.items() if self.count_subscribers(name) < count
            ]
            if not missing:
                break
            text = f"waiting for subscribers to {', '.join(missing)}"
            self.get_logger().info(text, throttle_duration_sec=10.0)
            self._sleep_until(time.monotonic() + TICK)
        self._sleep_until(time.monotonic() + SETTLING)

    def _play(self, decoder: ThreadPoolExecutor) -> int:
        frame, rate = self._recording.imu_frame.encode(), self._settings.rate
        images = self._images(decoder)
        image, pose, count = next(images, None), 0, 0
        aids = self._aids.messages()
        aid = next(aids, None)
        due = sent = clocked = time.monotonic()
        for wait, now, stamp, sample in paced(self._recording.rows()):
            due += wait / rate
            # After a stall, catch up at twice the speed: OpenVINS drops what comes in a burst.
            self._sleep_until(max(due, sent + 0.5 * wait / rate))
            if self.stopping:
                break
            sent, count = time.monotonic(), count + 1
            if self._clock_out and sent >= clocked and 0 <= now < wire.LAST_STAMP:
                clocked = sent + CLOCK_PERIOD
                self._clock_out.publish(Clock(clock=wire.time_of(now)))
                self.loop.spin_once(timeout_sec=0.0)
            self._imu.publish(
                wire.bare_imu(min(max(stamp, 0), wire.LAST_STAMP - 1), frame, list(sample))
            )
            pose = self._publish_truth(pose, now)
            while aid and aid[0] <= now:
                if aid[0] > now - SECOND:  # Not what came before the first sample.
                    aid[1].publish(aid[2])
                aid = next(aids, None)
            while image and image.stamp <= now:
                self._publish_image(image)
                image = next(images, None)
        return count

    def _images(self, decoder: ThreadPoolExecutor) -> Iterator[Frame]:
        """Read a few ahead in another thread, so that decoding doesn't hold up the IMU."""
        frames = self._recording.frames() if self._cameras else iter(())
        ahead = decoder.submit(list, islice(frames, 4))
        while ready := ahead.result():
            ahead = decoder.submit(list, islice(frames, 4))
            yield from ready

    def _publish_truth(self, index: int, now: int) -> int:
        truth = self._truth
        while truth and index < len(truth) and truth.stamps[index] <= now:
            if self._poses.get_subscription_count() and truth.stamps[index] >= 0:
                numbers = np.r_[truth.positions[index], truth.quaternions[index]].tobytes()
                self._poses.publish(wire.stamped(int(truth.stamps[index]), (b"world",), numbers))
            index += 1
        return index

    def _publish_image(self, frame: Frame) -> None:
        fields = {name: getattr(frame, name) for name in Frame._fields[3:-1]}
        message = Image(**fields, data=array("B", frame.data))
        message.header.stamp, message.header.frame_id = wire.time_of(frame.stamp), frame.frame_id
        self._cameras[frame.topic].publish(message)

    def _sleep_until(self, deadline: float) -> None:
        while not self.stopping and (left := deadline - time.monotonic()) > 0:
            if left > 0.05:
                self.loop.spin_once(timeout_sec=min(TICK, left - 0.02))
            else:
                time.sleep(left)


def main() -> None:
    run_nodes(lambda: [ReplayNode()])
