"""Each option of the lab holds, so that the tests which rely on it test what they say."""

import os
import re
from pathlib import Path

import pytest

from lab.accounting import ACCOUNT
from lab.slurm_conf import two_nodes
from support.programs import run, wait_for
from support.unit_limits import unit_capabilities

pytestmark = pytest.mark.every_slurm

ACCOUNTING = True
SLURM_CONF = "PrologFlags=Contain\nMinJobAge=5\nPrivateData=jobs"
SLURM_NODES = two_nodes(
    "Sockets=2 CoresPerSocket=16 ThreadsPerCore=2 RealMemory=64000", n2="Gres=gpu:a100:2"
)


def recorded(lab, job, fields, user="user1"):
    options = ["--noheader", "--parsable2", "--allocations", f"--format={fields}"]
    return lab.slurm("sacct", *options, "--jobs", job, user=user)


def test_slurm_is_the_chosen_version_and_jobs_run_the_machines_programs(lab):
    version = "{}.{:02}.".format(*lab.version)
    assert version in lab.slurm("squeue", "--version")
    assert lab.slurm("scontrol", "show", "nodes").count(f"Version={version}") == 2
    libc = ["getconf", "GNU_LIBC_VERSION"]
    assert lab.slurm("srun", *libc, user="user1") == run(libc).out.strip()


def test_sacct_remembers_a_job_that_squeue_has_forgotten(lab):
    job = lab.submit("exit 3")
    wait_for(lambda: recorded(lab, job, "State") == "FAILED", "the record")
    wait_for(lambda: job not in lab.slurm("squeue", "-h", "-tall", "-o%i").split(), "the purge")
    assert recorded(lab, job, "User,Account,ExitCode") == f"user1|{ACCOUNT}|3:0"


def test_qos_limit_refuses_a_job(lab):
    lab.slurm("sacctmgr", "-i", "add", "qos", "small", "MaxTRESPerJob=cpu=4", "Flags=DenyOnLimit")
    lab.slurm("sacctmgr", "-i", "modify", "user", "user1", "set", "qos+=small")

    def submit(cpus):
        return lab.run(["sbatch", "--qos=small", f"--cpus-per-task={cpus}", "--wrap=true"])

    wait_for(lambda: submit(4).status == 0, "the controller to learn of the QOS")
    refused = submit(6)
    assert refused.status == 1 and "QOSMaxCpuPerJobLimit" in refused.err


def test_private_data_hides_a_job(lab):
    job = lab.submit("sleep 600")
    wait_for(lambda: recorded(lab, job, "State") == "RUNNING", "the record")
    assert lab.slurm("squeue", "-h", "-o%i", user="user1") == job
    assert lab.slurm("squeue", "-h", "-o%i", user="user2") == ""
    assert recorded(lab, job, "State", user="user2") == ""


def test_slurm_believes_in_smt_and_gpus(lab):
    show = "echo $SLURMD_NODENAME $SLURM_CPUS_ON_NODE $CUDA_VISIBLE_DEVICES"
    job = lab.submit(show, "--gres=gpu:a100:2", "--cpus-per-task=31")
    # A job gets whole cores, of two threads each.
    assert wait_for(lambda: lab.output_of(job), "the output") == "n2 32 0,1\n"


def test_daemon_has_only_the_units_capabilities(lab):
    process = Path(f"/proc/{lab.services['jobtopd-n1'].pid}")
    status = dict(re.findall(r"^(\w+):\t(.*)", (process / "status").read_text(), re.MULTILINE))
    known = run(["setpriv", "--list-caps"]).out.split()
    held = {name for bit, name in enumerate(known) if int(status["CapEff"], 16) >> bit & 1}
    assert (status["Name"], status["NoNewPrivs"]) == ("jobtopd", "1")
    assert held == set(unit_capabilities()) and status["CapBnd"] == status["CapEff"]


def test_only_the_sampler_outranks_the_jobs(lab):
    pid = lab.services["jobtopd-n1"].pid
    threads = run(["ps", "-L", "-o", "tid=,nice=", "-p", pid]).out.splitlines()
    niceness = dict(map(int, thread.split()) for thread in threads)
    assert niceness.pop(pid) == -10
    assert set(niceness.values()) == {0}


def test_daemons_have_exit_records_and_stay_in_the_labs_network(lab):
    job = lab.submit("srun sh -c 'for i in 1 2 3; do uname; done; sleep 600'", "--nodes=2")
    lab.await_processes(job, "sleep", 2)
    summary = lab.json("summary", job)
    assert summary["sources"]["commands"] == "exits" and summary["missing_nodes"] == []
    assert [row["count"] for row in summary["commands"] if row["name"] == "uname"] == [6]
    network = os.readlink(f"/proc/{lab.services['jobtopd-n1'].pid}/ns/net")
    assert network == os.readlink(f"/proc/{lab.hosts['n1'].pid}/ns/net")
    assert network != os.readlink("/proc/self/ns/net")
