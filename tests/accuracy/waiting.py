"""Prints the table of docs/accuracy.md on waiting. `scripts/accuracy waiting [ROW...]` runs it."""

import functools
import json
import os
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from support.lammps import liquid
from support.profiled import (
    LAUNCHERS,
    run_as_job,
    timed_ranks,
    timed_threads,
    timings_in,
    under_jobtop_run,
)
from support.programs import Words, built_programs
from support.real_node import real_node

SECONDS = 60
WAITING = ("mpi_seconds", "openmp_wait_seconds", "gpu_wait_seconds")
Truth = Callable[[str], float]


def own_timing(output: str) -> float:
    timings = timings_in(output)
    return 100 * sum(each.waiting for each in timings) / sum(each.cpu for each in timings)


def lammps_report(output: str) -> float:
    """With `timer sync`, Sync is the time in barriers. Comm also packs and unpacks the messages."""
    return sum(map(float, re.findall(r"^(?:Comm|Sync) +\|.*\| +([\d.]+)$", output, re.MULTILINE)))


def lammps(folder: Path, name: str, filled: float) -> Words:
    """Only that share of the box has atoms, and each rank has half of the box."""
    cells = 20
    script = liquid(cells).replace("timer timeout 62", f"timer sync timeout {SECONDS}")
    script = script.replace("lattice", "processors 2 1 1\nlattice").replace(
        "create_atoms 1 box",
        f"region filled block 0 {cells * filled} INF INF INF INF\ncreate_atoms 1 region filled",
    )
    (folder / name).write_text(script)
    return [*LAUNCHERS["openmpi", "shm"].split(), "lmp", "-log", "none", "-in", folder / name]


def workloads(folder: Path) -> list[tuple[str, Words, Truth]]:
    def timed(mpi: str, transport: str, work: str, others: int) -> Words:
        return timed_ranks(folder, mpi, transport, SECONDS, work, 10_000, others)

    return [
        ("LAMMPS, balanced", lammps(folder, "even.in", 1), lammps_report),
        ("LAMMPS, with most atoms on one rank", lammps(folder, "uneven.in", 0.6), lammps_report),
        ("Open MPI, shared memory", timed("openmpi", "shm", "own", 1000), own_timing),
        ("Open MPI, TCP, working in libc", timed("openmpi", "tcp", "libc", 5000), own_timing),
        ("MPICH, shared memory, working in libc", timed("mpich", "shm", "libc", 5000), own_timing),
        ("MPICH, TCP", timed("mpich", "tcp", "own", 1000), own_timing),
        ("OpenMP, waiting actively", timed_threads(folder, 2 * SECONDS), own_timing),
    ]


def share(figure: Callable[[str], Any]) -> str:
    total = figure("profiled_cpu_seconds")
    return f"{100 * sum(map(figure, WAITING)) / total:.1f}" if total else "unknown"


def main() -> None:
    print("| Waiting, % of CPU time | Truth | jobtop | `jobtop run` |")
    print("|---|--:|--:|--:|")
    with built_programs() as programs, real_node(programs) as node:  # noqa: SIM117
        with tempfile.TemporaryDirectory() as folder:
            os.chmod(folder, 0o1777)
            node.start()
            summary = Path(folder, "summary")
            for number, (name, command, truth) in enumerate(workloads(Path(folder)), 1):
                if sys.argv[1:] and str(number) not in sys.argv[1:]:
                    continue
                output, part = run_as_job(
                    node, number, under_jobtop_run(programs, command, summary)
                )
                node.remove_job(number)
                of_node = share(functools.partial(getattr, part.usage))
                of_run = share(json.loads(summary.read_text()).get)
                print(f"| {name} | {truth(output):.1f} | {of_node} | {of_run} |", flush=True)


if __name__ == "__main__":
    main()
