"""A real job's output, and its summary afterwards, keep to its request's form and to its QOS."""

import re

import pytest

from lab.slurm_conf import two_nodes
from lab.summaries import ask, await_epilogue, finish, flowing
from support.programs import wait_for

pytestmark = pytest.mark.every_slurm

ACCOUNTING = True
SLURM_NODES = two_nodes(
    "Sockets=1 CoresPerSocket=8 ThreadsPerCore=2 RealMemory=32000", n1="Gres=gpu:2"
)
SLURM_CONF = "PrologFlags=Contain\nDefMemPerCPU=100\nTaskEpilog={hooks}/slurm-task-epilog"
# On a busy machine, other work takes the CPUs of the lab's jobs.
JOBTOP_CONF = """[advice]
min_wall_seconds = 1
disabled_rules = ["cpus-taken", "shorter-time"]
"""


def lines_for(lab, *options):
    job = finish(lab, "burn 1.2 300", *options)
    texts = (await_epilogue(lab, job), ask(lab, "summary", job).out)
    in_output, afterwards = (sorted(re.findall("^#.*", text, re.MULTILINE)) for text in texts)
    assert in_output == afterwards
    return [line.removeprefix("#SBATCH ") for line in in_output]


def test_one_thread_of_each_core_gets_enough_memory_for_each(lab):
    lines = lines_for(lab, "--hint=nomultithread", "--cpus-per-task=4", "--mem-per-cpu=2G")
    assert sorted(lines) == ["--cpus-per-task=1", "--mem-per-cpu=400M"]


def test_forms_for_each_gpu_are_kept(lab):
    lines = lines_for(lab, "--gpus=2", "--cpus-per-gpu=6", "--mem-per-gpu=4G")
    assert sorted(lines) == ["--cpus-per-gpu=1", "--mem-per-gpu=200M"]


def test_advice_stays_within_the_jobs_qos(lab):
    manage = ["sacctmgr", "--immediate"]
    lab.check(*manage, "add", "qos", "large", "Flags=DenyOnLimit", "MinTRESPerJob=cpu=4,mem=2G")
    lab.check(*manage, "modify", "user", "user1", "set", "qos+=large")
    options = ["--qos=large", "--cpus-per-task=16", "--mem=16G"]
    trial = ["sbatch", "--test-only", *options, "--wrap=true"]
    wait_for(lambda: lab.run(trial).status == 0, "the controller to allow the QOS")
    assert sorted(lines_for(lab, *options)) == ["--cpus-per-task=4", "--mem=2G"]


def test_interactive_job_is_told_where_the_options_go(lab):
    done = lab.run(["salloc", "--mem=8G", "srun", "burn", "1.2"])
    job = re.search(r"Granted job allocation (\d+)", done.err)[1]
    lab.await_state(job, "COMPLETED")
    text = flowing(ask(lab, "summary", job).out)
    assert "Next time, run salloc or srun with --mem=100M" in text and "#SBATCH" not in text


def test_summary_names_who_cancelled_a_task_and_its_real_output_file(lab):
    job = lab.submit("sleep 600", "--array=7", "--job-name=fold", "--output=%x-%A_%3a.log")
    lab.await_processes(job, "sleep", 1)
    lab.slurm("scancel", job)
    lab.await_state(job, "CANCELLED")
    path = lab.root / f"work/fold-{job}_007.log"
    assert path.exists()
    wait_for(lambda: "by root" in flowing(ask(lab, "summary", f"{job}_7").out), "sacct to tell")
    assert str(path) in ask(lab, "summary", f"{job}_7").out
