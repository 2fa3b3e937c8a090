"""`jobtop cluster` and `jobtop node`, for staff and for everybody else."""

import contextlib
import json
import re
import subprocess

import pytest

from lab.site import ADDRESSES
from lab.slurm_conf import two_nodes
from lab.summaries import ALWAYS_GRADED, ask, summary_of
from lab.terminal import open_terminal
from support.programs import wait_for
from support.stand_ins import StandIns

SLURM_NODES = (
    two_nodes("CPUs=16 Sockets=1 CoresPerSocket=16 RealMemory=16000", n1="Gres=gpu:2")
    + "PartitionName=debug Nodes=ALL MaxTime=60\n"
)
JOBTOP_CONF = '[alerts]\nidle_gpus_after = "2s"\n[advice]\nmin_wall_seconds = 1\n' + ALWAYS_GRADED


@pytest.fixture(scope="module")
def jobs(booted_lab):
    """Running jobs, by name, the greatest waste first."""
    lab = booted_lab
    parts = StandIns(lab.programs, lab.root / "stand-ins")
    parts.gpus("-1 0 0 70 80", "-1 1 0 70 80")
    lab.stop("jobtopd-n1")
    lab.start_jobtopd("n1", prefix=parts.prefix)
    made = {
        "gpu": lab.submit("sleep 600", "-Jgpu", "--gres=gpu:1", user="user2"),
        "wide": lab.submit("sleep 600", "-Jwide", "-N2", "-n2", "-c6", "-pdebug"),
        "busy": lab.submit("burn 600", "-Jbusy", "-wn1"),
    }
    lab.submit("true", "--hold", "--array=1-3")

    def have_settled():
        listed = overview(lab)["jobs"]
        return len(listed) == 3 and all(
            job["wall_seconds"] > 6 and "grade" in job for job in listed
        )

    wait_for(have_settled, "the jobs to be graded")
    yield made
    lab.cancel_all()


def overview(lab, *options, user="support1"):
    return ask(lab, "cluster", "--format=json", *options, user=user).json()


@pytest.mark.every_slurm
def test_staff_see_every_job_and_the_greatest_waste_first(booted_lab, jobs):
    def frame_with_work():
        # On a busy machine, the busy job does not get a CPU in every interval.
        frame = overview(booted_lab)
        return frame if frame["jobs"][-1]["idle_cores"] < 0.9 else None

    shown = wait_for(frame_with_work, "the busy job to get its CPU")
    assert [job["job_id"] for job in shown["jobs"]] == list(jobs.values())
    gpu, wide, busy = shown["jobs"]
    assert (gpu["idle_gpus"], wide["idle_gpus"]) == (1, 0)
    assert wide["idle_cores"] == pytest.approx(12, abs=0.1)
    assert {each["id"] for each in gpu["warnings"]} == {"idle-nodes", "idle-gpus"}
    assert busy["warnings"] == [] and wide["grade"] == summary_of(booted_lab, jobs["wide"])["grade"]
    assert shown["cluster"] == {"cpus": 32, "gpu_count": 2}
    assert (shown["total"]["cpus"], shown["total"]["waiting_jobs"]) == (14, 3)
    text = ask(booted_lab, "cluster", user="support1").out
    assert re.search(r"^CPUs 14 of 32 allocated, [01]\.\d working +GPUs 1 of 2", text, re.MULTILINE)


def test_jobs_fold_and_filter(booted_lab, jobs):
    def rows(by):
        return [(row["name"], row["jobs"]) for row in overview(booted_lab, "--by", by)["rows"]]

    assert rows("user") == [("user2", 1), ("user1", 2)]
    assert rows("partition") == [("batch", 2), ("debug", 1)]
    assert [job["name"] for job in overview(booted_lab, "--filter=idle-gpus")["jobs"]] == ["gpu"]


def test_others_see_only_their_own(booted_lab, jobs):
    lab = booted_lab
    assert [job["name"] for job in overview(lab, user="user2")["jobs"]] == ["gpu"]
    ask(lab, "cluster", "--user=user1", user="user2").assert_refused(4)
    node = ask(lab, "node", "n1", "--format=json", user="user2").json()
    assert ([job["name"] for job in node["jobs"]], node["processes"]) == (["gpu"], [])
    # The nodes decide, whatever the user's own configuration claims.
    claim = ("--config", lab.write("claim.toml", '[auth]\nsupport_groups = ["user2"]'))
    lab.jobtop("node", "n1", *claim, user="user2").assert_refused(4)
    for job in lab.json("cluster", *claim, user="user2")["jobs"]:
        assert ("cpu_seconds" in job) == ("idle_cores" in job) == (job["user"] == "user2")


def test_open_view_asks_the_scheduler_nothing_within_a_minute(booted_lab, jobs):
    lab = booted_lab
    brief = lab.submit("sleep 600", "-wn2")
    lab.await_processes(brief, "sleep", 1)
    command = ["jobtop", "cluster", "-b", "--format=json"]
    with lab.start(command, "root", stdout=subprocess.PIPE) as view:
        frames = ([job["job_id"] for job in json.loads(line)["jobs"]] for line in view.stdout)
        assert brief in next(frames)
        lab.slurm("scancel", brief)
        lab.slurm("sdiag", "--reset")
        next(ids for ids in frames if brief not in ids)
        assert [len(next(frames)) for _ in range(6)] == [3] * 6
        view.terminate()
    # The brief job's node asks about that job alone, and about its partition.
    assert not {"REQUEST_JOB_INFO", "REQUEST_JOB_USER_INFO"} & set(lab.calls())


def test_keys_fold_and_open_a_job(booted_lab, jobs):
    with open_terminal(booted_lab, user="support1") as terminal:
        terminal.enter(f"jobtop cluster --config {booted_lab.root}/jobtop.toml")
        terminal.await_text(rf"(?s)^{jobs['gpu']} +user2.*^{jobs['wide']} +user1.*idle")
        terminal.press("f")
        terminal.await_text(r"^user1 +2 +13 ")
        terminal.press("Down", "Enter")
        assert "user2" not in terminal.await_text("^Jobs of user user1")
        terminal.press("Enter")
        terminal.await_text(rf"(?s)^Job {jobs['wide']} \(wide\).*sleep 600")
        terminal.press("Escape")
        terminal.await_text("^Jobs of user user1")
        terminal.press("w")
        terminal.await_text(rf"Job {jobs['wide']} \(wide\) of user1: the job is idle")
        terminal.press("q")
        terminal.await_prompt()


@contextlib.contextmanager
def started(lab, command, user):
    with lab.start(command, user, "n1") as process:
        try:
            yield process
        finally:
            process.kill()


def test_node_shows_staff_what_runs_outside_jobs(booted_lab, jobs):
    lab = booted_lab
    login = ["env", f"SSH_CONNECTION={ADDRESSES['login']} 1 n1 22", "sha256sum", "/dev/zero"]
    with started(lab, login, "user2") as process:

        def listing():
            node = ask(lab, "node", "n1", "--format=json", user="support1").json()
            return node if node["processes"][0]["command"] == "sha256sum /dev/zero" else None

        node = wait_for(listing, "the login's process to come first")
        text = ask(lab, "node", "n1", user="support1").out
    first, *others = node["processes"]
    assert (first["pid"], first["origin"], first["user"]) == (process.pid, "ssh", "user2")
    assert node["cpu_percent"] > first["cpu_percent"] / 2 > 2
    assert sorted(job["job_id"] for job in node["jobs"]) == sorted(jobs.values())
    assert {each["origin"] for each in others if each["name"] == "slurmd"} == {"service"}
    assert not [each for each in others if each["user"] in ("user1", "user2")]
    assert re.search(rf"^ssh +{process.pid} +user2 .*sha256sum", text, re.MULTILINE)
    ask(lab, "node", "n[1-2]").assert_refused(2, "one node")


def test_node_has_the_schedulers_word_on_its_jobs(booted_lab, jobs):
    lab = booted_lab
    job = lab.submit("srun sleep 600", "-Jpaused", "-N2", "-n2", "-c4")
    lab.await_processes(job, "sleep", 2)
    lab.slurm("scontrol", "suspend", job)
    text = ask(lab, "node", "n2").out
    lab.slurm("scancel", job)
    assert re.search(rf"^{job} +user1 +suspended +\S+ +4 .* paused$", text, re.MULTILINE), text
