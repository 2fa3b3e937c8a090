"""A site whose controller forgets jobs in seconds, with neither accounting nor an archive."""

import re
import shutil

from lab.summaries import (
    ALWAYS_GRADED,
    GATE,
    ask,
    await_epilogue,
    await_forgotten,
    conclusions,
    flowing,
    release,
)
from support.programs import wait_for

SLURM_CONF = "PrologFlags=Contain\nMinJobAge=5\nTaskEpilog={hooks}/slurm-task-epilog"
JOBTOP_CONF = "[advice]\nmin_wall_seconds = 1\n" + ALWAYS_GRADED


def test_nodes_are_searched_for_forgotten_jobs_and_tasks(lab):
    # On a busy machine, a job that computes can land on the edge between two grades.
    alone = lab.submit("sleep 1.5", "--mem=3G", "-wn2")
    script = f'[ "$SLURM_ARRAY_TASK_ID" = 1 ] && exec burn 1.2 700; burn 1.2; {GATE}'
    job = lab.submit(script, "--array=1-2", "--mem=3G", "--hold")
    for task, node in ((1, "n2"), (2, "n1")):
        lab.slurm("scontrol", "update", f"jobid={job}_{task}", f"reqnodelist={node}")
    lab.slurm("scontrol", "release", job)
    await_forgotten(lab, alone)
    assert conclusions(ask(lab, "summary", alone).out) == conclusions(await_epilogue(lab, alone))

    await_forgotten(lab, f"{job}_1")
    release(lab, job)
    wait_for(lambda: not lab.slurm("squeue", "--noheader"), "the array's end")
    text = ask(lab, "summary", job).out
    assert text.startswith("2 jobs: 2 completed") and "--mem=900M" in text

    lab.stop("jobtopd-n2")
    ask(lab, "summary", alone).assert_refused(
        1, "n2: the monitoring service jobtopd is not running"
    )
    assert "n2: the monitoring service jobtopd is not running" in ask(lab, "summary", job).err
    shutil.rmtree(lab.root / "jobtopd-n2")
    lab.start_jobtopd("n2")
    text = ask(lab, "summary", job).out
    assert "nothing is known of 1 of this array's tasks" in flowing(text) and "#SBATCH" not in text


def test_job_that_a_task_submits_is_not_taken_for_that_task(lab):
    script = (
        "[ $SLURM_ARRAY_TASK_ID = 1 ] && sbatch --parsable --wrap 'sleep 0.3' >child; sleep 0.3"
    )
    job = lab.submit(script, "--array=1-2")
    child = lab.root / "work/child"
    child = wait_for(lambda: child.exists() and child.read_text().strip(), "the task's job")
    assert await_epilogue(lab, child).startswith(f"Job {child}: completed")
    await_forgotten(lab, child)
    runs = lab.json("summary", job)["runs"]
    assert [run["job_id"] for run in runs] == [f"{job}_1", f"{job}_2"]


def test_doctor_warns_that_brief_jobs_cannot_be_looked_up(lab):
    found = lab.jobtop("doctor").out
    assert re.search(r"^warning +accounting .* forgets a job 5 s after", found, re.MULTILINE)
