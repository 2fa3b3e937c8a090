"""A Slurm that tracks its jobs by parentage."""

import pytest

SLURM_CONF = (
    "ProctrackType=proctrack/linuxproc\nTaskPlugin=task/none\nJobAcctGatherType=jobacct_gather/none"
)


@pytest.mark.every_slurm
def test_job_is_found_by_its_slurmstepd(lab):
    job = lab.submit("srun sh -c 'burn 1; sleep 600'", "--nodes=2")
    assert {(p["node"], p["step"]) for p in lab.await_processes(job, "sleep", 2)} == {
        ("n1", "0"),
        ("n2", "0"),
    }
    summary = lab.json("summary", job)
    assert (
        summary["cpu_seconds"] == pytest.approx(2.1, abs=0.15)
        and summary["untracked_cpu_seconds"] == 0
    )
