import ast
import re
import shutil
import subprocess
import sys
from dataclasses import fields
from xml.etree import ElementTree

import pytest
import yaml
from support import ROOT

import gyronet_ros
from gyronet_ros.displacement.remounting import RemountingSettings
from gyronet_ros.ekf.settings import EkfSettings
from gyronet_ros.gyro.cleaner import CleanerSettings
from gyronet_ros.imu.compiled import COMPILED_FOLDERS
from gyronet_ros.imu.stream import Units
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
    "/**": [ModelChoice, BackendSettings, parameters.LoopSettings, Units, TrackerSettings],
    "/**/gyro_node": [parameters.InputSettings, CleanerSettings],
    "/**/displacement_node": [parameters.TuningSettings, RemountingSettings],
    "/**/ekf_node": [parameters.OutputSettings, parameters.AidSettings, EkfSettings],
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


def test_the_launch_files_need_nothing_from_pip():
    """`ros2 launch` runs under the system's Python, whichever the nodes run under."""
    paths = [*(ROOT / "launch").glob("*.py"), ROOT / "gyronet_ros/nodes/launching.py"]
    names = {name for path in paths for name in imports(path) if name.startswith("gyronet_ros.")}
    modules = {name.rpartition(".")[0] for name in names}
    code = f"""import sys
sys.modules.update(numba=None, rosbags=None, pyulog=None, torch=None)
import {", ".join(modules)}
assert gyronet_ros.models.choice.ModelChoice("demo").offers_displacement"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_compiled_code_follows_a_changed_callee_in_another_file(tmp_path):
    package = shutil.copytree(
        ROOT / "gyronet_ros", tmp_path / "gyronet_ros", ignore=shutil.ignore_patterns("__pycache__")
    )
    header = "from gyronet_ros.imu.compiled import compiled\n"
    (package / "ekf/caller.py").write_text(
        f"{header}from gyronet_ros.imu.callee import value\n@compiled\ndef call(): return value()"
    )
    code = (
        "import logging; logging.basicConfig(); logging.getLogger('gyronet_ros').setLevel('INFO')"
    )
    code += "\nfrom gyronet_ros.ekf.caller import call; print(call())"
    for value, compiles in ((1, True), (1, False), (22, True)):
        (package / "imu/callee.py").write_text(f"{header}@compiled\ndef value(): return {value}")
        run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
        assert int(run.stdout) == value
        assert run.stderr.count(b"`gyronet compile`") == compiles


def test_all_compiled_code_lies_where_the_cache_watches():
    for path in SOURCES:
        if any(name.startswith(("gyronet_ros.imu.compiled", "numba")) for name in imports(path)):
            assert path.parent.name in COMPILED_FOLDERS, path


def test_nothing_is_left_to_compile_in_flight():
    """What the rehearsals don't reach would stall a node in mid-run."""
    code = """import gc, aided, support, faults, wheels
from gyronet_ros.cli.compiling import compile_ahead
from gyronet_ros.ekf.reading import AidSource, RecordedAid
from gyronet_ros.imu.stream import Accepted, Continuity
def loaded():
    found = (each for each in gc.get_objects() if type(each).__name__ == "CPUDispatcher")
    return {(each.__name__, str(kinds)) for each in found for kinds in each.signatures}
compile_ahead([], standalone_mode=False)
before = loaded()
for name, gyro in (("demo", True), ("pedestrian", False)):
    for fault in ("saturation", "gap of 10 s"):
        imu = faults.FAULTS[fault](support.flight().imu).imu
        support.run_odometry(imu, support.odometer(name, gyro))
support.run_odometry(support.flight(0, 10.0, 50.0).imu)
for readings in (aided.vio(aided.FLIGHT), aided.fixes(aided.FLIGHT)):
    aided.run(aided.FLIGHT.imu, aided.running_away(readings, 20.0))
car = wheels.car()[:1000]
wheels.Ride(car)
ekf = wheels.Ride(car, RecordedAid(AidSource(""), aided.fixes(car))).odometer.ekf
ekf.foresee(Accepted(ekf.stamp + 1000, car.imu.samples[-1], Continuity.NEXT, None))
assert before and loaded() == before, loaded() - before"""
    subprocess.run([sys.executable, "-c", code], cwd=ROOT / "test", check=True)


def test_colcons_scripts_do_not_make_pkg_resources_check_the_tree():
    code = """__requires__ = "gyronet-ros==0.0"
import sys
from gyronet_ros.cli.entry_points import gyronet
sys.argv[1:] = ["--version"]
gyronet()
assert "__requires__" not in globals()"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("node", PARAMETERS)
def test_the_shipped_yaml_holds_the_defaults(node):
    listed = yaml.safe_load((ROOT / "config/gyronet.yaml").read_text())[node]["ros__parameters"]
    defaults = {
        field.name: default_of(field) for kind in PARAMETERS[node] for field in fields(kind)
    }
    defaults.pop("odom_frame", None)  # It depends on the namespace.
    if node == "/**/gyro_node":  # replay_node shares them.
        del defaults["gyro_unit"], defaults["accel_unit"], defaults["accel_sign"]
    assert listed == defaults


def test_the_version_is_the_same_in_both_places():
    assert ElementTree.parse(ROOT / "package.xml").findtext("version") == gyronet_ros.__version__
