"""Each workload under `jobtop run`, which has no cgroup, and exit records only as root."""

import json
import os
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
from support.programs import MIB, as_ordinary_user, run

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
