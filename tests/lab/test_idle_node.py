"""What a daemon skips while nothing happens costs it no job and no process."""

import os
import signal
import subprocess
from collections import Counter

import pytest

from lab.cgroups import IS_V2
from support.programs import as_user, run, start, wait_for
from support.real_node import next_line


def operations(real):
    (period,) = real.json("perflog", "--show")["periods"]
    counts = Counter()
    for each in period["operations"]:
        counts[each["function"]] += each["count"]
    return counts


def await_ticks(real, count=3):
    """Returns how often the daemon did each of its operations meanwhile."""
    before = operations(real)
    return wait_for(
        lambda: (since := operations(real) - before)["Tick"] >= count and since, f"{count} ticks"
    )


# With the forks of other tests, these could add up to a storm.
@pytest.mark.alone
def test_brief_job_is_measured(real):
    real.start("--interval=200ms")
    await_ticks(real)
    real.job(1, [real.programs.bin / "crowd", "forks", 1000]).wait()
    summary = real.json("summary", 1)
    assert summary["cpu_seconds"] == pytest.approx(real.kernels_cpu_seconds(1), abs=0.01)
    assert summary["commands"][0]["count"] == 1001


def test_process_born_outside_the_jobs_is_found(real):
    if not IS_V2:  # On v2, no folder names the owner.
        real.trees = [tree.with_name("uid_1500") for tree in real.trees]
    # The task starts as root, and must be its owner's before the daemon sees it.
    assert next_line(real.job(1, [*as_user(1500), "sh", "-c", "echo ready; exec cat"])) == "ready"
    real.start("--interval=200ms")
    await_ticks(real)
    assert run([*as_user(1500), real.programs.bin / "burn", 1]).status == 0
    assert real.json("summary", 1)["untracked_commands"][0]["name"] == "burn"


# The daemon would also follow the users' processes of other tests.
@pytest.mark.alone
def test_resting_process_outside_jobs_is_read_only_at_ticks(real):
    def is_read_only_at_ticks():
        since = await_ticks(real, 10)
        return 0 < since["ReadClocks"] <= since["Tick"] + 1

    real.start("--interval=200ms")
    with start([*as_user(1500), "cat"], stdin=subprocess.PIPE):
        wait_for(is_read_only_at_ticks, "the polls of memory to end")


def test_step_between_two_samples_is_recorded(real):
    daemon = real.start("--interval=200ms")
    real.job(1, ["cat"])
    await_ticks(real)
    os.kill(daemon, signal.SIGSTOP)
    for tree in real.trees:
        (tree / "job_1/step_batch").mkdir()
        (tree / "job_1/step_batch").rmdir()
    os.kill(daemon, signal.SIGCONT)
    await_ticks(real)
    assert [step["name"] for step in real.json("summary", 1)["steps"]] == ["0", "batch"]
