"""Without PrologFlags=Contain, a job is on a sister node only while a step is."""

import time

import pytest

from support.programs import MIB, wait_for

SLURM_CONF = ""


@pytest.mark.every_slurm
def test_two_steps_in_a_row_are_one_run(lab):
    job = lab.submit("srun burn 1 100; srun burn 1 50", "--nodes=2")
    lab.await_state(job, "COMPLETED")
    for summary in (lab.json("summary", job), lab.json("summary", job, "--nodes", "n1,n2-ib")):
        assert summary["earlier_attempts"] == [] and summary["missing_nodes"] == []
        assert [step["name"] for step in summary["steps"]] == ["batch", "0", "1"]
        sister = summary["nodes"][1]
        assert 2 <= sister["cpu_seconds"] < 2.4
        assert 100 * MIB <= sister["memory_peak_bytes"] < 130 * MIB


def test_node_that_ran_nothing_is_idle(lab):
    job = lab.submit("burn 1", "--nodes=2")
    lab.await_state(job, "COMPLETED")
    result = lab.jobtop("summary", job, "--format", "json")
    summary = result.json()
    assert result.err == "" and summary["missing_nodes"] == []
    assert (summary["nodes"][1]["status"], summary["nodes"][1]["cpu_seconds"]) == ("idle", 0)
    assert summary["cpu_efficiency"] <= 0.55


@pytest.mark.every_slurm
def test_allocation_without_steps_is_idle(lab):
    script = "jobtop summary $SLURM_JOB_ID --format json"
    summary = lab.run(["salloc", "--nodes=2", "sh", "-c", script]).json()
    assert [node["status"] for node in summary["nodes"]] == ["idle", "idle"]


def test_node_whose_daemon_came_late_is_missing_not_idle(lab):
    lab.stop("jobtopd-n2")
    job = lab.submit("srun burn 2", "--nodes=2")
    lab.await_state(job, "COMPLETED")
    lab.start_jobtopd("n2")
    assert lab.json("summary", job)["missing_nodes"] == ["n2"]


def test_node_that_was_idle_stays_so_after_a_restart(lab):
    job = lab.submit("true", "--nodes=2")
    lab.await_state(job, "COMPLETED")
    end_time = lab.json("summary", job)["end_time"]
    wait_for(lambda: time.time() > end_time + 1, "Slurm's clock to move on")
    lab.stop("jobtopd-n2")
    lab.start_jobtopd("n2")
    assert [node["status"] for node in lab.json("summary", job)["nodes"]] == ["measured", "idle"]
