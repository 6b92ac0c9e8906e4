from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

NAME = "gyronet_ros"
EXECUTABLES = (
    "gyronet",
    "gyro_node",
    "displacement_node",
    "ekf_node",
    "odometry_node",
    "replay_node",
)
PACKAGE = ElementTree.parse("package.xml")

shared = defaultdict(list, {f"share/{NAME}": ["package.xml"]})
shared["share/ament_index/resource_index/packages"] = [f"resource/{NAME}"]
for pattern in ("launch/*.launch.py", "config/*.*", "config/training/*.yaml", "models/*/*/*"):
    for path in Path().glob(pattern):
        shared[f"share/{NAME}/{path.parent}"].append(str(path))

setup(
    name=NAME,
    version=PACKAGE.findtext("version"),
    description=PACKAGE.findtext("description"),
    maintainer=PACKAGE.findtext("maintainer"),
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    data_files=list(shared.items()),
    install_requires=[
        "click>=8.0",
        "matplotlib>=3.5",
        "numba>=0.55",
        "numpy>=1.21",
        "pillow",
        "pyproj>=3.3",
        "pyulog>=1.0",
        "pyyaml",
        "rosbags>=0.11.9,<0.12",
        "scipy>=1.8",
        "tqdm",
        "transforms3d>=0.3.1",
    ],
    extras_require={"torch": ["torch>=2.4"], "test": ["pytest"]},
    entry_points={
        "console_scripts": [f"{name} = {NAME}.cli.entry_points:{name}" for name in EXECUTABLES]
    },
)
