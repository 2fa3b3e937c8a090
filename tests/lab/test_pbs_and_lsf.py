"""PBS, Torque and LSF, through the real daemon, client and hooks."""

import json
import re
import shutil
import time

import pytest

from lab.pbs import Pbs, pbs_cgroups, pbs_variables
from lab.replayed import Lsf, replayed_site, work_until_finished
from support.programs import MIB, wait_for

# Without a memory cgroup, what other tests add to tmpfs would raise the advised memory.
pytestmark = pytest.mark.alone


@pytest.fixture
def pbs(programs):
    with replayed_site(Pbs, programs) as site:
        yield site


@pytest.fixture
def lsf(programs):
    with replayed_site(Lsf, programs) as site:
        yield site


@pytest.mark.parametrize("in_cgroups", [False, True])
def test_pbs_job_on_two_nodes(pbs, in_cgroups):
    job = "12[3].head"
    cgroups = pbs_cgroups(job) if in_cgroups else []
    pbs.add_job(job, ["n1", "n2"])
    pbs.launch(
        "pbs_mom-n1",
        "main",
        work_until_finished("main"),
        pbs_variables(job),
        hook=pbs.epilogue(job),
        cgroups=cgroups,
    )
    pbs.launch(
        "pbs_mom-n2",
        "task",
        work_until_finished("task"),
        pbs_variables(job, 1, 20000001),
        cgroups=cgroups,
    )
    wait_for(
        lambda: pbs.jobtop("12[3]", "-n", 1, "--no-fold").out.count("sleep 600") == 2, "both tasks"
    )
    for spelling in (job, "12", "12[]"):
        assert pbs.json("summary", spelling)["job_id"] == job
    pbs.finish("task")
    output = pbs.finish("main")
    assert f"Job {job} (sim) of user1: completed\nOn n[1-2], queue workq" in output
    assert output.count("#PBS -l select") == 1 and "#PBS -l walltime=00:05:00" in output
    assert "\n#PBS -l select=2:ncpus=1:mem=100mb:ngpus=0\n" in output
    summary = pbs.json("summary", job)
    assert summary["cpu_seconds"] == pytest.approx(2.6, abs=0.3) and summary["cpus"] == 8
    assert summary["sources"]["cpu"] == ("cgroup" if in_cgroups else "proc")
    assert summary["memory_peak_bytes"] == pytest.approx(110 * MIB, abs=20 * MIB)


def test_who_belongs_to_a_job_without_cgroups(pbs):
    pbs.add_job("7.head")
    for name in ("orphan", "leaver", "forger"):
        shutil.copy("/bin/sleep", pbs.root / "commands" / name)
    script = (
        "(env -i ../commands/orphan 600 &);"
        "  sh -c 'setsid leaver 600 & until [ -e leave ]; do sleep 0.1; done';"
        "touch left; for i in 1 2 3 4 5 6 7 8 9 10; do burn 0.1; done; echo ready; sleep 600"
    )
    pbs.launch("pbs_mom-n1", "main", script, pbs_variables("7.head"))
    pbs.launch("pbs_mom-n1", "other", "exec forger 600", pbs_variables("7.head"), user="user2")
    for user in ("user1", "user2"):
        pbs.services[user] = pbs.start(["env", "PBS_JOBID=7.head", "forger", 600], user, "n1")
    pbs.await_processes(7, "leaver", 1)
    (pbs.root / "work/leave").touch()
    wait_for(lambda: "ready" in (pbs.root / "work/main").read_text(), "the short children")
    for _ in range(2):
        names = {process["name"] for process in pbs.json("ps", 7, user="root")["processes"]}
        assert names == {"sh", "orphan", "leaver", "sleep"}
        assert pbs.json("summary", 7)["cpu_seconds"] == pytest.approx(1.1, abs=0.2)
        pbs.stop("jobtopd-n1")
        pbs.start_jobtopd("n1")
    for command in ("ps", "summary"):
        assert pbs.jobtop(command, 7, user="user2").status == 4


def test_users_program_named_like_the_launcher_starts_no_job(pbs):
    script = "import subprocess; subprocess.call(['sh', '-c', 'echo ready; sleep 600'])"
    variables = [f"{name}={value}" for name, value in pbs_variables("8.head").items()]
    pbs.services["fake"] = fake = pbs.start(
        ["env", *variables, pbs.root / "pbs_mom", "-c", script], on="n1", stdout=-1
    )
    assert fake.stdout.readline() == "ready\n"
    assert pbs.jobtop("summary", 8, "--nodes", "n1").status == 3


def test_torque_job_killed_for_virtual_memory(pbs):
    pbs.set_server(torque=True)
    request = {"nodes": "1:ppn=2:fast", "vmem": "1gb"}
    pbs.add_job("81078.head", exec_host="n1/0-1", exec_vnode="", Resource_List=request)
    pbs.launch(
        "pbs_mom-n1",
        "main",
        work_until_finished("main"),
        pbs_variables("81078.head"),
        hook=pbs.epilogue("81078.head", -10),
    )
    wait_for(lambda: "sleep 600" in pbs.jobtop(81078, "-n", 1).out, "the job")
    output = pbs.finish("main")
    assert "out of memory" in output and "vmem limits virtual memory" in output
    assert output.endswith("\n#PBS -l vmem=2gb\n")


def test_failures_of_the_command_name_it_and_the_way_out(pbs):
    pbs.jobtop("summary", 7).assert_refused(3, "PBS knows no job 7")
    pbs.add_job("7.head", job_state="Z")
    pbs.jobtop("summary", 7).assert_refused(1, "cannot understand", "23.06.06", "'Z' is unknown")
    pbs.set_server(is_down=True)
    pbs.jobtop("summary", 7).assert_refused(1, "qstat failed", "cannot connect", "--nodes")
    pbs.reply("qstat", "Some future format\n")
    pbs.jobtop("summary", 7).assert_refused(1, "cannot understand", "qstat", "--nodes")
    pbs.script("qstat", '[ "$1" = --version ] || exec sleep 600')
    config = pbs.write("quick.toml", '[scheduler]\ntimeout = "300ms"\n')
    pbs.jobtop("summary", 7, "--config", config).assert_refused(
        1, "did not answer qstat", "--nodes"
    )


@pytest.mark.parametrize("in_cgroups", [False, True])
def test_lsf_job_on_two_nodes(lsf, in_cgroups):
    record = {
        "JOBID": "42",
        "JOBINDEX": "2",
        "STAT": "RUN",
        "USER": "user1",
        "QUEUE": "short",
        "JOB_NAME": "sim[2]",
        "EXEC_HOST": "4*n1:4*n2",
        "START_TIME": time.strftime("%b %d %H:%M:%S %Y"),
        "RUNTIMELIMIT": "600.0/n1",
        "EFFECTIVE_RESREQ": "rusage[mem=8000.00:lic=1] span[ptile=4]",
    }
    lsf.reply("bjobs", json.dumps({"COMMAND": "bjobs", "JOBS": 1, "RECORDS": [record]}))
    variables = {"LSB_JOBID": 42, "LSB_JOBINDEX": 2, "LSB_MCPU_HOSTS": "n1 4 n2 4"}
    cgroups = [
        f"{name}/lsf/site/job.42[2].3407.1775289779" for name in ("memory", "cpuacct") if in_cgroups
    ]
    hook = (
        f"export LSB_JOBID=42 LSB_JOBINDEX=2 LSB_JOBEXIT_STAT=0 LS_EXECCWD={lsf.root}/work;"
        f"hook={lsf.programs.hooks}/lsf-post-exec; exec >/dev/null 2>&1;"
        "LSB_OUTPUTFILE=by-root $hook && LSB_OUTPUTFILE=%J.%I.out setpriv --reuid=user1 $hook"
    )
    lsf.launch(
        "sbatchd-n1", "main", work_until_finished("main"), variables, hook=hook, cgroups=cgroups
    )
    lsf.launch(
        "res-n2",
        "task",
        work_until_finished("task"),
        variables | {"LSF_PM_TASKID": 1},
        cgroups=cgroups,
    )
    wait_for(
        lambda: lsf.jobtop("42[2]", "-n", 1, "--no-fold").out.count("sleep 600") == 2, "both tasks"
    )
    lsf.finish("task")
    lsf.finish("main")
    output = (lsf.root / "work/42.2.out").read_text()
    assert re.search(r"\nGrade [A-G] ", output)
    assert "Job 42[2] (sim[2]) of user1: completed\nOn n[1-2]" in output
    assert '\n#BSUB -n 2\n#BSUB -R "span[ptile=1]"\n' in output and "\n#BSUB -W 0:05\n" in output
    assert '\n#BSUB -R "rusage[mem=100MB:lic=1]"\n' in output, output
    assert not (lsf.root / "work/by-root").exists()
    assert lsf.json("summary", "42[2]")["cpu_seconds"] == pytest.approx(2.6, abs=0.3)
    # The stand-in leaves its cgroups behind, as LSF sometimes does.
    wait_for(lambda: not lsf.json("jobs", "--nodes", "n[1-2]", user="root")["jobs"], "no job")
    lsf.stop("jobtopd-n1")
    lsf.start_jobtopd("n1")
    assert lsf.json("jobs", "--nodes", "n1", user="root")["jobs"] == []


def test_doctor_checks_each_lsf_queue(lsf):
    text = f"QUEUE: short\nPOST_EXEC:  {lsf.programs.hooks}/lsf-post-exec\nQUEUE: long\n"
    lsf.reply("bqueues", text)
    findings = json.loads(lsf.jobtop("doctor", "--format=json", user="root").out)["findings"]
    assert [each["severity"] for each in findings if each["check"] == "hook"] == ["ok", "warning"]
