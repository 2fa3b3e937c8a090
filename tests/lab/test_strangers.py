"""Somebody without a credential loads a node's port, while real callers go on."""

import contextlib
import select
import socket
import subprocess

import pytest

from lab.site import ADDRESSES
from support.programs import IS_SANITIZED, wait_for
from support.real_node import next_line, proc_figure

N1 = ADDRESSES["n1"]


@pytest.fixture(scope="module")
def job(booted_lab):
    job = booted_lab.submit("srun sleep 600", "--nodelist=n1")
    booted_lab.await_processes(job, "sleep", 1)
    return job


@pytest.fixture
def daemon(booted_lab, job):
    """The pid of a new daemon on n1."""
    booted_lab.stop("jobtopd-n1")
    booted_lab.start_jobtopd("n1")
    booted_lab.await_processes(job, "sleep", 1)
    return booted_lab.services["jobtopd-n1"].pid


@contextlib.contextmanager
def stranger(lab, mode, on):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = lab.start(["stranger", mode, N1, 9310], "user2", on, **pipes)
    try:
        assert next_line(process) == "sent"
        yield process
        assert process.poll() is None
    finally:
        process.kill()
        process.communicate()


def lists_processes(lab, job):
    return "sleep 600" in lab.jobtop("ps", job).out


# Each round of these would take gigabytes, or all the connections, if nothing stopped it.
@pytest.mark.parametrize(
    ("mode", "host", "cause", "megabytes"),
    [
        ("silent", "login", "512 connections from that address", 100),
        ("unfinished", "n2", "its memory is needed", 350),
        ("greedy", "login", "sent too much", 350),
        ("endless", "login", "sent too much", 350),
        ("compressed", "login", "", 100),
        ("swollen", "n2", "", 700),
    ],
)
def test_real_callers_are_served(booted_lab, job, daemon, mode, host, cause, megabytes):
    with stranger(booted_lab, mode, host) as process:
        for _ in range(3):
            assert next_line(process) == "sent"
            wait_for(lambda: lists_processes(booted_lab, job), "an answer during the load")
    assert cause in booted_lab.log_of("jobtopd-n1").read_text()
    assert IS_SANITIZED or proc_figure(daemon, "status", "VmHWM") < megabytes * 1000


def test_address_that_opens_calls_without_end_is_cut_off(booted_lab, job, daemon):
    log = booted_lab.log_of("jobtopd-n1")
    with stranger(booted_lab, "streams", "n2"):
        refusal = f"refused a connection from {ADDRESSES['n2']}"
        wait_for(lambda: refusal in log.read_text(), "the refusal in the log")
        wait_for(lambda: lists_processes(booted_lab, job), "an answer during the load")
    assert IS_SANITIZED or proc_figure(daemon, "status", "VmHWM") < 650_000


def test_forged_credentials_stay_within_the_units_limits(booted_lab, job, daemon):
    with stranger(booted_lab, "forged", "n2") as process:
        for _ in range(6):
            assert next_line(process) == "sent"
            assert proc_figure(daemon, "status", "Threads") < 1200
        wait_for(lambda: lists_processes(booted_lab, job), "an answer during the load")
    assert IS_SANITIZED or proc_figure(daemon, "status", "VmHWM") < 900_000


def test_hundreds_of_calls_from_one_host_are_all_answered(booted_lab, job, daemon):
    config = booted_lab.write("patient.toml", '[network]\ntimeout = "60s"\n')
    command = f"jobtop ps {job} --nodes n1 --config {config}"
    listed = booted_lab.check("sh", "-c", f"for i in $(seq 300); do {command} & done; wait")
    assert listed.count("bin/sleep 600") == 300
    assert "refused a" not in booted_lab.log_of("jobtopd-n1").read_text()
    assert proc_figure(daemon, "status", "Threads") < 400


@pytest.mark.usefixtures("daemon")
def test_connection_of_a_live_view_has_keepalive(booted_lab, job):
    view = booted_lab.start(["jobtop", job, "-n", 1000, "--format=json"], stdout=subprocess.PIPE)
    try:
        assert next_line(view)
        sockets = ["ss", "-tno", "state", "established", "sport", "9310"]
        wait_for(lambda: "keepalive" in booted_lab.check(*sockets, on="n1"), "the keepalive timer")
    finally:
        view.kill()
        view.communicate()


def test_only_two_calls_at_once_reach_munged(booted_lab):
    """This munged takes connections and never answers."""
    lab, path = booted_lab, booted_lab.root / "stuck-munge"
    config = lab.write("stuck.toml", f'[auth]\nmunge_socket = "{path}"\n')
    lab.stop("jobtopd-n1")
    lab.start_jobtopd("n1", "--config", config)
    daemon = lab.services["jobtopd-n1"].pid
    accepted = []
    munged = socket.create_server(str(path), family=socket.AF_UNIX, backlog=2000)
    munged.setblocking(False)
    with munged, stranger(lab, "forged", "n2"):
        log = lab.log_of("jobtopd-n1")
        wait_for(lambda: "512 calls wait for munged" in log.read_text(), "the queue to fill")
        assert proc_figure(daemon, "status", "Threads") > 512
        with contextlib.suppress(BlockingIOError):
            while True:
                accepted.append(munged.accept()[0])
        # libmunge gives up on a connection after a while, and makes another.
        hangups = select.poll()
        for connection in accepted:
            hangups.register(connection, select.POLLRDHUP)
        waiting = len(accepted) - len(hangups.poll(0))
    for connection in accepted:
        connection.close()
    assert accepted and waiting <= 2
