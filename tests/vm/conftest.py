import pytest

from support.programs import SOURCE


@pytest.fixture(scope="session", autouse=True)
def only_in_the_virtual_machine():
    """These tests install packages and change /etc."""
    if str(SOURCE) != "/payload":
        pytest.exit("run the tests of tests/vm through scripts/vm", returncode=2)
