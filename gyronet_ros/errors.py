"""Errors that a user can fix. Each message is one line and says what to do."""

import sys


class GyronetError(Exception):
    """Shown without a traceback by the command line and the nodes."""


class RecordingError(GyronetError):
    """A recording can't be read, or doesn't hold what is needed."""


class ModelError(GyronetError):
    """A model is missing, damaged, or can't run here."""


class SettingError(GyronetError):
    """A parameter, option or config value is wrong."""


def describe(error: GyronetError | OSError | ModuleNotFoundError) -> str:
    """The one line that an entry point prints for an error."""
    if not isinstance(error, ModuleNotFoundError):
        return " ".join(str(error).split())
    module = (error.name or "").partition(".")[0]
    if module == "rclpy" or module.endswith(("_msgs", "_srvs", "_ros", "_interfaces")):
        remedy = "source your ROS 2 setup.bash, then run: rosdep install --from-paths src -yi"
    else:
        package = {"yaml": "pyyaml", "PIL": "pillow"}.get(module, module)
        remedy = f"run: {sys.executable} -m pip install {package}"
    return f"the module {module} is missing from {sys.executable}; {remedy}"
