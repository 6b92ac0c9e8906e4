"""Nodes under test, with a probe on every topic."""

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu
from std_srvs.srv import Trigger

from gyronet_ros.nodes import wire
from gyronet_ros.nodes.runtime import OUTPUT

STACK = ("gyro_node", "displacement_node", "ekf_node")
TOGETHER = ("odometry_node",)
PERIOD = 0.001  # s between samples: five times real time


class Rig:
    def __init__(
        self,
        harness,
        nodes=STACK,
        namespace="",
        qos=OUTPUT,
        odom="odom",
        has_network=True,
        **parameters,
    ):
        self.harness, self.namespace, self.parameters = harness, namespace, parameters
        self.nodes = {name: self.start(name) for name in nodes}
        self.names = nodes = STACK[:: 1 if has_network else 2] if nodes == TOGETHER else nodes
        self.diagnostics = harness.record(DiagnosticArray, "/diagnostics")
        self.recorders = [self.diagnostics]
        if "gyro_node" in nodes:
            self.clean, self.attitude = (
                self.record(Imu, "imu/clean"),
                self.record(Imu, "imu/attitude"),
            )
        if "displacement_node" in nodes:
            self.displacements = self.record(PoseWithCovarianceStamped, "imu/displacement")
        if "ekf_node" in nodes:
            self.odom = self.record(Odometry, odom)
        topic = "imu/raw" if "gyro_node" in nodes else "imu/clean"
        self.publisher = harness.node.create_publisher(Imu, f"{namespace}/{topic}", qos)
        harness.wait_ready(*self.nodes.values())
        harness.connect(self.publisher)

    def start(self, name):
        remapping = ("-r", f"__ns:={self.namespace}") if self.namespace else ()
        return self.harness.start(name, {"model": "demo", **self.parameters}, *remapping)

    def record(self, kind, topic):
        absolute = topic if topic.startswith("/") else f"{self.namespace}/{topic}"
        self.recorders.append(self.harness.record(kind, absolute))
        return self.recorders[-1]

    def play(self, imu, frame=b"imu_link", period=PERIOD):
        messages = ((period, wire.bare_imu(stamp, frame, sample.tolist())) for stamp, sample in imu)
        self.harness.feed(self.publisher, messages)
        self.harness.drain(self.recorders[-1])

    def play_with(self, imu, others, period=PERIOD):
        """`others` are rows of a stamp at which to send, a publisher, and a message."""
        waiting = sorted(others, key=lambda row: -row[0])

        def messages():
            for stamp, sample in imu:
                yield period, wire.bare_imu(stamp, b"imu_link", sample.tolist())
                while waiting and waiting[-1][0] <= stamp:
                    _, publisher, message = waiting.pop()
                    publisher.publish(message)

        self.harness.feed(self.publisher, messages())
        self.harness.drain(self.odom)

    def status(self, node):
        """Its latest."""
        name = f"{self.namespace}/{node}".lstrip("/")
        found = [each for array in self.diagnostics.messages() for each in array.status]
        return [each for each in found if each.name == name][-1:]

    def value(self, node, key):
        self.diagnostics.data.clear()
        self.harness.wait(lambda: self.status(node), f"{node}'s status")
        return {pair.key: pair.value for pair in self.status(node)[0].values}[key]

    def expect(self, node, text):
        """Waits until the node has said it on /diagnostics; returns that status."""

        def said():
            found = [each for array in self.diagnostics.messages() for each in array.status]
            return [each for each in found if each.name.endswith(node) and text in each.message]

        self.harness.wait(said, f"{node} to say {text!r}", 20)
        return said()[-1]

    def reset(self):
        for name in self.names:
            assert self.harness.call(Trigger, f"{self.namespace}/{name}/reset").success
        self.harness.collect()
        for recorder in self.recorders:
            recorder.data.clear()
