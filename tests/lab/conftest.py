import pytest

from lab.accounting import why_no_accounting
from lab.cluster import Setup, running_lab
from lab.hosts import why_no_hosts
from lab.slurm_conf import two_nodes
from lab.summaries import start_archive
from support.real_node import real_node


@pytest.fixture(scope="module")
def booted_lab(request, programs, slurm):
    """One cluster for each test file and version of Slurm, set up by that file's constants."""
    constant = vars(request.module).get
    setup = Setup(
        slurm,
        nodes=constant("SLURM_NODES", two_nodes()),
        cgroup_conf=constant("CGROUP_CONF", ""),
        accounting=constant("ACCOUNTING", False),
        exit_records=True,
    )
    if setup.accounting and (reason := why_no_accounting()):
        pytest.skip(reason)
    slurm_conf = constant("SLURM_CONF", "PrologFlags=Contain")
    with running_lab(programs, slurm_conf, constant("JOBTOP_CONF", ""), setup) as lab:
        yield lab


@pytest.fixture
def lab(booted_lab):
    yield booted_lab
    booted_lab.cancel_all()


@pytest.fixture
def site(lab):
    """The lab with its archive. A test file that needs more defines a `site` of its own."""
    if "archive" not in lab.services:
        start_archive(lab)
    return lab


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if call.when == "call" and report.failed and (lab := item.funcargs.get("booted_lab")):
        report.sections.append(("The lab's logs", lab.log_tails()))


@pytest.fixture
def real(programs):
    if reason := why_no_hosts():
        pytest.skip(reason)
    with real_node(programs) as node:
        yield node
