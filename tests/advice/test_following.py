"""Jobs survive a rerun with the memory that jobtop advised, and the advice is worth having."""

import pytest

from advice.follow import running_bench
from advice.workloads import WORKLOADS
from lab.summaries import ask, flowing
from support.programs import MIB

# In MiB: the least and the most that the need may be, and the most that may be advised. Then the
# reason that the summary gives.
EXPECTED = {
    "java": (200, 1000, 2048, "room for the heap of Java"),
    "java-clean": (340, 500, 3072, "Java in a clean environment"),
    "pool": (1650, 2300, 3072, "kernel memory"),
    "sqlite-mapped": (290, 400, 500, "kept going back to"),
    "shared-ranks": (890, 1100, 1400, "kernel memory"),
    "threads": (200, 400, 500, "kernel memory"),
    "sockets": (300, 420, 550, "socket buffers"),
    "locked": (400, 450, 600, "locked into memory"),
    "mapped-cached": (390, 450, 600, "kept going back to"),
    "reread": (350, 450, 600, "kept going back to"),
    "reread-cached": (390, 450, 600, "kept going back to"),
    "mapped-once": (0, 80, 100, "The job used"),
    "read-once": (0, 40, 100, "The job used"),
    "given-back": (400, 480, 600, "already given back"),
    "taken-again": (600, 660, 850, "The job used"),
}


@pytest.fixture(scope="module")
def bench(programs, slurm):
    with running_bench(programs, slurm) as running:
        yield running


@pytest.mark.parametrize(
    "workload", [each for each in WORKLOADS if each.is_quick], ids=lambda each: each.name
)
def test_job_survives_the_advised_memory(bench, workload):
    least, most, most_advised, reason = EXPECTED[workload.name]
    first = bench.first_run(workload)
    assert first.seconds, first.output
    assert least <= first.summary["memory_need_bytes"] / MIB <= most
    text = flowing(ask(bench.lab, "summary", first.summary["job_id"], user="root").out)
    assert reason in text

    second = bench.run(workload, first.advised_lines)
    assert second.seconds, second.output
    assert second.limit_mib <= most_advised
    # A job that is short of memory for its files fetches them again and again.
    fetched = [each.summary["storage_read_bytes"] / MIB for each in (first, second)]
    assert fetched[1] < max(fetched[0], 400) + 100
