"""What jobtop costs Slurm's controller: the calls of each job, and what they add up to."""

import os
import statistics
from dataclasses import dataclass
from pathlib import Path

from lab.cluster import Lab, Setup, running_lab
from lab.controller import Controller, running_controller
from lab.slurm_conf import two_nodes
from lab.summaries import await_epilogue
from support.programs import Programs, built_programs, wait_for

ROUNDS = 7
NODES = 2000
RUNNING_JOBS = 20
QUEUED_JOBS = 50_000
JOBS_A_DAY = 500_000
SHARE_ON_SEVERAL_NODES = 0.05

JOB = "REQUEST_JOB_INFO_SINGLE"
ALL_JOBS = "REQUEST_JOB_INFO"
ALL_NODES = "REQUEST_NODE_INFO"
ONE_NODE = "REQUEST_NODE_INFO_SINGLE"
PARTITIONS = "REQUEST_PARTITION_INFO"
SETTINGS = "REQUEST_BUILD_INFO"


@dataclass(frozen=True)
class Cost:
    """What one command costs the controller."""

    handler_seconds: float  # By sdiag.
    cpu_seconds: float  # Of the whole process, which also accepts and authenticates the call.
    bytes: float


def calls_of_job(lab: Lab, script: str, *options: object, jobs: int = 8) -> dict[str, float]:
    """The calls that the nodes make for each such job, once they have the partition's limits."""
    lab.slurm("sdiag", "--reset")
    ids = [lab.submit(script, *options) for _ in range(jobs)]
    for job in ids:
        await_epilogue(lab, job)

    def is_final(job: str) -> bool:
        summary = lab.json("summary", job, "--nodes", "n1,n2-ib")
        return not summary["facts_inferred"] and summary["state"] == "completed"

    wait_for(lambda: all(map(is_final, ids)), "the final facts")
    calls = lab.calls()
    kinds = (JOB, ALL_JOBS, ALL_NODES, ONE_NODE, PARTITIONS, SETTINGS)
    return {kind: calls[kind].count / jobs for kind in kinds if kind in calls}


def calls_in_lab(programs: Programs) -> tuple[dict[str, float], dict[str, float]]:
    """With the default configuration but for the shortest job that is graded."""
    conf = "PrologFlags=Contain\nTaskEpilog={hooks}/slurm-task-epilog"
    nodes = two_nodes("CPUs=8 Sockets=1 CoresPerSocket=8 RealMemory=8000")
    setup = Setup(nodes=nodes, exit_records=True)
    with running_lab(programs, conf, "[advice]\nmin_wall_seconds = 30\n", setup) as lab:
        calls_of_job(lab, "sleep 33", "-wn1", jobs=1)
        alone = calls_of_job(lab, "sleep 33", "-wn1")
        return alone, calls_of_job(lab, "srun sleep 33", "--nodes=2", jobs=1)


def cost_of(site: Controller, command: str, repeats: int) -> Cost:
    """The median of several rounds, since the controller's own periodic work falls in some."""

    def cpu_seconds() -> float:
        stat = Path(f"/proc/{site.services['slurmctld'].pid}/stat").read_text().split()
        return (int(stat[13]) + int(stat[14])) / os.sysconf("SC_CLK_TCK")

    def loopback_bytes() -> int:
        return int(site.check("grep", "lo:", "/proc/self/net/dev").split()[1])

    rounds = []
    for _ in range(ROUNDS):
        site.slurm("sdiag", "--reset")
        cpu_before, bytes_before = cpu_seconds(), loopback_bytes()
        site.check("sh", "-ec", f"for i in $(seq {repeats}); do {command} >/dev/null; done")
        cpu, sent = cpu_seconds() - cpu_before, loopback_bytes() - bytes_before
        handler = sum(each.seconds for kind, each in site.calls().items() if "STATS" not in kind)
        rounds.append((handler / repeats, cpu / repeats, sent / repeats))
    return Cost(*(statistics.median(figures) for figures in zip(*rounds, strict=True)))


def costs_on_large_cluster(programs: Programs) -> dict[str, Cost]:
    with running_controller(programs, NODES) as site:
        jobs = [site.allocate("--cpus-per-task=32") for _ in range(RUNNING_JOBS)]
        site.queue(QUEUED_JOBS)
        commands = {
            "one job": (f"squeue --states=all --jobs={jobs[0]}", 300),
            "all jobs": (f"squeue --states=all --jobs={jobs[0]},{jobs[1]}", 2),
            "addresses": ("scontrol --oneliner --all show node c[1-2]", 100),
            "node sizes": ("sinfo --exact --format=%m --partition=batch", 100),
            "partition": ("scontrol --oneliner --all show partition batch", 300),
            "settings": ("scontrol show config", 300),
        }
        return {name: cost_of(site, *command) for name, command in commands.items()}


def main() -> None:
    with built_programs() as programs:
        alone, several = calls_in_lab(programs)
        costs = costs_on_large_cluster(programs)
    print(f"Calls of a job on one node: {alone}\nCalls of a job on two nodes: {several}\n")
    shares = (1 - SHARE_ON_SEVERAL_NODES, SHARE_ON_SEVERAL_NODES)

    def each_second(kind: str) -> float:
        of_job = sum(s * c.get(kind, 0) for s, c in zip(shares, (alone, several), strict=True))
        return of_job * JOBS_A_DAY / 86400

    # The lifetimes of the daemon's caches, and the archive's query where there is no accounting.
    rates = {
        "one job": each_second(JOB),
        "all jobs": each_second(ALL_JOBS) + 1 / 60,
        "addresses": each_second(ALL_NODES),
        "node sizes": NODES / (6 * 3600),
        "partition": NODES / 1800,
        "settings": NODES / 1800,
    }
    print("| Query | sdiag, ms | CPU, ms | kB | Each second | Share by sdiag | Share by CPU |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, cost in costs.items():
        rate = rates[name]
        print(
            f"| {name} | {cost.handler_seconds * 1e3:.2f} | {cost.cpu_seconds * 1e3:.2f} "
            f"| {cost.bytes / 1e3:.1f} | {rate:.3f} | {rate * cost.handler_seconds:.2%} "
            f"| {rate * cost.cpu_seconds:.2%} |"
        )
    handler = sum(rates[name] * cost.handler_seconds for name, cost in costs.items())
    cpu = sum(rates[name] * cost.cpu_seconds for name, cost in costs.items())
    print(f"| In all | | | | | {handler:.2%} | {cpu:.2%} |")


main()
