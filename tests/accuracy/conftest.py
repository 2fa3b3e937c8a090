import pytest

from accuracy.sites import IN_VIRTUAL_MACHINE, lab_site, this_machine

pytest.register_assert_rewrite("accuracy.checks")

if IN_VIRTUAL_MACHINE:

    @pytest.fixture(scope="module")
    def site(programs):
        return this_machine(programs)

else:

    @pytest.fixture(scope="module")
    def site(programs, slurm):
        with lab_site(programs, slurm) as running:
            yield running
