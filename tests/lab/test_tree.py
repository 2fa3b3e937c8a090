"""A real Slurm job on more nodes than one program calls, so that its daemons form a tree."""

import contextlib
import functools
import json
import re
import signal
import subprocess

import pytest

from lab.cluster import Lab, Setup
from lab.site import ADDRESSES, HOSTS, SOCKET, USERS, running
from support.api import message_type
from support.programs import wait_for
from support.real_node import next_line

NODES = [f"n{number}" for number in range(1, 37)]
JOB_NODES = NODES[:34]
HARDWARE = "CPUs=2 Sockets=1 CoresPerSocket=2 RealMemory=4000"
JOBTOP_CONF = """[network]
timeout = "5s"
relay_hosts = ["n36"]
[advice]
min_wall_seconds = 0
"""
CALL = """import sys, grpc
call = grpc.insecure_channel(sys.argv[1]).unary_stream("/jobtop.v1." + sys.argv[2])
try:
    print(b"".join(call(bytes.fromhex(sys.argv[3]))).hex())
except grpc.RpcError as error:
    sys.exit(f"{error.code().name} {error.details()}")"""
# A stand-in for a daemon, which prints for whom each call of GetParts is made.
WITNESS = """import concurrent.futures, grpc
class Witness(grpc.GenericRpcHandler):
    def service(self, call):
        if call.method.endswith("GetParts"):
            print(dict(call.invocation_metadata).get("jobtop-on-behalf-of"), flush=True)
server = grpc.server(concurrent.futures.ThreadPoolExecutor(1), [Witness()])
server.add_insecure_port("0.0.0.0:9310")
server.start()
print("ready", flush=True)
server.wait_for_termination()"""


class WideLab(Lab):
    compute_nodes = tuple(NODES)
    addresses = ADDRESSES | {name: f"10.93.0.{11 + i}" for i, name in enumerate(NODES)}
    hosts_file = HOSTS + "".join(f"10.93.0.{13 + i} {name}\n" for i, name in enumerate(NODES[2:]))


@pytest.fixture(scope="module")
def booted_lab(programs, slurm):
    nodes = (
        f"NodeName=n1 {HARDWARE}\nNodeName=n2 NodeAddr=n2-ib {HARDWARE}\n"
        f"NodeName=n[3-36] {HARDWARE}\nPartitionName=batch Nodes=ALL Default=YES MaxTime=60\n"
    )
    kind = functools.partial(WideLab, setup=Setup(slurm, nodes=nodes, exit_records=True))
    slurm_conf = "PrologFlags=Contain\nTaskEpilog={hooks}/slurm-task-epilog"
    with running(kind, programs, slurm_conf, JOBTOP_CONF) as lab:
        yield lab


@pytest.fixture(scope="module")
def job(booted_lab):
    # With so many nodes on a few CPUs, some daemon needs exit records to complete the job's end.
    # They cannot do that if Slurm sends SIGKILL to a process that is left over.
    script = "srun sh -c 'sleep 600 & until [ -e go ]; do sleep 1; done; kill $!; wait'"
    job = booted_lab.submit(script, "--nodelist=n[1-34]", "--nodes=34", "--mem=100")
    wait_for(lambda: nodes_with_sleep(booted_lab, job) == set(JOB_NODES), "the job to start")
    return job


def nodes_with_sleep(lab, job, *options, **who):
    result = lab.jobtop("ps", job, "--filter=sleep 600", "--format=json", *options, **who)
    return {row["node"] for row in result.json()["processes"]} if result.status == 0 else set()


@contextlib.contextmanager
def login_reaches_only(lab, *nodes):
    rules = [f"pref 10 to {lab.addresses[node]} table main" for node in nodes]
    rules.append("pref 20 ipproto tcp dport 9310 prohibit")
    lab.hosts["login"].shell("; ".join(f"ip rule add {rule}" for rule in rules))
    try:
        yield
    finally:
        lab.hosts["login"].shell("; ".join(f"ip rule del {rule}" for rule in rules))


def call(lab, method, request, user, on):
    """The bytes of all the responses, or the daemon's refusal as text."""
    words = ["/usr/bin/python3", "-c", CALL, f"unix:{SOCKET}", method]
    result = lab.run([*words, request.SerializeToString().hex()], user, on)
    return bytes.fromhex(result.out) if result.status == 0 else result.err


def gather(lab, nodes, job_ids, user="user1", on="n1", method="Gather"):
    """The status code of each node's reply, or the daemon's refusal."""
    question = {"get_parts": {"jobs": {"job_ids": job_ids}}}
    request = message_type("GatherRequest")(nodes=nodes, questions=[question])
    if method == "GatherBranch":
        request = message_type("GatherBranchRequest")(gather=request, hosts=nodes, caller=0)
    answer = call(lab, f"TreeService/{method}", request, user, on)
    if isinstance(answer, str):
        return answer
    return [reply.code for reply in message_type("GatherResponse").FromString(answer).replies]


def test_command_needs_only_the_first_node(booted_lab, job):
    lab = booted_lab
    with login_reaches_only(lab, "n1"):
        summary = lab.json("summary", job)
        assert [node["name"] for node in summary["nodes"]] == JOB_NODES
        assert summary["missing_nodes"] == [] and summary["timeline"]
        assert nodes_with_sleep(lab, job) == set(JOB_NODES)
        frames = lab.jobtop(job, "-n", 2, "--format=json", "--limit=5").out.splitlines()
        assert [json.loads(frame)["missing_nodes"] for frame in frames] == [[], []]
        assert [len(json.loads(frame)["processes"]) for frame in frames] == [5, 5]
        assert re.search(r"34 nodes .*×\d+", lab.jobtop(job, "-n", 1).out.replace("x", "×"))
        assert nodes_with_sleep(lab, job, user="support1") == set(JOB_NODES)


def test_stacks_are_merged_through_the_first_node(booted_lab, job):
    # All the nodes share this machine's CPUs, so some may run out of time.
    def merged_stacks():
        result = booted_lab.jobtop("stack", f"{job}.0", "--format=json", "--all-threads")
        groups = result.json()["groups"] if result.status == 0 else []
        is_merged = any(each["node_count"] > 1 and each["name"] == "sleep" for each in groups)
        return result.json() if is_merged else None

    with login_reaches_only(booted_lab, "n1"):
        shown = wait_for(merged_stacks, "stacks from several nodes")
    groups = [each for each in shown["groups"] if each["ranks"]]
    assert all(len(each["ranks"]) == each["node_count"] for each in groups)
    nodes = {JOB_NODES[rank] for each in groups for rank in each["ranks"]}
    assert nodes.isdisjoint(shown["missing_nodes"]) and len(nodes) > 1


def test_tree_works_through_a_relay(booted_lab, job):
    relayed = ["--config", booted_lab.write("relay.toml", '[network]\nrelay = "n36"\n')]
    with login_reaches_only(booted_lab, "n36"):
        assert nodes_with_sleep(booted_lab, job, *relayed) == set(JOB_NODES)


def test_other_user_sees_nothing(booted_lab, job):
    booted_lab.jobtop("ps", job, user="user2").assert_refused(4)
    assert "PERMISSION_DENIED" in gather(booted_lab, ["n3"], [job], user="user2")


def test_daemon_calls_only_the_jobs_nodes_or_for_staff_the_clusters(booted_lab, job):
    lab = booted_lab
    assert gather(lab, ["n2", "n34"], [job]) == [0, 0]
    assert "only the nodes of the job" in gather(lab, ["n2", "n35"], [job])
    assert "only for support staff" in gather(lab, ["n2"], [job, "999"])
    assert "was not on this node" in gather(lab, ["n2"], [job], on="n35")
    # A relay that headed a tree would have other daemons call the hosts that a user names.
    assert "was not on this node" in gather(lab, ["n2"], [job], on="n36")
    assert "only jobtopd may" in gather(lab, ["n35"], [job], method="GatherBranch")
    assert gather(lab, ["n2", "n35"], [job, "999"], user="support1") == [0, 0]
    for user in ("user1", "support1", "root"):
        assert "PERMISSION_DENIED" in gather(lab, ["login"], [job], user=user)


def test_stopped_and_frozen_heads_lose_only_themselves(booted_lab, job):
    lab = booted_lab
    # n1 gathers the job, and n2 heads its first branch.
    lab.stop("jobtopd-n1")
    lab.services["jobtopd-n2"].send_signal(signal.SIGSTOP)
    try:
        with login_reaches_only(lab, "n1", "n9", "n18", "n26"):
            assert lab.json("summary", job)["missing_nodes"] == ["n1", "n2"]
            assert nodes_with_sleep(lab, job) == set(JOB_NODES[2:])
    finally:
        lab.services["jobtopd-n2"].send_signal(signal.SIGCONT)
        lab.start_jobtopd("n1")


def test_streams_in_the_tree_count_against_the_user(booted_lab, job):
    lab = booted_lab
    words = ["pest", "deaf", f"unix:{SOCKET}", "n5", job]
    with lab.start(words, "user1", "n5", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as pest:
        try:
            assert "at most 32 live views" in next_line(pest)
            assert lab.json(job, "-n", 1)["missing_nodes"] == ["n5"]
            assert lab.json(job, "-n", 1, user="support1")["missing_nodes"] == []
        finally:
            pest.kill()


def test_whole_run_is_gathered_in_the_name_of_its_caller(booted_lab, job):
    lab = booted_lab
    lab.stop("jobtopd-n5")
    with lab.start(["/usr/bin/python3", "-c", WITNESS], "root", "n5", stdout=subprocess.PIPE) as n5:
        try:
            assert next_line(n5) == "ready"
            request = message_type("GetRunRequest")(job_id=job)
            assert isinstance(call(lab, "NodeService/GetRun", request, "user1", "n1"), bytes)
            assert next_line(n5) == str(USERS["user1"])
        finally:
            n5.kill()
    lab.start_jobtopd("n5")


def test_epilogue_covers_every_node(booted_lab, job):
    # A daemon that has just been restarted cannot see the end of a job that it has yet to find.
    wait_for(lambda: nodes_with_sleep(booted_lab, job) == set(JOB_NODES), "every daemon")
    booted_lab.write("work/go", "")
    booted_lab.await_state(job, "COMPLETED")
    output = booted_lab.output_of(job)
    assert "On n[1-34]" in output and "Partial" not in output, output
    with login_reaches_only(booted_lab, "n1"):
        summary = booted_lab.json("summary", job)
    assert summary["complete"], (summary.get("gaps"), summary.get("warnings"))
