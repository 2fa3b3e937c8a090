"""What a daemon skips while nothing happens costs it no job and no process."""

import os
import signal

import pytest

from lab.cgroups import IS_V2
from support.programs import as_user, run, wait_for
from support.real_node import next_line


def await_ticks(real):
    def ticks():
        (period,) = real.json("perflog", "--show")["periods"]
        return sum(each["count"] for each in period["operations"] if each["function"] == "Tick")

    before = ticks()
    wait_for(lambda: ticks() >= before + 3, "three ticks")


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
