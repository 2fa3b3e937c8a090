import os
import tempfile
from pathlib import Path

import pytest

from support.browser import running_browser
from support.fake_node import FakeNode
from support.postgres import running_postgres
from support.programs import built_programs

pytest_plugins = ["lab.pytest_slurm"]


def pytest_addoption(parser):
    parser.addoption(
        "--alone", choices=["no", "only"], help="whether to run the tests marked alone"
    )


def pytest_collection_modifyitems(config, items):
    if choice := config.getoption("alone"):
        items[:] = [i for i in items if bool(i.get_closest_marker("alone")) == (choice == "only")]


@pytest.fixture(scope="session")
def programs():
    with built_programs() as built:
        yield built


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(scope="module")
def chromium():
    with running_browser() as running:
        yield running


@pytest.fixture
def browser(chromium):
    """No script may fail during the test, and nothing may break the pages' security policy."""
    yield chromium
    chromium.driver.get("about:blank")
    chromium.resize(1280, 900)
    assert chromium.errors() == []


@pytest.fixture
def scratch():
    """A folder with a short path, as sockets need, that every user can write to."""
    with tempfile.TemporaryDirectory(prefix="jobtop-test-") as directory:
        os.chmod(directory, 0o1777)
        yield Path(directory)


@pytest.fixture
def node(programs, scratch):
    """A real daemon on hand-made /proc and cgroup trees."""
    fake = FakeNode(programs, scratch)
    yield fake
    fake.stop()
