"""What the nodes ask of Slurm's controller, as its own sdiag counts it."""

import pytest

from lab.slurm_conf import two_nodes
from lab.summaries import ALWAYS_GRADED, await_epilogue
from support.programs import wait_for
from support.stand_ins import StandIns

pytestmark = pytest.mark.every_slurm

SLURM_NODES = two_nodes("CPUs=8 Sockets=1 CoresPerSocket=8 RealMemory=8000", n1="Gres=gpu:2")
SLURM_CONF = "PrologFlags=Contain\nTaskEpilog={hooks}/slurm-task-epilog"
JOBTOP_CONF = "[advice]\nmin_wall_seconds = 1\n" + ALWAYS_GRADED


def run_jobs(lab, count, *options):
    """The controller's calls for that many jobs at once, up to their stored final facts."""
    lab.slurm("sdiag", "--reset")
    jobs = [lab.submit("sleep 2", *options) for _ in range(count)]
    for job in jobs:
        assert "\nGrade G " in await_epilogue(lab, job)

    def is_final(job):
        summary = lab.json("summary", job, "--nodes", "n1,n2-ib")
        return not summary["facts_inferred"] and summary["state"] == "completed"

    wait_for(lambda: all(map(is_final, jobs)), "the final facts")
    return jobs, {name: calls.count for name, calls in lab.calls().items()}


def test_node_with_many_jobs_asks_about_each_alone(lab):
    _, calls = run_jobs(lab, 6, "-wn1")
    assert "REQUEST_JOB_INFO" not in calls and "REQUEST_JOB_USER_INFO" not in calls
    assert 2 * 6 <= calls["REQUEST_JOB_INFO_SINGLE"] <= 3 * 6
    # The partition's limits are kept from the first jobs.
    _, calls = run_jobs(lab, 2, "-wn1")
    assert "REQUEST_NODE_INFO" not in calls and "REQUEST_BUILD_INFO" not in calls
    # squeue itself asks for the partitions each time.
    assert calls["REQUEST_PARTITION_INFO"] == calls["REQUEST_JOB_INFO_SINGLE"]


def test_users_calls_do_not_make_a_node_ask_beyond_its_budget(lab):
    (job,), _ = run_jobs(lab, 1, "--nodes=2")
    lab.slurm("sdiag", "--reset")
    loop = f"for i in $(seq 20); do SLURM_JOB_ID={job} jobtop summary; done"
    assert lab.check("sh", "-c", loop, user="user1", on="n2").count(f"Job {job} ") == 20
    # Two for the job itself, and the node's burst of four.
    assert lab.calls()["REQUEST_JOB_INFO_SINGLE"].count <= 6


def test_gpus_are_taken_from_the_jobs_environment(lab):
    made = StandIns(lab.programs, lab.root / "stand-ins")
    made.gpus("-1 0 0 50 80", "-1 1 0 50 80")
    lab.stop("jobtopd-n1")
    lab.start_jobtopd("n1", prefix=made.prefix)
    jobs, calls = run_jobs(lab, 2, "--gres=gpu:1")
    assert calls["REQUEST_JOB_INFO_SINGLE"] <= 3 * 2 and "REQUEST_JOB_INFO" not in calls
    held = [[gpu["index"] for gpu in lab.json("summary", job)["gpus"]] for job in jobs]
    assert sorted(held) == [[0], [1]]

    honest = lab.submit("sleep 600", "--gres=gpu:1")
    lab.await_processes(honest, "sleep", 1)
    lab.stop("jobtopd-n1")
    forged = "SLURM_JOB_GPUS=0,1 SLURM_GPUS_ON_NODE=2"
    forger = lab.submit(f"exec env {forged} sh -c 'echo up; sleep 600'", "-wn1", user="user2")
    wait_for(lambda: lab.output_of(forger), "the forger to start")
    lab.slurm("sdiag", "--reset")
    lab.start_jobtopd("n1", prefix=made.prefix)

    def gpus_of(job):
        return lab.json("summary", job, "--nodes=n1", user="root").get("gpus", [])

    wait_for(lambda: "REQUEST_JOB_INFO_SINGLE" in lab.calls(), "the daemon to doubt the list")
    wait_for(lambda: gpus_of(honest) and not gpus_of(forger), "the scheduler's word to prevail")
