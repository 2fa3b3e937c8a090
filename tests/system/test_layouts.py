"""Finding, naming and measuring jobs in each layout of Slurm's cgroups."""

import os

import pytest

from support.programs import GIB, MIB, as_user, run, wait_for

ME = os.getuid() or 1000
OWNER = as_user(ME) if os.getuid() == 0 else []
SCOPE = "system.slice/slurmstepd.scope"
TASK = "step_batch/user/task_0/cgroup.procs"
needs_root = pytest.mark.skipif(os.getuid() != 0, reason="only root can act as a second user")


def v2_job(cpu_seconds, pids=100):
    return {
        "cpu.stat": f"usage_usec {cpu_seconds * 10**6}",
        "memory.stat": f"anon {GIB}\nfile 0\nshmem 0",
        "memory.max": 4 * GIB,
        "cpuset.cpus.effective": "0-1",
        TASK: pids,
    }


@pytest.mark.parametrize(
    "scope", [SCOPE, "system.slice/n1_slurmstepd.scope", "unified/a/b/slurmstepd.scope"]
)
def test_v2_job_is_found_without_configuration(node, scope):
    node.process(100, ME)
    node.cgroup(f"{scope}/job_7", v2_job(9))
    node.start()
    summary = node.json("summary", 7, prefix=OWNER)
    assert (summary["cpu_seconds"], summary["cpus"], summary["uid"]) == (9, 2, ME)
    assert (summary["memory_peak_bytes"], summary["memory_limit_bytes"]) == (GIB, 4 * GIB)


@pytest.mark.parametrize("top", ["slurm", "slurm_n1"])
def test_v1_job_is_one_job_over_all_hierarchies(node, top):
    node.start()
    node.process(100, ME)
    job = f"{top}/uid_{ME}/job_7"
    node.cgroup(f"cpu,cpuacct/{job}", {"cpuacct.usage": 9 * 10**9})
    node.cgroup(f"memory/{job}", {"memory.stat": f"total_rss {GIB}\ntotal_cache 0\ntotal_shmem 0"})
    node.cgroup(f"freezer/{job}", {"step_0/cgroup.procs": 100})
    # The daemon may have sampled between the hierarchies, and then does not do so again at once.
    wait_for(lambda: "work" in node.jobtop("ps", 7, prefix=OWNER).out, "the job's process")
    assert [job["job_id"] for job in node.json("jobs", prefix=OWNER)["jobs"]] == ["7"]
    summary = node.json("summary", 7, prefix=OWNER)
    assert (summary["cpu_seconds"], summary["memory_peak_bytes"]) == (9, GIB)
    assert [process["pid"] for process in node.json("ps", 7, prefix=OWNER)["processes"]] == [100]


def test_sluid_is_named_by_roots_title_alone(node):
    sluid = "s5K1KKYAYG5D00"
    node.process(50, ME, "slurmstepd", cmdline="slurmstepd: [666.batch]\0")
    node.process(51, 0, "slurmstepd", cmdline="slurmstepd: [667.batch]\0")
    node.process(99, 0, "slurmstepd", cmdline="slurmstepd: [123.batch]\0")
    node.cgroup(f"{SCOPE}/{sluid}", v2_job(9, "50\n51") | {"step_batch/slurm/cgroup.procs": 99})
    node.start()
    assert [job["job_id"] for job in node.json("jobs", prefix=OWNER)["jobs"]] == ["123"]
    for name in (123, sluid):
        assert node.json("summary", name, prefix=OWNER)["job_id"] == "123"
    node.jobtop("summary", 666).assert_refused(3)


def test_cgroup_that_a_user_could_have_made_is_no_job(node):
    node.process(100, ME)
    node.cgroup("user.slice/mine/slurmstepd.scope/job_7", v2_job(9))
    (node.cgroups / "user.slice/mine").chmod(0o777)
    node.start()
    node.jobtop("summary", 7).assert_refused(3)


def test_missing_controllers_fall_back_to_proc_and_say_so(node):
    node.process(100, ME)
    node.cgroup(f"freezer/slurm/uid_{ME}/job_1", {"step_0/cgroup.procs": 100})
    node.cgroup(f"{SCOPE}/job_2", {"cpu.stat": "usage_usec 9000000", TASK: 100})
    node.cgroup(f"{SCOPE}/job_3", v2_job(9) | {"memory.max": "max"})
    node.start()
    no_cpuacct, no_memory, no_limit = (node.json("summary", job) for job in (1, 2, 3))
    assert (no_cpuacct["cpu_seconds"], no_cpuacct["sources"]["cpu"]) == (1, "proc")
    assert no_memory["memory_peak_bytes"] == 4 * MIB
    assert no_memory["sources"] == {"cpu": "cgroup", "memory": "proc", "commands": "proc"}
    assert not {"memory_limit_bytes", "oom_kills", "read_bytes"} & no_limit.keys()
    assert "no cgroup that counts CPU time" in node.jobtop("summary", 1, "--verbose").out


def test_totals_outlive_the_cgroup_and_a_requeue_is_a_new_attempt(node):
    node.process(100, ME)
    node.cgroup(f"{SCOPE}/job_9", v2_job(60))
    node.start()
    node.remove_cgroup(f"{SCOPE}/job_9")
    ended = node.json("summary", 9)
    assert (ended["state"], ended["cpu_seconds"]) == ("ended", 60)

    node.cgroup(f"{SCOPE}/job_9", v2_job(30))
    summary = node.json("summary", 9)
    assert (summary["state"], summary["cpu_seconds"]) == ("running", 30)
    assert [earlier["cpu_seconds"] for earlier in summary["earlier_attempts"]] == [60]
    assert summary.get("cpu_percent", 0) >= 0


@needs_root
def test_reused_id_shows_each_user_only_their_own(node):
    node.process(100, 1000)
    node.process(200, 2000)
    node.cgroup(f"{SCOPE}/job_42", v2_job(60, 100))
    node.start()
    node.remove_cgroup(f"{SCOPE}/job_42")
    node.jobtop("summary", 42, prefix=as_user(2000)).assert_refused(4)
    node.cgroup(f"{SCOPE}/job_42", v2_job(5, 200))
    for uid, cpu_seconds in ((1000, 60), (2000, 5)):
        summary = node.json("summary", 42, prefix=as_user(uid))
        assert (summary["cpu_seconds"], summary["earlier_attempts"]) == (cpu_seconds, [])


@needs_root
def test_claimed_id_names_a_job_only_for_its_owner(node):
    claim = "SLURM_JOB_ID=2653326\0SLURM_ARRAY_JOB_ID=2653325\0SLURM_ARRAY_TASK_ID=1\0"
    node.process(100, 1000, environ=claim)
    node.process(200, 2000, environ=claim)
    node.cgroup(f"{SCOPE}/job_2653326", v2_job(60, 100))
    node.cgroup(f"{SCOPE}/job_5", v2_job(5, 200))
    node.start()
    for spelling in ("2653325_1", "2653326"):
        assert node.json("summary", spelling, prefix=as_user(1000))["cpu_seconds"] == 60
    node.jobtop("summary", "2653325_1").assert_refused(3)


def test_dying_and_oddly_named_processes_spoil_nothing(node):
    dying = "101 (gone) X 0 -1 -1 0 -1 4 0 0 0 0 0 0 0 0 20 0 0 0 100 0 0" + " 0" * 28
    node.process(100, ME, "a) R (b")
    node.process(101, ME, stat=dying)
    node.process(102, ME, stat="")
    node.process(104, ME, "\x1b]0;x\x07\n", cmdline="\x1b[2J\0\u202e\0")
    node.cgroup(f"{SCOPE}/job_7", v2_job(9, "100\n101\n102\n103\n104"))
    node.start()
    processes = node.json("ps", 7, "--sort", "pid")["processes"]
    assert [(p["pid"], p["name"], p["state"]) for p in processes] == [
        (100, "a) R (b", "S"),
        (104, "\x1b]0;x\x07\n", "S"),
    ]
    assert node.jobtop("ps", 7).out.endswith("\\x1b[2J \\u202e\n")


def test_stalled_reads_hold_up_nothing(node):
    pids = range(100, 140)
    for pid in pids:
        node.process(pid, ME, "stuck")
        (node.proc / str(pid) / "cmdline").unlink()
        for file in ("cmdline", "environ"):
            os.mkfifo(node.proc / str(pid) / file)
    node.process(200, ME, cmdline="fine\0--option\0")
    node.cgroup(f"{SCOPE}/job_7", v2_job(9, "\n".join(map(str, pids))))
    node.cgroup(f"{SCOPE}/job_8", v2_job(9, 200))
    node.start("--interval", "50ms")
    assert node.jobtop(7, "-n", 20).status == 0
    assert [p["command"] for p in node.json("ps", 7)["processes"]] == ["[stuck]"] * len(pids)
    assert [p["command"] for p in node.json("ps", 8)["processes"]] == ["fine --option"]
    assert 0 < node.threads_stuck_on_fifos() <= 4
    epilogue = run(
        [node.programs.jobtop, "epilogue", "--socket", node.socket], env={"SLURM_JOB_ID": "7"}
    )
    assert (epilogue.status, epilogue.err) == (0, "") and "Job 7" in epilogue.out


def test_throttling_and_pressure_reach_the_summary(node):
    node.process(100, ME)
    files = {"cpu.stat": "usage_usec 9000000\nthrottled_usec 4000000"}
    for seconds, resource in enumerate(("cpu", "memory", "io"), start=1):
        files[f"{resource}.pressure"] = f"some avg10=0.00 total={seconds}000000"
    node.cgroup(f"{SCOPE}/job_7", v2_job(9) | files)
    node.start()
    summary = node.json("summary", 7)
    figures = ("cpu_wait", "memory_wait", "io_wait", "cpu_throttled")
    assert [summary[f"{figure}_seconds"] for figure in figures] == [1, 2, 3, 4]


def test_live_view_follows_the_daemons_interval_not_its_own(node, scratch):
    node.process(100, ME)
    node.cgroup(f"{SCOPE}/job_7", v2_job(9))
    node.start("--interval", "3s")
    (scratch / "jobtop.toml").write_text('[daemon]\ninterval = "50ms"\n')
    view = node.jobtop(7, "-n", 3, "--config", scratch / "jobtop.toml")
    assert (view.status, view.err, view.out.count("Job 7")) == (0, "", 3)
