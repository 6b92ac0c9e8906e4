import ast
import re
import subprocess
import sys
from dataclasses import fields
from xml.etree import ElementTree

import pytest
import yaml
from support import ROOT

import gyronet_ros
from gyronet_ros.ekf.settings import EkfSettings
from gyronet_ros.gyro.cleaner import CleanerSettings
from gyronet_ros.imu.tracker import TrackerSettings
from gyronet_ros.models.backends import BackendSettings
from gyronet_ros.models.choice import ModelChoice
from gyronet_ros.nodes import parameters
from gyronet_ros.settings import default_of

# Each may import those before it.
LAYERS = [
    *("errors", "settings", "files"),
    *("imu", "gyro", "displacement", "ekf", "models"),
    *("recordings", "evaluation", "training", "evaluation.studies"),
    *("nodes", "bench", "cli", "__main__"),
]
ON_A_ROBOT = LAYERS[: LAYERS.index("recordings")]
SOURCES = sorted((ROOT / "gyronet_ros").rglob("*.py"))
ROS = re.compile(r"(rclpy|launch|launch_ros|tf2_ros|ament_\w+|\w+_(msgs|srvs|interfaces)(_py)?)\b")
PARAMETERS = {
    "/**": [ModelChoice, BackendSettings, parameters.LoopSettings],
    "/**/gyro_node": [parameters.InputSettings, CleanerSettings, TrackerSettings],
    "/**/displacement_node": [parameters.TuningSettings],
    "/**/ekf_node": [parameters.OutputSettings, EkfSettings],
    "/**/replay_node": [parameters.ReplaySettings],
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), path
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (prefix + alias.name for alias in node.names)


def layer_of(module):
    return max((x for x in LAYERS if f"{module}.".startswith(f"gyronet_ros.{x}.")), key=len)


def test_imports_point_one_way_and_only_nodes_and_bench_know_ros():
    for path in set(SOURCES) - {ROOT / "gyronet_ros/__init__.py"}:
        own = layer_of(".".join(path.relative_to(ROOT).with_suffix("").parts))
        for module in imports(path):
            if module.startswith("gyronet_ros.") and module != "gyronet_ros.__version__":
                assert LAYERS.index(layer_of(module)) <= LAYERS.index(own), (path, module)
            assert own in ("nodes", "bench") or not ROS.match(module), (path, module)


@pytest.mark.parametrize("node", ["gyro_node", "displacement_node", "ekf_node"])
def test_an_estimating_node_loads_only_what_runs_on_a_robot(node):
    pytest.importorskip("rclpy")
    code = f"import sys, gyronet_ros.nodes.{node}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    layers = {layer_of(module) for module in loaded if module.startswith("gyronet_ros.")}
    assert "imu" in layers
    assert layers <= {*ON_A_ROBOT, "nodes"}
    assert not {"torch", "rosbags", "matplotlib"} & set(loaded)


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
