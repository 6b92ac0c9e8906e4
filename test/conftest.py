import os
from pathlib import Path

import pytest

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["TQDM_DISABLE"] = "1"
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"


def pytest_collection_modifyitems(items):
    """The longest first, so that both workers end together."""
    items.sort(key=lambda item: "test_public" not in item.nodeid)


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("GYRONET_DATA", ""))
    if not (folder / "euroc").is_dir():
        pytest.skip("GYRONET_DATA doesn't point at the public data sets")
    return folder


@pytest.fixture
def gyronet(capsys, caplog):
    """Runs a command in this process, and returns what it printed and logged."""
    from gyronet_ros.cli.main import gyronet as command

    caplog.set_level("INFO", "gyronet_ros")

    def run(*arguments):
        caplog.clear()
        command([str(each) for each in arguments], standalone_mode=False)
        return capsys.readouterr().out + "\n".join(caplog.messages)

    return run
