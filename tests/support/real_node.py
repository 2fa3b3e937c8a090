"""A real jobtopd, with exit records, over real processes in cgroups as Slurm would make them."""

import contextlib
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lab.cgroups import IS_V2, cpu_seconds_in, make_v2_path
from lab.hosts import Host
from support.programs import PATIENCE_SECONDS, Programs, Result, Words, run, start, wait_for
from support.unit_limits import as_the_unit


def cpu_seconds_of(pid: int) -> float:
    return time.clock_gettime((~pid << 3) | 2)


def proc_figure(pid: int, file: str, key: str) -> int:
    return int(Path(f"/proc/{pid}/{file}").read_text().split(f"\n{key}:")[1].split()[0])


class RealNode:
    def __init__(self, programs: Programs, root: Path, host: Host) -> None:
        self.programs = programs
        self.root = root
        self.host = host
        self.socket = root / "jobtopd.sock"
        self.log = root / "jobtopd.log"
        self.configuration = ""
        self.daemon: subprocess.Popen[str] | None = None
        self.trees = [
            path / "slurm/uid_0"
            for names, path in host.cgroups.items()
            if {"cpuacct", "memory", "freezer"} & set(names.split(","))
        ]
        if IS_V2:
            self.trees = [host.cgroups[""] / "system.slice/slurmstepd.scope"]
        self.tasks: list[subprocess.Popen[str]] = []

    def start_probe(self) -> None:
        """Serves jobtop-probe as its socket unit does, in a /run of the host's own."""
        self.host.shell("mount -t tmpfs -o mode=755 node /run")
        listen = [
            "systemd-socket-activate",
            "--accept",
            "--inetd",
            "--listen=/run/jobtop-probe.sock",
        ]
        probe = [*as_the_unit("jobtop-probe@"), self.programs.bin / "jobtop-probe"]
        log = self.root / "probe.log"
        with log.open("w") as stream:
            self.tasks.append(self.host.start([*listen, *probe], stderr=stream))
        wait_for(lambda: "Listening" in log.read_text(), "the probe's socket")

    def launch(self, *options: object) -> subprocess.Popen[str]:
        (self.root / "jobtop.toml").write_text('[scheduler]\nname = "none"\n' + self.configuration)
        command = [
            *self.host.enter(network=False),
            *as_the_unit(),
            self.programs.jobtopd,
            "--listen",
            "none",
            "--config",
            self.root / "jobtop.toml",
        ]
        command += ["--socket", self.socket, "--state-dir", self.root / "state", *options]
        with self.log.open("w") as log:
            self.daemon = start(command, stderr=log)
        return self.daemon

    def start(self, *options: object) -> int:
        """Returns the daemon's pid."""
        daemon = self.launch(*options)
        wait_for(lambda: "listens" in self.log.read_text() or daemon.poll(), "jobtopd to start")
        assert daemon.poll() is None, self.log.read_text()
        return daemon.pid

    def kill(self) -> None:
        if self.daemon is not None:
            self.daemon.kill()
            self.daemon.wait(PATIENCE_SECONDS)

    def cgroups_of(self, job: int, step: str = "0") -> list[Path]:
        task = "user/task_0" if IS_V2 else "task_0"
        return [tree / f"job_{job}/step_{step}" / task for tree in self.trees]

    def kernels_cpu_seconds(self, job: int) -> float:
        (cgroup,) = (path for path in self.cgroups_of(job) if IS_V2 or "cpuacct" in str(path))
        return cpu_seconds_in(cgroup)

    def _confine(self, number: int, cpu: int) -> list[Path]:
        """Gives the job a cpuset, and returns any further cgroups that its task must join."""
        if IS_V2:
            (self.trees[0] / f"job_{number}/cpuset.cpus").write_text(str(cpu))
            return []
        cgroup = next(path for names, path in self.host.cgroups.items() if "cpuset" in names)
        for name in ("slurm", "uid_0", f"job_{number}", "step_0"):
            parent, cgroup = cgroup, cgroup / name
            cgroup.mkdir(exist_ok=True)
            for file in ("cpuset.mems", "cpuset.cpus"):
                is_own = file == "cpuset.cpus" and name.startswith("job_")
                (cgroup / file).write_text(str(cpu) if is_own else (parent / file).read_text())
        return [cgroup]

    def job(
        self, number: int, command: Words, cpu: int | None = None, step: str = "0"
    ) -> subprocess.Popen[str]:
        """Starts a task, whose input and output are pipes. With `cpu`, it is confined to that."""
        for cgroup in self.cgroups_of(number, step):
            if IS_V2:
                make_v2_path(self.host.cgroups[""], cgroup)
            else:
                cgroup.mkdir(parents=True, exist_ok=True)
        cgroups = self.cgroups_of(number, step) + (
            [] if cpu is None else self._confine(number, cpu)
        )
        joins = "".join(f"echo $$ >{cgroup}/cgroup.procs; " for cgroup in cgroups)
        self.tasks.append(
            start(
                ["sh", "-ec", joins + 'echo; exec "$@"', "sh", *command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )
        )
        assert next_line(self.tasks[-1]) == ""
        return self.tasks[-1]

    def remove_job(self, number: int, step: str = "0") -> None:
        for cgroup in self.cgroups_of(number, step):
            for folder in (cgroup, *cgroup.parents[: 3 if IS_V2 else 2]):
                folder.rmdir()

    def jobtop(self, *arguments: object) -> Result:
        return run([self.programs.jobtop, *arguments, "--socket", self.socket])

    def json(self, *arguments: object) -> Any:
        return self.jobtop(*arguments, "--format", "json").json()


def next_line(process: subprocess.Popen[str]) -> str:
    assert process.stdout is not None
    return process.stdout.readline().strip()


@contextlib.contextmanager
def real_node(programs: Programs) -> Iterator[RealNode]:
    with tempfile.TemporaryDirectory(prefix="jobtop-node-") as directory:
        node = RealNode(programs, Path(directory), Host("n1", Path(directory).name))
        try:
            node.host.await_ready()
            node.start_probe()
            yield node
        finally:
            node.kill()
            node.host.destroy()
            for task in node.tasks:
                task.communicate()
