"""Times `jobtop stack` on 128 ranks of one node, against eu-stack on the same ranks."""

import os
import shutil
import statistics
import time
from pathlib import Path

from support.mpi_programs import build_mpi_program
from support.programs import built_programs, run
from support.real_node import RealNode, next_line, real_node

RANKS = 128


def ranks_found(node: RealNode, job: int) -> int:
    groups = node.json("stack", job)["groups"]
    return sum(
        group["count"]
        for group in groups
        if group.get("ranks") and "main" in [frame.get("function") for frame in group["frames"]]
    )


def measure(node: RealNode, job: int, program: Path, spinning: int) -> None:
    launcher = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
    task = node.job(job, [*launcher, "-n", RANKS, program, spinning])
    assert next_line(task) == "ready"
    pids = [row["pid"] for row in node.json("ps", job)["processes"] if "rank" in row]
    times, counts = [], []
    for _ in range(5):
        time.sleep(3)  # The node shares one taking among calls that come close together.
        began = time.monotonic()
        counts.append(ranks_found(node, job))
        times.append(time.monotonic() - began)
    # A thread that gets no CPU within a second has no stack.
    assert min(counts) == RANKS or spinning > len(os.sched_getaffinity(0)), counts
    began = time.monotonic()
    for pid in pids:
        run(["eu-stack", "--source", "--inlines", "--pid", pid])
    peer = time.monotonic() - began
    ours = statistics.median(times)
    print(
        f"{RANKS} ranks, {spinning} of them spinning: {ours:.2f} s "
        f"({min(times):.2f} to {max(times):.2f}), with {min(counts)} to {max(counts)} stacks;"
        f" eu-stack {peer:.1f} s, {peer / ours:.1f} times that"
    )
    task.terminate()
    task.wait()


def main() -> None:
    assert shutil.which("eu-stack"), "eu-stack is not installed; run scripts/setup"
    with built_programs() as programs, real_node(programs) as node:
        node.start()
        program = build_mpi_program("some_spin.c", programs.bin)
        for job, spinning in enumerate((2, RANKS), start=1):
            measure(node, job, program, spinning)


if __name__ == "__main__":
    main()
