"""The controller with made-up nodes, and the lab that is started by hand."""

from pathlib import Path

import pytest

from lab.cgroups import own_cgroups
from lab.controller import running_controller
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
