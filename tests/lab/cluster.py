"""A real Slurm with MUNGE, a login node and two compute nodes that run jobtopd."""

import contextlib
import shutil

from lab.hosts import why_no_hosts
from lab.site import HOSTS, SYSTEM_PATH, Site, running
from support.programs import Programs, wait_for

SLURM_CONF = """ClusterName=lab
SlurmctldHost=login
SlurmUser=root
StateSaveLocation={root}/state
SlurmdSpoolDir={root}/spool-%n
SlurmctldPidFile={root}/slurmctld.pid
SlurmdPidFile={root}/slurmd-%n.pid
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup
JobAcctGatherType=jobacct_gather/cgroup
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0,bf_interval=1
SlurmdParameters=config_overrides
AuthInfo=cred_expire=5
DefMemPerCPU=500
MinJobAge=3600
ReturnToService=2
NodeName=DEFAULT CPUs=2 Sockets=1 CoresPerSocket=2 RealMemory=4000
NodeName=n1
NodeName=n2 NodeAddr=n2-ib
PartitionName=batch Nodes=ALL Default=YES MaxTime=60
"""


def why_no_lab() -> str | None:
    for program in ("slurmctld", "slurmd", "sbatch", "munged", "ip", "nsenter", "setpriv"):
        if shutil.which(program, path=SYSTEM_PATH) is None:
            return f"{program} is not installed; run scripts/setup"
    return why_no_hosts()


class Lab(Site):
    hosts_file = HOSTS

    def _start_controller(self, conf: str) -> None:
        (self.root / "state").mkdir()
        text = (SLURM_CONF + conf + "\n").format(root=self.root, hooks=self.programs.hooks)
        if "GresTypes=gpu" in conf:
            text = text.replace("NodeName=n1", "NodeName=n1 Gres=gpu:4")
            files = ("null", "zero", "full", "random")
            self.write(
                "slurm/gres.conf",
                "".join(f"NodeName=n1 Name=gpu File=/dev/{name}\n" for name in files),
            )
        self.write("slurm/slurm.conf", text)
        cores = "ConstrainCores=yes\n" if "# ConstrainCores" in conf else ""
        self.write("slurm/cgroup.conf", "CgroupPlugin=cgroup/v1\nConstrainRAMSpace=yes\n" + cores)
        self.hosts["login"].shell(f"mount --bind {self.root}/slurm /etc/slurm")
        self.serve("slurmctld", "login", ["slurmctld", "-D"])

    def _start_node(self, name: str) -> None:
        self.serve(f"slurmd-{name}", name, ["slurmd", "-D", "-N", name])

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
        command = ["sinfo", "--noheader", "--states=idle", "--responding", "--format=%D"]
        wait_for(
            lambda: self.run(command).out.strip() == "2" and not self.slurm("squeue", "--noheader"),
            "both nodes to be idle",
        )

    def cancel_all(self) -> None:
        self.slurm("scancel", "--partition=batch")
        self.await_idle()


def running_lab(
    programs: Programs, slurm_conf: str, jobtop_conf: str = ""
) -> contextlib.AbstractContextManager[Lab]:
    return running(Lab, programs, slurm_conf, jobtop_conf)
