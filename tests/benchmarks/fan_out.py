"""What jobtop costs a login node: beside sstat on two nodes, and beside a bare fan-out on 1,024."""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import grpc  # type: ignore[import]

from benchmarks.sampling import SECONDS, populate, row
from lab.cluster import running_lab
from lab.site import Site, running
from support.programs import Programs, Words, built_programs
from support.real_node import cpu_seconds_of, next_line, real_node

NODES = 1024
DEAD = [f"c{index}" for index in range(NODES) if index % 128 in (100, 101)]
TIMER = """import os, subprocess, sys, time
began = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stderr=subprocess.DEVNULL)
_, status, use = os.wait4(child.pid, 0)
wall = time.perf_counter() - began
print(status, wall, use.ru_utime + use.ru_stime, use.ru_maxrss, file=sys.stderr)"""


def measure(site: Site, command: Words) -> tuple[float, float, float, str]:
    """Seconds on the clock and of CPU time, megabytes, and the output."""
    result = site.run(
        ["prlimit", "--nofile=1024:", "/usr/bin/python3", "-c", TIMER, *command], "root"
    )
    status, wall, cpu, kilobytes = map(float, result.err.split())
    assert status == 0, result
    return wall, cpu, kilobytes * 1024 / 1e6, result.out


def two_nodes(programs: Programs) -> None:
    with running_lab(programs, "PrologFlags=Contain") as lab:
        job = lab.submit("srun sleep 600", "--nodes=2")
        lab.await_processes(job, "sleep", 2)
        commands = (
            ["jobtop", "summary", job, "--nodes=n1,n2-ib"],
            ["sstat", "--allsteps", "--jobs", job],
        )
        rounds = [[measure(lab, command)[0] for command in commands] for _ in range(40)]
        lab.cancel_all()
    own, theirs = (1e3 * statistics.median(each) for each in zip(*rounds, strict=True))
    row("`summary --nodes` of a two-node job", f"{own:.1f} ms, {own / theirs:.2f} of sstat's time")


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


class LargeSite(Site):
    hosts_file = Site.hosts_file + "".join(
        f"10.94.{i // 250}.{i % 250 + 1} c{i}\n" for i in range(NODES)
    )


def serve(site: Site, recording: bytes) -> None:
    Path(site.root, "recording").write_bytes(recording)
    site.hosts["login"].shell("ip route add 10.94.0.0/16 dev lab via 10.93.0.11")
    site.hosts["n1"].shell("ip route add local 10.94.0.0/16 dev lo")
    site.stop("jobtopd-n1")
    for first in range(0, NODES, 256):
        # They would not share the client's CPUs on a real cluster.
        command = ["nice", "-n", -10, "many_nodes", "serve", first, 256, site.root]
        site.services[f"nodes-{first}"] = server = site.start(
            command, "root", "n1", stdout=subprocess.PIPE
        )
        assert next_line(server) == "ready"


def many_nodes(programs: Programs) -> None:
    recording = record(programs)
    jobtop = ["--nodes", f"c[0-{NODES - 1}]"]
    with running(LargeSite, programs) as site:
        serve(site, recording)
        commands: dict[str, Words] = {
            "bare": ["many_nodes", "call", NODES, "details"],
            "summary": ["jobtop", "summary", 1, *jobtop, "--format=json"],
            "text": ["jobtop", "summary", 1, *jobtop],
            "frame": ["jobtop", 1, "-n", 1, "--limit=50", *jobtop],
        }
        rounds = [
            {name: measure(site, command) for name, command in commands.items()} for _ in range(12)
        ]
        for each in rounds:
            assert json.loads(each["summary"][3])["missing_nodes"] == DEAD, json.loads(
                each["summary"][3]
            )["missing_nodes"]
            assert int(each["bare"][3]) == NODES - len(DEAD)
        bare = statistics.median(each["bare"][1] for each in rounds[1:])
        for name, work in (("text", "The summary"), ("frame", "The first frame")):
            wall, cpu, megabytes = (
                statistics.median(float(each[name][i]) for each in rounds[1:]) for i in range(3)
            )
            row(
                f"{work} of 1,024 nodes",
                f"{cpu:.2f} s of CPU, {cpu / bare:.2f} times a bare fan-out; {megabytes:.0f} MB; "
                f"{wall:.1f} s in all",
            )
        with site.start(
            ["jobtop", 1, "-b", "--limit=50", *jobtop], "root", stdout=subprocess.DEVNULL
        ) as view:
            time.sleep(10)
            before = cpu_seconds_of(view.pid)
            time.sleep(SECONDS)
            row(
                "That view, left open",
                f"{100 * (cpu_seconds_of(view.pid) - before) / SECONDS:.1f}% of one CPU",
            )
            view.terminate()


if __name__ == "__main__":
    with built_programs() as built:
        for benchmark in (two_nodes, many_nodes):
            if benchmark.__name__ in sys.argv[1:] or len(sys.argv) == 1:
                benchmark(built)
