"""Runs a workload, and gathers what each way of measuring says of it."""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from accuracy.sites import IN_VIRTUAL_MACHINE, WITHOUT_EXIT_RECORDS, Site, running_daemon
from accuracy.workloads import Workload
from support.programs import Programs, Words, run, wait_for

FULL = "with exit records"
NO_RECORDS = "without exit records"
OLD_KERNEL = "as on RHEL 8"


@dataclass
class Measured:
    truth: Any
    summaries: dict[str, Any] = field(default_factory=dict)  # By daemon.
    kernel_cpu_seconds: float = 0
    cgroup_peak_bytes: int = 0
    sstat_bytes: float = 0
    sstat_cpu_seconds: float = 0


@contextlib.contextmanager
def watching_daemons(site: Site) -> Iterator[dict[str, Path]]:
    """The sockets of three daemons that watch the same jobs with different evidence."""
    with contextlib.ExitStack() as stack:
        preload = ["env", f"LD_PRELOAD={site.programs.bin}/old_kernel.so"]
        old = stack.enter_context(running_daemon(site, preload))
        blind = stack.enter_context(running_daemon(site, WITHOUT_EXIT_RECORDS))
        full = Path("/run/jobtop/jobtopd.sock")  # The unit's.
        if not IN_VIRTUAL_MACHINE:
            full = stack.enter_context(running_daemon(site)).socket
        yield {FULL: full, NO_RECORDS: blind.socket, OLD_KERNEL: old.socket}
        for hidden in ("ac_tgid", "the peak", "pidfds"):
            assert f"hid {hidden}" in old.log.read_text()


def summary_at(programs: Programs, socket: Path, job: str) -> Any:
    return run([programs.jobtop, "summary", job, "--socket", socket, "--format", "json"]).json()


def ended_summary(programs: Programs, socket: Path, job: str) -> Any:
    def has_ended() -> bool:
        # A daemon with exit records also says how the job ended.
        return summary_at(programs, socket, job)["state"] not in ("running", "completing")

    wait_for(has_ended, "jobtopd to see the end")
    return summary_at(programs, socket, job)


def _ask_peers(site: Site, job: str, measured: Measured) -> None:
    measured.cgroup_peak_bytes = int(site.peak_file(job).read_text())
    fields = site.slurm("sstat", "-nP", "--noconvert", "-o", "MaxRSS,AveCPU", "-j", f"{job}.batch")
    size, time = fields.split("|")
    measured.sstat_bytes = float(size.rstrip("K") or 0) * (1024 if size.endswith("K") else 1)
    for unit in time.split(":"):
        measured.sstat_cpu_seconds = 60 * measured.sstat_cpu_seconds + float(unit)


def under_slurm(
    site: Site, sockets: dict[str, Path], workload: Workload, *, with_peers: bool = False
) -> Measured:
    """The peers can only be asked while the job is there, so with them it waits at its end."""
    gate = site.work / "gate"
    before = site.kernel_cpu_seconds()
    with workload.command() as command:
        script = "exec " + " ".join(command)
        if with_peers:
            os.mkfifo(gate)
            script = f"{' '.join(command)}; read _ <{gate}"
        job = site.submit(script, f"--mem={workload.limit_mib}")
        found = wait_for(lambda: re.search(r"\{.*\}", site.output_of(job)), "the workload")
        measured = Measured(json.loads(found[0]))
        if with_peers:
            _ask_peers(site, job, measured)
            gate.write_text("\n")
            gate.unlink()
        site.await_end(job)
    for name, socket in sockets.items():
        measured.summaries[name] = ended_summary(site.programs, socket, job)
    measured.kernel_cpu_seconds = site.kernel_cpu_seconds() - before
    return measured


def under_jobtop_run(programs: Programs, prefix: Words, workload: Workload) -> tuple[Any, Any]:
    """The truth and the summary."""
    with workload.command() as (program, *arguments):
        command = [programs.jobtop, "run", "--format", "json", "--", programs.bin / program]
        result = run([*prefix, *command, *arguments])
    assert result.status == 0, result
    return json.loads(result.out), json.loads(result.err)
