import pytest

from lab.cluster import running_lab, why_no_lab
from lab.hosts import why_no_hosts
from support.real_node import real_node


@pytest.fixture(scope="module")
def booted_lab(request, programs):
    """One cluster for each test file, with that file's SLURM_CONF and JOBTOP_CONF."""
    if reason := why_no_lab():
        pytest.skip(f"the Slurm lab cannot run here: {reason}")
    slurm_conf = getattr(request.module, "SLURM_CONF", "PrologFlags=Contain")
    with running_lab(programs, slurm_conf, getattr(request.module, "JOBTOP_CONF", "")) as lab:
        yield lab


@pytest.fixture
def lab(booted_lab):
    yield booted_lab
    booted_lab.cancel_all()


@pytest.fixture
def real(programs):
    if reason := why_no_hosts():
        pytest.skip(reason)
    with real_node(programs) as node:
        yield node
