"""A pytest plugin that chooses the versions of Slurm for each test, and says which of them ran."""

import collections
from typing import Any

import pytest

from lab.slurm_versions import SUITES, Slurm, find_slurm

_passed: collections.Counter[str] = collections.Counter()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--slurm", choices=list(SUITES), help="run the lab on this version only")
    parser.addoption(
        "--require-slurm", action="store_true", help="fail if no test passed on any Slurm"
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "slurm" not in metafunc.fixturenames:
        return
    chosen = metafunc.config.getoption("slurm")
    names = [find_slurm(chosen).name]
    if not chosen and metafunc.definition.get_closest_marker("every_slurm"):
        names += [name for name in SUITES if name not in names]
    metafunc.parametrize("slurm", names, indirect=True, scope="module")


@pytest.fixture(scope="module")
def slurm(request: pytest.FixtureRequest) -> Slurm:
    found = find_slurm(request.param)
    if found.why_not:
        pytest.skip(found.why_not)
    return found


def pytest_runtest_call(item: pytest.Item) -> None:
    # A test's properties reach the main process, even if a worker of xdist runs the test.
    if used := getattr(item, "funcargs", {}).get("slurm"):
        item.user_properties.append(("slurm", used.name))


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    if report.when == "call" and report.passed:
        _passed.update(str(name) for key, name in report.user_properties if key == "slurm")


def _lacks_slurm(config: pytest.Config) -> bool:
    """The few tests that run alone need not include one with Slurm."""
    is_required = config.getoption("require_slurm") and config.getoption("alone") != "only"
    return bool(is_required) and not _passed


def pytest_sessionfinish(session: pytest.Session) -> None:
    if _lacks_slurm(session.config):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    for name, count in _passed.items():
        terminalreporter.write_line(f"Slurm {name}: {count} passed")
    if _lacks_slurm(config):
        terminalreporter.write_line(
            "No test passed on any version of Slurm, which --require-slurm asks for"
        )
