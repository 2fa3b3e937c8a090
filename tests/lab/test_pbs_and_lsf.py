"""PBS, Torque and LSF, through the real daemon, client and hooks."""

import json
import shutil
import sys
import time

import pytest

from lab.hosts import why_no_hosts
from lab.replayed import Replayed
from lab.site import running
from support.programs import MIB, wait_for

CONF = '[scheduler]\nquery_interval = "500ms"\n[advice]\nmin_wall_seconds = 1\n'
WORK = "burn 1.2 50; sleep 600 & until [ -e {}.go ]; do sleep 0.1; done; kill $!"


def site_with(programs, command):
    if reason := why_no_hosts():
        pytest.skip(f"the lab cannot run here: {reason}")
    return running(Replayed, programs, command, CONF)


@pytest.fixture
def pbs(programs):
    with site_with(programs, "qstat") as site:
        yield site


@pytest.fixture
def lsf(programs):
    with site_with(programs, "bjobs") as site:
        yield site


def pbs_variables(job, node=0, task=1):
    return {"PBS_JOBID": job, "PBS_JOBNAME": "sim", "PBS_NODENUM": node, "PBS_TASKNUM": task}


def pbs_reply(site, job, hosts=("n1",)):
    attributes = {
        "Job_Name": "sim",
        "Job_Owner": "user1@login",
        "job_state": "R",
        "queue": "workq",
        "stime": time.ctime(),
        "exec_host": "+".join(f"{host}/0*4" for host in hosts),
        "exec_vnode": "+".join(f"({host}:ncpus=4:mem=8388608kb)" for host in hosts),
        "Resource_List": {
            "mem": f"{8 * len(hosts)}gb",
            "ncpus": 4 * len(hosts),
            "select": f"{len(hosts)}:ncpus=4:mem=8gb:ngpus=0",
            "walltime": "30:00:00",
        },
    }
    site.reply(json.dumps({"pbs_version": "23.06.06", "Jobs": {job: attributes}}, indent=4))


def epilogue(site, job, status='"$1"'):
    return (
        f"{site.programs.hooks}/pbs-epilogue '{job}' user1 user1 sim 1 a=1 b=2 workq null {status}"
    )


@pytest.mark.parametrize("in_cgroups", [False, True])
def test_pbs_job_on_two_nodes(pbs, in_cgroups):
    job = "12[3].head-a"
    cgroups = [
        f"{name}/pbs_jobs.service/jobid/{job}" for name in ("memory", "cpuacct") if in_cgroups
    ]
    pbs_reply(pbs, job, ["n1", "n2"])
    pbs.launch(
        "pbs_mom-n1",
        "main",
        WORK.format("main"),
        pbs_variables(job),
        hook=epilogue(pbs, job),
        cgroups=cgroups,
    )
    pbs.launch(
        "pbs_mom-n2", "task", WORK.format("task"), pbs_variables(job, 1, 20000001), cgroups=cgroups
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
    pbs_reply(pbs, "7.head")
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
    assert pbs.jobtop("summary", 7, user="user2").status == 4


def test_users_program_named_like_the_launcher_starts_no_job(pbs):
    script = "import subprocess; subprocess.call(['sh', '-c', 'echo ready; sleep 600'])"
    variables = [f"{name}={value}" for name, value in pbs_variables("8.head").items()]
    pbs.services["fake"] = fake = pbs.start(
        ["env", *variables, pbs.root / "pbs_mom", "-c", script], on="n1", stdout=-1
    )
    assert fake.stdout.readline() == "ready\n"
    assert pbs.jobtop("summary", 8, "--nodes", "n1").status == 3


def test_torque_job_killed_for_virtual_memory(pbs):
    pbs.write("replies/version", "Version: 6.1.2\n")
    pbs.reply(
        "<Data><Job><Job_Id>81078.raven0</Job_Id><Job_Owner>user1@login</Job_Owner><job_state>R</job_state>"
        f"<exec_host>n1/0-1</exec_host><start_time>{time.time():.0f}</start_time>"
        "<Resource_List><nodes>1:ppn=2:fast</nodes><vmem>1gb</vmem></Resource_List></Job></Data>"
    )
    pbs.launch(
        "pbs_mom-n1",
        "main",
        WORK.format("main"),
        pbs_variables("81078.raven0"),
        hook=epilogue(pbs, "81078.raven0", -10),
    )
    wait_for(lambda: "sleep 600" in pbs.jobtop(81078, "-n", 1).out, "the job")
    output = pbs.finish("main")
    assert "out of memory" in output and "vmem limits virtual memory" in output
    assert output.endswith("\n#PBS -l vmem=2gb\n")


FAKE_PBS_MODULE = """
import os, types
LOG_WARNING, hook_config_filename = 1, os.environ["CONFIG"]
def logmsg(level, text): print(text)
def event():
    names = "egroup Job_Name session_id Resource_List resources_used queue Account_Name"
    values = dict.fromkeys(names.split())
    job = types.SimpleNamespace(id="9.head", euser="user1", Exit_status=3, **values)
    job.in_ms_mom, job.stdout_file = lambda: True, lambda: os.environ["OUTPUT"]
    return types.SimpleNamespace(job=job, accept=lambda: print("accepted"))
"""


def test_python_hook_runs_the_sites_script_and_never_writes_as_root(pbs):
    pbs_reply(pbs, "9.head")
    pbs.write("python/pbs.py", FAKE_PBS_MODULE)
    script = pbs.write("site-epilogue", '#!/bin/sh\necho "site $1 ${10}"\n', 0o755)
    config = pbs.write(
        "hook.json",
        json.dumps({"program": f"{pbs.programs.hooks}/pbs-epilogue", "site_epilogue": str(script)}),
    )
    secret = pbs.write("secret", "root's\n", 0o600)
    pbs.launch("pbs_mom-n1", "main", "burn 1.2", pbs_variables("9.head"))
    pbs.finish("main")
    for path in (secret, pbs.root / "work/main"):
        variables = [f"PYTHONPATH={pbs.root}/python", f"CONFIG={config}", f"OUTPUT={path}"]
        assert (
            pbs.check(
                "env", *variables, sys.executable, "-B", pbs.programs.hooks / "pbs_hook.py", on="n1"
            )
            == "accepted"
        )
    output = (pbs.root / "work/main").read_text()
    assert "site 9.head 3\n" in output and "failed with exit status 3" in output
    assert secret.read_text() == "root's\n"


def test_failures_of_the_command_name_it_and_the_way_out(pbs):
    pbs.reply("Some future format\n")
    pbs.jobtop("summary", 7).assert_refused(1, "cannot understand", "qstat", "--nodes")
    pbs.write("replies/answer", "exec sleep 600\n")
    config = pbs.write("quick.toml", '[scheduler]\ntimeout = "300ms"\n')
    pbs.jobtop("summary", 7, "--config", config).assert_refused(
        1, "did not answer qstat", "--nodes"
    )
    pbs.write("replies/answer", "echo 'qstat: Unknown Job Id 7.head' >&2; exit 153\n")
    pbs.jobtop("summary", 7).assert_refused(3, "PBS knows no job 7")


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
    lsf.reply(json.dumps({"COMMAND": "bjobs", "JOBS": 1, "RECORDS": [record]}))
    variables = {"LSB_JOBID": 42, "LSB_JOBINDEX": 2, "LSB_MCPU_HOSTS": "n1 4 n2 4"}
    cgroups = [
        f"{name}/lsf/site/job.42[2].3407.1775289779" for name in ("memory", "cpuacct") if in_cgroups
    ]
    hook = (
        f"export LSB_JOBID=42 LSB_JOBINDEX=2 LSB_JOBEXIT_STAT=0 LS_EXECCWD={lsf.root}/work;"
        f"hook={lsf.programs.hooks}/lsf-post-exec; exec >/dev/null 2>&1;"
        "LSB_OUTPUTFILE=by-root $hook && LSB_OUTPUTFILE=%J.%I.out setpriv --reuid=user1 $hook"
    )
    lsf.launch("sbatchd-n1", "main", WORK.format("main"), variables, hook=hook, cgroups=cgroups)
    lsf.launch(
        "res-n2", "task", WORK.format("task"), variables | {"LSF_PM_TASKID": 1}, cgroups=cgroups
    )
    wait_for(
        lambda: lsf.jobtop("42[2]", "-n", 1, "--no-fold").out.count("sleep 600") == 2, "both tasks"
    )
    lsf.finish("task")
    lsf.finish("main")
    output = (lsf.root / "work/42.2.out").read_text()
    assert "Job 42[2] (sim[2]) of user1: completed\nOn n[1-2]" in output
    assert '\n#BSUB -n 2\n#BSUB -R "span[ptile=1]"\n' in output and "\n#BSUB -W 0:05\n" in output
    assert (
        '\n#BSUB -R "rusage[mem=100MB:lic=1]"\n' in output
        and not (lsf.root / "work/by-root").exists()
    )
    assert lsf.json("summary", "42[2]")["cpu_seconds"] == pytest.approx(2.6, abs=0.3)
    # The stand-in leaves its cgroups behind, as LSF sometimes does.
    wait_for(lambda: not lsf.json("jobs", "--nodes", "n[1-2]", user="root")["jobs"], "no job")
    lsf.stop("jobtopd-n1")
    lsf.start_jobtopd("n1")
    assert lsf.json("jobs", "--nodes", "n1", user="root")["jobs"] == []


def hook_findings(site):
    findings = json.loads(
        site.run(
            ["env", f"PBS_CONF_FILE={site.root}/pbs.conf", "jobtop", "doctor", "--format=json"],
            "root",
        ).out
    )["findings"]
    return [(each["severity"], each["found"]) for each in findings if each["check"] == "hook"]


def test_doctor_knows_that_a_pbs_hook_silences_the_epilogue(pbs):
    def enable(name):
        text = f"Hook {name}\n    enabled = true\n    event = execjob_begin,execjob_epilogue\n"
        pbs.write("commands/qmgr", f"#!/bin/sh\necho '{text}'\n", 0o755)

    pbs.write("pbs.conf", f"PBS_HOME={pbs.root}\n")
    script = pbs.write("mom_priv/epilogue", "#!/bin/sh\n", 0o500)
    assert "does not call" in hook_findings(pbs)[0][1]
    enable("pbs_cgroups")
    assert "runs no epilogue script" in hook_findings(pbs)[0][1]
    enable("jobtop")
    assert hook_findings(pbs) == [
        ("error", f"the hook jobtop is enabled, so {script} does not run")
    ]
    pbs.write("mom_priv/hooks/jobtop.CF", json.dumps({"site_epilogue": str(script)}))
    assert hook_findings(pbs)[0][0] == "ok"


def test_doctor_checks_each_lsf_queue(lsf):
    text = f"QUEUE: short\nPOST_EXEC:  {lsf.programs.hooks}/lsf-post-exec\nQUEUE: long\n"
    lsf.write("commands/bqueues", f"#!/bin/sh\necho '{text}'\n", 0o755)
    assert [severity for severity, _ in hook_findings(lsf)] == ["ok", "warning"]
