"""A real jobtopd on stand-ins for the node's counters."""

import os

import pytest

from support.fake_node import FakeNode
from support.programs import GIB, wait_for
from support.samples import SAMPLES, needs_samples
from support.stand_ins import StandIns


@pytest.fixture
def parts(programs, scratch):
    return StandIns(programs, scratch)


@pytest.fixture
def node(programs, scratch, parts):
    made = FakeNode(programs, scratch)
    (made.cgroups / "cgroup.controllers").write_text("cpu memory\n")
    yield made
    made.stop()


def start_jobs(node, parts, *jobs):
    """Each has one process, whose id is the job's."""
    node.start("--sys-root", parts.sys, "--interval=200ms")
    for job in jobs:
        node.process(job, os.getuid())
        node.cgroup(
            f"system.slice/slurmstepd.scope/job_{job}",
            {
                "cpu.stat": "usage_usec 0",
                "cgroup.procs": "",
                "step_0/user/task_0/cgroup.procs": job,
            },
        )


def await_summary(node, job, holds):
    def probe():
        result = node.jobtop("summary", job, "--format=json")
        return result.status == 0 and holds(summary := result.json()) and summary

    return wait_for(probe, f"the figures of job {job}")


@pytest.mark.parametrize("fault", [5, 2**32 - 1, 2**63, "N/A (no PMA)"])
def test_a_faulty_counter_gives_unknown(node, parts, fault):
    parts.infiniband(1000)
    start_jobs(node, parts, 101)
    await_summary(node, 101, lambda s: "infiniband_received_bytes" in s.get("meters", {}))
    parts.infiniband(fault)
    meters = await_summary(node, 101, lambda s: "lost" in s["meters"])["meters"]
    assert meters["lost"] == ["infiniband_received_bytes"] and meters["lost"][0] not in meters
    assert "InfiniBand unknown" in node.jobtop("summary", 101).out


def test_traffic_is_the_nodes_once_it_is_shared(node, parts):
    def count(size):
        for port in ("eth0", "bond0"):
            parts.put(f"sys/class/net/{port}/type", 1)
            for name in ("rx_bytes", "tx_bytes"):
                parts.put(f"sys/class/net/{port}/statistics/{name}", size)
        mount = "device s:/h mounted on /h with fstype nfs4 statvers=1.1\n"
        mount += f"\tbytes:\t1 1 0 0 {size} 0 1 1\n"
        parts.put("proc/self/mountstats", mount * 2)

    count(0)
    parts.put("sys/class/net/eth0/device/vendor", 1)
    start_jobs(node, parts, 101, 102)
    await_summary(
        node, 101, lambda s: {"nfs_read_bytes", "ethernet_sent_bytes"} <= s.get("meters", {}).keys()
    )
    count(GIB)
    await_summary(
        node,
        101,
        lambda s: (
            s["meters"]["nfs_read_bytes"]
            == s["meters"]["ethernet_sent_bytes"]
            == s["meters"]["ethernet_received_bytes"]
            == GIB
        ),
    )
    assert "of the whole node" in node.jobtop("summary", 101).out


@needs_samples
@pytest.mark.parametrize("name", ["gsi-2.10-llite.stats", "whamcloud-2.14-llite.txt"])
def test_the_lustre_clients_counters(node, parts, name):
    path = "sys/kernel/debug/lustre/llite/fs-ffff/stats"
    text = (SAMPLES / "lustre" / name).read_text()
    lines = {words[0]: words for words in map(str.split, text.splitlines()) if words}
    parts.put(path, text)
    start_jobs(node, parts, 101)
    await_summary(node, 101, lambda s: "lustre" in s)
    for counter, column, more in (("open", 1, 5), ("write_bytes", 1, 2), ("write_bytes", 6, GIB)):
        words = lines.setdefault(counter, [counter, 0, "samples", "[bytes]", 1, 1, 0])
        words[column] = int(words[column]) + more
    parts.put(path, "\n".join(" ".join(map(str, words)) for words in lines.values()))
    lustre = await_summary(node, 101, lambda s: s["lustre"]["operations"])["lustre"]
    assert lustre["operations"] == {"open": 5}
    assert (lustre["write_requests"], lustre["write_bytes"], lustre["read_bytes"]) == (2, GIB, 0)
    assert "counted on the 1 node" in node.jobtop("summary", 101).out
