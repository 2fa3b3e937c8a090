"""The controller with made-up nodes, the lab that is started by hand, and the choice of Slurm."""

from pathlib import Path

import pytest

from lab.cgroups import own_cgroups
from lab.controller import running_controller
from lab.slurm_versions import why_no_lab
from support.programs import SOURCE, run


@pytest.mark.every_slurm
def test_controller_alone_holds_jobs_and_counts_calls(programs, slurm):
    with running_controller(programs, 2000, slurm=slurm) as controller:
        job = controller.allocate("--nodes=1500")
        controller.queue(300)
        states = controller.slurm("squeue", "--noheader", "--format=%T %D").splitlines()
        assert sorted(states) == ["PENDING 1"] * 300 + ["RUNNING 1500"]

        controller.slurm("sdiag", "--reset")
        controller.slurm("squeue", "--jobs", job)
        calls = controller.calls()
        assert calls["REQUEST_JOB_INFO_SINGLE"].count == 1 and "REQUEST_JOB_INFO" not in calls


def test_lab_by_hand_runs_a_command_and_leaves_nothing(slurm):
    script = "id -un; srun --nodes=2 hostname | sort; dirname $PWD; exit 7"
    result = run([SOURCE / "scripts/lab", "--slurm", slurm.name, "sh", "-c", script])
    *lines, root = result.out.splitlines()
    assert (result.status, lines) == (7, ["user1", "n1", "n2"]), result
    assert not Path(root).exists()
    assert not [left for top in own_cgroups().values() for left in top.glob(f"{Path(root).name}*")]


def test_version_that_cannot_be_installed_is_skipped_and_none_at_all_fails():
    if reason := why_no_lab():
        pytest.skip(reason)

    def run_without_a_cache(*options):
        command = [SOURCE / "scripts/python", "-m", "pytest", "tests/lab/test_job_cgroups.py"]
        return run(["env", "XDG_CACHE_HOME=/dev/null", *command, *options], cwd=SOURCE)

    others = run_without_a_cache("--require-slurm")
    assert others.status == 0 and "Slurm 22.05: 1 passed" in others.out, others
    assert "Slurm 26.05 cannot be installed: " in others.out
    assert run_without_a_cache("--slurm=24.11").status == 0
    assert run_without_a_cache("--slurm=24.11", "--require-slurm").status == 1
