from importlib.util import find_spec

import pytest


def pytest_ignore_collect():
    return None if find_spec("rclpy") else True


@pytest.fixture
def harness():
    from gyronet_ros.bench.harness import Harness

    with Harness() as running:
        yield running
