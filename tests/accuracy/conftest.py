import pytest

from accuracy.sites import running_site, why_no_site

pytest.register_assert_rewrite("accuracy.checks")


@pytest.fixture(scope="module")
def site(programs):
    if reason := why_no_site():
        pytest.skip(f"the Slurm lab cannot run here: {reason}")
    with running_site(programs) as running:
        yield running
