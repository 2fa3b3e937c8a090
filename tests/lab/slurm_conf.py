"""The text of the lab's slurm.conf and gres.conf."""

import re

DEFAULTS = """ClusterName=lab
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
"""


def two_nodes(hardware: str = "", n1: str = "", n2: str = "") -> str:
    """The lines for n1, n2 and the partition `batch`, with that hardware on both or on one.

    Slurm believes what it is told, whatever the machine has.
    """
    hardware = hardware or "CPUs=2 Sockets=1 CoresPerSocket=2 RealMemory=4000"
    return (
        f"NodeName=n1 {hardware} {n1}\nNodeName=n2 NodeAddr=n2-ib {hardware} {n2}\n"
        "PartitionName=batch Nodes=ALL Default=YES MaxTime=60\n"
    )


def merged(*texts: str) -> str:
    """The lines of all the texts, where a setting replaces the same one in an earlier text."""
    lines: dict[str, str] = {}
    for text in texts:
        given: dict[str, str] = {}
        for line in filter(None, map(str.strip, text.splitlines())):
            key = line.partition("=")[0].lower()
            if key in ("nodename", "partitionname"):
                key = line.split()[0]
            given[key] = given.get(key, "") + line + "\n"
        lines |= given
    return "".join(lines.values())


def gpus_in(conf: str) -> list[tuple[str, str, int]]:
    """The node names, the GPUs' type or "", and their count, for each line with Gres=gpu."""
    found = re.findall(r"^NodeName=(\S+).* Gres=gpu:(?:(\w+):)?(\d+)\b", conf, re.MULTILINE)
    return [(nodes, kind, int(count)) for nodes, kind, count in found]


def gres_conf(conf: str, devices: object) -> str:
    """A gres.conf that puts those GPUs at nvidia0, nvidia1 and so on in the folder `devices`."""
    return "".join(
        f"NodeName={nodes} Name=gpu {kind and f'Type={kind} '}"
        f"File={devices}/nvidia[0-{count - 1}]\n"
        for nodes, kind, count in gpus_in(conf)
    )
