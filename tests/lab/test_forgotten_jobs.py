"""A site with accounting, an archive and PrivateData, whose controller forgets jobs in seconds."""

import re
import signal

import pytest

from lab import accounting
from lab.slurm_conf import two_nodes
from lab.summaries import (
    ALWAYS_GRADED,
    GATE,
    ask,
    await_epilogue,
    await_forgotten,
    conclusions,
    flowing,
    kill,
    release,
    summary_of,
)
from support.programs import MIB, wait_for

pytestmark = pytest.mark.every_slurm

ACCOUNTING = True
SLURM_NODES = two_nodes("CPUs=32 Sockets=1 CoresPerSocket=32 RealMemory=16000", n2="Gres=gpu:2")
SLURM_CONF = """PrologFlags=Contain
MinJobAge=5
PrivateData=jobs
DefMemPerCPU=100
TaskEpilog={hooks}/slurm-task-epilog
"""
JOBTOP_CONF = f"""[archive]
address = "login"
checkpoint_interval = "4s"
[advice]
min_wall_seconds = 1
{ALWAYS_GRADED}"""


def without_archive(lab, *arguments, user="user1"):
    config = lab.write("no-archive.toml", "[advice]\nmin_wall_seconds = 1\n" + ALWAYS_GRADED)
    return lab.jobtop(*arguments, "--config", config, user=user)


def restart_without_records(lab, node):
    lab.stop(f"jobtopd-{node}")
    lab.hosts[node].shell(f"rm -r {lab.root}/jobtopd-{node}")
    lab.start_jobtopd(node)


def test_summary_stays_the_same_as_one_source_after_another_forgets(site):
    options = ["--mem=3G", "--time=50"]
    jobs = [
        site.submit("burn 1.5", "--ntasks=16", "-wn1", *options),
        site.submit("burn 1.5", "--exclusive", "--gres=gpu:2", *options),
    ]
    told = [conclusions(await_epilogue(site, job)) for job in jobs]
    assert "#SBATCH --ntasks=1" in told[0] and "# and remove --exclusive" in told[1]
    for job in jobs:
        await_forgotten(site, job)
    assert [conclusions(without_archive(site, "summary", job).out) for job in jobs] == told
    assert [conclusions(ask(site, "summary", job).out) for job in jobs] == told
    for node in ("n1", "n2"):
        restart_without_records(site, node)
    assert [conclusions(ask(site, "summary", job).out) for job in jobs] == told
    assert summary_of(site, jobs[1])["gpu_count"] == 2

    # The live view of a job that is over is its summary.
    assert conclusions(ask(site, jobs[0]).out) == told[0]
    hidden = without_archive(site, jobs[0], user="user2")
    hidden.assert_refused(3, f"no job {jobs[0]}, or you may not see it")


def test_array_keeps_the_tasks_that_slurm_has_forgotten(site):
    script = f'[ "$SLURM_ARRAY_TASK_ID" = 1 ] && exec burn 1.2 700; burn 1.2; {GATE}'
    job = site.submit(script, "--array=1-2", "--mem=3G")
    await_forgotten(site, f"{job}_1")
    release(site, job)
    await_epilogue(site, f"{job}_2")
    wait_for(lambda: not site.slurm("squeue", "--noheader"), "the array's end")
    for result in (without_archive(site, "summary", job), ask(site, "summary", job)):
        assert result.out.startswith("2 jobs: 2 completed") and result.err == ""
        assert re.findall("--mem=.*", result.out) == ["--mem=900M"]


def test_accounting_names_the_tasks_that_never_started(site):
    job = site.submit("exec sleep 600", "--array=1-4%1")
    site.await_processes(f"{job}_1", "sleep", 1)
    # Slurm 22.05 takes some seconds to write the range of the waiting tasks.
    wait_for(lambda: f"{job}_[2-4" in site.slurm("sacct", "-XPj", job), "the range in accounting")
    site.slurm("scancel", "--state=PENDING", job)
    site.slurm("scancel", job)
    await_forgotten(site, job)
    assert "#SBATCH --array=1-4\n" in ask(site, "summary", job).out


def test_archive_learns_how_a_flood_of_brief_tasks_ended(site):
    # Only Slurm can tell of these: the node has no exit records, and may ask once a minute.
    site.stop("jobtopd-n1")
    site.start_jobtopd("n1", exit_records=False)
    site.stop("archive")
    quick = site.write("quick.toml", JOBTOP_CONF + '[scheduler]\nquery_interval = "2s"\n')
    command = ["jobtopd", "--archive", "--config", quick, "--state-dir", site.root / "archive"]
    site.serve("archive", "login", command)
    try:
        script = "sleep 0.3; exit $((SLURM_ARRAY_TASK_ID % 10 == 0))"
        job = site.submit(script, "--array=1-30%8", "-wn1", "-c2", "--time=7", "-o/dev/null")

        def settled():
            result = ask(site, "jobs", "--since=1h", "--format=json")
            rows = result.json()["jobs"] if result.status == 0 else []
            rows = [row for row in rows if row["job_id"].startswith(f"{job}_")]
            return len(rows) == 30 and all(row["state"] != "ended" for row in rows) and rows

        rows = wait_for(settled, "the archive to settle every task")
    finally:
        site.stop("archive")
        site.stop("jobtopd-n1")
        site.start_jobtopd("n1")
    failed = {row["job_id"] for row in rows if row["state"] == "failed"}
    assert failed == {f"{job}_{task}" for task in (10, 20, 30)}
    kinds = {(row["queue"], row["account"], row["cpus"], row["time_limit_seconds"]) for row in rows}
    assert kinds == {("batch", accounting.ACCOUNT, 2, 420)}


def test_job_on_a_dead_node_has_the_figures_of_its_last_checkpoint(site):
    job = site.submit("srun sh -c 'burn 1.5 50; sleep 600'", "--nodes=2", "--no-requeue")
    wait_for(lambda: site.output_of(job).count("cpu_seconds") == 2, "both ranks' work")
    worked = summary_of(site, job)["wall_seconds"]
    # By then a checkpoint with that work has been pushed.
    wait_for(lambda: summary_of(site, job)["wall_seconds"] > worked + 7, "a checkpoint")
    kill(site, "jobtopd-n2")
    try:
        site.slurm("scontrol", "update", "nodename=n2", "state=down", "reason=dead")
        wait_for(lambda: summary_of(site, job)["state"] == "node_fail", "the job's end")
        result = ask(site, "summary", job)
        node = summary_of(site, job)["nodes"][1]
        alone = without_archive(site, "summary", job)
    finally:
        site.start_jobtopd("n2")
        site.run(["scontrol", "update", "nodename=n2", "state=resume"], "root")
    assert re.search(r"Node n2 failed at [-\d]+ \d\d:\d\d", flowing(result.out))
    assert result.err == "" and "no grade" in result.out
    assert node["cpu_seconds"] >= 1.5 and node["memory_peak_bytes"] > 50 * MIB
    assert "Node n2 failed at" in alone.out and "administrators" not in alone.err


def test_accounting_that_fails_is_not_an_unknown_job(site):
    config = site.write("impatient.toml", '[scheduler]\ntimeout = "1s"\n')
    site.services["slurmdbd"].send_signal(signal.SIGSTOP)
    try:
        result = site.jobtop("summary", 987654, "--config", config)
        findings = site.jobtop("doctor", "--config", config)
    finally:
        site.services["slurmdbd"].send_signal(signal.SIGCONT)
    result.assert_refused(1, "did not answer sacct")
    assert findings.status == 1 and re.search(r"^error +accounting", findings.out, re.MULTILINE)
    site.jobtop("summary", 987654).assert_refused(3, "no job 987654")


def test_support_staff_see_a_running_job_that_slurm_hides_from_them(site):
    job = site.submit("srun sleep 600", "--nodes=2")
    site.await_processes(job, "sleep", 2, user="support1")
    frame = without_archive(site, job, "-n1", "--format=json", user="support1").json()
    assert {process["node"] for process in frame["processes"]} == {"n1", "n2"}
    without_archive(site, job, user="user2").assert_refused(4, "you may not see")


def test_resized_job_is_one_attempt_from_its_start(site):
    job = site.submit(f"burn 1.2; {GATE}", "--nodes=2", "--begin=now+4")
    site.await_processes(job, "sleep", 1)
    site.slurm("scontrol", "update", f"jobid={job}", "numnodes=1")
    release(site, job)
    await_forgotten(site, job)
    summary = summary_of(site, job)
    assert summary["earlier_attempts"] == [] and summary["state"] == "completed"
    assert summary["start_time"] >= summary["submit_time"] + 3 and summary["cpu_seconds"] >= 1.2
    assert summary["wall_seconds"] <= summary["end_time"] - summary["start_time"] + 2


def test_own_job_is_found_when_another_users_has_its_id(site):
    before = site.submit("true", "-wn1")
    job = site.submit("burn 1.2", "--job-name=mine", "-wn1")
    await_forgotten(site, job)
    site.stop("slurmctld")
    site.hosts["login"].shell(f"rm {site.root}/state/job_state*")
    conf = site.root / "slurm/slurm.conf"
    site.write("slurm/slurm.conf", f"{conf.read_text()}FirstJobId={before}\n")
    site.serve("slurmctld", "login", ["slurmctld", "-D", "-c"])  # This clears its state.
    site.await_idle()
    # Versions differ in whether the first id that they give is FirstJobId or the next.
    while (
        theirs := site.submit("sleep 600", "-Jtheirs", "-wn2", "-o/dev/null", user="user2")
    ) != job:
        assert theirs == before
    site.await_processes(job, "sleep", 1, user="user2")
    for user, name in (("user1", "mine"), ("user2", "theirs"), ("root", "theirs")):
        summary = summary_of(site, job, user)
        assert (summary["name"], summary["earlier_attempts"]) == (name, [])
