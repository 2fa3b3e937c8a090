"""Each failure gets one line with its cause, and the right exit status."""

import contextlib
import shutil
import signal

import pytest

from lab.site import SOCKET


@contextlib.contextmanager
def frozen(lab, service):
    lab.services[service].send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        lab.services[service].send_signal(signal.SIGCONT)


@pytest.fixture
def job(lab):
    job = lab.submit("srun sleep 600", "--nodes=2")
    lab.await_processes(job, "sleep", 2)
    return job


@pytest.mark.parametrize("command", [[], ["ps"], ["summary"]])
def test_unknown_pending_and_malformed_ids(lab, command):
    lab.jobtop(*command, 987654).assert_refused(3, "no job 987654", "jobtop jobs")
    lab.jobtop(*command, "12x").assert_refused(2, "12x", "job id")
    held = lab.submit("true", "--hold")
    if command:  # The live view waits.
        lab.jobtop(*command, held).assert_refused(1, "pending", "JobHeldUser", "try again")
    assert [job["state"] for job in lab.json("jobs")["jobs"]] == ["pending"]
    lab.slurm("scancel", held)
    lab.jobtop(*command, held).assert_refused(1, "ended before it started")


def test_job_shorter_than_the_interval_says_so(lab):
    lab.stop("jobtopd-n1")
    lab.start_jobtopd("n1", "--interval", "1m", exit_records=False)
    job = lab.submit("burn 0.2", "-w", "n1")
    lab.await_state(job, "COMPLETED")
    assert "shorter than the 60 s between samples" in lab.jobtop("summary", job).out
    lab.stop("jobtopd-n1")
    lab.start_jobtopd("n1")


def assert_only_n1_is_shown(lab, job, *words):
    result = lab.jobtop("ps", job, "--format", "json")
    assert {process["node"] for process in result.json()["processes"]} == {"n1"}
    assert result.json()["missing_nodes"] == ["n2"]
    assert result.err.count("\n") == 1 and all(word in result.err for word in ("n2", *words))


def test_stopped_daemon_leaves_the_other_node(lab, job):
    assert lab.stop("jobtopd-n2") == 0
    assert_only_n1_is_shown(lab, job, "jobtopd is not running")
    assert "Partial: these figures leave out n2" in lab.jobtop("summary", job).out
    assert lab.json("summary", job)["grade_reason"].endswith("only part of the job was measured.")
    lab.jobtop("summary", job, "--nodes", "n2-ib").assert_refused(1, "jobtopd is not running")

    lab.start_jobtopd("n2")
    lab.await_processes(job, "sleep", 2)
    assert lab.json("summary", job)["gaps"] == ["restarted"]

    lab.stop("jobtopd-n2")
    shutil.rmtree(lab.root / "jobtopd-n2")
    lab.start_jobtopd("n2")
    lab.await_processes(job, "sleep", 2)
    assert lab.json("summary", job)["gaps"] == ["start_unseen"]


def test_silent_daemon_leaves_the_other_node(lab, job):
    with frozen(lab, "jobtopd-n2"):
        assert_only_n1_is_shown(lab, job, "did not answer within 2 s")


def test_many_dead_nodes_are_waited_for_together(lab, job):
    # In turn, they would outlast the patience of the test.
    dead = ",".join(f"10.93.0.{number}" for number in range(100, 200))
    result = lab.jobtop("summary", job, "--nodes", f"n1,{dead}", "--format", "json")
    assert len(result.json()["missing_nodes"]) == 100
    assert result.json()["nodes"][0]["status"] == "measured" and result.err.count("\n") <= 2


def test_stopped_scheduler(lab, job):
    config = lab.root / "impatient.toml"
    config.write_text('[scheduler]\ntimeout = "1s"\n')
    with frozen(lab, "slurmctld"):
        lab.jobtop("ps", job, "--config", config).assert_refused(1, "Slurm did not", "--nodes")
        assert lab.json("summary", job, "--nodes", "n1")["state"] == "running"


def test_without_munged_only_the_socket_works(lab, job):
    lab.stop("munged")
    try:
        lab.jobtop("ps", job).assert_refused(1, "munged is not running")
        lab.jobtop("ps", job, "--nodes", "n1").assert_refused(1, "munged is not running")
        assert lab.json("summary", job, "--socket", SOCKET, on="n1")["state"] == "running"
        own = lab.jobtop("ps", job, on="n1")
        assert "sleep 600" in own.out and "nodes may be missing" in own.err
    finally:
        lab.start_munged()


def test_users_are_not_asked_to_correct_the_sites_configuration(lab):
    def jobs_as(uid):
        script = (
            "mount -t tmpfs none /etc; mkdir /etc/jobtop;"
            "echo '[netwrok]' >/etc/jobtop/jobtop.toml;"
            f"exec setpriv --reuid={uid} jobtop jobs"
        )
        return lab.run(["unshare", "--mount", "sh", "-ec", script], "root")

    jobs_as(65534).assert_refused(2, "netwrok", "tell the cluster's administrators")
    jobs_as(0).assert_refused(2, "netwrok", "the sections are")
