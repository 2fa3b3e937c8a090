"""What the daemon leaves unread in a large, quiet job changes no figure and no row on a screen."""

import json
import os
import signal
import subprocess

import pytest

from support.programs import MIB, running, wait_for
from support.real_node import next_line, proc_figure

SLEEPERS = 60


@pytest.fixture
def sleepers(real):
    """The pids of a job's processes, each of which writes four bytes twice a second."""
    real.start("--interval=600ms")
    task = real.job(1, [real.programs.bin / "crowd", "sleepers", SLEEPERS, SLEEPERS])
    assert next_line(task) == "ready"
    members = map(int, (real.cgroups_of(1)[0] / "cgroup.procs").read_text().split())
    return [pid for pid in members if pid != task.pid]


def frames_of(view):
    for _ in range(100):
        yield json.loads(next_line(view))
    pytest.fail("no frame showed what the test waited for")


def watching(real):
    options = ["--format=json", "--limit=3", "--socket", real.socket]
    return running([real.programs.jobtop, 1, *options], subprocess.PIPE)


def test_sleeper_that_gets_busy_comes_on_screen_with_fresh_details(real, sleepers):
    script = f"""
import select, sys
while not select.select([sys.stdin], [], [], 0.3)[0]: pass
held = bytearray(b"x") * {200 * MIB}
while True: pass"""
    task = real.job(1, ["/usr/bin/python3", "-c", script])
    with watching(real) as view:
        frames = frames_of(view)
        for _ in range(8):
            assert len(next(frames)["processes"]) == 3
        print(file=task.stdin, flush=True)
        firsts = (frame["processes"][0] for frame in frames)
        first = next(row for row in firsts if row["cpu_seconds"] > 1)
    assert (first["pid"], first["state"]) == (task.pid, "R")
    assert first["rss_bytes"] > 200 * MIB


def test_writes_and_states_are_right_after_ticks_that_read_little(real, sleepers):
    with watching(real) as view:
        frames = frames_of(view)
        for _ in range(12):
            next(frames)
        for pid in sleepers:
            os.kill(pid, signal.SIGSTOP)

        def states():
            return [row["state"] for row in real.json("ps", 1)["processes"]]

        wait_for(lambda: states().count("T") == SLEEPERS, "every process to show as stopped")
    pids = (real.cgroups_of(1)[0] / "cgroup.procs").read_text().split()
    written = sum(proc_figure(int(pid), "io", "wchar") for pid in pids)
    assert real.json("summary", 1)["write_bytes"] == written


def test_forks_have_their_parents_rank_until_they_run_another_program(real):
    real.start()
    script = """
import os, signal
if os.fork() == 0:
    if os.fork() == 0:
        again = ["python3", "-c", "import signal; print(flush=True); signal.pause()"]
        os.execve("/usr/bin/python3", again, {"PMI_RANK": "7"})
signal.pause()"""
    task = real.job(1, ["env", "PMI_RANK=3", "/usr/bin/python3", "-c", script])
    assert next_line(task) == ""

    def ranks():
        return sorted(str(row.get("rank")) for row in real.json("ps", 1)["processes"])

    wait_for(lambda: ranks() == ["3", "3", "7"], "the ranks")
