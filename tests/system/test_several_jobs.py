"""One request for several jobs, and the failed tasks of an array, from sacct's records."""

import csv
import io

import pytest

from support.programs import run

HEADER = (
    "JobID|JobName|User|State|ExitCode|Start|End|Elapsed|Timelimit|"
    "NNodes|AllocCPUS|ReqMem|TotalCPU|MaxRSS\n"
)


def record(
    job,
    name="fold",
    user="eva",
    state="COMPLETED",
    status="0:0",
    hours=1,
    peak="2G",
    memory="32G",
    limit="20:00:00",
):
    """A job of one busy CPU, with its batch step."""
    took = f"{hours:02}:00:00"
    times = f"{status}|2026-05-04T00:00:00|2026-05-04T{took}|{took}"
    return (
        f"{job}|{name}|{user}|{state}|{times}|{limit}|1|1|{memory}|{took}|\n"
        f"{job}.batch|batch||{state}|{times}||1|1||{took}|{peak}\n"
    )


@pytest.fixture
def summary(programs, scratch):
    def call(records, *options):
        (scratch / "log").write_text(HEADER + "".join(records))
        return run([programs.jobtop, "summary", "--from", scratch / "log", *options])

    return call


def flowing(result):
    return " ".join(result.out.split())


def test_request_covers_a_job_that_had_no_limits(summary):
    records = [record(1, hours=12, peak="72G", memory="0", limit="UNLIMITED"), record(2)]
    [kind] = summary(records, "--by=name", "--format=json").json()["kinds"]
    assert (kind["memory_per_node_bytes"], kind["time_limit_seconds"]) == (90 << 30, 15 * 3600)


def test_unrelated_jobs_get_no_common_request(summary):
    for other in (record(2, name="plot"), record(2, user="max")):
        text = flowing(summary([record(1), other]))
        assert "of 2 kinds" in text and "--by name" in text and "#SBATCH" not in text
        assert "#SBATCH --mem=3G" in summary([record(1), other], "1", "2").out
    assert "#SBATCH --mem=3G" in summary([record(1), record(2)]).out


def test_kinds_count_the_jobs_that_they_leave_out(summary):
    records = [
        record(1, "snakejob_fold_4", hours=2),
        record(2, "snakejob.fold.5.sh", state="FAILED", status="1:0", peak="10M"),
    ]
    assert "This leaves out 1 of the 2 jobs: job 2 failed" in flowing(summary(records, "--by=name"))
    [kind] = summary(records, "--by=name", "--format=json").json()["kinds"]
    assert kind["recommendation"]["left_out"] == [{"reason": "failed_early", "job_ids": ["2"]}]
    [row] = csv.DictReader(io.StringIO(summary(records, "--by=name", "--format=csv").out))
    assert (row["name"], row["jobs"], row["left_out_jobs"]) == ("rule_fold", "2", "1")


def test_kind_without_a_request_has_no_values(summary):
    records = [record(1, memory="0", state="FAILED", status="1:0", hours=5), record(2)]
    assert "For a workflow manager" not in summary(records, "--by=name").out
    [kind] = summary(records, "--by=name", "--format=json").json()["kinds"]
    assert "nodes" not in kind and kind["recommendation"]["directives"] == []


def test_array_names_its_failed_tasks(summary):
    records = [
        record("5_1"),
        record("5_2", state="FAILED", status="0:11"),
        record("5_3", state="FAILED", status="4:0"),
        record("5_4", state="FAILED", status="4:0"),
        record("5_9", state="OUT_OF_MEMORY", status="0:125", peak="32G"),
    ]
    text = summary(records, "5").out
    assert "  tasks 3-4: failed with exit status 4\n" in text and "segmentation fault" in text
    assert "\n#SBATCH --array=2-4,9\n" in text
    report = summary(records, "5", "--format=json").json()
    [array] = report["failed_tasks"]
    assert (array["tasks"], array["directives"]) == ([2, 3, 4, 9], ["#SBATCH --array=2-4,9"])
    assert [(each["tasks"], each.get("exit_code")) for each in array["endings"]] == [
        ([3, 4], 4),
        ([2], None),
        ([9], None),
    ]
    assert report["recommendation"]["is_guess"]
