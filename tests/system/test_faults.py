"""Clocks that jump, a daemon over its budget, and a node that answers nonsense."""

import concurrent.futures
import os
import random
import re

import grpc
import pytest

from support.programs import as_user, run, wait_for

ME = os.getuid() or 1000


def test_timers_do_not_follow_the_wall_clock(node):
    # To a wait that the kernel times by the wall clock, this is a step back by a day.
    node.fake_the_clock("+1d")
    node.start()
    log = node.root / "perf.log"
    assert node.jobtop("perflog", "-t", "1s", "-f", log).status == 0
    wait_for(lambda: log.read_text().count("sample period") >= 2, "two periods")


@pytest.mark.parametrize("step", ["+1d", "-1d"])
def test_stepped_clock(node, step):
    offset = node.fake_the_clock("+0")
    node.start("--interval=100ms")
    finished, running = node.job(6, ME), node.job(7, ME)
    node.json("summary", 6)
    node.remove_cgroup(finished)
    before = node.json("summary", 6)
    (node.root / "draft").write_text(step)
    (node.root / "draft").replace(offset)
    assert node.jobtop(7, "-b", "-n", 3).out.count("Job 7") == 3
    node.remove_cgroup(running)
    node.job(8, ME)
    after = node.json("summary", 7)
    assert (
        after["state"] == "ended" and after["cpu_seconds"] == 9 and 0 < after["wall_seconds"] < 3600
    )
    node.stop()
    node.start()
    for key in ("cpu_seconds", "wall_seconds", "state"):
        assert (node.json("summary", 6)[key], node.json("summary", 7)[key]) == (
            before[key],
            after[key],
        )
    assert node.json("summary", 8)["state"] == "running"


def test_daemon_over_its_budget_samples_less_and_says_so(node):
    node.job(7, ME)
    node.start("--interval=50ms", *node.configure("[daemon]\ncpu_budget_percent = 0.0001"))
    wait_for(lambda: "sampling every 0.1 s, less often" in node.log.read_text(), "the log")
    assert "sampled less often" in node.jobtop("summary", 7, "--verbose").out
    assert "jobtopd samples only every" in node.jobtop("doctor").out
    node.reload("[daemon]\ncpu_budget_percent = 0")
    assert "jobtopd samples only every" not in node.jobtop("doctor").out


@pytest.mark.skipif(os.getuid() != 0, reason="only root can act as two users")
def test_costly_calls_are_refused_and_slow_nobody_else(node):
    pids = range(1000, 1300)
    for pid in pids:
        node.process(pid, 1000, cmdline="a" * 4000)
    node.cgroup(
        "system.slice/slurmstepd.scope/job_7",
        {"step_0/user/cgroup.procs": "\n".join(map(str, pids))},
    )
    node.job(8, 2000)
    # The reserve of this budget is 60 ms. No tick comes, so only calls can use it up.
    node.start("--interval=1h", *node.configure("[daemon]\ncpu_budget_percent = 0.01"))

    def is_refused():
        # This filter nearly matches at every place of every command line.
        result = node.jobtop("ps", 7, "--filter", "a" * 20 + "b", prefix=as_user(1000))
        return "while jobtopd is over its CPU budget" in result.err

    wait_for(is_refused, "the refusal")
    assert node.json("summary", 8, prefix=as_user(2000))["cpu_seconds"] == 9
    assert "sampled_less" not in node.json("summary", 7)["gaps"]
    assert any("heaviest callers" in found for _, found in node.findings("daemon"))
    node.reload("[daemon]\ncpu_budget_percent = 0")
    assert not is_refused()


def test_nonsense_neither_crashes_the_client_nor_reaches_the_terminal(node):
    node.job(7, ME)
    node.start()
    real = grpc.insecure_channel(f"unix:{node.socket}").unary_unary(
        "/jobtop.v1.NodeService/GetParts"
    )
    sound = real(b"\x0a\x03\x0a\x017\x12\x02\x60\x01\x18\x01")
    chance = random.Random(1)

    def nonsense(_request, context):
        if chance.random() < 0.1:
            context.abort(grpc.StatusCode.NOT_FOUND, "\x1b]0;title\x07\x9b2J")
        answer = bytearray(
            sound.replace(b"work", b"\x1b[2J")
            .replace(b"n1", b"\x1bc")
            .replace(b"slurm", b"\x1b[31m")
        )
        for _ in range(chance.randrange(4)):
            answer[chance.randrange(len(answer))] = chance.choice([0, 0x1B, 0x7F, 0xFF])
        return bytes(answer)

    class Handler(grpc.GenericRpcHandler):
        def service(self, _details):
            return grpc.unary_unary_rpc_method_handler(nonsense)

    server = grpc.server(concurrent.futures.ThreadPoolExecutor(2), [Handler()])
    server.add_insecure_port(f"unix:{node.root}/odd")
    server.start()
    statuses = set()
    for command in 20 * (
        ["summary", 7, "-v"],
        ["summary", 7, "--format=csv"],
        ["ps", 7],
        [7, "-n", 1],
        ["jobs"],
        ["doctor"],
        ["perflog", "--show"],
    ):
        result = run([node.programs.jobtop, *command, "--socket", node.root / "odd"])
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", result.out + result.err), result
        statuses.add(result.status)
    server.stop(None)
    assert statuses == {0, 1, 3}
