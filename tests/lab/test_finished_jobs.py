"""What `jobtop summary` says once a job has ended."""

import contextlib
import json
import os
import re
import signal

import pytest

from support.programs import MIB, wait_for

# So many brief jobs would use up a node's budget of queries for a minute.
JOBTOP_CONF = '[scheduler]\nquery_interval = "500ms"\n'


@pytest.mark.every_slurm
def test_summary_of_a_two_node_job(lab):
    job = lab.submit("srun burn 2 200", "--nodes=2", "--mem=1G")
    lab.await_state(job, "COMPLETED")
    lab.await_idle()
    ranks = [json.loads(line) for line in lab.output_of(job).splitlines()]
    summary = lab.json("summary", job)

    assert (summary["job_id"], summary["user"], summary["state"]) == (job, "user1", "completed")
    assert (summary["cpus"], summary["memory_limit_bytes"]) == (2, 2048 * MIB)
    assert summary["missing_nodes"] == [] and summary["oom_kills"] == 0
    assert [node["name"] for node in summary["nodes"]] == ["n1", "n2"]
    # The job also holds a shell and srun.
    assert 0 <= summary["cpu_seconds"] - sum(rank["cpu_seconds"] for rank in ranks) < 0.4
    for node in summary["nodes"]:
        assert 2 <= node["cpu_seconds"] < 2.4
        assert 200 * MIB <= node["memory_peak_bytes"] < 230 * MIB
    assert summary["memory_peak_bytes"] == sum(n["memory_peak_bytes"] for n in summary["nodes"])
    assert summary["memory_peak_upper_bytes"] >= summary["memory_peak_bytes"]
    assert 2 <= summary["wall_seconds"] <= summary["end_time"] - summary["start_time"] + 3
    assert summary["cpu_efficiency"] == pytest.approx(
        summary["cpu_seconds"] / (2 * summary["wall_seconds"]), abs=1e-4
    )

    text = lab.jobtop("summary", job)
    efficiency = f"{100 * summary['cpu_efficiency']:.1f}"
    assert re.search(rf" {efficiency}% .* of 2 CPUs busy", text.out) and text.err == ""
    assert "has ended" in lab.jobtop("ps", job).err


@pytest.mark.every_slurm
def test_failure_and_oom_kill_are_told(lab):
    failed = lab.submit("exit 3")
    killed = lab.submit("burn 0.1 400; sleep 1", "--mem=100M")
    lab.await_state(failed, "FAILED")
    assert "failed with exit status 3" in lab.jobtop("summary", failed).out
    wait_for(lambda: not lab.slurm("squeue", "--noheader"), "the jobs to end")
    assert lab.json("summary", killed)["oom_kills"] == 1


def requeue(lab, job, node):
    lab.slurm("scontrol", "requeuehold", job)
    lab.await_state(job, "PENDING")
    # slurmd refuses a launch within the second in which it ended the last one.
    lab.slurm("scontrol", "update", f"jobid={job}", f"reqnodelist={node}", "starttime=now+2")
    lab.slurm("scontrol", "release", job)
    lab.await_state(job, "COMPLETED")


SCRIPT_OF_TWO_ATTEMPTS = '[ "$SLURM_RESTART_COUNT" ] && exec burn 0.6; burn 1.2; exec sleep 600'


@pytest.mark.every_slurm
def test_requeue_on_the_same_node_gives_two_attempts(lab):
    job = lab.submit(SCRIPT_OF_TWO_ATTEMPTS, "-w", "n1")
    lab.await_processes(job, "sleep", 1)
    requeue(lab, job, "n1")
    for summary in (lab.json("summary", job), lab.json("summary", job, "--nodes", "n1")):
        (earlier,) = summary["earlier_attempts"]
        assert 1.2 <= earlier["cpu_seconds"] < 1.5 and 0.6 <= summary["cpu_seconds"] < 0.9
    assert "This is attempt 2" in lab.jobtop("summary", job).out


@pytest.mark.every_slurm
def test_requeued_attempt_is_not_taken_for_a_failure(lab):
    job = lab.submit(SCRIPT_OF_TWO_ATTEMPTS, "-w", "n1", "--mem=300M", "--job-name=twice")
    lab.await_processes(job, "sleep", 1)
    lab.slurm("scontrol", "requeuehold", job)
    lab.await_state(job, "PENDING")
    wait_for(lambda: lab.json("summary", job, "--nodes=n1")["state"] == "requeued", "its facts")
    first = lab.json("summary", job, "--nodes=n1")
    assert (first["name"], first["node_list"], first["complete"]) == ("twice", "n1", True)
    assert (first["cpus"], first["memory_limit_bytes"]) == (1, 300 * MIB)
    lab.slurm("scontrol", "update", f"jobid={job}", "starttime=now+2")
    lab.slurm("scontrol", "release", job)
    lab.await_state(job, "COMPLETED")
    last = lab.json("summary", job)
    assert last["state"] == "completed"
    assert [run["state"] for run in last["earlier_attempts"]] == ["requeued"]


def test_requeue_onto_another_node_is_never_one_job_on_two(lab):
    job = lab.submit(SCRIPT_OF_TWO_ATTEMPTS, "-w", "n1")
    lab.await_processes(job, "sleep", 1)
    requeue(lab, job, "n2")
    assert [node["name"] for node in lab.json("summary", job)["nodes"]] == ["n2"]
    summary = lab.json("summary", job, "--nodes", "n1,n2-ib")
    lists = [run["node_list"] for run in (*summary["earlier_attempts"], summary)]
    # A node goes by the scheduler's name for it once it has stored the job's facts.
    assert lists == ["n1", "n2-ib" if summary["facts_inferred"] else "n2"]


@pytest.mark.every_slurm
def test_attempt_that_is_being_requeued_is_still_the_first(lab):
    job = lab.submit("trap '' TERM; burn 1.5; exec sleep 600")
    (sleeper,) = lab.await_processes(job, "sleep", 1)
    lab.slurm("scontrol", "requeuehold", job)
    ending = lab.json("summary", job)
    assert ending["state"] == "completing" and "restarts" not in ending
    assert ending["wall_seconds"] >= ending["cpu_seconds"] >= 1.5
    with contextlib.suppress(ProcessLookupError):  # Slurm may have killed it by now.
        os.kill(sleeper["pid"], signal.SIGKILL)
    lab.await_state(job, "PENDING")
    lab.jobtop("ps", job).assert_refused(1, "requeued", "--nodes")

    # If Slurm leaves the job's cgroup behind, the node needs a few seconds to see the end.
    def last_attempt():
        waiting = lab.jobtop("summary", job, "--format=json")
        return "figures are from its last attempt" in waiting.err and waiting.json()

    assert wait_for(last_attempt, "the first attempt's end")["cpu_seconds"] >= 1.5


@pytest.mark.every_slurm
def test_memory_asked_for_each_node_or_each_cpu_is_the_same_limit(lab):
    requests = ("--mem=800M", "--mem-per-cpu=400M")
    for job in [lab.submit("workload spike", "--cpus-per-task=2", each) for each in requests]:
        lab.await_state(job, "COMPLETED")
        summary = lab.json("summary", job)
        assert summary["memory_limit_bytes"] == 800 * MIB
        assert summary["memory_efficiency"] == pytest.approx(0.75, abs=0.03)


def test_commands_and_timelines_of_two_nodes_add_up(lab):
    job = lab.submit("srun burn 2 200", "--nodes=2")
    lab.await_state(job, "COMPLETED")
    summary = lab.json("summary", job)
    assert (summary["commands"][0]["name"], summary["commands"][0]["count"]) == ("burn", 2)
    in_rows = sum(row["cpu_seconds"] for row in summary["commands"])
    in_timeline = sum(point["cpus_busy"] * point["seconds"] for point in summary["timeline"])
    assert (in_rows, in_timeline) == pytest.approx((summary["cpu_seconds"],) * 2, abs=0.001)
    assert max(point["memory_peak_bytes"] for point in summary["timeline"]) > 400 * MIB
