"""A Slurm controller with thousands of made-up nodes and no slurmd, to measure the load on it."""

import contextlib
import functools
import re
from pathlib import Path

from lab.cluster import Lab, Setup
from lab.site import running
from lab.slurm_conf import merged
from lab.slurm_versions import Slurm, find_slurm
from support.programs import Programs

# The controller never asks after the nodes, and so takes them to be up.
SLURM_CONF = """SlurmdTimeout=0
MaxJobCount=1000000
MaxArraySize=1000000
MessageTimeout=60
TCPTimeout=600
SchedulerType=sched/builtin
SchedulerParameters=sched_interval=60
"""


class Controller(Lab):
    """Its nodes are c1, c2 and so on, at addresses to which the lab has no route."""

    compute_nodes = ()

    def __init__(self, programs: Programs, root: Path, setup: Setup, nodes: int) -> None:
        super().__init__(programs, root, setup)
        self.hosts_file += "".join(
            f"10.94.{i // 250}.{i % 250 + 1} c{i + 1}\n" for i in range(nodes)
        )

    def allocate(self, *options: object, user: str = "user1") -> str:
        """Starts a job that has nodes and no process, and returns its id."""
        result = self.run(["salloc", "--no-shell", "--immediate", *options], user)
        granted = re.search(r"Granted job allocation (\d+)", result.err)
        assert granted, result
        return granted[1]

    def keep_scripts_running(self) -> None:
        """Lets batch jobs stay in the running state, by leaving their launch unanswered.

        The nodes' addresses are routed to a neighbour on the lab's own bridge that does not exist.
        """
        self.hosts["login"].shell(
            "ip route add 10.94.0.0/16 via 10.93.0.254;"
            "ip neighbour add 10.93.0.254 lladdr 02:00:00:00:00:01 dev lab nud permanent"
        )

    def queue(self, count: int, *options: object, user: str = "user1") -> None:
        """Adds that many pending jobs to the controller's table, each with a record of its own.

        They are the tasks of an array, since one sbatch for each would take many minutes. Slurm
        keeps pending tasks in one record until they are changed.
        """
        job = self.submit("true", "--hold", f"--array=0-{count}", *options, user=user)
        self.slurm("scontrol", "update", f"jobid={job}_[0-{count - 1}]", "comment=queued")
        self.slurm("scancel", f"{job}_{count}")


def running_controller(
    programs: Programs,
    nodes: int,
    hardware: str = "CPUs=64 Sockets=2 CoresPerSocket=32 RealMemory=256000",
    slurm_conf: str = "",
    slurm: Slurm | None = None,
    *,
    accounting: bool = False,
) -> contextlib.AbstractContextManager[Controller]:
    lines = f"NodeName=c[1-{nodes}] {hardware} State=IDLE\n"
    lines += "PartitionName=batch Nodes=ALL Default=YES MaxTime=1-0\n"
    setup = Setup(slurm or find_slurm(), lines, accounting=accounting)
    kind = functools.partial(Controller, setup=setup, nodes=nodes)
    return running(kind, programs, merged(SLURM_CONF, slurm_conf))
