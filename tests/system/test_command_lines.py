"""Options, configuration files, and the daemon's start and stop."""

import os
import signal
import socket

import pytest

from support.programs import PATIENCE_SECONDS, run, wait_for


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        (["--frobnicate"], "--frobnicate"),
        (["ps"], "JOBID"),
        (["ps", "1", "2"], "2"),
        (["ps", "1", "--format", "xml"], "json, text"),
        (["ps", "1", "--sort", "size"], "--sort"),
        (["ps", "1", "--nodes", "n[1-"], "--nodes"),
        (["ps", "1", "--nodes", "n[1-999999999]"], "--nodes"),
        (["ps", "1", "--nodes", "n1", "--socket", "s"], "cannot be used together"),
        (["1", "-n", "0"], "-n"),
        (["1", "-d", "soon"], "-d"),
        (["sumary", "1"], "sumary"),
        (["ps", "1", "--limt", "3"], "'--limt'"),
        (["run", "--cpu", "1", "--", "true"], "'--cpu'"),
        (["\x1b[2J\n"], "\\x1b[2J\\n"),
        (["jobs", "--user", "no such user"], "no such user"),
        (["run", "--cpus", "-1", "--", "true"], "--cpus"),
        (["run", "--memory", "4", "--", "true"], "--memory"),
        (["ps", "1", "--sort"], "--sort needs a value"),
        (["ps", "1", "--sort", "pid", "--sort", "cpu"], "only once"),
        (["--tree", "summary", "1"], "'--tree' is not an option of 'jobtop summary'"),
        (["-n", "2", "jobs"], "'-n' is not an option of 'jobtop jobs'"),
        (["1", "summary"], "'summary' is not expected"),
    ],
)
def test_bad_usage_of_the_client(programs, arguments, word):
    run([programs.jobtop, *arguments]).assert_refused(2, word)


def test_options_may_stand_before_the_command(node):
    node.job(7, os.getuid())
    node.start()
    assert node.jobtop("--format", "json", "summary", 7).json()["job_id"] == "7"
    # Here "jobs" is the value of an option, and not the command.
    assert node.json("--filter", "jobs", "ps", 7)["processes"] == []


def test_options_that_the_released_manual_gave_are_accepted(node, scratch):
    node.job(7, os.getuid())
    node.start()
    config = node.configure("")
    assert node.json("summary", 7, "--verbose", "--user", "root", "--strict")["job_id"] == "7"
    assert node.json(7, "-n", 1, "--all")["jobs"][0]["job_id"] == "7"

    (scratch / "stats").write_text("job_stats:\n")
    assert node.json("lustre", scratch / "stats", *config)["jobs"] == []
    (scratch / "sacct").write_text("JobID|State|Elapsed\n5|COMPLETED|00:01:00\n")
    report = run([node.programs.jobtop, "acct", scratch / "sacct", "--nodes=n1", "--format=json"])
    assert report.json()["total"]["jobs"] == 1
    assert "--nodes has no effect" in report.err


@pytest.mark.parametrize(
    "arguments", [["--interval", "0"], ["--listen", "host:99999"], ["--node-name", "a b"], ["x"]]
)
def test_bad_usage_of_the_daemon(programs, arguments):
    run([programs.jobtopd, "--state-dir=none", *arguments]).assert_refused(2, arguments[0])


@pytest.mark.parametrize("program", ["jobtop", "jobtopd"])
def test_help_version_and_bad_configuration(programs, scratch, program):
    path = programs.bin / program
    assert "--config" in run([path, "--help"]).out
    assert run([path, "--version"]).out.startswith(f"{program} 0.")
    config = scratch / "jobtop.toml"
    run([path, "--config", config]).assert_refused(2, str(config), "No such file")
    config.write_text("[network]\nprot = 1\n")
    run([path, "--config", config]).assert_refused(2, "line 2", "prot", "port")


def test_unknown_job_and_stopped_daemon_differ(node):
    node.start()
    node.jobtop("summary", 5).assert_refused(3, "no record of job 5")
    node.stop()
    assert not node.socket.exists()
    node.jobtop("summary", 5).assert_refused(1, "jobtopd is not running", str(node.socket))


def run_daemon(programs, path, listen="none"):
    """Runs a daemon that should refuse to start. It must not open the host's own store."""
    return run([programs.jobtopd, "--socket", path, "--listen", listen, "--state-dir=none"])


def test_socket_of_a_live_daemon_is_kept_and_a_dead_ones_replaced(node, programs):
    node.start()
    second = run_daemon(programs, node.socket)
    second.assert_refused(1, "another jobtopd")
    node.daemon.send_signal(signal.SIGKILL)
    node.daemon.wait(PATIENCE_SECONDS)
    node.start()
    assert node.json("jobs")["jobs"] == []


def test_daemon_replaces_no_file_and_names_a_wrong_address(programs, scratch):
    (scratch / "notes").write_text("mine")
    run_daemon(programs, scratch / "notes").assert_refused(1, "not a socket")
    assert (scratch / "notes").read_text() == "mine"
    # This address is reserved for documentation, so no host has it.
    result = run_daemon(programs, scratch / "s", listen="192.0.2.1")
    result.assert_refused(1, "cannot listen on 192.0.2.1", "--listen")
    assert not (scratch / "s").exists()


def test_daemon_stops_with_silent_callers_connected(node):
    node.start()
    with socket.socket(socket.AF_UNIX) as silent:
        silent.connect(str(node.socket))
        assert node.json("jobs")["jobs"] == []
        node.stop()


def test_unknown_support_group_is_logged(node, scratch):
    (scratch / "jobtop.toml").write_text('[auth]\nsupport_groups = ["no such group"]\n')
    node.start("--config", scratch / "jobtop.toml")
    wait_for(lambda: "no group 'no such group'" in node.log.read_text(), "the warning")
