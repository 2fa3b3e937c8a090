"""Pretend hosts on one machine: each has its own name, network, mounts and cgroup subtree."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from lab.cgroups import IS_V2, V2_LEAF, make_cgroups, mount_steps, try_to_remove, why_no_cgroups
from support.programs import Result, Words, run, start, wait_for


def why_no_hosts() -> str | None:
    if os.getuid() != 0:
        return "it needs root, for namespaces and cgroups"
    if reason := why_no_cgroups():
        return reason
    probe = run(["unshare", "--mount", "--uts", "--net", "ip", "link", "add", "type", "veth"])
    return f"it needs namespaces and veth ({probe.err.strip()})" if probe.status else None


def _joining(cgroups: Iterable[Path]) -> list[str]:
    joins = "".join(f"echo $$ >{path}/cgroup.procs; " for path in cgroups)
    return ["sh", "-ec", joins + 'exec "$@"', "sh"]


class Host:
    """Its cgroups are below the caller's own, and hold everything that is started on it."""

    def __init__(self, name: str, tag: str, parent: "Host | None" = None) -> None:
        self.name = name
        self.cgroups = make_cgroups(f"{tag}-{name}")
        steps = [f"hostname {name}", "ip link set lo up", *mount_steps(), "echo ready", "exec cat"]
        inside = ["nsenter", "--mount", f"--target={parent.pid}"] if parent else []
        unshare = ["unshare", "--mount", "--uts", "--net", "--cgroup"]
        self.holder = start(
            [*_joining(self.cgroups.values()), *inside, *unshare, "sh", "-ec", "; ".join(steps)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # Ctrl-C at the terminal must not end the host before the lab takes it down.
            start_new_session=True,
        )
        self.pid: int = self.holder.pid

    def await_ready(self) -> None:
        assert self.holder.stdout and self.holder.stdout.readline() == "ready\n"

    def enter(self, *, network: bool = True) -> list[str]:
        """A prefix that runs a command on this host, or else in the machine's own network."""
        cgroups = [path / V2_LEAF if IS_V2 else path for path in self.cgroups.values()]
        namespaces = ["--mount", "--uts", "--cgroup", *(["--net"] if network else [])]
        return [*_joining(cgroups), "nsenter", f"--target={self.pid}", *namespaces]

    def run(self, command: Words, **options: Any) -> Result:
        return run([*self.enter(), *command], **options)

    def start(self, command: Words, **options: Any) -> subprocess.Popen[str]:
        return start([*self.enter(), *command], **options)

    def shell(self, script: str) -> None:
        result = self.run(["sh", "-ec", script])
        assert result.status == 0, result

    def is_listening(self, port: int) -> bool:
        """Whether a program on this host listens on that TCP port, over IPv4."""
        rows = map(str.split, Path(f"/proc/{self.pid}/net/tcp").read_text().splitlines())
        return any(row[1].endswith(f":{port:04X}") and row[3] == "0A" for row in rows)

    def destroy(self) -> None:
        wait_for(lambda: try_to_remove(self.cgroups), f"the processes of {self.name} to end")
        self.holder.communicate()
