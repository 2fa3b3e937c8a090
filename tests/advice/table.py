"""Follows the advice for each workload, and prints the table of docs/accuracy.md."""

import argparse
import math
import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from advice.follow import FIRST_LIMIT_MIB, Bench, Outcome, running_bench
from advice.workloads import WORKLOADS, Workload
from lab.slurm_versions import find_slurm
from support.programs import MIB, built_programs

MOST_SLOWDOWN = 1.25
PEERS_MARGIN = 1.25
LEAST_LIMIT_MIB = 25
SEARCH_RATIO = 1.15


@dataclass(frozen=True)
class Rerun:
    limit_mib: float
    slowdown: float | None  # None if it died. Infinite if it was stopped for being too slow.

    @property
    def works(self) -> bool:
        return self.slowdown is not None and self.slowdown <= MOST_SLOWDOWN

    def __str__(self) -> str:
        if self.works:
            return f"{self.limit_mib:.0f}"
        return f"{self.limit_mib:.0f}, **{'died' if self.slowdown is None else 'slow'}**"


def _explain_missing_advice(first: Outcome) -> None:
    if not any("--mem" in line for line in first.advised_lines):
        print(f"This job got no advice on memory: {first.summary}", file=sys.stderr)


class Trial:
    """The runs of one workload."""

    def __init__(self, bench: Bench, workload: Workload) -> None:
        self.bench = bench
        self.workload = workload
        self.first = bench.first_run(workload)
        _explain_missing_advice(self.first)
        # Every rerun starts with a cold cache, so the run that it is compared with must too.
        self.usual_seconds = self._timed(bench.run(workload) if workload.is_cached else self.first)

    @staticmethod
    def _timed(outcome: Outcome) -> float:
        assert outcome.seconds, outcome.output
        return outcome.seconds

    def rerun(self, lines: Sequence[str], stop_at: float = 2) -> Rerun:
        """A slow run may be the machine's doing, so it is tried again beside a new first run."""
        rerun = self._once(lines, stop_at, self.usual_seconds)
        if rerun.slowdown is not None and MOST_SLOWDOWN < rerun.slowdown < math.inf:
            return self._once(lines, stop_at, self._timed(self.bench.run(self.workload)))
        return rerun

    def _once(self, lines: Sequence[str], stop_at: float, usual_seconds: float) -> Rerun:
        outcome = self.bench.run(self.workload, lines, most_seconds=stop_at * usual_seconds)
        if outcome.seconds:
            return Rerun(outcome.limit_mib, outcome.seconds / usual_seconds)
        was_stopped = not outcome.was_killed and outcome.summary.get("exit_code") == 128 + 9
        return Rerun(outcome.limit_mib, math.inf if was_stopped else None)

    def with_limit(self, mib: float, stop_at: float = 2) -> Rerun:
        mib = min(max(mib, LEAST_LIMIT_MIB), FIRST_LIMIT_MIB)
        return self.rerun([f"#SBATCH --mem={math.ceil(mib)}M"], stop_at)

    def smallest_limit_mib(self, advised: Rerun) -> float:
        """The smallest that works together with the other advised lines, to within SEARCH_RATIO."""
        others = [line for line in self.first.advised_lines if "--mem" not in line]
        low, high = 0.0, advised.limit_mib if advised.works else FIRST_LIMIT_MIB
        step = 1.5
        while high > LEAST_LIMIT_MIB and high > SEARCH_RATIO * low:
            mib = math.ceil(math.sqrt(low * high) if low else max(high / step, LEAST_LIMIT_MIB))
            lines = [*others, f"#SBATCH --mem={mib}M"]
            if self._once(lines, MOST_SLOWDOWN, self.usual_seconds).works:
                high, step = mib, step * 1.3
            else:
                low = mib
        return high


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_table(bench: Bench, workloads: Sequence[Workload]) -> bool:
    columns = ["Peak", "Need", "Advice", "Time", "Smallest", "sstat + 25%", "cgroup + 25%"]
    print_row("Workload, with sizes in MiB", *columns)
    print("|---|" + "--:|" * len(columns))
    reruns: dict[str, list[Rerun]] = {"jobtop": [], "sstat": [], "cgroup peak": []}
    smallest = []
    for workload in workloads:
        trial = Trial(bench, workload)
        reruns["jobtop"].append(advised := trial.rerun(trial.first.advised_lines))
        for peer in ("sstat", "cgroup peak"):
            reruns[peer].append(trial.with_limit(PEERS_MARGIN * trial.first.peer_mib(peer)))
        smallest.append(trial.smallest_limit_mib(advised))
        print_row(
            *first_cells(workload, trial.first),
            advised,
            "-" if advised.slowdown is None else f"{advised.slowdown:.2f}",
            f"{smallest[-1]:.0f}",
            reruns["sstat"][-1],
            reruns["cgroup peak"][-1],
        )

    print(f"\n| Of {len(workloads)} workloads | Died | Slow | Median over the smallest limit |")
    print("|---|--:|--:|--:|")
    for name, runs in reruns.items():
        died = sum(each.slowdown is None for each in runs)
        ratio = statistics.median(
            each.limit_mib / least for each, least in zip(runs, smallest, strict=True)
        )
        print_row(name, died, sum(not each.works for each in runs) - died, f"{ratio:.2f}")
    return all(each.works and each.limit_mib < FIRST_LIMIT_MIB for each in reruns["jobtop"])


def first_cells(workload: Workload, first: Outcome) -> list[str]:
    sizes = (first.summary[key] / MIB for key in ("memory_peak_bytes", "memory_need_bytes"))
    return [workload.title, *(f"{size:.0f}" for size in sizes)]


def print_survivals(bench: Bench, workloads: Sequence[Workload]) -> bool:
    """Only follows the advice, for a machine whose times mean little."""
    print_row("Workload, with sizes in MiB", "Peak", "Need", "Advice", "Rerun")
    all_survive = True
    for workload in workloads:
        first = bench.first_run(workload)
        assert first.seconds, first.output
        second = bench.run(workload, first.advised_lines)
        verdict = "survived" if second.seconds else "died"
        if second.limit_mib >= FIRST_LIMIT_MIB:
            verdict = "had no advice to follow"
        print_row(*first_cells(workload, first), f"{second.limit_mib:.0f}", verdict)
        all_survive &= verdict == "survived"
    return all_survive


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/advice", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help="the default is all")
    parser.add_argument("--survival", action="store_true", help="only check that each survives")
    parser.add_argument("--inputs", type=Path, help="a folder in which to keep the input files")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the amount of work")
    options = parser.parse_args()
    if unknown := set(options.names) - {each.name for each in WORKLOADS}:
        parser.error(f"there is no workload {', '.join(sorted(unknown))}")
    workloads = [each for each in WORKLOADS if each.name in options.names or not options.names]
    if reason := find_slurm().why_not:
        sys.exit(reason)
    with (
        built_programs() as programs,
        running_bench(programs, find_slurm(), options.inputs, options.scale) as bench,
    ):
        sys.exit(not (print_survivals if options.survival else print_table)(bench, workloads))


if __name__ == "__main__":
    main()
