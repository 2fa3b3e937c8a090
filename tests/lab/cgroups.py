"""The cgroups of the lab's hosts, on v1 or v2. They are all below the one that this process has."""

import atexit
import contextlib
import functools
import os
import signal
from collections.abc import Iterable
from pathlib import Path

MOUNT = Path("/sys/fs/cgroup")
IS_V2 = (MOUNT / "cgroup.controllers").exists()
V1_CONTROLLERS = {"cpu", "cpuacct", "cpuset", "devices", "freezer", "memory"}
# Slurm 22.05 overlooks the last controller in the kernel's list, which must not be memory.
V2_CONTROLLERS = {"cpu", "cpuset", "memory", "pids"}

# On v2, a cgroup whose children have controllers can hold no process. A host's own go here.
V2_LEAF = "init.scope"


@functools.cache
def own_cgroups() -> dict[str, Path]:
    """Where this process started in each hierarchy that Slurm uses, by name. That of v2 is ""."""
    found = {}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, names, path = line.split(":", 2)
        if (names == "") if IS_V2 else (V1_CONTROLLERS & set(names.split(","))):
            found[names] = MOUNT / names / path.lstrip("/")
    return found


def _words(file: Path) -> set[str]:
    return set(file.read_text().split())


def _set_controllers(cgroup: Path, sign: str) -> None:
    (cgroup / "cgroup.subtree_control").write_text(" ".join(sign + c for c in V2_CONTROLLERS))


def _delegates(cgroup: Path) -> bool:
    return _words(cgroup / "cgroup.subtree_control") >= V2_CONTROLLERS


def why_no_cgroups() -> str | None:
    cgroups = own_cgroups()
    if not all(os.access(directory, os.W_OK) for directory in cgroups.values()):
        return "it needs writable cgroups"
    if not IS_V2:
        missing = V1_CONTROLLERS - {name for names in cgroups for name in names.split(",")}
        return f"it needs the cgroup controllers {', '.join(sorted(missing))}" if missing else None
    own = cgroups[""]
    is_alone = _words(own / "cgroup.procs") == {str(os.getpid())}
    if _delegates(own) or (is_alone and _words(own / "cgroup.controllers") >= V2_CONTROLLERS):
        return None
    return (
        "it needs a cgroup to itself with the controllers cpu, cpuset, memory and pids,"
        " which scripts/python gets from systemd"
    )


def _delegate(own: Path) -> None:
    """Moves this process to a leaf until it exits, so that `own` can hand controllers down."""
    leaf = own / "tests"
    leaf.mkdir()
    (leaf / "cgroup.procs").write_text("0")
    _set_controllers(own, "+")

    def undo() -> None:
        _set_controllers(own, "-")
        for pid in _words(leaf / "cgroup.procs"):
            with contextlib.suppress(ProcessLookupError):
                (own / "cgroup.procs").write_text(pid)
        leaf.rmdir()

    atexit.register(undo)


def make_cgroups(name: str) -> dict[str, Path]:
    """Makes a cgroup of that name in each hierarchy."""
    if IS_V2 and not _delegates(own_cgroups()[""]):
        _delegate(own_cgroups()[""])
    cgroups = {names: path / name for names, path in own_cgroups().items()}
    for names, directory in cgroups.items():
        directory.mkdir()
        if "cpuset" in names:
            for file in ("cpuset.cpus", "cpuset.mems"):
                (directory / file).write_text((directory.parent / file).read_text())
    return cgroups


def make_v2_path(top: Path, cgroup: Path) -> None:
    """Makes a cgroup below `top`, and those between them, with all the controllers."""
    for name in cgroup.relative_to(top).parts:
        _set_controllers(top, "+")
        top /= name
        top.mkdir(exist_ok=True)


def set_cpu_weight(cgroups: dict[str, Path], factor: int) -> None:
    """Gives a host that many times the usual claim on the CPUs, among its sibling cgroups."""
    for names, directory in cgroups.items():
        if IS_V2:
            (directory / "cpu.weight").write_text(str(100 * factor))
        elif "cpu" in names.split(","):
            (directory / "cpu.shares").write_text(str(1024 * factor))


def cpu_seconds_in(cgroup: Path) -> float:
    """The kernel's total for a cgroup of v2, or of v1's cpuacct."""
    if IS_V2:
        return int((cgroup / "cpu.stat").read_text().split()[1]) / 1e6
    return int((cgroup / "cpuacct.usage").read_text()) / 1e9


def mount_steps() -> list[str]:
    """Shell commands that show a process in new namespaces only its own cgroup and those below.

    The machine's mounts go first, since programs such as the JVM take the first that they find.
    """
    steps = [f"umount --recursive {MOUNT}"]
    if IS_V2:
        enable = " ".join(f"+{name}" for name in V2_CONTROLLERS)
        return steps + [
            f"mount -t cgroup2 cgroup2 {MOUNT}",
            f"mkdir {MOUNT}/{V2_LEAF} {MOUNT}/system.slice",
            f"echo $$ >{MOUNT}/{V2_LEAF}/cgroup.procs",
            f"echo {enable} >{MOUNT}/cgroup.subtree_control",
            f"echo {enable} >{MOUNT}/system.slice/cgroup.subtree_control",
            # Slurm finds the top of the tree from these files of process 1, which is outside it.
            "mount --bind /proc/$$/cgroup /proc/1/cgroup",
            "mount --bind /proc/$$/mountinfo /proc/1/mountinfo",
        ]
    steps.append(f"mount -t tmpfs -o mode=755 lab {MOUNT}")
    for names in own_cgroups():
        steps.append(f"mount --mkdir -t cgroup -o {names} cgroup {MOUNT}/{names}")
        steps += [f"ln -s {names} {MOUNT}/{each}" for each in names.split(",") if each != names]
    return steps


def try_to_remove(cgroups: dict[str, Path]) -> bool:
    """Kills what is in these cgroups and below them. True once they are all gone."""
    for top in cgroups.values():
        for directory, _, _ in os.walk(top, topdown=False):
            with contextlib.suppress(OSError):
                for pid in Path(directory, "cgroup.procs").read_text().split():
                    os.kill(int(pid), signal.SIGKILL)
                if "freezer" in top.parts:
                    Path(directory, "freezer.state").write_text("THAWED")
                os.rmdir(directory)
    return not any(top.exists() for top in cgroups.values())


def adopt(tops: Iterable[Path], pid: int) -> None:
    """Does what pam_slurm_adopt has slurmstepd do, for the one job below a host's cgroups."""
    for top in tops:
        for script in top.glob("**/step_batch"):
            # From Slurm 26.05, some of these cgroups are made only for the first login.
            extern = script.with_name("step_extern") / ("user/task_special" if IS_V2 else "")
            extern.mkdir(exist_ok=True)
            (extern / "cgroup.procs").write_text(str(pid))
