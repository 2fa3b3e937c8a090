"""A host whose first process is a real systemd, which runs only jobtop's units and the test's.

It has its own root, processes, network and cgroup v2 subtree. Of the machine's files it sees only
/usr and the programs under test, and it cannot write to those, to /sys or to /proc/sys.
"""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from lab.cgroups import try_to_remove
from support.programs import SYSTEM_PATH, Programs, Result, Words, run, start, wait_for
from support.unit_limits import install_units

USER = 61001
UNITS = "usr/local/lib/systemd/system"
PATH = f"/usr/local/bin:{SYSTEM_PATH}"
FILES = {
    "etc/passwd": f"root:x:0:0::/root:/bin/sh\nuser1:x:{USER}:{USER}::/:/bin/sh\n",
    "etc/group": f"root:x:0:\nuser1:x:{USER}:\n",
    "etc/hosts": "127.0.0.1 localhost\n10.93.0.11 n1\n",
    "etc/nsswitch.conf": "passwd: files systemd\ngroup: files systemd\nhosts: files\n",
    "etc/machine-id": "0123456789abcdef0123456789abcdef\n",
    f"{UNITS}/service.d/log.conf": "[Service]\nStandardOutput=append:/var/log/units\n",
    f"{UNITS}/jobtop-mail@.service.d/log.conf": "[Service]\n",  # Its output is its answer.
    **{f"{UNITS}/{name}.target": "[Unit]\n" for name in ("default", "basic", "sysinit")},
}

BOOT = f"""
hostname n1; ip link set lo up; ip addr add 10.93.0.11/32 dev lo
mount --bind "$1" "$1"; cd "$1"
mount --bind -o ro /usr usr; mount --bind "$1/../local" usr/local
mount --bind -o ro "$2" usr/local/bin
mount -t proc proc proc; mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys; mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tmpfs -o mode=755 lab run; mount -t tmpfs -o mode=755 lab dev
cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty dev
mkdir dev/pts; mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts; ln -s pts/ptmx dev/ptmx
pivot_root . mnt; umount --lazy /mnt; mount --make-rshared /
exec setpriv --bounding-set=-sys_boot,-sys_module,-sys_rawio,-sys_time \
  env -i container=lab SYSTEMD_UNIT_PATH=/{UNITS} /lib/systemd/systemd
"""


def own_v2_cgroup() -> Path | None:
    """Where this process is in the v2 hierarchy, which a machine on v1 mostly has as well."""
    mount = run(["findmnt", "--noheadings", "--first-only", "-t", "cgroup2", "-o", "TARGET"]).out
    own = Path("/proc/self/cgroup").read_text().partition("0::/")[2]
    return Path(mount.strip(), own.strip()) if mount else None


class SystemdHost:
    def __init__(self, holder: subprocess.Popen[str]) -> None:
        children = Path(f"/proc/{holder.pid}/task/{holder.pid}/children")
        self.pid = int(wait_for(children.read_text, "the host's first process"))
        self.root = Path(f"/proc/{self.pid}/root")

        def has_booted() -> bool:
            assert holder.poll() is None, "systemd exited"
            is_systemd = Path(f"/proc/{self.pid}/comm").read_text() == "systemd\n"
            return is_systemd and self.run(["systemctl", "is-active", "default.target"]).status == 0

        wait_for(has_booted, "systemd to start")

    def enter(self) -> Words:
        namespaces = ["--mount", "--uts", "--ipc", "--net", "--pid", "--cgroup"]
        return ["nsenter", f"--target={self.pid}", *namespaces, "env", "-i", f"PATH={PATH}"]

    def run(self, command: Words) -> Result:
        return run([*self.enter(), *command])

    def check(self, *command: object) -> str:
        result = self.run(command)
        assert result.status == 0, (result, self.log())
        return result.out.strip()

    def write(self, path: str, text: str, mode: int = 0o644) -> None:
        _write(self.root / path.lstrip("/"), text, mode)

    def property_of(self, unit: str, name: str) -> str:
        return self.check("systemctl", "show", "--value", f"--property={name}", unit)

    def log(self) -> str:
        return self.run(["cat", "/var/log/units"]).out


def _write(path: Path, text: str, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)


def _make_root(folder: Path) -> Path:
    root = folder / "root"
    for name in ("dev", "mnt", "proc", "root", "run", "sys", "tmp", "var/log", "var/tmp"):
        (root / name).mkdir(parents=True)
    for name in ("bin", "lib", "lib64", "sbin"):
        (root / name).symlink_to(f"usr/{name}")
    (root / "var/run").symlink_to("../run")
    install_units(root)
    for name, text in FILES.items():
        _write(root / name, text)
    (root / "usr/local/bin").mkdir()
    (root / "usr/local").rename(folder / "local")
    return root


@contextlib.contextmanager
def running_systemd(programs: Programs, parent_cgroup: Path) -> Iterator[SystemdHost]:
    with tempfile.TemporaryDirectory(prefix="jobtop-systemd-") as directory:
        root = _make_root(Path(directory))
        cgroup = parent_cgroup / os.path.basename(directory)
        cgroup.mkdir()
        join = ["sh", "-ec", f'echo $$ >{cgroup}/cgroup.procs; exec "$@"', "sh"]
        unshare = ["unshare", "--mount", "--uts", "--ipc", "--net", "--pid", "--cgroup"]
        boot = ["--kill-child", "sh", "-ec", BOOT, "sh", root, programs.bin]
        with start([*join, *unshare, *boot], start_new_session=True) as holder:
            try:
                yield SystemdHost(holder)
            finally:
                wait_for(lambda: try_to_remove({"": cgroup}), "the host's processes to end")
