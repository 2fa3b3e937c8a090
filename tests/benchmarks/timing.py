"""What the benchmarks share: their length, their loads, and how they time a daemon."""

import os
import sys
import time
from collections.abc import Callable

from support.programs import Programs, built_programs, run
from support.real_node import RealNode, cpu_seconds_of, next_line

INTERVAL = 2
SECONDS = int(os.environ.get("JOBTOP_BENCH_SECONDS", 60))
# Over its budget the daemon skips samples, which would flatter it.
NO_BUDGET = "[daemon]\ncpu_budget_percent = 0"


def row(work: str, result: str) -> None:
    print(f"| {work} | {result} |", flush=True)


def cost_of_samples(pids: dict[str, int], scraped: str | None = None) -> dict[str, float]:
    """The CPU seconds of each for one interval, after a few in which it settles."""

    def pass_intervals(count: int) -> dict[str, float]:
        for _ in range(count):
            time.sleep(INTERVAL - (time.time() + INTERVAL / 2) % INTERVAL)
            if scraped:
                assert run(["curl", "-sf", "--noproxy", "*", scraped]).status == 0
        return {name: cpu_seconds_of(pid) for name, pid in pids.items()}

    time.sleep(1)
    before = pass_intervals(SECONDS // INTERVAL // 3 + 1)
    after = pass_intervals(SECONDS // INTERVAL)
    return {name: (after[name] - before[name]) / (SECONDS // INTERVAL) for name in pids}


def share_of_cpu(pid: int, work: Callable[[], None]) -> float:
    """How much of one CPU a process uses while `work` runs."""
    began, before = time.monotonic(), cpu_seconds_of(pid)
    work()
    return (cpu_seconds_of(pid) - before) / (time.monotonic() - began)


def populate(node: RealNode, job: int, *load: object) -> None:
    assert next_line(node.job(job, [node.programs.bin / "crowd", *load])) == "ready"


def run_named(*benchmarks: Callable[[Programs], None]) -> None:
    """Runs the benchmarks that the command line names, or all of them if it names none."""
    by_name = {benchmark.__name__: benchmark for benchmark in benchmarks}
    if unknown := set(sys.argv[1:]) - set(by_name):
        sys.exit(f"There is no row {min(unknown)}. The rows are {', '.join(by_name)}.")
    with built_programs() as built:
        for name in sys.argv[1:] or by_name:
            by_name[name](built)
