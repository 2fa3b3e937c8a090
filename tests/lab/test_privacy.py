"""What crosses the network in clear, also while a site is half upgraded."""

import contextlib
import subprocess

import pytest

from lab import summaries
from lab.capture import captured
from lab.site import ADDRESSES, SOCKET
from lab.summaries import start_archive
from lab.terminal import open_terminal
from support.programs import MIB, wait_for
from support.real_node import next_line

JOBTOP_CONF = """[archive]
address = "login"
checkpoint_interval = "500ms"
[network]
relay_hosts = ["n1"]
"""
N1 = ADDRESSES["n1"] + ":9310"
MARKER = "hunter2-in-a-command-line"


@pytest.fixture(scope="module")
def job(booted_lab):
    # The marker is made on the node, so Slurm's own traffic does not hold it.
    script = f"#!/bin/sh\nsh -c 'sleep 600; :' {MARKER}\n"
    job = booted_lab.submit(f"srun {booted_lab.write('task', script, 0o755)}", "--nodes=2")
    booted_lab.await_processes(job, "sleep", 2)
    return job


@contextlib.contextmanager
def old_front(lab, port, socket, user="root", on="login"):
    """The result is a function that returns the calls so far."""
    log = lab.root / "front.log"
    with log.open("w") as output:
        front = lab.start(["old_front", port, socket], user, on, stdout=output)
    try:
        wait_for(lambda: "listening" in log.read_text(), "the old daemon")
        yield log.read_text
    finally:
        front.kill()
        front.wait()


def site_tool(lab, job, *options, user="user1"):
    return lab.check("site_tool", N1, job, "--seal", "n1", N1, job, *options, user=user)


def test_capture_sees_what_is_sent_in_clear(booted_lab, job):
    with old_front(booted_lab, 9400, SOCKET, on="n1"), captured(booted_lab) as traffic:
        address = ADDRESSES["n1"] + ":9400"
        booted_lab.check("site_tool", address, job, "--seal", "n1", address, job, "--processes")
    assert MARKER.encode() in traffic


@pytest.mark.parametrize("network", ["", 'relay = "n1"'])
def test_no_command_line_crosses_the_network_in_clear(booted_lab, job, network):
    config = booted_lab.write("client.toml", f"[network]\n{network}\n")
    with captured(booted_lab) as traffic, open_terminal(booted_lab, columns=200) as terminal:
        listed = booted_lab.json("ps", job, "--config", config)["processes"]
        assert {each["node"] for each in listed if MARKER in each["command"]} == {"n1", "n2"}
        terminal.enter(f"jobtop {job} --config {config}")
        terminal.await_text(rf"^n\[1-2\] .*{MARKER}")
    assert b"TlsService/GetCertificate" in traffic and MARKER.encode() not in traffic


def test_processes_are_refused_in_clear_and_given_over_tls(booted_lab, job):
    refusal = site_tool(booted_lab, job, "--processes")
    assert refusal.startswith("FAILED_PRECONDITION") and "passwords" in refusal and "TLS" in refusal
    assert MARKER in site_tool(booted_lab, job, "--processes", "--tls", "n1")
    other = site_tool(booted_lab, job, "--processes", "--tls", "n1", user="user2")
    assert other.startswith("PERMISSION_DENIED")


@pytest.mark.parametrize(
    "options",
    [
        ["--tls", "n1", "--seal-certificate", ""],
        ["--tls", "n1", "--seal-certificate", "another"],
        ["--seal-certificate", "another"],
    ],
)
def test_credential_for_another_connection_is_refused(booted_lab, job, options):
    outcome = site_tool(booted_lab, job, "--processes", *options)
    assert outcome.startswith("UNAUTHENTICATED") and "another connection" in outcome


def test_old_node_gives_summaries_and_is_never_asked_for_processes(booted_lab, job):
    with old_front(booted_lab, 9400, SOCKET, on="n1") as calls:
        booted_lab.jobtop("ps", job, "--nodes", "n1:9400").assert_refused(1, "too old", "upgrade")
        assert "GetCertificate" in calls() and "GetParts" not in calls()
        assert booted_lab.json("summary", job, "--nodes", "n1:9400")["job_id"] == job


def test_answer_without_a_proof_is_not_taken_in(booted_lab, job):
    command = ["impostor", 9400, 50 * MIB]
    impostor = booted_lab.start(command, "user2", on="n1", stdout=subprocess.PIPE)
    try:
        assert next_line(impostor) == "listening"
        with captured(booted_lab) as traffic:
            result = booted_lab.jobtop("summary", job, "--nodes", "n1:9400")
    finally:
        impostor.kill()
        impostor.communicate()
    result.assert_refused(1, "could not prove")
    assert bytes(1000) in traffic and len(traffic) < MIB


def run_to_the_archive(lab, name, user):
    """Runs that user's first job, whose record holds `name`, which Slurm does not know."""
    script = lab.write("named", f"#!/bin/sh\n{lab.root}/{name} 2\n", 0o755)
    (lab.root / name).symlink_to("/bin/sleep")
    job = lab.submit(str(script), user=user)

    def is_archived():
        return user in summaries.ask(lab, "acct", "--since=1h", user="root").out

    lab.await_state(job, "COMPLETED")
    wait_for(is_archived, f"job {job} in the archive")


@pytest.fixture
def idle_lab(lab):
    lab.cancel_all()
    yield lab
    if "archive" in lab.services:
        lab.stop("archive")


def test_pushes_are_encrypted(idle_lab):
    start_archive(idle_lab)
    with captured(idle_lab) as traffic:
        run_to_the_archive(idle_lab, "overtls", "user2")
    assert b"overtls" not in traffic and b"ArchiveService/Push" not in traffic


def test_old_archive_gets_the_records_in_clear(idle_lab):
    lab, socket = idle_lab, idle_lab.root / "archive.sock"
    options = ["--listen=none", "--socket", socket, "--state-dir", lab.root / "archive"]
    lab.serve("archive", "login", ["jobtopd", "--archive", *options])
    lab.await_service("archive", socket.exists)
    with old_front(lab, 9311, socket), captured(lab) as traffic:
        run_to_the_archive(lab, "inclear", "support1")
    assert b"inclear" in traffic
    assert "too old for TLS" in lab.log_of("jobtopd-n1").read_text()


def test_user_who_poses_as_an_old_archive_gets_no_record(idle_lab):
    with old_front(idle_lab, 9311, SOCKET, user="user2") as calls:
        idle_lab.stop("jobtopd-n1")
        idle_lab.start_jobtopd("n1")
        wait_for(lambda: calls().count("GetCertificate") >= 4, "several tries")
        assert "Health/Check" in calls() and "Push" not in calls()
