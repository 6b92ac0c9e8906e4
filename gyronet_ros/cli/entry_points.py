"""The executables. Nothing heavy is imported until errors can be shown as one line."""

import os
import signal
import sys
from importlib import import_module

from gyronet_ros.errors import GyronetError, describe


def gyronet() -> None:
    # As Ctrl-C, so that a killed command removes its half-written output.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _run("gyronet", "gyronet_ros.cli.main", interrupted=130)


def gyro_node() -> None:
    _run("gyro_node", "gyronet_ros.nodes.gyro_node")


def displacement_node() -> None:
    _run("displacement_node", "gyronet_ros.nodes.displacement_node")


def ekf_node() -> None:
    _run("ekf_node", "gyronet_ros.nodes.ekf_node")


def odometry_node() -> None:
    _run("odometry_node", "gyronet_ros.nodes.odometry_node")


def replay_node() -> None:
    _run("replay_node", "gyronet_ros.nodes.replay_node")


def _run(name: str, module: str, interrupted: int = 0) -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # On matrices this small, threads only spin.
    # colcon's scripts set it. On Ubuntu 22.04 numba imports pkg_resources, which would then check
    # every requirement, and can't match ruamel_yaml to ruamel.yaml.
    vars(sys.modules["__main__"]).pop("__requires__", None)
    try:
        import_module(module).main()
    except (GyronetError, OSError, ModuleNotFoundError) as error:
        sys.exit(f"{name}: {describe(error)}")
    except MemoryError:
        sys.exit(f"{name}: out of memory")
    except KeyboardInterrupt:
        sys.exit(interrupted)
