"""A help desk's questions and advice before submission, from a real archive."""

import re
import shutil
import time

import pytest

from lab.summaries import ALWAYS_GRADED, GATE, ask, finish, flowing, release
from support.programs import wait_for

ACCOUNTING = True
SLURM_CONF = "PrologFlags=Contain\nDefMemPerCPU=100"
JOBTOP_CONF = f"""[archive]
address = "login"
[scheduler]
query_interval = "500ms"
[advice]
min_wall_seconds = 1
{ALWAYS_GRADED}"""


def listed(lab, *options, user="user1"):
    return ask(lab, "jobs", "--format=json", *options, user=user).json()["jobs"]


def await_archived(lab, *jobs):
    def are_there():
        found = {
            job["job_id"]
            for job in listed(lab, "--since=1h", user="root")
            if job["state"] != "ended" and job["complete"]
        }
        return found >= set(jobs)

    wait_for(are_there, "the jobs to be archived")


def test_search_and_reports(site):
    running = site.submit(GATE, "-J", "waits", "-w", "n1")
    site.await_state(running, "RUNNING")
    good = finish(site, "burn 1", "-J", "align-a", "-w", "n1")
    bad = finish(
        site,
        "python3 -c 'sum(range(30_000_000))'; exit 3",
        "-J",
        "align-b",
        "-w",
        "n2",
        state="FAILED",
    )
    await_archived(site, good, bad)

    def ids(*options, user="user1"):
        return [job["job_id"] for job in listed(site, *options, user=user)]

    assert ids("--state=died") == [bad] and ids("--state=died", user="user2") == []
    assert ids("--name=align*", "--since=1h") == [good, bad]
    assert ids("--name=waits") == ids("--state=running") == [running]
    started = time.strftime(
        "%F %T", time.localtime(listed(site, "--state=completed")[0]["start_time"])
    )
    assert ids("--at", started, "--node=n1") == [good, running]
    release(site, running)

    def rows(by):
        report = ask(site, "acct", f"--by={by}", "--format=json").json()
        assert sum(row["cpu_seconds"] for row in report["rows"]) == pytest.approx(
            report["total"]["cpu_seconds"], abs=0.001
        )
        return {row[by]: row["cpu_seconds"] for row in report["rows"]}

    assert rows("name")["align-a"] == pytest.approx(1, abs=0.3)
    assert rows("node")["n2"] == pytest.approx(rows("name")["align-b"])
    assert rows("command")["python3"] == pytest.approx(rows("name")["align-b"], rel=0.2)


def test_comparison_finds_the_neighbour_and_the_memory(site):
    def run_once(mib, node):
        script = f"python3 -c 'import time; x = b\"x\" * ({mib} << 20); time.sleep(3)'"
        return finish(site, script, "-J", "fit", "--mem=400M", "-w", node)

    alone = run_once(20, "n1")
    neighbour = site.submit("burn 600", "-w", "n2", user="user2")
    site.await_state(neighbour, "RUNNING")
    crowded = run_once(200, "n2")
    comparison = ask(site, "summary", alone, crowded, "--format=json").json()["comparison"]
    assert {"nodes", "memory"} <= {each["id"] for each in comparison["differences"]}
    seconds = [
        ask(site, "summary", job, "--format=json").json()["neighbour_cpu_seconds"]
        for job in (alone, crowded)
    ]
    assert seconds[0] == 0 and 0.5 < seconds[1] < 6
    assert "user2" not in ask(site, "summary", alone, crowded).out


def test_job_that_lost_a_rank_is_found_and_is_not_fitted_to_other_work(site):
    script = "srun sh -c 'test $SLURM_PROCID = 0 || tail /dev/zero'; exit 1"
    killed = site.submit(script, "-J", "ranks", "--nodes=2", "--ntasks=2", "--mem=30M")
    other = finish(site, "burn 1", "-J", "other")
    went_on = site.submit(script.replace("exit 1", "exit 0"), "--ntasks=2", "--mem=30M")
    await_archived(site, killed, other, went_on)
    assert sorted(job["job_id"] for job in listed(site, "--state=oom")) == sorted([killed, went_on])
    text = flowing(ask(site, "summary", killed, other).out)
    assert "1 out of memory" in text and "different numbers of tasks" in text


def test_script_completes_with_what_is_suggested(site):
    script = site.root / "work/fold.sh"
    script.write_text("#!/bin/sh\n#SBATCH --mem=3G\n#SBATCH --time=55\nburn 1.5\n")
    ask(site, "suggest", script).assert_refused(3, "too little to go by", "'fold.sh'")

    def submit():
        job = site.slurm("sbatch", "--parsable", script, user="user1")
        site.await_state(job, "COMPLETED")
        await_archived(site, job)
        return job

    jobs = [submit() for _ in range(3)]
    text = ask(site, "suggest", script).out
    assert "3 earlier runs" in text and all(re.search(rf"^{job} ", text, re.M) for job in jobs)
    ask(site, "suggest", script, user="user2").assert_refused(3, "too little to go by")
    lines = re.findall("^#SBATCH.*\n", text, re.M)
    assert "#SBATCH --mem=100M\n" in lines
    script.write_text("#!/bin/sh\n" + "".join(lines) + "burn 1.5\n")
    submit()
    assert "nothing to change" in flowing(ask(site, "suggest", script).out)


SNAKEFILE = """
rule all:
    input: expand("{sample}.counted", sample=["a", "b"])

rule load:
    output: "{sample}.loaded"
    threads: 2
    resources: mem_mb=3000, runtime=55
    shell: "python3 -c 'import time; x = bytes([1]) * (300 << 20); time.sleep(2)'; touch {output}"

rule count:
    input: "{sample}.loaded"
    output: "{sample}.counted"
    resources: mem_mb=2000, runtime=55
    shell: "burn 1; touch {output}"
"""


@pytest.mark.skipif(not shutil.which("snakemake"), reason="needs snakemake; run scripts/setup")
def test_workflow_completes_with_the_profile_and_reserves_less(site):
    site.write("work/Snakefile", SNAKEFILE)
    sbatch = "sbatch --parsable -c {threads} --mem={resources.mem_mb} -t {resources.runtime}"

    def run_workflow(*options):
        before = {job["job_id"] for job in listed(site, "--since=1h")}
        site.check(
            "snakemake", "--jobs=4", "--forceall", "--cluster", sbatch, *options, user="user1"
        )

        def find_new():
            found = [
                job
                for job in listed(site, "--name=rule_*", "--state=completed")
                if job["job_id"] not in before
            ]
            return len(found) == 4 and found

        return wait_for(find_new, "the workflow's four jobs to be archived")

    first = run_workflow()
    site.write(
        "work/tuned/config.yaml",
        ask(site, "summary", "--since=1h", "--by=name", "--format=snakemake").out,
    )
    second = run_workflow("--profile=tuned")
    for key, most in (("memory_limit_bytes", 0.3), ("time_limit_seconds", 0.3)):
        assert sum(job[key] for job in second) < most * sum(job[key] for job in first), key
