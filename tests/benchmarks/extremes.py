"""What jobtopd costs a node that is idle, has very many processes or jobs, or only forks."""

import itertools
import os
import signal
import statistics
import subprocess
import time
from collections.abc import Callable
from typing import Any

from benchmarks.timing import (
    INTERVAL,
    NO_BUDGET,
    SECONDS,
    cost_of_samples,
    populate,
    row,
    run_named,
)
from support.programs import Programs, running
from support.real_node import RealNode, cpu_seconds_of, next_line, proc_figure, real_node


def idle(programs: Programs) -> None:
    with real_node(programs) as node:
        pid = node.start()
        time.sleep(INTERVAL)
        before = proc_figure(pid, "io", "write_bytes")
        share = cost_of_samples({"": pid})[""] / INTERVAL
        written = proc_figure(pid, "io", "write_bytes") - before
        row("An idle node", f"{100 * share:.4f}% of one CPU; {written} bytes written")


def scaling(programs: Programs) -> None:
    def cost(jobs: int, processes: int) -> float:
        with real_node(programs) as node:
            node.configuration = NO_BUDGET
            for job in range(1, jobs + 1):
                populate(node, job, "sleepers", processes, processes // 20)
            return cost_of_samples({"": node.start()})[""]

    for work, small, large in (
        ("20,000 processes", (1, 2000), (1, 20_000)),
        ("1,000 jobs", (100, 1), (1000, 1)),
    ):
        less, more = cost(*small), cost(*large)
        row(work, f"{more * 1e3:.1f} ms, {more / less:.1f} times the cost of a tenth as many")


def brief_jobs(programs: Programs) -> None:
    with real_node(programs) as node:
        pid = node.start("--verbose")
        tree = next(tree for tree in node.trees if "cpuacct" in str(tree))
        tree.mkdir(parents=True)
        sizes = []
        for _ in range(5):
            subprocess.run([programs.bin / "crowd", "jobs", "20000", tree], check=True)
            sizes.append(f"{proc_figure(pid, 'status', 'VmRSS') * 1024 / 1e6:.1f}")
        time.sleep(2 * INTERVAL)  # For the last jobs to be recorded.
        seen = node.log.read_text().count(" ended, after")
        row("100,000 brief jobs", f"{', '.join(sizes)} MB after each 20,000; {seen:,} recorded")


def slowdown(seconds: list[float], alone: list[float]) -> str:
    """The median of the rounds, with its 95% interval from their order."""
    ratios = sorted(100 * (slow / fast - 1) for slow, fast in zip(seconds, alone, strict=True))
    rank = max(int(len(ratios) / 2 - 0.98 * len(ratios) ** 0.5) - 1, 0)
    return f"{statistics.median(ratios):.1f}% ({ratios[rank]:.1f} to {ratios[-1 - rank]:.1f})"


def named_children(summary: Any) -> int:
    return sum(each["count"] for each in summary["commands"] if each.get("name") == "crowd")


def forks(programs: Programs) -> None:
    """One long job, timed in slices so brief that the machine's speed cannot drift between them."""
    count = 200
    script = f"while read go; do {programs.bin}/crowd forks {count}; done"
    with real_node(programs) as node:
        pid = node.start()
        task = node.job(1, ["sh", "-c", script])
        slices = 0

        def time_slice() -> float:
            nonlocal slices
            slices += 1
            print(file=task.stdin, flush=True)
            return float(next_line(task).split()[0])

        def alone() -> float:
            """The daemon has paused the records, so once it is stopped nothing of it is left."""
            os.kill(pid, signal.SIGSTOP)
            seconds = time_slice()
            os.kill(pid, signal.SIGCONT)
            return seconds

        def heard() -> float:
            with running([programs.bin / "bare_listener"], subprocess.PIPE) as listener:
                assert next_line(listener) == "ready"
                return alone()

        before = cpu_seconds_of(pid)
        while "exit records are paused" not in node.log.read_text():
            assert slices < 1000, "the daemon takes every exit record"
            time_slice()
        times: dict[Callable[[], float], list[float]] = {alone: [], heard: [], time_slice: []}
        end = time.monotonic() + 3 * SECONDS
        for order in itertools.cycle(itertools.permutations(times)):
            if time.monotonic() > end:
                break
            for way in order:
                times[way].append(way())
        cost = cpu_seconds_of(pid) - before
        summary = node.json("summary", 1)
        total = node.kernels_cpu_seconds(1)
    row(
        "A job that only forks",
        f"{slowdown(times[time_slice], times[alone])} slower, and "
        f"{slowdown(times[heard], times[alone])} under a bare listener, in {len(times[alone])} "
        f"rounds; {1e6 * statistics.median(times[alone]) / count:.0f} µs a child alone; "
        f"{100 * named_children(summary) / (slices * count):.1f}% of the children recorded; the "
        f"daemon took {100 * cost / total:.2f}% of the job's CPU time; CPU time within "
        f"{100 * abs(summary['cpu_seconds'] / total - 1):.2f}%",
    )


def first_forks(programs: Programs) -> None:
    """A job so brief that the pause comes only near its end."""
    count, errors, named, costs = 5000, [], [], []

    def alone(node: RealNode, job: int) -> float:
        task = node.job(job, [programs.bin / "crowd", "forks", count])
        seconds = float(next_line(task).split()[0])
        task.communicate()
        return seconds

    def heard(node: RealNode, job: int) -> float:
        with running([programs.bin / "bare_listener"], subprocess.PIPE) as listener:
            assert next_line(listener) == "ready"
            return alone(node, job)

    def measured(node: RealNode, job: int) -> float:
        pid = node.start()
        before = cpu_seconds_of(pid)
        seconds = alone(node, job)
        costs.append(cpu_seconds_of(pid) - before)
        summary = node.json("summary", job)
        errors.append(abs(summary["cpu_seconds"] / node.kernels_cpu_seconds(job) - 1))
        named.append(named_children(summary) - 1)
        node.kill()
        return seconds

    times: dict[Callable[[RealNode, int], float], list[float]] = {
        alone: [],
        heard: [],
        measured: [],
    }
    orders = itertools.islice(itertools.cycle(itertools.permutations(times)), 2 * SECONDS)
    with real_node(programs) as node:
        for job, way in enumerate(itertools.chain.from_iterable(orders), start=1):
            times[way].append(way(node, job))
            node.remove_job(job)
    row(
        "Its first 5,000 forks",
        f"{slowdown(times[measured], times[alone])} slower, and "
        f"{slowdown(times[heard], times[alone])} under a bare listener; "
        f"{1e6 * statistics.median(times[alone]) / count:.0f} µs a child alone, and "
        f"{1e6 * statistics.median(costs) / count:.1f} µs in the daemon; CPU time within "
        f"{100 * max(errors):.2f}%; at least {min(named):,} of {count:,} children counted",
    )


if __name__ == "__main__":
    run_named(idle, brief_jobs, scaling, forks, first_forks)
