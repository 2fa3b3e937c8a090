import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support.fake_node import FakeNode
from support.programs import SOURCE, Programs


@pytest.fixture(scope="session")
def programs():
    """The built programs, copied to where every user can run them."""
    built = Path(os.environ.get("JOBTOP_BUILD", SOURCE / "build"))
    with tempfile.TemporaryDirectory(prefix="jobtop-test-") as directory:
        os.chmod(directory, 0o755)
        shutil.copytree(built / "bin", Path(directory, "bin"))
        for helper in (SOURCE / "tests/support/helpers").glob("*.py"):
            shutil.copy(helper, Path(directory, "bin", helper.stem)).chmod(0o755)
        yield Programs(Path(directory, "bin"))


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
