"""Pretend hosts on one machine: each has its own name, network, mounts and cgroup subtree."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path
from typing import Any

from support.programs import Result, Words, run, start, wait_for

CONTROLLERS = {"cpu", "cpuacct", "cpuset", "devices", "freezer", "memory"}


def own_cgroups() -> dict[str, Path]:
    """This process's directory in each v1 hierarchy that Slurm uses, by the hierarchy's name."""
    found = {}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, names, path = line.split(":", 2)
        if CONTROLLERS & set(names.split(",")):
            found[names] = Path("/sys/fs/cgroup", names, path.lstrip("/"))
    return found


def why_no_hosts() -> str | None:
    if os.getuid() != 0:
        return "it needs root, for namespaces and cgroups"
    cgroups = own_cgroups()
    if missing := CONTROLLERS - {name for names in cgroups for name in names.split(",")}:
        return f"it needs the cgroup v1 controllers {', '.join(sorted(missing))}"
    if not all(os.access(directory, os.W_OK) for directory in cgroups.values()):
        return "it needs writable cgroups"
    probe = run(["unshare", "--mount", "--uts", "--net", "ip", "link", "add", "type", "veth"])
    return f"it needs namespaces and veth ({probe.err.strip()})" if probe.status else None


class Host:
    """Its cgroups are below the caller's own, and hold everything that is started on it."""

    def __init__(self, name: str, tag: str, parent: "Host | None" = None) -> None:
        self.name = name
        self.cgroups = {names: path / f"{tag}-{name}" for names, path in own_cgroups().items()}
        for names, directory in self.cgroups.items():
            directory.mkdir()
            if "cpuset" in names:
                for file in ("cpuset.cpus", "cpuset.mems"):
                    (directory / file).write_text((directory.parent / file).read_text())

        steps = [f"hostname {name}", "ip link set lo up", "mount -t tmpfs -o mode=755 lab /mnt"]
        for names in self.cgroups:
            steps.append(f"mkdir /mnt/{names}; mount -t cgroup -o {names} cgroup /mnt/{names}")
            steps += [f"ln -s {names} /mnt/{each}" for each in names.split(",") if each != names]
        steps += ["mount --move /mnt /sys/fs/cgroup", "echo ready", "exec cat"]
        inside = ["nsenter", "--mount", f"--target={parent.pid}"] if parent else []
        unshare = ["unshare", "--mount", "--uts", "--net", "--cgroup"]
        self.holder = start(
            [*self._join_cgroups(), *inside, *unshare, "sh", "-ec", "; ".join(steps)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.pid: int = self.holder.pid

    def await_ready(self) -> None:
        assert self.holder.stdout and self.holder.stdout.readline() == "ready\n"

    def _join_cgroups(self) -> list[str]:
        joins = "".join(f"echo $$ >{path}/cgroup.procs; " for path in self.cgroups.values())
        return ["sh", "-ec", joins + 'exec "$@"', "sh"]

    def enter(self, *, network: bool = True) -> list[str]:
        """A prefix that runs a command on this host, or else in the machine's own network."""
        namespaces = ["--mount", "--uts", "--cgroup", *(["--net"] if network else [])]
        return [*self._join_cgroups(), "nsenter", f"--target={self.pid}", *namespaces]

    def run(self, command: Words, **options: Any) -> Result:
        return run([*self.enter(), *command], **options)

    def start(self, command: Words, **options: Any) -> subprocess.Popen[str]:
        return start([*self.enter(), *command], **options)

    def shell(self, script: str) -> None:
        result = self.run(["sh", "-ec", script])
        assert result.status == 0, result

    def destroy(self) -> None:
        wait_for(self._try_destroy, f"the processes of {self.name} to end")
        self.holder.communicate()

    def _try_destroy(self) -> bool:
        for top in self.cgroups.values():
            for directory, _, _ in os.walk(top, topdown=False):
                with contextlib.suppress(OSError):
                    for pid in Path(directory, "cgroup.procs").read_text().split():
                        os.kill(int(pid), signal.SIGKILL)
                    if "freezer" in top.parts:
                        Path(directory, "freezer.state").write_text("THAWED")
                    os.rmdir(directory)
        return not any(top.exists() for top in self.cgroups.values())
