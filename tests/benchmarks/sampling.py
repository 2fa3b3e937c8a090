"""What jobtopd costs a node, beside top, pidstat and process-exporter in the same minutes."""

import collections
import contextlib
import itertools
import os
import re
import subprocess
import time
from pathlib import Path

from benchmarks.timing import (
    INTERVAL,
    NO_BUDGET,
    SECONDS,
    cost_of_samples,
    populate,
    row,
    run_named,
    share_of_cpu,
)
from lab.cgroups import IS_V2
from support.network import free_port
from support.programs import Programs, Words, run, running, wait_for
from support.real_node import RealNode, proc_figure, real_node
from support.web import fetch

# The files of a cgroup that give its CPU time, its memory and the peak of that.
TOTALS = ["cpuacct.usage", "memory.stat", "memory.usage_in_bytes", "memory.max_usage_in_bytes"]
if IS_V2:
    TOTALS = ["cpu.stat", "memory.stat", "memory.current", "memory.peak"]


def seconds_to_read(programs: Programs, what: str, items: Words) -> float:
    """The CPU time of a bare program that reads each of these "clocks" or "files" once."""
    return float(run(["prlimit", "--nofile=8192:", programs.bin / "crowd", what, *items]).out)


def against_peers(programs: Programs, work: str, active: int, watched: bool = False) -> None:
    address = f"127.0.0.1:{free_port()}"
    with real_node(programs) as node, contextlib.ExitStack() as stack:
        node.configuration = NO_BUDGET
        pids = {"jobtopd": node.start()}
        populate(node, 1, "sleepers", 2000, active)
        peers: dict[str, Words] = {
            "top": ["top", "-b", "-d", INTERVAL],
            "pidstat": ["pidstat", "-urd", "-p", "ALL", INTERVAL],
            "process-exporter": [
                "prometheus-process-exporter",
                "-procnames=crowd",
                f"-web.listen-address={address}",
            ],
        }
        pids |= {name: stack.enter_context(running(command)).pid for name, command in peers.items()}
        wait_for(lambda: run(["curl", "-s", "--noproxy", "*", address]).status == 0, "the exporter")
        if watched:
            stack.enter_context(
                running([programs.jobtop, 1, "-b", "--limit=50", "--socket", node.socket])
            )
        costs = cost_of_samples(pids, f"http://{address}/metrics")
        time.sleep(SECONDS / 3)
        later = cost_of_samples(pids, f"http://{address}/metrics")
        megabytes = proc_figure(pids["jobtopd"], "status", "VmRSS") * 1024 / 1e6
        own_megabytes = proc_figure(pids["jobtopd"], "status", "RssAnon") * 1024 / 1e6
        members = (node.cgroups_of(1)[0] / "cgroup.procs").read_text().split()
        clocks = seconds_to_read(programs, "clocks", members)
        files = seconds_to_read(programs, "files", [f"/proc/{pid}/io" for pid in members])
        assert len(node.json("ps", 1)["processes"]) == len(members)
    own, top = costs.pop("jobtopd"), costs["top"]
    ratios = ", ".join(f"1/{cost / own:.1f} of {name}" for name, cost in costs.items())
    row(
        work,
        f"{own * 1e3:.1f} ms: {ratios}; {megabytes:.0f} MB, {own_megabytes:.0f} of them its own. "
        f"In the job's third minute, {later['jobtopd'] * 1e3:.1f} ms: "
        f"1/{later['top'] / later['jobtopd']:.1f} of top. All the clocks take "
        f"1/{top / clocks:.0f} of top, and all the files `io` 1/{top / files:.1f}",
    )


def quiet(programs: Programs) -> None:
    against_peers(programs, "2,000 processes, 5% active", 100)


def active(programs: Programs) -> None:
    against_peers(programs, "All active", 2000)


def watched(programs: Programs) -> None:
    against_peers(programs, "All active, with a live view", 2000, watched=True)


def batch_job(node: RealNode, job: int, script: str) -> subprocess.Popen[str]:
    """Runs a script on whatever CPU time the benchmark and the daemon leave over."""
    variables = [f"SLURM_JOB_ID={job}", f"PATH={node.programs.bin}:{os.environ['PATH']}"]
    return node.job(job, ["chrt", "--idle", 0, "env", *variables, "sh", "-c", script])


def seconds_in_samples(address: str) -> float:
    """The CPU time that the daemon has spent on the profile's samples so far."""
    metrics = fetch(f"http://{address}/metrics", "--header", "Authorization: Bearer token").body
    (seconds,) = re.findall(r'operation_cpu_seconds_total{.*"DrainSamples".*} (.*)', metrics)
    return float(seconds)


def ranks(programs: Programs) -> None:
    """Only a CPU makes samples, so what those cost is scaled up to one CPU for each rank."""
    count = 128
    address = f"127.0.0.1:{free_port()}"
    rank = f"OMPI_COMM_WORLD_RANK=$rank OMPI_COMM_WORLD_SIZE={count} crowd spin"
    with real_node(programs) as node:
        (node.root / "token").write_text("token")
        node.configuration = f'[metrics]\nlisten = "{address}"\ntoken_file = "{node.root}/token"'
        pid = node.start()
        batch_job(node, 1, f"for rank in $(seq 0 {count - 1}); do {rank} & done; wait")
        began = time.monotonic()
        for work, age in (("128 busy ranks, in their second minute", 1), ("At ten minutes", 10)):
            time.sleep(max(began + age * SECONDS - time.monotonic(), 0))
            samples = -seconds_in_samples(address)
            share = share_of_cpu(pid, lambda: time.sleep(SECONDS))
            samples = (samples + seconds_in_samples(address)) / SECONDS
            scaled = share + samples * max(count / len(os.sched_getaffinity(0)) - 1, 0)
            row(work, f"{100 * scaled:.3f}% of one CPU; {100 * share:.3f}% before scaling")
        assert node.json("summary", 1)["profile_samples"] > 0


def small_jobs(programs: Programs) -> None:
    """Jobs end and start at an even pace, so that the node comes to have jobs of all ages."""
    count, job_seconds = 384, 600
    with real_node(programs) as node:
        node.configuration = NO_BUDGET
        pid = node.start()
        numbers = itertools.count(1)
        jobs: collections.deque[tuple[int, subprocess.Popen[str]]] = collections.deque()

        def start_job() -> None:
            number = next(numbers)
            jobs.append((number, batch_job(node, number, "crowd spin & read end; kill $!; wait")))

        def replace_jobs(seconds: float) -> None:
            end = time.monotonic() + seconds
            while time.monotonic() < end:
                time.sleep(job_seconds / count - time.monotonic() % (job_seconds / count))
                number, task = jobs.popleft()
                task.communicate()
                node.remove_job(number)
                start_job()

        for _ in range(count):
            start_job()
        replace_jobs(10 * SECONDS)
        share = share_of_cpu(pid, lambda: replace_jobs(2 * SECONDS))
        megabytes = proc_figure(pid, "status", "VmRSS") * 1024 / 1e6
        totals: list[Path] = []
        processes: list[Path] = []
        for number, _ in jobs:
            paths = [tree / f"job_{number}" / name for tree in node.trees for name in TOTALS]
            totals += list(filter(Path.exists, paths))
            members = (node.cgroups_of(number)[0] / "cgroup.procs").read_text().split()
            processes += [Path("/proc", members[-1], name) for name in ("stat", "io")]
        floors = [
            100 * seconds_to_read(programs, "files", files) / INTERVAL
            for files in (totals, [*totals, *processes])
        ]
    row(
        "384 one-core jobs, of ten minutes each",
        f"{100 * share:.2f}% of one CPU; {megabytes:.0f} MB. The jobs' totals alone take "
        f"{floors[0]:.2f}%, and {floors[1]:.2f}% with one process of each",
    )


if __name__ == "__main__":
    run_named(quiet, active, watched, ranks, small_jobs)
