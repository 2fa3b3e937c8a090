"""Searches, comparisons and advice before submission, from sacct's records."""

import csv
import datetime
import io
import os

import pytest
import yaml

from support.programs import run, with_fake_clock

HEADER = "JobID|JobName|User|State|Submit|Start|End|Elapsed|Timelimit|"
HEADER += "NodeList|AllocCPUS|NTasks|ReqMem|TotalCPU|MaxRSS|WorkDir\n"
# This is a Thursday.
NOW = "2026-11-12 09:00:00"


def record(
    job,
    name="fold",
    user="eva",
    state="COMPLETED",
    start="2026-11-10T20:00",
    hours=2,
    nodes="n1",
    cpus=4,
    busy=1,
    peak="2G",
    folder="",
    step="batch",
):
    began = datetime.datetime.fromisoformat(start)
    end = began + datetime.timedelta(hours=hours)
    times = f"{state}|{began:%FT%T}|{began:%FT%T}|{end:%FT%T}|{hours:02}:00:00"
    used = f"{hours * busy:02}:00:00"
    step_id = f"{job}.{'batch' if step == 'batch' else 0}"
    return (
        f"{job}|{name}|{user}|{times}|20:00:00|{nodes}|{cpus}||32G|{used}||{folder}\n"
        f"{step_id}|{step}||{times}||{nodes}|{cpus}|1||{used}|{peak}|\n"
    )


@pytest.fixture
def ask(programs, scratch):
    def call(records, command, *options):
        (scratch / "log").write_text(HEADER + "".join(records))
        source = ["log"] if command == "acct" else ["--from", "log"]
        words = [*with_fake_clock(f"FAKETIME=@{NOW}"), programs.jobtop, command, *source, *options]
        return run(words, env={"TZ": "UTC", "NO_FAKE_STAT": "1"}, cwd=scratch)

    return call


def flowing(result):
    return " ".join(result.out.split())


WEEK = [
    record(1, start="2026-11-03T22:00"),
    record(2, "align-a", state="FAILED", start="2026-11-10T22:00", hours=3, nodes="n[1-2]"),
    record(3, "align-b", "max", "TIMEOUT", start="2026-11-10T08:00", nodes="n2"),
    record(4, "nf-SORT_(x)", start="2026-11-11T12:00", nodes="n3", step="sort"),
]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--at=tuesday 23:00"], "2"),
        (["--at=Tue"], "32"),
        (["--at=yesterday"], "24"),
        (["--at=last thursday"], ""),
        (["--at=13:00"], "4"),
        (["--at=2026-11-04 00:00"], "1"),
        (["--since=yesterday"], "24"),
        (["--until=tuesday"], "13"),
        (["--state=died"], "32"),
        (["--state=TIMEOUT,completed", "--node=n[2-3]"], "34"),
        (["--name=align*", "--user=eva"], "2"),
        (["--name=nf-SORT"], "4"),
        (["--name=align"], ""),
    ],
)
def test_search(ask, options, expected):
    found = ask(WEEK, "jobs", "--format=json", *options).json()["jobs"]
    assert "".join(job["job_id"] for job in found) == expected


def test_mistakes_in_a_search_are_named(ask):
    ask(WEEK, "jobs", "--state=dead").assert_refused(2, "'dead'", "out_of_memory")
    ask(WEEK, "jobs", "--at=teatime").assert_refused(2, "--at", "'teatime'")
    ask(WEEK, "jobs", "--at=03/11/2026").assert_refused(2, "day or the month")
    ask(WEEK, "jobs", "--node=n[1-5000]").assert_refused(2, "1,024 nodes")


def test_list_as_csv(ask):
    [row] = csv.DictReader(
        io.StringIO(ask([record(2, "=1+1", nodes="n[1-2]")], "jobs", "--format=csv").out)
    )
    assert (row["name"], row["nodes"], row["ended"], row["cpu_efficiency"]) == (
        "'=1+1",
        "n[1-2]",
        "2026-11-10 22:00:00",
        "0.25",
    )


def test_reports_by_node_name_and_command(ask):
    def rows(by):
        report = ask(WEEK, "acct", f"--by={by}", "--format=json").json()
        assert sum(row["core_seconds"] for row in report["rows"]) == report["total"]["core_seconds"]
        return {row[by]: (row["jobs"], row["cpu_seconds"] / 3600) for row in report["rows"]}

    assert rows("node") == {"n1": (2, 3.5), "n2": (2, 3.5), "n3": (1, 2)}
    assert rows("name") == {"fold": (1, 2), "align-a": (1, 3), "align-b": (1, 2), "nf-SORT": (1, 2)}
    assert rows("command") == {"(script)": (3, 7), "sort": (1, 2)}


def test_small_figures_are_in_hours_and_the_columns_are_explained(ask):
    brief = "5|a|max|COMPLETED||||00:03:00||n1|1|||00:01:12||\n"
    lines = ask([record(1), brief], "acct").out.splitlines()
    assert lines[2].split()[2:5] == ["CPU-HOURS", "CORE-HOURS", "WALL-HOURS"]
    assert lines[5].split()[:5] == ["max", "1", "0.02", "0.05", "0.05"]
    explained = [line.split()[0] for line in lines[7:-1]]
    assert explained == lines[2].split()[2:]
    assert "CPU-DAYS" in ask([record(1)], "acct").out


def test_two_runs_of_one_kind_are_compared(ask):
    records = [
        record(1, start="2026-10-10T20:00", busy=3),
        record(2, hours=6, nodes="n2", peak="20G"),
        record(3, "other", "max", hours=3, nodes="n2", cpus=16, busy=16),
    ]
    text = flowing(ask(records, "summary", 1, 2))
    assert "Job 2 ran 3.0 times as long as job 1: 06:00:00 against 02:00:00." in text
    assert "kept busy on a node was 0.0 for job 1, and 8.0 for job 2" in text
    comparison = ask(records, "summary", 1, 2, "--format=json").json()["comparison"]
    assert [each["id"] for each in comparison["differences"]] == [
        "nodes",
        "neighbours",
        "waiting",
        "memory",
    ]
    assert (comparison["alike"], comparison["unknown"]) == (["request", "work", "queue"], ["io"])
    assert "comparison" not in ask(records, "summary", 1, 3, "--format=json").json()
    # A file with one user's jobs says nothing of the neighbours.
    assert (
        "neighbours"
        in ask(records[:2], "summary", 1, 2, "--format=json").json()["comparison"]["unknown"]
    )


def write_script(scratch, text):
    script = scratch / "job.sh"
    script.write_text(text)
    os.utime(script, (1.7e9, 1.7e9))
    return script


def test_suggestion_goes_by_the_runs_in_the_scripts_folder(ask, scratch):
    text = "#!/bin/sh\n##SBATCH -J old\n#SBATCH -c 4 --job-name='fold' # -J not\n"
    text += "#SBATCH --time=03:45:00\nfold\n"
    script = write_script(scratch, text)
    own = [record(job, hours=job, folder=scratch) for job in (1, 2, 3)]
    others = [
        record(4, peak="20G", folder="/elsewhere"),
        record(5, user="max", peak="20G", folder=scratch),
        record(6, "plot", peak="20G", folder=scratch),
    ]
    result = ask(own + others, "suggest", "job.sh", "--user=eva")
    assert "3 earlier runs named 'fold'" in flowing(result) and "too little" not in result.out
    assert "#SBATCH --mem=3G" in result.out and "#SBATCH --time" not in result.out
    assert "already has --time=03:45:00" in flowing(result) and script.read_text() == text
    [kind] = ask(own + others, "suggest", "job.sh", "--user=eva", "--format=json").json()["kinds"]
    assert (kind["job_ids"], kind["memory_per_node_bytes"]) == (["1", "2", "3"], 3 << 30)

    doubtful = flowing(ask(others, "suggest", "job.sh", "--user=eva"))
    assert "too little to go by" in doubtful and "No such run was in this folder" in doubtful
    os.utime(script, (2e9, 2e9))
    assert "script has changed" in flowing(ask(own, "suggest", "job.sh", "--user=eva"))


def test_suggestion_removes_the_scripts_other_option_for_memory(ask, scratch):
    def lines(option):
        write_script(scratch, f"#!/bin/sh\n#SBATCH -J fold {option}\n")
        text = ask([record(1)], "suggest", "job.sh", "--user=eva").out
        return [line.strip() for line in text.splitlines() if "--mem" in line]

    assert lines("--mem=8G") == ["#SBATCH --mem=3G"]
    assert lines("--mem-per-gpu 1G") == ["#SBATCH --mem=3G", "# and remove --mem-per-gpu"]
    assert len(lines("--mem-per-cpu=1G")) == 2


@pytest.mark.parametrize("state", ["FAILED", "COMPLETED"])
def test_job_that_lost_a_process_is_out_of_memory_everywhere(ask, state):
    job, step = record(1, state=state).splitlines()
    records = [f"{job}\n{step.replace(state, 'OUT_OF_MEMORY')}\n", record(2, state="FAILED")]
    rows = ask(records, "jobs", "--state=oom").out.splitlines()[1:]
    assert [row.split()[:3] for row in rows] == [["1", "eva", "out_of_memory"]]
    assert "2 jobs: 1 failed, 1 out of memory" in flowing(ask(records, "summary", 1, 2))


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("echo hi", "job.sh"),
        ("#SBATCH -Ja*b", "a*b"),
        ("#PBS -N fold", "fold"),
        ("#$ -cwd -N fold\r", "fold"),
        ('#BSUB -J "fold[1-9]"', "fold"),
    ],
)
def test_scripts_name_their_jobs(ask, scratch, line, name):
    write_script(scratch, f"#!/bin/sh\n{line}\n")
    result = ask([record(1, "another"), record(2, "axb")], "suggest", "job.sh", "--user=eva")
    result.assert_refused(3, "too little to go by", f"'{name}'")
    assert "#SBATCH --mem=3G" in ask([record(1, name)], "suggest", "job.sh", "--user=eva").out


def test_profiles_for_workflow_managers(ask):
    records = [
        record(1, "snakejob_fold_4"),
        record(2, "snakejob_sort_5", busy=4, state="OUT_OF_MEMORY", peak="32G"),
        record(3, "nf-RNA_ALIGN_(a)"),
        record(4, "nf-X'+evil()+'"),
    ]
    profile = yaml.safe_load(ask(records, "summary", "--by=name", "--format=snakemake").out)
    assert profile == {
        "set-threads": ["fold=1"],
        "set-resources": [
            "fold:mem_mb=3072",
            "fold:runtime=150",
            "sort:mem_mb=65536",
            "sort:runtime=1200",
        ],
    }
    text = ask(records, "summary", "--by=name", "--format=nextflow").out
    assert [line.strip() for line in text.splitlines() if "//" not in line] == [
        "process {",
        "withName: 'RNA[_:]ALIGN' {",
        "cpus = 1",
        "memory = { 3072.MB * task.attempt }",
        "time = { 150.min * task.attempt }",
        "}",
        "}",
    ]
    ask(records[:2], "summary", "--by=name", "--format=nextflow").assert_refused(3, "Nextflow")
    ask(records, "summary", "--format=snakemake").assert_refused(2, "--by name")


def test_script_that_submits_another_keeps_its_own_name(ask, scratch):
    script = "#!/bin/sh\n#SBATCH -J fold\nsbatch <<END\n#SBATCH -J child\nEND\n"
    (scratch / "job.sh").write_text(script)
    result = ask([record(1), record(2, "child")], "suggest", "job.sh", "--user=eva")
    assert "1 earlier run named 'fold'" in flowing(result) and "remove any" not in result.out


def test_records_without_a_start_are_placed_by_their_end(programs, scratch):
    def jobtop(text, *words):
        (scratch / "log").write_text(text)
        return run([programs.jobtop, *words, "--from=log"], env={"TZ": "UTC"}, cwd=scratch)

    header, row = (
        "JobID|User|State|Elapsed|AllocCPUS|TotalCPU|NodeList",
        "1|eva|COMPLETED|01:00:00|8|04:00:00|n1",
    )
    dated = f"{header}|End\n{row}|2026-12-01T11:00:00\n"
    for time, count in (("10:30", 1), ("09:30", 0)):
        found = jobtop(dated, "jobs", f"--at=2026-12-01 {time}", "--format=json")
        assert len(found.json()["jobs"]) == count and "had not ended" in found.err
    assert "\nOn n1\n" in jobtop(f"{header}\n{row}\n", "summary", 1).out


def test_steps_that_ran_at_once_are_not_blamed_for_memory(programs, scratch):
    times = "COMPLETED|2026-12-01T10:00:00|2026-12-01T12:00:00|02:00:00"
    steps = "".join(f"1.{step}||{times}|1|1||02:00:00|7G\n" for step in range(4))
    header = "JobID|User|State|Start|End|Elapsed|AllocCPUS|NTasks|ReqMem|TotalCPU|MaxRSS\n"
    (scratch / "log").write_text(f"{header}1|eva|{times}|4||32G|08:00:00|\n{steps}")

    def jobtop(*words):
        return run([programs.jobtop, *words], cwd=scratch)

    assert jobtop("summary", 1, "--from=log", "--format=json").json()["grade"] == "A"
    total = jobtop("acct", "log", "--format=json").json()["total"]
    assert total["unused_memory_byte_seconds"] == (32 - 28) * 2**30 * 7200
    assert ">7.0G" in jobtop("jobs", "--from=log").out


def test_earlier_attempt_without_a_start_gets_no_date(programs, scratch):
    rows = "".join(f"1|eva|{state}|01:00:00|1|00:30:00\n" for state in ("REQUEUED", "COMPLETED"))
    (scratch / "log").write_text("JobID|User|State|Elapsed|AllocCPUS|TotalCPU\n" + rows)
    result = run([programs.jobtop, "summary", 1, "--from=log"], cwd=scratch)
    assert "An earlier attempt used 00:30:00 of CPU time." in flowing(result)
