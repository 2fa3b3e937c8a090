"""What profiles cost a job and its node. `scripts/benchmark profile [ROW...]` runs it."""

import statistics
import sys
import time
from pathlib import Path

from benchmarks.timing import row
from support.mpi_programs import build_mpi_program
from support.profiled import LAUNCHERS, PERIOD_NANOSECONDS, as_job, run_as_job, view_of
from support.programs import Programs, built_programs
from support.real_node import RealNode, cpu_seconds_of, next_line, real_node

ROUNDS = 11
OLD_SECONDS = 600
OLD_PERIOD_NANOSECONDS = 8 * PERIOD_NANOSECONDS


def loop(folder: Path, seconds: float, period_nanoseconds: int) -> list[object]:
    program = build_mpi_program("allreduce_loop.c", folder)
    launcher = LAUNCHERS["openmpi", "shm"].replace("--bind-to none", "--bind-to hwthread")
    return [*launcher.split(), program, seconds, period_nanoseconds]


def quartiles(values: list[float], unit: str) -> str:
    low, median, high = statistics.quantiles(values)
    return f"{median:.2f}{unit} ({low:.2f} to {high:.2f})"


def young(programs: Programs) -> None:
    speeds: dict[str, list[float]] = {"on": [], "off": []}
    losses: dict[str, list[float]] = {"on": [], "off": []}
    with real_node(programs) as node:
        node.start()
        command = loop(node.root, 3, PERIOD_NANOSECONDS)
        for job in range(1, 2 * ROUNDS + 1):
            switch = "on" if job % 4 < 2 else "off"
            output, _ = run_as_job(node, job, [f"JOBTOP_PROFILE={switch}", *command])
            node.remove_job(job)
            speed, loss = map(float, output.split())
            speeds[switch].append(speed)
            losses[switch].append(1e6 * loss)
    slower = [100 * (off / on - 1) for on, off in zip(speeds["on"], speeds["off"], strict=True)]
    row("One call", f"{1e6 / statistics.median(speeds['off']):.2f} µs")
    row("A young job's loop, by its calls a second", quartiles(slower, "% slower"))
    share = 100 * 1e3 * statistics.median(losses["on"]) / PERIOD_NANOSECONDS
    row("Lost at each sample", f"{quartiles(losses['on'], ' µs')}, or {share:.3f}%")
    row("Lost at those moments without a profile", quartiles(losses["off"], " µs"))


def old(programs: Programs) -> None:
    """A second daemon watches the same job without profiles."""
    with real_node(programs) as node:
        (node.root / "plain").mkdir()
        plain = RealNode(programs, node.root / "plain", node.host)
        plain.configuration = "[daemon]\nprofile = false\n"
        pids = node.start(), plain.start()

        def readings() -> tuple[float, float, float]:
            samples = view_of(node.socket, 1).part.usage.profile_samples
            view_of(plain.socket, 1)
            time.sleep(5)
            extra = cpu_seconds_of(pids[0]) - cpu_seconds_of(pids[1])
            return samples, extra, node.kernels_cpu_seconds(1)

        command = loop(node.root, 90, OLD_PERIOD_NANOSECONDS)
        wait = ["sh", "-c", f'sleep {OLD_SECONDS}; echo; exec "$@"', "sh"]
        task = node.job(1, as_job(1, [*wait, *command]))
        next_line(task)
        time.sleep(5)
        before = readings()
        time.sleep(60)
        samples, extra, cpu = (now - then for now, then in zip(readings(), before, strict=True))
        loss = float(next_line(task).split()[1])
        plain.kill()
    in_job, in_daemon = 100 * loss * 1e9 / OLD_PERIOD_NANOSECONDS, 100 * extra / cpu
    row("Samples of a job ten minutes old", f"{samples / cpu:.1f} for each CPU second")
    row("Its cost", f"{in_job:.4f}% in the job, and {in_daemon:.4f}% in the daemon")


def main() -> None:
    with built_programs() as programs:
        for measure in (young, old):
            if measure.__name__ in (sys.argv[1:] or [measure.__name__]):
                measure(programs)


if __name__ == "__main__":
    main()
