"""Running jobs, seen from the login node."""

import collections
import json
import os
import subprocess
import time
from pathlib import Path

import pytest

from lab.cgroups import adopt
from lab.site import SOCKET, USERS
from support.programs import MIB, PATIENCE_SECONDS, wait_for


def kernel_figures(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    ticks = int(fields[11]) + int(fields[12])
    return ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE")


def test_busy_processes_on_two_nodes_agree_with_proc(lab):
    job = lab.submit("srun burn 600 100", "--nodes=2")

    readings = collections.defaultdict(list)

    def agrees(process):
        """The machine may be busy, so the rate is compared with the kernel's in the last 2 s."""
        now, cpu = time.monotonic(), kernel_figures(process["pid"])[0]
        readings[process["pid"]].append((now, cpu))
        rates = [(cpu - had) / (now - t) for t, had in readings[process["pid"]] if now - t > 2]
        is_busy = process["cpu_seconds"] > 1 and rates and rates[-1] > 0
        return is_busy and process["cpu_percent"] == pytest.approx(100 * rates[-1], rel=0.1)

    def both_busy():
        burners = lab.await_processes(job, "burn", 2)
        return burners if list(map(agrees, burners)) == [True, True] else None

    before = {p["pid"]: kernel_figures(p["pid"]) for p in wait_for(both_busy, "two busy ranks")}
    burners = lab.await_processes(job, "burn", 2)
    assert sorted(p["node"] for p in burners) == ["n1", "n2"]
    for process in burners:
        cpu_after, rss = kernel_figures(process["pid"])
        assert before[process["pid"]][0] - 0.02 <= process["cpu_seconds"] <= cpu_after + 0.02
        assert process["rss_bytes"] == pytest.approx(rss, abs=MIB) and rss > 100 * MIB
        assert (process["user"], process["state"], process["step"]) == ("user1", "R", "0")
        assert process["command"].endswith("burn 600 100")

    text = lab.jobtop("ps", job)
    assert text.err == "" and text.out.split()[:3] == ["NODE", "STEP", "PID"]
    assert "slurmstepd" not in text.out and "sleep 100000000" not in text.out


def test_two_users_on_one_node_never_mix(lab):
    jobs = {
        user: lab.submit("exec sleep 600", "-w", "n1", user=user) for user in ("user1", "user2")
    }
    for user, job in jobs.items():
        lab.await_processes(job, "sleep", 1, user=user)
    for user, job in jobs.items():
        (process,) = lab.json("ps", job, user=user)["processes"]
        assert Path(f"/proc/{process['pid']}").stat().st_uid == USERS[user]
        assert [(j["job_id"], j["user"]) for j in lab.json("jobs", user=user)["jobs"]] == [
            (job, user)
        ]
    assert {j["job_id"] for j in lab.json("jobs", user="root")["jobs"]} == set(jobs.values())


def test_sort_filter_limit_and_step_hold_across_nodes(lab):
    job = lab.submit("srun sh -c 'burn 600 $((30 + 50 * SLURM_PROCID)); true'", "--nodes=2")
    wait_for(
        lambda: all(p["cpu_seconds"] > 0.5 for p in lab.await_processes(job, "burn", 2)), "memory"
    )
    (largest,) = lab.json("ps", job, "--sort", "memory", "--limit", 1)["processes"]
    assert (largest["node"], largest["name"]) == ("n2", "burn")
    assert [p["node"] for p in lab.json("ps", job, "--filter", "BURN 600 30")["processes"]] == [
        "n1"
    ]
    assert {p["step"] for p in lab.json("ps", f"{job}.batch")["processes"]} == {"batch"}


@pytest.mark.every_slurm
def test_adopted_login_counts_and_is_labelled(lab):
    job = lab.submit("exec sleep 600", "-w", "n1")
    lab.await_processes(job, "sleep", 1)
    login = lab.start(
        ["sh", "-c", "read go; burn 0.5; exec cat"],
        on="n1",
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    wait_for(lambda: b"read go" in Path(f"/proc/{login.pid}/cmdline").read_bytes()[:14], "login")
    adopt(lab.hosts["n1"].cgroups.values(), login.pid)
    print(file=login.stdin, flush=True)

    (process,) = lab.await_processes(job, "cat", 1)
    assert process["login"] and process["pid"] == login.pid
    assert " login " in lab.jobtop("ps", job).out
    assert lab.json("summary", job)["cpu_seconds"] >= 0.5
    login.communicate()


def test_process_in_a_container_shows_its_host_pid(lab):
    job = lab.submit("unshare --pid --fork --kill-child --mount-proc sleep 601", user="root")
    (process,) = lab.await_processes(job, "sleep", 1, user="root")
    assert f"NSpid:\t{process['pid']}\t1\n" in Path(f"/proc/{process['pid']}/status").read_text()


@pytest.mark.every_slurm
def test_array_tasks_have_two_spellings_and_never_merge(lab):
    array = lab.submit("exec sleep 60$SLURM_ARRAY_TASK_ID", "--array=1-2", "-w", "n1")
    assert len(lab.await_processes(array, "sleep", 2)) == 2
    raw = lab.slurm("squeue", "--noheader", "--format=%A", "--jobs", f"{array}_1")
    assert raw != array
    on_socket = ["--socket", SOCKET]
    for spelling in (f"{array}_1", raw):
        for listing in (lab.json("ps", spelling), lab.json("ps", spelling, *on_socket, on="n1")):
            assert [p["command"] for p in listing["processes"]] == ["sleep 601"]
        assert lab.json("summary", spelling)["job_id"] == f"{array}_1"
    runs = lab.json("summary", array)["runs"]
    assert [run["job_id"] for run in runs] == [f"{array}_1", f"{array}_2"]


@pytest.mark.every_slurm
def test_heterogeneous_job_as_a_whole_and_by_component(lab):
    job = lab.submit("srun sleep 600 : sleep 601", "-w", "n1", ":", "-w", "n2")
    assert len(lab.await_processes(job, "sleep", 2)) == 2
    (process,) = lab.json("ps", f"{job}+1")["processes"]
    assert process["node"] == "n2" and process["command"].endswith("sleep 601")


def test_host_suffix_and_proxy_variables(lab):
    job = lab.submit("srun sleep 600", "--nodes=2")
    lab.await_processes(job, "sleep", 2)
    config = lab.root / "suffix.toml"
    config.write_text('[network]\nhost_suffix = ".fast"\n')
    assert lab.json("summary", job, "--nodes", "n[1-2]")["missing_nodes"] == ["n2"]
    assert lab.json("summary", job, "--nodes", "n[1-2]", "--config", config)["missing_nodes"] == []

    proxies = [f"{name}_proxy=http://127.0.0.1:1" for name in ("http", "https", "grpc")]
    result = lab.run(["env", *proxies, "jobtop", "summary", job, "--format", "json"])
    assert result.json()["missing_nodes"] == []


@pytest.mark.every_slurm
def test_live_view_prints_frames_and_ends_with_the_summary(lab):
    job = lab.submit("srun sleep 600", "--nodes=2", "--job-name=a\x1b[2Jb")
    lab.await_processes(job, "sleep", 2)
    frames = lab.jobtop(job, "-n", 2)
    assert frames.status == 0 and frames.out.count(f"Job {job} (a\\x1b[2Jb) of user1: running") == 2
    assert "\x1b" not in frames.out
    lines = lab.jobtop(job, "-n", 2, "--format", "json").out.splitlines()
    assert [{p["node"] for p in json.loads(line)["processes"]} for line in lines] == [
        {"n1", "n2"}
    ] * 2

    view = lab.start(["jobtop", job], stdout=subprocess.PIPE)
    assert view.stdout.readline().startswith(f"Job {job}")
    lab.slurm("scancel", job)
    rest, _ = view.communicate(timeout=PATIENCE_SECONDS)
    assert view.returncode == 0 and "of user1: cancelled\n" in rest and "CPU time" in rest
