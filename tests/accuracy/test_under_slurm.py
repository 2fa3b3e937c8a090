"""Each workload as a real job, watched by three daemons with different evidence."""

import pytest

from accuracy.checks import (
    assert_cpu_is_right,
    assert_peak_is_right,
    command_row,
    memory_tolerance,
)
from accuracy.measure import FULL, NO_RECORDS, OLD_KERNEL, under_slurm, watching_daemons
from accuracy.workloads import CPU, MEMORY, NESTED_IO
from support.programs import MIB

# Three daemons must each catch the top of a brief spike, for which they need the CPUs.
pytestmark = pytest.mark.alone

CHILDREN = {"children": 1000, "orphans": 8, "unwaited": 20}


@pytest.fixture(scope="module")
def sockets(site):
    with watching_daemons(site) as watching:
        yield watching


@pytest.mark.parametrize("workload", MEMORY, ids=lambda workload: workload.name)
def test_memory_peak(site, sockets, workload):
    job = under_slurm(site, sockets, workload)
    for summary in job.summaries.values():
        assert_peak_is_right(summary, job.truth)
        assert summary["oom_kills"] == (workload.name == "killed")
    full, size = job.summaries[FULL], job.truth["memory_bytes"]
    # While a file fills the cache, each fault that maps 16 of its pages could be a page of memory.
    doubt = 600 * MIB / 16 if workload.name.startswith("mapped") else 0
    assert full["memory_peak_upper_bytes"] <= size + doubt + memory_tolerance(size)
    assert (
        max(row.get("memory_peak_bytes", 0) for row in full["commands"])
        <= full["memory_peak_bytes"]
    )
    if workload.name == "tmpfs":
        assert full["tmpfs_peak_bytes"] == pytest.approx(300 * MIB, rel=0.05)
    if workload.name == "in-turn":
        assert command_row(full, "child")["memory_peak_bytes"] == pytest.approx(size, rel=0.05)


@pytest.mark.parametrize("workload", CPU, ids=lambda workload: workload.name)
def test_cpu_time_and_where_it_went(site, sockets, workload):
    job = under_slurm(site, sockets, workload)
    for summary in job.summaries.values():
        assert_cpu_is_right(summary, job.kernel_cpu_seconds)
        assert summary["complete"] and summary["gaps"] == []
    assert job.summaries[NO_RECORDS]["sources"]["commands"] == "proc"
    for summary in (job.summaries[FULL], job.summaries[OLD_KERNEL]):
        assert summary["sources"]["commands"] == "exits"
        rows = [command_row(summary, "workload")]
        assert rows[0]["count"] == 1
        if workload.name in CHILDREN:
            rows.append(command_row(summary, "child"))
            assert rows[1]["count"] == CHILDREN[workload.name]
        named = sum(row["cpu_seconds"] for row in rows)
        assert named == pytest.approx(job.truth["cpu_seconds"], rel=0.15)


def test_io_counts_once(site, sockets):
    job = under_slurm(site, sockets, NESTED_IO)
    written = job.truth["write_bytes"]
    for name, summary in job.summaries.items():
        assert summary["write_bytes"] <= written + MIB
        if name != NO_RECORDS:
            assert summary["write_bytes"] >= written
            assert summary["storage_write_bytes"] == pytest.approx(written, rel=0.05)
