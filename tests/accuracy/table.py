"""Prints the tables of docs/accuracy.md. scripts/accuracy runs it."""

import contextlib
import sys
from typing import Any

from accuracy.measure import (
    FULL,
    NO_RECORDS,
    OLD_KERNEL,
    under_jobtop_run,
    under_slurm,
    watching_daemons,
)
from accuracy.sites import IN_VIRTUAL_MACHINE, Site, lab_site, this_machine
from accuracy.workloads import CPU, MEMORY, NESTED_IO, WITH_LIMITS
from lab.slurm_versions import find_slurm
from support.programs import MIB, Programs, as_ordinary_user, built_programs

# The version that docs/accuracy.md names.
SLURM = "22.05"


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_heading(subject: str, *peers: str) -> None:
    titles = [subject, "Truth", "jobtop", *peers, "No exit records", "RHEL 8", "`jobtop run`"]
    print_row(*titles)
    print("|---|" + "--:|" * (len(titles) - 1))


def mebibytes(size: float) -> str:
    return f"{size / MIB:.{0 if size >= 10 * MIB else 1}f}"


def peak(summary: Any) -> str:
    """A range wherever `jobtop summary` shows one."""
    least, most = summary["memory_peak_bytes"], summary["memory_peak_upper_bytes"]
    in_doubt = most - least > max(least / 20, 16 * MIB)
    return mebibytes(least) + (f"–{mebibytes(most)}" if in_doubt else "")


def running_site(programs: Programs) -> contextlib.AbstractContextManager[Site]:
    if IN_VIRTUAL_MACHINE:
        return contextlib.nullcontext(this_machine(programs))
    if reason := find_slurm(SLURM).why_not:
        sys.exit(reason)
    return lab_site(programs, find_slurm(SLURM))


def main() -> None:
    with built_programs() as programs, running_site(programs) as site:  # noqa: SIM117
        with watching_daemons(site) as sockets:
            print_heading("Memory peak, MiB", "sstat", "cgroup's peak")
            for workload in MEMORY:
                job = under_slurm(site, sockets, workload, with_peers=True)
                alone = "-"  # It sets no limit.
                if workload.name not in WITH_LIMITS:
                    alone = peak(under_jobtop_run(programs, as_ordinary_user(), workload)[1])
                print_row(
                    workload.title,
                    mebibytes(job.truth["memory_bytes"]),
                    peak(job.summaries[FULL]),
                    mebibytes(job.sstat_bytes),
                    mebibytes(job.cgroup_peak_bytes),
                    *(peak(job.summaries[name]) for name in (NO_RECORDS, OLD_KERNEL)),
                    alone,
                )

            print()
            print_heading("CPU time, s", "sstat", "cgroup's total")
            for workload in CPU:
                job = under_slurm(site, sockets, workload, with_peers=True)
                _, run = under_jobtop_run(programs, as_ordinary_user(), workload)
                full, *others = (job.summaries[name] for name in (FULL, NO_RECORDS, OLD_KERNEL))
                seconds = [job.truth["cpu_seconds"], full["cpu_seconds"], job.sstat_cpu_seconds]
                seconds += [job.kernel_cpu_seconds, *(s["cpu_seconds"] for s in (*others, run))]
                print_row(workload.title, *(f"{figure:.2f}" for figure in seconds))

            print()
            print_heading("Written, MiB")
            job = under_slurm(site, sockets, NESTED_IO)
            _, run = under_jobtop_run(programs, as_ordinary_user(), NESTED_IO)
            figures = [job.truth, *job.summaries.values(), run]
            print_row(NESTED_IO.title, *(mebibytes(each["write_bytes"]) for each in figures))


if __name__ == "__main__":
    main()
