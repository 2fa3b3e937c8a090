"""A real Slurm with MUNGE, a login node and two compute nodes that run jobtopd."""

import contextlib
import functools
import os
import re
import stat
from dataclasses import dataclass, field
from pathlib import Path

from lab import accounting
from lab.cgroups import IS_V2
from lab.site import HOSTS, Site, running
from lab.slurm_conf import DEFAULTS, gpus_in, gres_conf, merged, two_nodes
from lab.slurm_versions import Slurm, find_slurm
from support.programs import Programs, wait_for

# The lab's hosts have no systemd to ask for a scope.
CGROUP_CONF = "CgroupPlugin=cgroup/v2\nIgnoreSystemd=yes" if IS_V2 else "CgroupPlugin=cgroup/v1"
NVIDIA_MAJOR = 195


@dataclass(frozen=True)
class Setup:
    """What a lab has besides the settings in its slurm.conf and jobtop.toml."""

    slurm: Slurm = field(default_factory=find_slurm)
    nodes: str = two_nodes()  # The NodeName and PartitionName lines.
    cgroup_conf: str = ""
    accounting: bool = False
    exit_records: bool = False


@dataclass(frozen=True)
class Calls:
    count: int
    seconds: float  # The controller's time for all of them.


class Lab(Site):
    hosts_file = HOSTS

    def __init__(self, programs: Programs, root: Path, setup: Setup) -> None:
        super().__init__(programs, root)
        assert setup.slurm.why_not is None, setup.slurm.why_not
        self.setup = setup
        self.version = setup.slurm.version
        self.exit_records = setup.exit_records

    def _start_controller(self, conf: str) -> None:
        (self.root / "state").mkdir()
        text = self._write_slurm_conf(conf)
        mounts = self.setup.slurm.mount_script() + f"mount --bind {self.root}/slurm /etc/slurm"
        self.hosts["login"].shell(mounts)
        if self.setup.accounting:
            accounting.start_accounting(self, text)
        self.start_slurmctld()

    def _write_slurm_conf(self, conf: str) -> str:
        defaults = DEFAULTS + (accounting.SLURM_CONF if self.setup.accounting else "")
        if gpus := gpus_in(self.setup.nodes):
            defaults += "GresTypes=gpu\n"
            defaults += "AccountingStorageTRES=gres/gpu\n" if self.setup.accounting else ""
            self.write("slurm/gres.conf", gres_conf(self.setup.nodes, self.root))
            for minor in range(max(count for _, _, count in gpus)):
                device = os.makedev(NVIDIA_MAJOR, minor)
                os.mknod(self.root / f"nvidia{minor}", stat.S_IFCHR | 0o600, device)
        text = merged(defaults, self.setup.nodes, conf)
        text = text.format(root=self.root, hooks=self.programs.hooks)
        self.write("slurm/slurm.conf", text)
        cgroup_conf = merged(CGROUP_CONF, "ConstrainRAMSpace=yes", self.setup.cgroup_conf)
        self.write("slurm/cgroup.conf", cgroup_conf)
        return text

    def start_slurmctld(self) -> None:
        self.serve("slurmctld", "login", ["slurmctld", "-D"])
        self.await_service("slurmctld", lambda: self.hosts["login"].is_listening(6817))

    def start_slurmd(self, node: str) -> None:
        self.serve(f"slurmd-{node}", node, ["slurmd", "-D", "-N", node])
        self.await_service(f"slurmd-{node}", lambda: self.hosts[node].is_listening(6818))

    def _start_node(self, name: str) -> None:
        self.start_slurmd(name)

    def slurm(self, *command: object, user: str = "root") -> str:
        return self.check(*command, user=user)

    def submit(self, script: str, *options: object, user: str = "user1") -> str:
        return self.slurm("sbatch", "--parsable", *options, "--wrap", script, user=user)

    def output_of(self, job: str) -> str:
        path = self.root / "work" / f"slurm-{job}.out"
        return path.read_text() if path.exists() else ""

    def await_state(self, job: str, state: str) -> None:
        command = ["squeue", "--noheader", "--states=all", "--format=%T", "--jobs", job]
        wait_for(lambda: set(self.slurm(*command).split()) == {state}, f"job {job} to be {state}")

    def await_idle(self) -> None:
        command = ["sinfo", "--noheader", "--states=idle", "--responding", "--Node", "--format=%N"]
        wait_for(
            lambda: (
                set(self.run(command, "root").out.split()) >= set(self.compute_nodes)
                and not self.slurm("squeue", "--noheader", "--all")
            ),
            "the nodes to be idle",
        )

    def calls(self) -> dict[str, Calls]:
        """What sdiag has counted since `sdiag --reset`, by the kind of call."""
        pattern = r"^\s*([A-Z_]+) +\( *\d+\) count:(\d+) .*total_time:(\d+)"
        found = re.findall(pattern, self.slurm("sdiag"), re.MULTILINE)
        return {name: Calls(int(count), int(time) / 1e6) for name, count, time in found}

    def cancel_all(self) -> None:
        if jobs := set(self.slurm("squeue", "--noheader", "--all", "--format=%F").split()):
            # A job that has ended since is an error to scancel, and none here.
            self.run(["scancel", *jobs], "root")
        self.await_idle()


def running_lab(
    programs: Programs, slurm_conf: str, jobtop_conf: str = "", setup: Setup | None = None
) -> contextlib.AbstractContextManager[Lab]:
    kind = functools.partial(Lab, setup=setup or Setup())
    return running(kind, programs, slurm_conf, jobtop_conf)
