"""A login node and two compute nodes that run jobtopd, with MUNGE and users but no scheduler."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from lab.cgroups import set_cpu_weight
from lab.hosts import Host
from support.programs import (
    PATIENCE_SECONDS,
    SYSTEM_PATH,
    Programs,
    Result,
    Words,
    run,
    start,
    wait_for,
)
from support.unit_limits import as_the_unit

USERS = {"user1": 61001, "user2": 61002, "support1": 61003}
ADDRESSES = {"login": "10.93.0.1", "n1": "10.93.0.11", "n2": "10.93.0.12"}
PROBE_SOCKET = "/run/jobtop-probe.sock"
SOCKET = "/run/jobtop/jobtopd.sock"

# n2 can be reached only through its NodeAddr, or through the suffix.
HOSTS = f"""127.0.0.1 localhost
{ADDRESSES["login"]} login
{ADDRESSES["n1"]} n1 n1.fast
{ADDRESSES["n2"]} n2-ib n2.fast
"""


class Site:
    hosts_file = HOSTS.replace("n2-ib", "n2")
    compute_nodes: tuple[str, ...] = ("n1", "n2")
    addresses = ADDRESSES
    exit_records = False  # Whether the daemons get them.

    def __init__(self, programs: Programs, root: Path) -> None:
        self.programs = programs
        self.root = root
        self.hosts: dict[str, Host] = {}
        self.services: dict[str, subprocess.Popen[str]] = {}
        self.path = f"{programs.bin}:{SYSTEM_PATH}"

    def boot(self, scheduler_conf: str, jobtop_conf: str) -> None:
        self._write_files(jobtop_conf)
        login = self._add_host("login")
        login.shell(
            f"for f in hosts passwd group nsswitch.conf; do mount --bind {self.root}/$f /etc/$f;"
            "done; mount -t tmpfs -o mode=755 lab /run; mkdir /run/munge /run/jobtop;"
            f"ip link add lab type bridge; ip addr add {ADDRESSES['login']}/24 dev lab;"
            "ip link set lab up"
        )
        self.start_munged()
        self._start_probe()
        self._start_controller(scheduler_conf)
        for name in self.compute_nodes:
            node = self._add_host(name, login)
            login.shell(
                f"ip link add {name} type veth peer name eth0 netns {node.pid};"
                f"ip link set {name} master lab up"
            )
            node.shell(
                f"ip addr add {self.addresses[name]}/24 dev eth0; ip link set eth0 up;"
                "mount -t tmpfs -o mode=755 lab /run/jobtop"
            )
            self.start_jobtopd(name)
            self._start_node(name)
        self.await_idle()

    def _start_controller(self, conf: str) -> None:
        """What it mounts on the login node, the compute nodes inherit."""

    def _start_node(self, name: str) -> None:
        pass

    def await_idle(self) -> None:
        pass

    def _add_host(self, name: str, parent: Host | None = None) -> Host:
        self.hosts[name] = Host(name, self.root.name, parent)
        self.hosts[name].await_ready()
        return self.hosts[name]

    def write(self, name: str, text: str, mode: int = 0o644) -> Path:
        path = self.root / name
        path.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
        draft = path.with_name(path.name + ".new")
        draft.write_text(text)
        draft.chmod(mode)
        return draft.replace(path)

    def _write_files(self, jobtop_conf: str) -> None:
        (self.root / "work").mkdir()
        (self.root / "work").chmod(0o1777)
        # Slurm reads a user's environment through su, which for "x" would look in /etc/shadow.
        accounts = "".join(f"{u}:*:{n}:{n}::{self.root}/work:/bin/sh\n" for u, n in USERS.items())
        groups = "".join(f"{user}:x:{number}:\n" for user, number in USERS.items())
        self.write("hosts", self.hosts_file)
        self.write("passwd", Path("/etc/passwd").read_text() + accounts)
        self.write("group", Path("/etc/group").read_text() + groups + "helpdesk:x:61100:support1\n")
        self.write("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n")
        self.write(
            "jobtop.toml",
            '[daemon]\ninterval = "500ms"\n[auth]\nsupport_groups = ["helpdesk"]\n' + jobtop_conf,
        )
        (self.root / "munge.key").write_bytes(os.urandom(128))
        (self.root / "munge.key").chmod(0o600)

    def serve(self, service: str, host: str, command: Words, *, exit_records: bool = False) -> None:
        enter = self.hosts[host].enter(network=not exit_records)
        if exit_records:
            enter += ["with_exit_records", f"/proc/{self.hosts[host].pid}/ns/net"]
        with self.log_of(service).open("w") as log:
            # In a session of its own, it gets no Ctrl-C from the terminal of scripts/lab.
            self.services[service] = start(
                [*enter, *command],
                stdout=log,
                stderr=log,
                env={"PATH": self.path},
                start_new_session=True,
            )

    def await_service(self, service: str, is_ready: Callable[[], object]) -> None:
        """A failure shows the service's log, and comes at once if the service exits."""
        process = self.services[service]
        try:
            wait_for(lambda: is_ready() or process.poll() is not None, f"{service} to start")
            assert process.poll() is None, f"{service} exited"
        except AssertionError as error:
            raise AssertionError(f"{error}:\n{self.log_of(service).read_text()}") from None

    def log_of(self, service: str) -> Path:
        return self.root / f"{service}.log"

    def log_tails(self) -> str:
        """The last lines of each service's log, to show with a failure."""
        logs = sorted(self.root.glob("*.log"))
        return run(["tail", "--verbose", "--lines=15", *logs], errors="replace").out

    def start_munged(self) -> None:
        files = [f"--{kind}-file={self.root}/munge.{kind}" for kind in ("key", "seed", "pid")]
        self.serve("munged", "login", ["munged", "--foreground", "--force", *files])
        self.await_service("munged", lambda: self.run(["munge", "-n"]).status == 0)

    def _start_probe(self) -> None:
        """All the hosts share it. It finds py-spy if a test puts that into the folder `tools`."""
        (self.root / "tools").mkdir()
        listen = ["systemd-socket-activate", "--accept", "--inetd", f"--listen={PROBE_SOCKET}"]
        path = f"PATH={self.root}/tools:{self.path}"
        command = [*listen, *as_the_unit("jobtop-probe@"), "env", path, "jobtop-probe"]
        self.serve("probe", "login", command)
        self.await_service("probe", lambda: "Listening" in self.log_of("probe").read_text())

    def start_jobtopd(
        self,
        node: str,
        *options: object,
        prefix: Words = (),
        exit_records: bool | None = None,
        path: str = "",
    ) -> None:
        """The daemon has the unit's capabilities, and by default exit records if the site does."""
        config = () if "--config" in options else ("--config", self.root / "jobtop.toml")
        options = (*config, "--state-dir", self.root / f"jobtopd-{node}", *options)
        service = f"jobtopd-{node}"
        command = [*prefix, *as_the_unit(), "env", f"PATH={path or self.path}", "jobtopd", *options]
        exit_records = self.exit_records if exit_records is None else exit_records
        self.serve(service, node, command, exit_records=exit_records)
        self.await_service(service, lambda: "listens" in self.log_of(service).read_text())

    @contextlib.contextmanager
    def favouring(self, *hosts: str) -> Iterator[None]:
        """Gives these hosts the CPUs before all else. That starves other tests, so run alone."""
        for host in hosts:
            set_cpu_weight(self.hosts[host].cgroups, 50)
        try:
            yield
        finally:
            for host in hosts:
                set_cpu_weight(self.hosts[host].cgroups, 1)

    def stop(self, service: str) -> int:
        process = self.services.pop(service)
        process.terminate()
        return process.wait(PATIENCE_SECONDS)

    def destroy(self) -> None:
        for host in reversed(self.hosts.values()):
            host.destroy()
        for process in self.services.values():
            process.wait()

    def _as(self, user: str, command: Words) -> list[object]:
        switch = ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups"]
        return [*switch, "env", "-i", "-C", self.root / "work", f"PATH={self.path}", *command]

    def command_line(self, command: Words, user: str = "user1", on: str = "login") -> list[object]:
        """What runs that command in the lab, from outside."""
        return [*self.hosts[on].enter(), *self._as(user, command)]

    def run(self, command: Words, user: str = "user1", on: str = "login") -> Result:
        return self.hosts[on].run(self._as(user, command))

    def start(
        self, command: Words, user: str = "user1", on: str = "login", **options: Any
    ) -> subprocess.Popen[str]:
        return self.hosts[on].start(self._as(user, command), **options)

    def jobtop(self, *arguments: object, user: str = "user1", on: str = "login") -> Result:
        return self.run(["jobtop", *arguments], user, on)

    def json(self, *arguments: object, user: str = "user1", on: str = "login") -> Any:
        return self.jobtop(*arguments, "--format", "json", user=user, on=on).json()

    def check(self, *command: object, user: str = "root", on: str = "login") -> str:
        result = self.run(command, user, on)
        assert result.status == 0, result
        return result.out.strip()

    def await_processes(self, job: str, name: str, count: int, user: str = "user1") -> Any:
        """The job's processes of that name, once there are that many."""

        def probe() -> Any:
            result = self.jobtop("ps", job, "--format", "json", user=user)
            listed = result.json()["processes"] if result.status == 0 else []
            named = [process for process in listed if process["name"] == name]
            return named if len(named) == count else None

        return wait_for(probe, f"{count} of {name} in job {job}")


S = TypeVar("S", bound=Site)


@contextlib.contextmanager
def running(
    kind: Callable[[Programs, Path], S],
    programs: Programs,
    scheduler_conf: str = "",
    jobtop_conf: str = "",
) -> Iterator[S]:
    with tempfile.TemporaryDirectory(prefix="jobtop-lab-") as directory:
        os.chmod(directory, 0o755)
        site = kind(programs, Path(directory))
        try:
            try:
                site.boot(scheduler_conf, jobtop_conf)
            except AssertionError:
                print(site.log_tails(), file=sys.stderr)
                raise
            yield site
        finally:
            site.destroy()
