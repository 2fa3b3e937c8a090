"""A Slurm node to measure on: the lab's, or the machine itself inside the virtual machine."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from lab.cgroups import IS_V2, cpu_seconds_in
from lab.cluster import Setup, running_lab
from lab.slurm_versions import Slurm
from support.programs import (
    PATIENCE_SECONDS,
    Programs,
    Result,
    Words,
    as_user,
    run,
    start,
    wait_for,
)
from support.unit_limits import as_the_unit

IN_VIRTUAL_MACHINE = os.environ.get("JOBTOP_IN_VM") == "1"
WITHOUT_EXIT_RECORDS = ["setpriv", "--bounding-set=-net_admin"]
SCOPE = "system.slice/n1_slurmstepd.scope"


@dataclass(frozen=True)
class Site:
    programs: Programs
    work: Path
    run: Callable[[Words], Result]  # As a user, in `work`.
    on_node: Words  # A prefix for root, with the machine's own network.
    kernel_cpu_seconds: Callable[[], float]  # Of all the node's jobs so far.
    peak_file: Callable[[str], Path]  # Of a running job.

    def slurm(self, *command: object) -> str:
        result = self.run(command)
        assert result.status == 0, result
        return result.out.strip()

    def submit(self, script: str, *options: object) -> str:
        options = ("--parsable", "--nodelist=n1", "--cpus-per-task=2", *options)
        return self.slurm("sbatch", *options, "--wrap", script)

    def output_of(self, job: str) -> str:
        path = self.work / f"slurm-{job}.out"
        return path.read_text() if path.exists() else ""

    def await_end(self, job: str) -> None:
        wait_for(lambda: job not in self.slurm("squeue", "-h", "-o", "%i").split(), "the job's end")


class Daemon:
    """A jobtopd on the site's node, beside any that the site has.

    It has an empty network of its own, so what it reports is measured and not learnt from Slurm.
    """

    def __init__(self, site: Site, folder: Path, prefix: Words = ()) -> None:
        self.site = site
        self.prefix = prefix
        self.socket = folder / "socket"
        self.state = folder / "state"
        self.log = folder / "log"
        self.process: subprocess.Popen[str] | None = None

    def start(self, *options: object) -> None:
        programs = self.site.programs
        apart = [programs.bin / "with_exit_records", "/proc/self/ns/net", "unshare", "--net"]
        command = [*self.site.on_node, *apart, *self.prefix, *as_the_unit(), programs.jobtopd]
        command += ["--listen=none", "--socket", self.socket, "--state-dir", self.state, *options]
        with self.log.open("w") as log:
            self.process = process = start(command, stderr=log)
        wait_for(lambda: "listens" in self.log.read_text() or process.poll(), "jobtopd to start")
        assert process.poll() is None, self.log.read_text()

    def kill(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.wait(PATIENCE_SECONDS)


@contextlib.contextmanager
def running_daemon(site: Site, prefix: Words = ()) -> Iterator[Daemon]:
    with tempfile.TemporaryDirectory(prefix="jobtop-test-") as folder:
        daemon = Daemon(site, Path(folder), prefix)
        try:
            daemon.start()
            yield daemon
        finally:
            daemon.kill()


def _seconds_in_jobs(scope: Path) -> float:
    """The CPU time below a scope of slurmstepd, on cgroup v2, apart from Slurm's own cgroups."""
    own = [scope / name for name in ("system", "slurmd") if (scope / name).exists()]
    return cpu_seconds_in(scope) - sum(map(cpu_seconds_in, own))


def this_machine(programs: Programs) -> Site:
    scope = Path("/sys/fs/cgroup", SCOPE)
    work = Path("/var/tmp")
    user = [*as_user(65534), "env", "-i", "-C", work, f"PATH={programs.bin}:/usr/bin"]
    return Site(
        programs,
        work,
        run=lambda command: run([*user, *command]),
        on_node=[],
        kernel_cpu_seconds=lambda: _seconds_in_jobs(scope),
        peak_file=lambda job: scope / f"job_{job}/memory.peak",
    )


@contextlib.contextmanager
def lab_site(programs: Programs, slurm: Slurm) -> Iterator[Site]:
    with running_lab(programs, "", setup=Setup(slurm)) as lab:
        for node in ("n1", "n2"):
            lab.stop(f"jobtopd-{node}")
        cgroups = lab.hosts["n1"].cgroups

        def kernel_cpu_seconds() -> float:
            if IS_V2:
                return _seconds_in_jobs(cgroups[""] / SCOPE)
            jobs = next(path for names, path in cgroups.items() if "cpuacct" in names) / "slurm_n1"
            return cpu_seconds_in(jobs) if jobs.exists() else 0

        def peak_file(job: str) -> Path:
            if IS_V2:
                # The job's folder may be named by its SLUID, but only one job runs at a time.
                return next((cgroups[""] / SCOPE).glob("*/step_batch")).with_name("memory.peak")
            pattern = f"slurm_n1/uid_*/job_{job}/memory.max_usage_in_bytes"
            return next(cgroups["memory"].glob(pattern))

        on_node = lab.hosts["n1"].enter(network=False)
        yield Site(programs, lab.root / "work", lab.run, on_node, kernel_cpu_seconds, peak_file)
