import ast
import re
from dataclasses import fields
from xml.etree import ElementTree

import pytest
import yaml
from support import ROOT

import gyronet_ros
from gyronet_ros.backend_settings import BackendSettings
from gyronet_ros.gyro.cleaner import CleanerSettings
from gyronet_ros.imu.tracker import TrackerSettings
from gyronet_ros.model_choice import ModelChoice
from gyronet_ros.nodes import parameters
from gyronet_ros.odometry.ekf_settings import EkfSettings
from gyronet_ros.settings import default_of

LAYERS = [
    "imu",
    "recordings",
    "gyro",
    "odometry",
    "evaluation",
    "training",
    "studies",
    "nodes",
    "cli",
]
PARAMETERS = {
    "/**": [ModelChoice, BackendSettings, parameters.LoopSettings],
    "/**/gyro_node": [parameters.InputSettings, CleanerSettings, TrackerSettings],
    "/**/displacement_node": [parameters.TuningSettings],
    "/**/ekf_node": [parameters.OutputSettings, EkfSettings],
    "/**/replay_node": [parameters.ReplaySettings],
}


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_one_way_and_only_nodes_know_ros(layer):
    above = {f"gyronet_ros.{name}" for name in LAYERS[LAYERS.index(layer) + 1 :]}
    for path in (ROOT / "gyronet_ros" / layer).glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = getattr(node, "module", None) or node.names[0].name
                assert ".".join(module.split(".")[:2]) not in above, path
                assert layer == "nodes" or not re.match(r"rclpy|launch|\w+_msgs", module), path


@pytest.mark.parametrize("node", PARAMETERS)
def test_the_shipped_yaml_holds_the_defaults(node):
    listed = yaml.safe_load((ROOT / "config/gyronet.yaml").read_text())[node]["ros__parameters"]
    defaults = {
        field.name: default_of(field) for kind in PARAMETERS[node] for field in fields(kind)
    }
    defaults.pop("odom_frame", None)  # It depends on the namespace.
    assert listed == defaults


def test_the_version_is_the_same_in_both_places():
    assert ElementTree.parse(ROOT / "package.xml").findtext("version") == gyronet_ros.__version__
