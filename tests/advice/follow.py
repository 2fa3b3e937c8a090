"""Runs a workload as a lab job, with or without the lines that jobtop advised."""

import contextlib
import os
import re
import shlex
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from advice import inputs
from advice.workloads import Workload
from lab.cgroups import IS_V2
from lab.cluster import Lab, Setup, running_lab
from lab.slurm_conf import two_nodes
from lab.slurm_versions import Slurm
from lab.summaries import summary_of
from support.programs import MIB, PATIENCE_SECONDS, Programs, wait_for

FIRST_LIMIT_MIB = 8000

# Short jobs get advice here. Slurm samples once a second, so that sstat has a fair chance.
SLURM_CONF = "JobAcctGatherFrequency=task=1"
JOBTOP_CONF = '[advice]\nmin_wall_seconds = 1\n[scheduler]\nquery_interval = "500ms"\n'

CGROUP_PEAK = (
    "/sys/fs/cgroup$(sed -n 's,^0::\\(.*step_batch\\).*,\\1,p' /proc/self/cgroup)/memory.peak"
    if IS_V2
    else "/sys/fs/cgroup/memory$(sed -n 's,.*:memory:\\(.*step_batch\\).*,\\1,p' /proc/self/cgroup)"
    "/memory.max_usage_in_bytes"
)

PEERS = f"""echo "cgroup peak $(cat {CGROUP_PEAK})"
echo "sstat $(sstat --jobs=$SLURM_JOB_ID.batch --noheader --parsable2 --noconvert --format=MaxRSS)"
"""


@dataclass(frozen=True)
class Outcome:
    summary: Any
    output: str

    @property
    def seconds(self) -> float | None:
        """How long the work took. None if it was not finished."""
        found = re.search(r"^finished from (\S+) to (\S+)$", self.output, re.MULTILINE)
        return float(found[2]) - float(found[1]) if found and not self.was_killed else None

    @property
    def was_killed(self) -> bool:
        return bool(self.summary.get("oom_kills")) or self.summary["state"] == "out_of_memory"

    @property
    def advised_lines(self) -> list[str]:
        return [line for each in self.summary["advice"] for line in each.get("directives", [])]

    @property
    def limit_mib(self) -> float:
        return float(self.summary["memory_limit_bytes"] / MIB)

    def peer_mib(self, name: str) -> float:
        found = re.search(rf"^{name} (\d*)(K?)$", self.output, re.MULTILINE)
        assert found, self.output
        return int(found[1] or 0) * (1024 if found[2] else 1) / MIB


@dataclass(frozen=True)
class Bench:
    lab: Lab
    inputs: Path
    scale: float = 1  # Of the amount of work. It leaves the need for memory as it is.

    def first_run(self, workload: Workload) -> Outcome:
        """A run with far too much memory, at whose end the peers are asked."""
        return self.run(workload, is_cached=workload.is_cached, ending=PEERS)

    def run(
        self,
        workload: Workload,
        lines: Sequence[str] = (),
        *,
        most_seconds: float = PATIENCE_SECONDS,
        is_cached: bool = False,
        ending: str = "",
    ) -> Outcome:
        """`lines` are pasted after the script's own directives, and so replace them."""
        folder = inputs.made(self.inputs, workload.inputs) if workload.inputs else Path("/")
        if workload.inputs:
            inputs.evict(folder)
        if is_cached:
            inputs.preload(folder)
        with tempfile.TemporaryDirectory(prefix="jobtop-test-", dir="/var/tmp") as out:
            os.chmod(out, 0o1777)
            work = max(1, round(workload.work * self.scale))
            script = [
                "#!/bin/bash",
                f"#SBATCH --nodelist=n1 --cpus-per-task={workload.cpus} --time=15",
                f"#SBATCH --mem={FIRST_LIMIT_MIB}M",
                *sorted(lines, key=lambda line: not line.startswith("#")),
                f"export IN={folder} OUT={out} TMPDIR={out} N={work}",
                # Without CAP_SYS_RESOURCE, slurmstepd cannot shield itself from the OOM killer.
                "echo 1000 >/proc/self/oom_score_adj",
                "start=$EPOCHREALTIME",
                f"timeout -s KILL {most_seconds:.1f} bash -euo pipefail -c"
                f" {shlex.quote(workload.script)} >/dev/null || exit",
                'echo "finished from $start to $EPOCHREALTIME"',
                ending,
            ]
            path = self.lab.write("work/job.sh", "\n".join(script) + "\n")
            job = self.lab.slurm("sbatch", "--parsable", path, user=workload.user)
            return Outcome(self._final_summary(job, most_seconds), self.lab.output_of(job))

    def _final_summary(self, job: str, most_seconds: float) -> Any:
        # Asking jobtop would cause a sample, and asking often would slow the job down.
        deadline = time.monotonic() + most_seconds + PATIENCE_SECONDS
        while self.lab.slurm("squeue", "--noheader", "--all"):
            assert time.monotonic() < deadline, f"job {job} does not end"
            time.sleep(0.5)

        def ended() -> Any:
            summary = summary_of(self.lab, job, "root")
            return None if summary["state"] in ("running", "completing", "ended") else summary

        return wait_for(ended, f"the final summary of job {job}")


@contextlib.contextmanager
def running_bench(
    programs: Programs, slurm: Slurm, kept_inputs: Path | None = None, scale: float = 1
) -> Iterator[Bench]:
    nodes = two_nodes("CPUs=2 Sockets=1 CoresPerSocket=2 RealMemory=16000")
    setup = Setup(slurm, nodes, cgroup_conf="ConstrainCores=yes", exit_records=True)
    # The inputs are on a disk, which /tmp need not be.
    with (
        tempfile.TemporaryDirectory(prefix="jobtop-test-", dir="/var/tmp") as folder,
        running_lab(programs, SLURM_CONF, JOBTOP_CONF, setup) as lab,
    ):
        os.chmod(folder, 0o755)
        yield Bench(lab, kept_inputs or Path(folder), scale)
