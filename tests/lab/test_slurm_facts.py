"""What each version of Slurm says of a job is read rightly, and is up to date in its output."""

import re
import signal

import pytest

from lab.site import ADDRESSES
from lab.slurm_conf import two_nodes
from lab.summaries import (
    ALWAYS_GRADED,
    GATE,
    ask,
    await_epilogue,
    conclusions,
    finish,
    flowing,
    release,
    summary_of,
)
from support.programs import wait_for

pytestmark = pytest.mark.every_slurm

ACCOUNTING = True
SLURM_NODES = two_nodes("CPUs=32 Sockets=1 CoresPerSocket=32 RealMemory=16000")
SLURM_NODES += "PartitionName=whole Nodes=ALL MaxTime=60 OverSubscribe=EXCLUSIVE\n"
SLURM_CONF = "PrologFlags=Contain\nDefMemPerCPU=100\nTaskEpilog={hooks}/slurm-task-epilog"
JOBTOP_CONF = "[advice]\nmin_wall_seconds = 1\n" + ALWAYS_GRADED


def advice_in(summary):
    return {advice["id"]: advice for advice in summary["advice"]}


def agrees_with_its_output(lab, job):
    told = conclusions(await_epilogue(lab, job))
    assert told == conclusions(ask(lab, "summary", job).out)
    return told


def test_only_an_exclusive_job_is_taken_to_hold_whole_nodes(lab):
    for options in ([], ["--exclusive=user"], ["--oversubscribe"]):
        # A brief job's score moves by some points after its epilogue, so keep it deep within G.
        job = finish(lab, "burn 0.05; sleep 1.5", "--mem=3G", *options)
        assert "whole node" not in summary_of(lab, job)["grade_reason"]
        assert "#SBATCH --mem=100M" in agrees_with_its_output(lab, job)

    exclusive = summary_of(lab, finish(lab, "burn 1.2", "--exclusive"))
    assert "# and remove --exclusive" in advice_in(exclusive)["fewer-cpus"]["directives"]
    in_whole = summary_of(lab, finish(lab, "burn 1.2", "--partition=whole"))
    assert in_whole["cpus"] == 32 and "fewer-cpus" not in advice_in(in_whole)


def test_exit_status_and_signal_come_from_squeue(lab):
    # Without exit records, only Slurm knows them.
    lab.stop("jobtopd-n2")
    lab.start_jobtopd("n2", exit_records=False)
    try:
        failed = finish(lab, "burn 1.2; exit 3", "-wn2", "--mem=3G", state="FAILED")
        crashed = finish(lab, "sleep 0.5; kill -SEGV $$", "-wn2", state="FAILED")
    finally:
        lab.stop("jobtopd-n2")
        lab.start_jobtopd("n2")
    assert summary_of(lab, failed)["exit_code"] == 3
    assert summary_of(lab, crashed)["exit_signal"] == signal.SIGSEGV
    assert "State: FAILED (exit code 3)\n" in ask(lab, "summary", failed, "--format=seff").out

    output = lab.output_of(failed)
    assert "There is no grade, because it is not known whether the job succeeded." in flowing(
        output
    )
    assert f"'jobtop summary {failed}'" in flowing(output) and "#SBATCH" not in output


def test_last_line_is_graded_only_with_the_exit_status(lab):
    def output(script, state="COMPLETED"):
        job = lab.submit(f"burn 1.2; {script}", "--mem=3G", "--export=ALL,JOBTOP_SUMMARY=off")
        lab.await_state(job, state)
        return lab.output_of(job)

    assert "#SBATCH --mem=100M" in output("jobtop summary --exit-status $?")
    assert "failed with exit status 1" in output("false; jobtop summary --exit-status $?", "FAILED")
    assert "/missing" in output("jobtop summary --exit-status $? --config /missing")
    unknown = output("false; jobtop summary")
    assert "no grade" in unknown and "#SBATCH" not in unknown


def test_output_has_the_limit_that_was_raised(lab):
    # With this many CPUs its score is far from the next grade, however long the test takes.
    job = lab.submit(f"burn 1.2; {GATE}", "--nodes=2", "--cpus-per-task=16", "--time=1")
    lab.await_processes(job, "sleep", 1)
    # The daemon now holds an answer with the old limit.
    assert "of 00:01:00" in lab.check("env", f"SLURM_JOB_ID={job}", "jobtop", "summary", on="n1")
    lab.slurm("scontrol", "update", f"jobid={job}", "timelimit=50")
    release(lab, job)
    lab.await_state(job, "COMPLETED")
    assert "00:50:00" in agrees_with_its_output(lab, job)


def test_output_leaves_out_the_time_suspended(lab):
    job = lab.submit(f"burn 1.2; {GATE}")
    lab.await_processes(job, "sleep", 1)
    lab.slurm("scontrol", "suspend", job)
    suspended = ["sacct", "--noheader", "--allocations", "--format=Suspended", "--jobs", job]
    wait_for(lambda: re.search(r"00:00:(0[7-9]|[1-5]\d)", lab.slurm(*suspended)), "7 s")
    lab.slurm("scontrol", "resume", job)
    release(lab, job)
    lab.await_state(job, "COMPLETED")
    summary = summary_of(lab, job)
    assert summary["wall_seconds"] < summary["end_time"] - summary["start_time"] - 5
    told = float(re.search(r"^Time .* ([\d.]+) s of", lab.output_of(job), re.MULTILINE)[1])
    assert told == pytest.approx(summary["wall_seconds"], abs=2)


def test_script_that_exits_with_0_at_its_time_limit_has_timed_out(lab):
    job = lab.submit("trap 'exit 0' TERM; burn 1.2; sleep 600 & wait", "--time=5", "--mem=3G")
    lab.await_processes(job, "sleep", 1)
    lab.slurm("scontrol", "update", f"jobid={job}", "endtime=now+2")
    lab.await_state(job, "TIMEOUT")
    told = agrees_with_its_output(lab, job)
    assert told[0] == "timeout" and "#SBATCH --mem=100M" not in told


def test_output_says_what_a_silent_controller_could_not_tell(lab):
    job = lab.submit(f"burn 1.2; {GATE}", "--time=50", "--mem=3G")
    lab.await_processes(job, "sleep", 1)
    lab.services["slurmctld"].send_signal(signal.SIGSTOP)
    try:
        release(lab, job)
        output = flowing(await_epilogue(lab, job))
    finally:
        lab.services["slurmctld"].send_signal(signal.SIGCONT)
    assert "lacks the job's time limit" in output and "did not answer" in output
    assert "no grade" in output and "#SBATCH" not in output and "00:50:00" not in output
    lab.await_state(job, "COMPLETED")
    assert "grade" in summary_of(lab, job)


def test_output_of_a_requeued_attempt_says_so(lab):
    job = lab.submit("burn 1.2; exec sleep 600", "--mem=3G")
    lab.await_processes(job, "sleep", 1)
    lab.slurm("scontrol", "requeuehold", job)
    assert conclusions(await_epilogue(lab, job))[0] == "requeued"


def test_heterogeneous_jobs_output_says_that_it_covers_one_component(lab):
    script = lab.write("work/het.sh", "#!/bin/sh\nburn 1.2\n")
    job = lab.slurm("sbatch", "--parsable", "-wn1", ":", "-wn2", script, user="user1")
    note = f"only component 0 of a heterogeneous job. 'jobtop summary {job}' shows all"
    assert note in flowing(await_epilogue(lab, job))
    lab.await_state(job, "COMPLETED")
    assert [run["job_id"] for run in summary_of(lab, job)["runs"]] == [f"{job}+0", f"{job}+1"]


def test_cluster_is_chosen_by_option_or_variable(lab):
    job = finish(lab, "burn 0.2")
    assert lab.json("summary", job, "-M", "lab")["cluster"] == "lab"
    assert lab.run(["env", "SLURM_CLUSTERS=lab", "jobtop", "summary", job]).status == 0
    lab.jobtop("summary", job, "--cluster=elsewhere").assert_refused(1, "elsewhere")
    elsewhere = ["env", "SLURM_CLUSTERS=elsewhere", "jobtop", "summary", job]
    lab.run(elsewhere).assert_refused(1, "elsewhere")
    lab.jobtop("summary", job, "-M", "a,b").assert_refused(2, "one cluster")


def test_summary_inside_salloc_on_a_login_node(lab):
    script = "srun burn 0.5 >/dev/null; jobtop summary --format=json"
    summary = lab.run(["salloc", "--nodes=2", "sh", "-c", script]).json()
    assert summary["state"] == "running" and summary["cpu_seconds"] >= 1


def test_node_that_is_named_by_its_address_is_listed_once(lab):
    job = finish(lab, "burn 1.2", "-wn1")

    def stored():
        summary = lab.json("summary", job, "--nodes", "127.0.0.1", on="n1")
        return None if summary["facts_inferred"] else summary

    summary = wait_for(stored, "stored facts")
    assert [node["name"] for node in summary["nodes"]] == ["n1"] and summary["complete"]


def test_node_with_a_new_address_is_reached_by_the_next_job(lab):
    first = finish(lab, "srun burn 1.2", "--nodes=2")
    moved = "10.93.0.13"
    rule = f"to {ADDRESSES['n2']} ipproto tcp dport 9310 prohibit"
    lab.hosts["n2"].shell(f"ip addr add {moved}/24 dev eth0")
    lab.hosts["n1"].shell(f"ip rule add {rule}")
    lab.slurm("scontrol", "update", "nodename=n2", f"nodeaddr={moved}")
    try:
        second = finish(lab, "srun burn 1.2", "--nodes=2")
    finally:
        lab.hosts["n1"].shell(f"ip rule del {rule}")
        lab.slurm("scontrol", "update", "nodename=n2", "nodeaddr=n2-ib")
    for job in (first, second):
        assert re.search(r"^Nodes .*\(n2\)", lab.output_of(job), re.MULTILINE), lab.output_of(job)
