"""Which processes count in a PBS job: attached ones, ranks over ssh, and other attempts'."""

import json
import signal
import subprocess

import pytest

from lab.pbs import Pbs, pbs_cgroups, pbs_variables
from lab.replayed import replayed_site
from support.programs import MIB, wait_for


@pytest.fixture
def pbs(programs):
    with replayed_site(Pbs, programs) as site:
        yield site


def until(name):
    return f"until [ -e {name}.go ]; do sleep 0.1; done"


def write_to_cgroups(pbs, node, job, file, text, count=2):
    for cgroup in pbs_cgroups(job)[:count]:
        pbs.check("sh", "-c", f"echo {text} >/sys/fs/cgroup/{cgroup}/{file}", on=node)


def frame_of(pbs, job):
    return json.loads(pbs.jobtop(job, "-n", 1, "--format=json").out)


def test_process_that_pbs_attach_adds_counts_in_the_job_alone(pbs):
    job = "7.head"
    pbs.add_job(job)
    pbs.launch("pbs_mom-n1", "main", until("main"), pbs_variables(job), cgroups=pbs_cgroups(job))
    # The outer shell plays the user's sshd, which stays outside and waits for the process.
    inner = f"echo $$; burn 0.5 >/dev/null; {until('attached')}; exec burn 3"
    script = f"sh -c '{inner}'; burn 0.5 >/dev/null; echo done; {until('main')}"
    pbs.services["ssh"] = ssh = pbs.start(["sh", "-c", script], on="n1", stdout=subprocess.PIPE)
    pid = int(ssh.stdout.readline())

    def untracked_seconds():
        result = pbs.jobtop("summary", 7, "--format=json")
        return result.json().get("untracked_cpu_seconds", 0) if result.status == 0 else 0

    wait_for(lambda: untracked_seconds() > 0.4, "the process to count as untracked")
    write_to_cgroups(pbs, "n1", job, "cgroup.procs", pid)
    (pbs.root / "work/attached.go").touch()
    assert "cpu_seconds" in ssh.stdout.readline() and ssh.stdout.readline() == "done\n"
    pbs.finish("main")
    ssh.wait()
    wait_for(lambda: untracked_seconds() > 0.7, "the later work outside the job to count")
    summary = pbs.json("summary", 7)
    assert summary["cpu_seconds"] == pytest.approx(3, abs=0.4)
    assert summary["untracked_cpu_seconds"] < 1.5


def test_ranks_over_ssh_are_not_said_to_have_exited(pbs):
    job = "7.head"
    pbs.add_job(job, ["n1", "n2"])
    rank = "OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_RANK={} exec burn 0.5 10 hold"
    pbs.launch("pbs_mom-n1", "main", rank.format(0), pbs_variables(job))
    pbs.await_processes(7, "burn", 1)

    def has_exited_ranks():
        return "exited-ranks" in [each["id"] for each in frame_of(pbs, 7)["warnings"]]

    wait_for(has_exited_ranks, "the warning while rank 1 runs nowhere")
    pbs.services["ssh"] = pbs.start(["sh", "-c", rank.format(1)], on="n2")
    wait_for(lambda: not has_exited_ranks(), "the warning to go")
    pbs.stop("ssh")
    wait_for(has_exited_ranks, "the warning once rank 1 has really exited")


def test_limit_that_pbs_cgroups_gives_by_default_is_shown(pbs):
    job = "7.head"
    request = {"ncpus": 4, "select": "1:ncpus=4"}
    pbs.add_job(job, exec_vnode="(n1:ncpus=4)", Resource_List=request)
    script = f"{until('limited')}; burn 1.2 50; {until('main')}"
    hook = pbs.epilogue(job)
    pbs.launch(
        "pbs_mom-n1", "main", script, pbs_variables(job), hook=hook, cgroups=pbs_cgroups(job)
    )
    pbs.await_processes(7, "sh", 1)
    write_to_cgroups(pbs, "n1", job, "memory.limit_in_bytes", 256 * MIB, count=1)
    (pbs.root / "work/limited.go").touch()
    assert " of 256 MiB" in pbs.finish("main")
    assert pbs.json("summary", 7)["memory_limit_bytes"] == 256 * MIB


@pytest.mark.parametrize("server_answers", [False, True])
def test_live_view_keeps_the_attempts_of_a_rerun_apart(pbs, server_answers):
    job = "7.head"
    pbs.add_job(job)
    pbs.launch("pbs_mom-n1", "first", f"burn 2; {until('first')}", pbs_variables(job))
    command = ["jobtop", 7, "-b", "--format=json"]
    pbs.services["view"] = view = pbs.start(command, stdout=subprocess.PIPE)
    cpu_seconds = []

    def next_frame():
        frame = json.loads(view.stdout.readline())["jobs"][0]
        cpu_seconds.append(frame.get("cpu_seconds", 0))
        # pytest shows this if the test fails.
        print({key: frame.get(key) for key in ("state", "restarts", "start_time", "cpu_seconds")})
        return frame

    wait_for(lambda: next_frame() and cpu_seconds[-1] > 2, "the first attempt's work")
    # PBS runs the job again within a second, which can fall between two frames or two samples.
    view.send_signal(signal.SIGSTOP)
    daemon = pbs.services["jobtopd-n1"]
    daemon.send_signal(signal.SIGSTOP)
    pbs.finish("first")
    pbs.add_job(job, ["n1", "n2"], run_count=2)
    script = "touch second.runs; exec burn 0.5 10 hold"
    pbs.launch("pbs_mom-n1", "second", script, pbs_variables(job))
    wait_for((pbs.root / "work/second.runs").exists, "the second attempt")
    daemon.send_signal(signal.SIGCONT)
    pbs.await_processes(7, "burn", 1)
    pbs.set_server(is_down=not server_answers)
    view.send_signal(signal.SIGCONT)
    wait_for(lambda: next_frame() and 0.5 <= cpu_seconds[-1] < 1, "the second attempt alone")
    if server_answers:
        wait_for(lambda: next_frame()["cpus"] == 8, "the second attempt's nodes")
    assert max(cpu_seconds) < 2.3

    pbs.set_server(is_down=False)
    earlier = pbs.json("summary", 7)["earlier_attempts"]
    assert [round(attempt["cpu_seconds"]) for attempt in earlier] == [2]
