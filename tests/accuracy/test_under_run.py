"""Each workload under `jobtop run`, which has no cgroup, and exit records only as root."""

import json
import os
import subprocess
import tempfile

import pytest

from accuracy.checks import (
    assert_cpu_is_right,
    assert_peak_is_right,
    assert_range_holds,
    command_row,
)
from accuracy.measure import under_jobtop_run
from accuracy.workloads import CPU, MEMORY, NESTED_IO, WITH_LIMITS, Workload
from support.programs import MIB, as_ordinary_user, as_user, run, start

# Without a memory cgroup, what other tests add to tmpfs would widen the range of the peak.
pytestmark = pytest.mark.alone
needs_root = pytest.mark.skipif(os.getuid() != 0, reason="only root gets exit records")
AS_USER_AND_ROOT = pytest.mark.parametrize(
    "prefix",
    [pytest.param(as_ordinary_user(), id="user"), pytest.param([], id="root", marks=needs_root)],
)

# Whether these peaks are seen depends on when the samples fall, and an unmapped file never is.
ONLY_BOUNDED = ("shared", "shared-by-24", "tmpfs", "together", "together-then-cache")


@AS_USER_AND_ROOT
@pytest.mark.parametrize(
    "workload",
    [each for each in MEMORY if each.name not in WITH_LIMITS],
    ids=lambda each: each.name,
)
def test_memory_peak(programs, prefix, workload):
    truth, summary = under_jobtop_run(programs, prefix, workload)
    check = assert_range_holds if workload.name in ONLY_BOUNDED else assert_peak_is_right
    check(summary, truth)
    assert summary["memory_peak_upper_bytes"] < 2 * truth["memory_bytes"] + 64 * MIB


@AS_USER_AND_ROOT
@pytest.mark.parametrize("workload", CPU, ids=lambda workload: workload.name)
def test_cpu_time(programs, prefix, workload):
    truth, summary = under_jobtop_run(programs, prefix, workload)
    has_records = summary["sources"]["commands"] == "exits"
    assert has_records == (os.getuid() == 0 and not prefix)
    if workload.name == "unwaited" and not has_records:
        assert summary["cpu_seconds"] <= truth["cpu_seconds"] + 0.05
        assert summary["sources"]["cpu"] == "wait"
    else:
        assert_cpu_is_right(summary, truth["cpu_seconds"])
    if workload.name == "children":
        assert max(point["cpus_busy_peak"] for point in summary["timeline"]) < 2.5
        assert (command_row(summary, "child")["count"] == 1000) == has_records


@AS_USER_AND_ROOT
def test_io_counts_once(programs, prefix):
    truth, summary = under_jobtop_run(programs, prefix, NESTED_IO)
    assert 0 <= summary["write_bytes"] - truth["write_bytes"] < 1024


@AS_USER_AND_ROOT
def test_reaped_children_cause_no_spike(programs, prefix):
    truth, summary = under_jobtop_run(programs, prefix, Workload("one-by-one", ""))
    assert_cpu_is_right(summary, truth["cpu_seconds"])
    assert max(point["cpus_busy_peak"] for point in summary["timeline"]) < 1.2


def test_tmpfs_that_was_only_allocated_is_in_the_range(programs):
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        command = [programs.jobtop, "run", "--format", "json", "fallocate", "-l", "300M", file.name]
        summary = json.loads(run(command).err)
    assert_range_holds(summary, {"memory_bytes": 300 * MIB})


def summary_of_script(programs, script):
    command = [*as_ordinary_user(), programs.jobtop, "run", "--format", "json", "sh", "-c", script]
    return json.loads(run(command).err)


def test_writes_that_go_nowhere_are_no_memory(programs):
    summary = summary_of_script(programs, "yes | head -c 2G >/dev/null; timeout 1 yes >/dev/null")
    assert summary["write_bytes"] > 2000 * MIB
    assert summary["memory_peak_upper_bytes"] < 20 * MIB


def test_children_that_run_in_turn_are_not_added_up(programs):
    child = "dd if=/dev/zero of=/dev/null bs=10M count=1 status=none"
    summary = summary_of_script(programs, f"for i in $(seq 600); do {child}; done")
    assert 10 * MIB <= summary["memory_peak_upper_bytes"] < 50 * MIB
    assert summary["memory_need_bytes"] < 60 * MIB


@pytest.mark.skipif(os.getuid() != 0, reason="it needs two users")
def test_tmpfs_file_of_another_user_is_not_the_jobs(programs):
    command = [*as_user(65534), programs.jobtop, "run", "--format", "json", "cat"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with start(command, **pipes) as job, tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        print("hello", file=job.stdin, flush=True)
        assert job.stdout.readline() == "hello\n"
        file.write(bytes(300 * MIB))
        file.flush()
        summary = json.loads(job.communicate()[1])
    assert summary["memory_peak_upper_bytes"] < 20 * MIB
