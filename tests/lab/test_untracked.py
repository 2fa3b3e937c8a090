"""Ranks outside a Slurm job."""

import pytest

JOBTOP_CONF = "[advice]\nmin_wall_seconds = 1\n"


def test_ranks_outside_the_job_are_untracked_and_not_idle(lab):
    # Work that begins within a second of the job's start, which Slurm rounds down, is the job's.
    lab.check("sh", "-c", "burn 1; sleep 1", user="user1", on="n2")
    job = lab.submit("until [ -e go ]; do sleep 0.1; done", "--nodes=2", "--cpus-per-task=2")
    lab.await_processes(job, "slurm_script", 1)
    lab.check("sh", "-c", "burn 2; sleep 0.6", user="user1", on="n2")
    (lab.root / "work/go").touch()
    lab.await_state(job, "COMPLETED")
    for options in ([], ["--nodes", "n1,n2-ib"]):
        summary = lab.json("summary", job, "--config", lab.root / "jobtop.toml", *options)
        assert summary["untracked_cpu_seconds"] == pytest.approx(2, abs=0.2)
        assert summary["untracked_commands"][0]["name"] == "burn" and "grade" not in summary
        assert not {"idle-nodes", "fewer-cpus"} & {advice["id"] for advice in summary["advice"]}
    assert lab.json("jobs", "--nodes", "n1,n2-ib")["jobs"] == []
