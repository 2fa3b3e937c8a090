"""The versions of Slurm that the lab can run, and where each one's programs are."""

import functools
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from lab.hosts import why_no_hosts
from support.programs import SOURCE, SYSTEM_PATH, run

# The suite of Debian that has each version, with the newest first.
SUITES = {"26.05": "sid", "24.11": "trixie", "22.05": "bookworm"}

# scripts/install-slurm writes this path into the programs.
MOUNT_POINT = "/run/slurm-root"


@dataclass(frozen=True)
class Slurm:
    name: str
    folder: Path | None = None  # None for the version that the machine itself has.
    why_not: str | None = None  # None if the lab can run this version.

    @property
    def version(self) -> tuple[int, int]:
        year, month = self.name.split(".")
        return int(year), int(month)

    def mount_script(self) -> str:
        """Shell commands that put this version in the place of the machine's, on a lab host.

        Only Slurm is replaced, so jobs run the machine's own programs.
        """
        if self.folder is None:
            return ""
        paths = (self.folder / "replaces").read_text().split()
        mounts = [f"mount --bind {self.folder}{p} {p}" for p in paths if Path(p).exists()]
        return "\n".join([f"mount --mkdir --bind {self.folder} {MOUNT_POINT}", *mounts, ""])


@functools.cache
def why_no_lab() -> str | None:
    for program in ("slurmctld", "slurmd", "sbatch", "munged", "ip", "nsenter", "setpriv"):
        if shutil.which(program, path=SYSTEM_PATH) is None:
            return f"{program} is not installed; run scripts/setup"
    return why_no_hosts()


@functools.cache
def _install(name: str) -> Slurm:
    if reason := why_no_lab():
        return Slurm(name, why_not=f"the Slurm lab cannot run here: {reason}")
    if f" {name}." in run(["slurmd", "-V"], env={"PATH": SYSTEM_PATH}).out:
        return Slurm(name)
    # A download can take longer than a test may wait.
    command = [str(SOURCE / "scripts/install-slurm"), name, SUITES[name]]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        reason = done.stderr.strip().rpartition("\n")[2]
        return Slurm(name, why_not=f"Slurm {name} cannot be installed: {reason}")
    return Slurm(name, Path(done.stdout.strip()))


def find_slurm(name: str | None = None) -> Slurm:
    """That version, or else the newest that can run. It is installed if need be."""
    for each in [name] if name else SUITES:
        if (slurm := _install(each)).why_not is None:
            break
    return slurm


if __name__ == "__main__":
    # scripts/vm copies these folders into its machine.
    for found in map(find_slurm, SUITES):
        if found.folder:
            print(found.folder)
