"""The summary at the end of a job's output, and following its advice."""

import json
import re
import shutil
import signal
import tempfile

import pytest

from lab.site import USERS
from lab.summaries import ALWAYS_GRADED, finish, flowing
from support.programs import run, wait_for

SLURM_CONF = "PrologFlags=Contain\nTaskEpilog={hooks}/slurm-task-epilog"
JOBTOP_CONF = f"""[scheduler]
query_interval = "500ms"
[advice]
min_wall_seconds = 2
{ALWAYS_GRADED}"""


def resubmit(lab, script, options, output, state="COMPLETED"):
    """As a user would: the advised lines go after the script's own."""
    lines = [f"#SBATCH {option}" for option in options] + re.findall("^#SBATCH.*", output, re.M)
    (lab.root / "work/again.sh").write_text("\n".join(["#!/bin/sh", *lines, script, ""]))
    job = lab.slurm("sbatch", "--parsable", "again.sh", user="user1")
    lab.await_state(job, state)
    return job


def grade_of(lab, job):
    summary = lab.json("summary", job, "--config", lab.root / "jobtop.toml")
    assert "grade" in summary, (summary["grade_reason"], summary["gaps"])
    return summary["grade"]


@pytest.mark.every_slurm
def test_following_the_advice_gives_a_better_grade(lab):
    script, options = "burn 4 100", ["--nodes=2", "--cpus-per-task=2", "--mem=3G", "--time=60"]
    first = finish(lab, script, *options)
    output = lab.output_of(first)
    assert (
        output.count("Job ") == 1
        and re.search(r"\nGrade [A-G] ", output)
        and max(map(len, output.split("\n"))) <= 80
    )
    assert "1 node with 1 CPU, or give every node work to do. The job left 1 of" in flowing(output)
    assert lab.json("summary", first)["sources"]["cpu"] == "cgroup"
    second = resubmit(lab, script, options, output)
    assert lab.json("summary", second)["cpus"] == 1
    assert grade_of(lab, second) < grade_of(lab, first)


@pytest.mark.every_slurm
def test_job_that_ran_out_of_memory_completes_with_the_advice(lab):
    grow = "import time; a = b'x' * (80 << 20); time.sleep(2); b = b'x' * (200 << 20)"
    script, options = f'python3 -c "{grow}"; burn 1', ["--mem-per-cpu=200M", "--time=5"]
    # Without exit records, the victim can only be guessed.
    lab.stop("jobtopd-n1")
    lab.start_jobtopd("n1", exit_records=False)
    try:
        output = lab.output_of(finish(lab, script, "-wn1", *options, state="OUT_OF_MEMORY"))
    finally:
        lab.stop("jobtopd-n1")
        lab.start_jobtopd("n1")
    assert re.search(
        r"out of memory on n\d at .* probably python3\. .* twice the limit", flowing(output)
    )
    assert "\n#SBATCH --mem-per-cpu=400M\n" in output and "no grade" in output
    assert grade_of(lab, resubmit(lab, script, options, output))


@pytest.mark.every_slurm
def test_summary_comes_once_and_covers_every_node(lab):
    job = finish(lab, "srun burn 2; srun true", "--nodes=2", "--ntasks=2")
    output = lab.output_of(job)
    assert output.count("Job ") == 1
    assert 4 <= float(re.search(r"CPU time ([\d.]+) s", output)[1]) < 5


@pytest.mark.every_slurm
def test_cancelled_job(lab):
    job = lab.submit("burn 2.5; sleep 600", "--nodes=2", "--mem=3G")
    lab.await_processes(job, "sleep", 1)
    lab.slurm("scancel", job)
    lab.await_state(job, "CANCELLED")
    output = lab.output_of(job)
    assert "of user1: cancelled\nOn n[1-2]" in output and "#SBATCH" not in output


def test_timeout(lab):
    job = lab.submit("while sleep 1; do date; done", "--time=1")
    wait_for(lambda: re.search(r"00:00:[3-5]", lab.slurm("scontrol", "show", "job", job)), "30 s")
    wait_for(lambda: "RunTime=00:01" in lab.slurm("scontrol", "show", "job", job), "the limit")
    lab.await_state(job, "TIMEOUT")
    assert re.search(r"of user1: timeout\n(?s:.*)\n#SBATCH --time=00:02:00\n", lab.output_of(job))


def test_exit_records_tell_how_the_script_ended(lab):
    failed = finish(lab, "burn 2.1; exit 3", "-wn1", "--mem=3G", state="FAILED")
    killed = finish(lab, "burn 1 300; true", "-wn1", "--mem=100M", state="OUT_OF_MEMORY")
    fine = finish(lab, "sh -c 'exit 4'; sleep 0.2", "-wn1")
    assert "failed with exit status 3" in lab.output_of(failed)
    assert "#SBATCH" not in lab.output_of(failed)
    assert "the kernel killed burn." in flowing(lab.output_of(killed))
    assert re.fullmatch(
        r"\nJob \d+: completed after .*too short to grade.*\n.*\n?", lab.output_of(fine)
    )


def test_hook_is_harmless_in_a_nearly_full_job_with_a_hostile_library_path(lab):
    libraries = lab.root / "work/lib"
    libraries.mkdir()
    for name in ("libstdc++.so.6", "libssl.so.3"):
        (libraries / name).write_text("not a library")
    filler = f"/dev/shm/{lab.root.name}"
    try:
        script = f"head -c 90M /dev/zero >{filler}; sleep 2"
        # The hook wants 8 MiB of room, and the script and the kernel take about 2.
        job = finish(lab, script, "--mem=102M", f"--export=ALL,LD_LIBRARY_PATH={libraries}")
    finally:
        run(["rm", "-f", filler])
    assert "90.0 MiB of it shared or in tmpfs" in lab.output_of(job)


def test_hung_daemons_cost_no_more_than_the_summary(lab):
    for node, words in (("n2", "these figures leave out n2"), ("n1", "jobtop: no summary")):
        daemon = lab.services[f"jobtopd-{node}"]
        daemon.send_signal(signal.SIGSTOP)
        try:
            output = lab.output_of(finish(lab, "sleep 2.1", "--nodes=2"))
        finally:
            daemon.send_signal(signal.SIGCONT)
        assert words in output and "Grade A" not in output and "#SBATCH" not in output


def test_off_switch_pilot_and_last_line(lab):
    (lab.root / "pilot.toml").write_text('[epilogue]\nusers = ["user2"]\n')
    assert (
        lab.output_of(finish(lab, "true", f"--export=ALL,JOBTOP_CONFIG={lab.root}/pilot.toml"))
        == ""
    )
    script = "burn 2.1; jobtop summary --exit-status $?"
    job = finish(lab, script, "--export=ALL,JOBTOP_SUMMARY=off")
    assert len(re.findall(r"\nGrade [A-G] ", lab.output_of(job))) == 1
    assert lab.jobtop("epilogue", "--bogus").status == 0


def test_array_of_short_tasks_does_not_flood_the_controller(lab):
    def queries():
        found = re.findall(r"REQUEST_JOB_(?:USER_)?INFO\S* .*?count:(\d+)", lab.slurm("sdiag"))
        return sum(map(int, found))

    lab.stop("jobtopd-n1")
    (lab.root / "default.toml").write_text("")
    lab.start_jobtopd("n1", "--config", lab.root / "default.toml")
    try:
        before = queries()
        job = lab.submit("true", "--array=1-12", "-wn1", "--output=slurm-%A_%a.out")
        outputs = lambda: [lab.output_of(f"{job}_{task}") for task in range(1, 13)]  # noqa: E731
        wait_for(lambda: all("too short to grade" in text for text in outputs()), "12 summaries")
        assert queries() - before <= 2
    finally:
        lab.stop("jobtopd-n1")
        lab.start_jobtopd("n1")


def test_epilogs_get_the_final_json_once(lab):
    job = finish(lab, "srun burn 1; exit 3", "--nodes=2", state="FAILED")

    def epilog(context, host):
        variables = [f"SLURM_JOB_ID={job}", "SLURM_JOB_NODELIST=n[1-2]", "SLURM_JOB_EXIT_CODE=768"]
        command = ["env", *variables, f"SLURM_SCRIPT_CONTEXT={context}", "jobtop", "epilogue"]
        return lab.run([*command, "--format=json"], "root", host).out

    assert epilog("epilog_slurmd", "n2") == ""
    for output in (epilog("epilog_slurmd", "n1"), epilog("epilog_slurmctld", "login")):
        summary = json.loads(output)
        assert (summary["exit_code"], summary["complete"]) == (3, True) and summary[
            "cpu_seconds"
        ] > 2


@pytest.mark.every_slurm
def test_first_node_stores_the_facts_of_batch_and_interactive_jobs(lab):
    batch = finish(lab, "sleep 1; exit 3", "--nodes=2", "--time=7", state="FAILED")
    session = lab.slurm("srun", "--time=7", "sh", "-c", "sleep 1; echo $SLURM_JOB_ID", user="user1")
    for job, state in ((batch, "failed"), (session, "completed")):

        def stored(job=job):
            summary = lab.json("summary", job, "--nodes", "n1,n2-ib")
            return None if summary["facts_inferred"] else summary

        summary = wait_for(stored, "stored facts")
        assert (summary["state"], summary["time_limit_seconds"]) == (state, 420)


def test_array_gets_one_recommendation(lab):
    job = finish(lab, "burn 2.1 $((SLURM_ARRAY_TASK_ID * 100))", "--array=1-3", "--mem=3G")
    text = lab.jobtop("summary", job, "--config", lab.root / "jobtop.toml").out
    assert text.startswith("3 jobs: 3 completed") and "\nmedian " in text
    assert re.findall("--mem=.*", text) == ["--mem=400M"], text
    assert len(lab.jobtop("summary", f"{job}_1", f"{job}_3", "--format=csv").out.splitlines()) == 3


@pytest.mark.every_slurm
def test_line_for_an_array_reruns_just_its_failed_tasks(lab):
    script = "[ -e mended ] || case $SLURM_ARRAY_TASK_ID in 2|3) exit 7;; 5) kill -SEGV $$;; esac"
    job = lab.submit(script, "--array=1-6")
    lab.await_idle()
    text = lab.jobtop("summary", job).out
    assert "  tasks 2-3: failed with exit status 7\n" in text
    assert re.search("  task 5: .*segmentation fault", text)
    assert "Keep the request as it is: 3 of the 6 jobs failed" in text
    (lab.root / "work/mended").touch()
    again = resubmit(lab, script, ["--array=1-6"], text)
    tasks = [run["job_id"] for run in lab.json("summary", again)["runs"]]
    assert tasks == [f"{again}_{task}" for task in (2, 3, 5)]


def test_line_for_an_array_says_that_it_lacks_tasks_that_never_started(lab):
    job = lab.submit("[ $SLURM_ARRAY_TASK_ID = 1 ] || exec sleep 600", "--array=1-6%1")
    lab.await_processes(f"{job}_2", "sleep", 1)
    lab.slurm("scancel", "--state=PENDING", job)
    lab.slurm("scancel", job)
    lab.await_idle()
    text = lab.jobtop("summary", job).out
    assert "  task 2: cancelled\nMore tasks were cancelled before they started." in text


@pytest.mark.every_slurm
def test_last_task_of_an_array_gets_its_own_summary(lab):
    script = '[ "$SLURM_ARRAY_TASK_ID" = 2 ] || sleep 600'
    job = lab.submit(script, "--array=1-2", "-wn1", "--output=slurm-%A_%a.out")
    assert f"Job {job}_2:" in wait_for(lambda: lab.output_of(f"{job}_2"), "a summary")


@pytest.mark.every_slurm
def test_holding_all_the_memory_counts_as_the_whole_node(lab):
    job = finish(lab, "burn 2.1", "--mem=0")
    summary = lab.json("summary", job, "--config", lab.root / "jobtop.toml")
    assert summary["score"] == pytest.approx(50 * summary["cpu_efficiency"], abs=1)


def test_threads_are_surveyed_while_nobody_watches(lab):
    job = finish(lab, "for i in 1 2 3 4; do burn 3 & done; wait")
    output = lab.output_of(job)
    assert re.search("[34] busy processes shared 1 CPU", output) and "OMP_NUM" not in output


def test_saved_page_in_chromium(lab, tmp_path, browser):
    name = "</script><script>document.write(6*7)</script>"
    job = finish(lab, "srun burn 2.1", "--nodes=2", f"--job-name={name}")
    page = lab.jobtop("summary", job, "--format=html", "--config", lab.root / "jobtop.toml").out
    browser.open_file(tmp_path / "job.html", page, f"Job {job} {name}")
    assert browser.one(".label").get_attribute("aria-label").startswith("Grade ")
    # The nodes' traffic is known only if they had a sample of it in this short job.
    titles = browser.text("figcaption h3").replace("The nodes' traffic ", "")
    assert titles == "CPUs Memory Reads and writes Nodes" and len(browser.all("script")) == 2
    assert len(browser.all("canvas")) == len(browser.all("figure"))
    assert browser.driver.execute_script("return performance.getEntriesByType('resource')") == []


def test_job_that_ends_at_its_memory_limit_is_not_pushed_over_it(lab):
    # The file stays, and takes all but a MiB of the limit.
    script = """top=/sys/fs/cgroup; cgroup=$(sed -n 's/.*:memory://p' /proc/self/cgroup)
        usage=$top/memory${cgroup%/step_batch*}/memory.usage_in_bytes
        [ -n "$cgroup" ] ||
            usage=$top$(sed 's,^0::,,; s,/step_batch.*,,' /proc/self/cgroup)/memory.current
        for _ in 1 2 3; do
            size=$((size + (99 << 20) - $(cat "$usage")))
            fallocate --length $size "$FILE"
        done"""
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        shutil.chown(file.name, USERS["user1"])
        job = lab.submit(f"FILE={file.name}; {script}", "--mem=100M")
        lab.await_idle()
    assert lab.slurm("squeue", "-h", "--states=all", "--format=%T", "--jobs", job) == "COMPLETED"
    assert "no room to print its summary" in lab.output_of(job)
    assert lab.json("summary", job)["memory_peak_bytes"] > 90 << 20
