"""What jobtop costs beside sstat on two nodes, and beside a bare fan-out on 1,024 and 10,000."""

import contextlib
import functools
import itertools
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import grpc  # type: ignore[import]

from benchmarks.timing import SECONDS, populate, row, run_named
from lab.cluster import Lab, Setup, running_lab
from lab.controller import SLURM_CONF
from lab.site import Site, running
from support.programs import Programs, Words, wait_for
from support.real_node import cpu_seconds_of, next_line, real_node

MOST_NODES = 10_000
ROUNDS = 6
TIMER = """import os, subprocess, sys, time
began = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stderr=subprocess.DEVNULL)
os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
wall = time.perf_counter() - began
own = sum(map(int, open(f"/proc/{child.pid}/stat").read().split()[13:15])) / 100
_, status, use = os.wait4(child.pid, 0)
print(status, wall, own, use.ru_utime + use.ru_stime - own, use.ru_maxrss, file=sys.stderr)"""


class Measured(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    children_cpu_seconds: float  # Those of the scheduler's commands.
    megabytes: float
    output: str


def measure(site: Site, command: Words) -> Measured:
    result = site.run(
        ["prlimit", "--nofile=1024:", "/usr/bin/python3", "-c", TIMER, *command], "root"
    )
    status, wall, cpu, children, kilobytes = map(float, result.err.split())
    assert status == 0, result
    return Measured(wall, cpu, children, kilobytes * 1024 / 1e6, result.out)


def record(programs: Programs) -> bytes:
    """A real daemon's answer for 128 processes, with details and a census."""
    with real_node(programs) as node:
        node.start()
        populate(node, 1, "sleepers", 127, 127)
        time.sleep(SECONDS)
        call = grpc.insecure_channel(f"unix:{node.socket}").unary_unary(
            "/jobtop.v1.NodeService/GetParts"
        )
        return bytes(call(b"\x0a\x03\x0a\x011\x12\x02\x60\x01\x18\x01"))


class LargeSite(Lab):
    """A real Slurm controller whose nodes c0, c1 and so on are addresses of the host n1."""

    compute_nodes = ("n1",)
    hosts_file = Site.hosts_file + "".join(
        f"10.94.{i // 250}.{i % 250 + 1} c{i}\n" for i in range(MOST_NODES)
    )

    def _start_node(self, name: str) -> None:
        self.stop(f"jobtopd-{name}")
        self.hosts["login"].shell("ip route add 10.94.0.0/16 dev lab via 10.93.0.11")
        self.hosts[name].shell("ip route add local 10.94.0.0/16 dev lo")

    def await_idle(self) -> None:
        pass


@contextlib.contextmanager
def large_job(
    programs: Programs, count: int, *processes: tuple[str, str], is_shared: bool = False
) -> Iterator[Site]:
    """Runs a many_nodes for each mode and host list, and one for c0, which gathers the job.

    If the cluster is shared, the job has only a tenth of a node, and each node reports ten such.
    """
    recording = record(programs)
    lines = f"NodeName=c[0-{count - 1}] CPUs=128 RealMemory=256000 State=IDLE\n"
    setup = Setup(nodes=lines + "PartitionName=batch Nodes=ALL Default=YES MaxTime=1-0\n")
    with running(functools.partial(LargeSite, setup=setup), programs, SLURM_CONF) as site:
        Path(site.root, "recording").write_bytes(recording)
        request = ["--ntasks=12", "--mem=24G"] if is_shared else ["--exclusive", f"--nodes={count}"]
        site.check("salloc", "--no-shell", "--immediate", *request)
        for mode, nodes in (("serve", "c0"), *processes):
            command = ["many_nodes", mode, site.root, 1 if is_shared else count, nodes]
            site.services[nodes] = site.start(command, "root", "n1", stdout=subprocess.PIPE)
            assert next_line(site.services[nodes]) == "ready"
        yield site


def bare_seconds_of_node(site: Site, count: int) -> float:
    """The CPU time of a program that does no more than call a node, in clear."""
    rounds = [measure(site, ["many_nodes", "call", count]) for _ in range(3)]
    assert all(int(each.output) == count - len(dead_nodes(count)) for each in rounds), rounds
    return statistics.median(each.cpu_seconds for each in rounds) / count


def dead_nodes(count: int) -> set[str]:
    return {f"c{index}" for index in range(count) if index % 128 in (100, 101)}


def measure_commands(site: Site, count: int, bare_seconds: float) -> None:
    patient = site.write("patient.toml", '[network]\ntimeout = "10s"\n')
    job = [1, "--config", patient]
    first_node = site.services["c0"].pid
    for command in (["summary", *job], [*job, "-n", 1, "--limit=50"]):
        answer = site.json(*command, user="root")
        assert set(answer["missing_nodes"]) == dead_nodes(count), answer.get("warnings")
    # Equal requests would share the last round's gathering, which lasts a moment longer than it.
    limits = itertools.cycle((50, 51, 52))
    commands: dict[str, Callable[[], Words]] = {
        "The summary": lambda: ["jobtop", "summary", *job],
        "The first frame": lambda: ["jobtop", *job, "-n", 1, f"--limit={next(limits)}"],
    }
    for work, command_line in commands.items():
        for _ in range(3):
            measure(site, command_line())
        before = cpu_seconds_of(first_node)
        rounds = [measure(site, command_line())[:4] for _ in range(ROUNDS)]
        daemon = (cpu_seconds_of(first_node) - before) / ROUNDS
        wall, cpu, slurm, megabytes = (
            float(statistics.median(each)) for each in zip(*rounds, strict=True)
        )
        row(
            f"{work} of {count:,} nodes",
            f"the client {cpu:.3f} s of CPU, {cpu / bare_seconds:.3f} of a bare fan-out, and "
            f"{megabytes:.0f} MB; the first node {daemon:.3f} s, {daemon / bare_seconds:.3f}; "
            f"Slurm's commands {slurm:.2f} s; {wall:.2f} s on the clock",
        )
    measure_open_view(site, job, first_node)


def measure_open_view(site: Site, job: Words, first_node: int) -> None:
    frames = site.root / "frames"
    with (
        frames.open("w") as output,
        site.start(["jobtop", *job, "-b", "--limit=50"], "root", stdout=output) as view,
    ):

        def count_frames() -> int:
            return frames.read_text().count("COMMAND")

        wait_for(lambda: count_frames() >= 2, "the view to settle")
        before = (count_frames(), cpu_seconds_of(view.pid), cpu_seconds_of(first_node))
        time.sleep(2 * SECONDS)
        client = (cpu_seconds_of(view.pid) - before[1]) / (2 * SECONDS)
        daemon = (cpu_seconds_of(first_node) - before[2]) / (2 * SECONDS)
        period = 2 * SECONDS / (count_frames() - before[0])
        view.terminate()
    row(
        "That view, left open",
        f"a frame every {period:.1f} s, for {client:.1%} of one CPU; the first node {daemon:.1%}",
    )


def two_nodes(programs: Programs) -> None:
    """The floor is a bare fan-out to two nodes that only replay an answer."""
    with (
        large_job(programs, 2, ("serve", "c1")) as replaying,
        running_lab(programs, "PrologFlags=Contain") as lab,
    ):
        job = lab.submit("srun sleep 600", "--nodes=2")
        lab.await_processes(job, "sleep", 2)
        commands: list[tuple[Site, Words]] = [
            (lab, ["jobtop", "summary", job, "--nodes=n1,n2-ib"]),
            (replaying, ["many_nodes", "call", 2]),
            (lab, ["sstat", "--allsteps", "--jobs", job]),
        ]
        rounds = [[measure(*each).wall_seconds for each in commands] for _ in range(100)]
        lab.cancel_all()
    own, floor, sstat = (1e3 * statistics.median(each) for each in zip(*rounds, strict=True))
    row(
        "The summary of a two-node job, whole process",
        f"{own:.1f} ms: {own / sstat:.2f} times sstat. The floor is {floor / sstat:.2f} times",
    )


def many_nodes(programs: Programs) -> None:
    servers = [("serve", f"c[{max(first, 1)}-{first + 63}]") for first in range(0, 1024, 64)]
    with large_job(programs, 1024, *servers) as site:
        seconds_of_node = bare_seconds_of_node(site, 1024)
        measure_commands(site, 1024, 1024 * seconds_of_node)
    # The first node splits 10,000 nodes into 22 branches, and asks the second node of each.
    heads = ",".join(f"c{branch * MOST_NODES // 22 + 1}" for branch in range(22))
    with large_job(programs, MOST_NODES, ("simulate", heads)) as site:
        measure_commands(site, MOST_NODES, MOST_NODES * seconds_of_node)


if __name__ == "__main__":
    run_named(two_nodes, many_nodes)
