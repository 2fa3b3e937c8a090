"""`jobtop run`, as an ordinary user."""

import json
import os
import pty
import signal
import subprocess

import pytest

from support.programs import MIB, PATIENCE_SECONDS, as_ordinary_user, run, start, wait_for


@pytest.fixture
def jobtop_run(programs, scratch, monkeypatch):
    monkeypatch.setenv("PATH", f"{programs.bin}:/usr/bin:/bin")
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(scratch))
    monkeypatch.chdir(scratch)
    yield [*as_ordinary_user(), programs.jobtop, "run"]
    wait_for(lambda: not list(scratch.glob("*.sock")), "the private daemon to remove its socket")


def measure(jobtop_run, *arguments):
    result = run([*jobtop_run, "--format", "json", *arguments])
    assert result.status == 0, result
    return result.out, json.loads(result.err)


def test_agrees_with_getrusage(jobtop_run):
    out, summary = measure(jobtop_run, "--cpus", 4, "--memory", "1G", "--", "burn", 1, 300)
    own = json.loads(out)
    # The command still has to exit after it has looked.
    assert 0 <= summary["cpu_seconds"] - own["cpu_seconds"] < 0.15
    assert summary["memory_peak_bytes"] == pytest.approx(own["rss_bytes"], rel=0.03)
    assert (summary["cpus"], summary["memory_limit_bytes"]) == (4, 1024 * MIB)
    assert summary["cpu_efficiency"] == pytest.approx(
        summary["cpu_seconds"] / (4 * summary["wall_seconds"]), abs=1e-4
    )
    assert summary["state"] == "completed" and summary["gaps"] == []


def test_counts_a_process_that_detaches(jobtop_run):
    script = "(setsid sh -c 'echo $$ >pid; exec burn 0.7' &) | cat; "
    script += "while kill -0 $(cat pid) 2>/dev/null; do sleep 0.1; done"
    out, summary = measure(jobtop_run, "--", "sh", "-c", script)
    assert 0 <= summary["cpu_seconds"] - json.loads(out)["cpu_seconds"] < 0.3


def test_says_when_processes_are_left_running(jobtop_run, scratch):
    _, summary = measure(jobtop_run, "--", "sh", "-c", "sleep 600 >/dev/null 2>&1 & echo $! >pid")
    os.kill(int((scratch / "pid").read_text()), signal.SIGKILL)
    assert summary["gaps"] == ["left_running"]


def test_counts_io_once_through_nested_shells(jobtop_run):
    inner = "dd if=/dev/zero of=/dev/null bs=1M count=100 status=none; sleep 0.2"
    nested = f"sh -c 'sh -c \"{inner}\"; sleep 0.2'; sleep 0.2"
    _, summary = measure(jobtop_run, "--interval", "50ms", "--", "sh", "-c", nested)
    assert summary["write_bytes"] == 100 * MIB
    assert 100 * MIB <= summary["read_bytes"] < 101 * MIB


def test_passes_on_streams_arguments_and_status(jobtop_run):
    script = 'cat; printf "<%s>" "$@"; echo oops >&2; exit 7'
    result = run(
        [*jobtop_run, "--", "sh", "-c", script, "-", "", "[a,b]", "--", "-h"], input="in\n"
    )
    assert (result.status, result.out) == (7, "in\n<><[a,b]><--><-h>")
    assert result.err.startswith("oops\n") and "failed with exit status 7" in result.err


def test_leaves_descriptors_limits_and_signal_settings_alone(jobtop_run):
    signals = ["grep", "^Sig[BI]", "/proc/self/status"]
    for probe in (["ls", "/proc/self/fd"], ["cat", "/proc/self/limits"], signals):
        ignoring = ["env", "--ignore-signal=HUP,CHLD"]
        assert run([*ignoring, *jobtop_run, "--", *probe]).out == run([*ignoring, *probe]).out


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1])
def test_passes_on_signals(jobtop_run, number):
    job = start(
        ["env", "--default-signal", *jobtop_run, "--", "sh", "-c", "echo up; exec sleep 600"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    assert job.stdout.readline() == "up\n"
    job.send_signal(number)
    _, summary = job.communicate(timeout=PATIENCE_SECONDS)
    assert job.returncode == 128 + number and f"killed by signal {number}" in summary


def test_ctrl_c_gives_a_summary_and_stops_the_calling_shell(jobtop_run):
    terminal, line = pty.openpty()
    command = [*jobtop_run, "--", "sh", "-c", "echo up; exec sleep 600"]
    job = start(
        ["setsid", "--ctty", "env", "--default-signal", *command],
        stdin=line,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    assert job.stdout.readline() == "up\n"
    os.write(terminal, b"\x03")
    _, summary = job.communicate(timeout=PATIENCE_SECONDS)
    os.close(terminal)
    os.close(line)
    assert job.returncode == -signal.SIGINT and "CPU time" in summary


def test_can_be_watched_on_its_socket(jobtop_run, programs, scratch):
    socket = scratch / "run.sock"
    job = start([*jobtop_run, "--socket", socket, "--", "cat"], stdin=subprocess.PIPE)
    ps = [*as_ordinary_user(), programs.jobtop, "ps", "run", "--socket", socket, "--format", "json"]
    wait_for(lambda: '"cat"' in run(ps).out, "the command to be listed")
    assert [process["name"] for process in run(ps).json()["processes"]] == ["cat"]
    job.communicate(timeout=PATIENCE_SECONDS)


def test_summary_file(jobtop_run, scratch):
    result = run([*jobtop_run, "--summary-file", "used.json", "--", "true"])
    assert (result.status, result.err) == (0, "")
    assert json.loads((scratch / "used.json").read_text())["state"] == "completed"

    run([*jobtop_run, "--summary-file", "used.json", "--", "no-such-program"]).assert_refused(127)
    assert json.loads((scratch / "used.json").read_text())["state"] == "completed"
    run([*jobtop_run, "--summary-file", "no/folder", "--", "echo", "ran"]).assert_refused(2)
    full = run([*jobtop_run, "--summary-file", "/dev/full", "--", "true"])
    assert full.status == 0 and "No space left" in full.err and "CPU time" in full.err


def test_commands_that_cannot_start(jobtop_run):
    run([*jobtop_run, "--", "no-such-program"]).assert_refused(127, "no-such-program")
    run([*jobtop_run, "--", "/etc/passwd"]).assert_refused(126, "Permission denied")
    run(jobtop_run).assert_refused(2, "no command")


def test_options_after_the_command_are_the_commands(jobtop_run):
    result = run([*jobtop_run, "--cpus", 3, "echo", "a", "--cpus", "7", "-h", "--", "b"])
    assert result.out == "a --cpus 7 -h -- b\n" and "of 3 CPUs" in result.err
