"""Reports from schedulers' own files."""

import csv
import gzip
import io

import pytest

from support.programs import run

DAY = 86400
START = 1790000000
SACCT = """JobID|User|Partition|State|Eligible|Start|End|Elapsed|NNodes|AllocCPUS|ReqMem|Timelimit|TotalCPU|NTasks|MaxRSS|JobName
7|zoé|batch|REQUEUED|2026-10-01T09:00:00|2026-10-01T10:00:00|2026-10-01T11:00:00|01:00:00|1|8|64G|1-00:00:00|30:00.000|||a
7|zoé|batch|COMPLETED|2026-10-01T11:00:00|2026-10-01T12:00:00|2026-10-01T14:00:00|02:00:00|1|8|64G|1-00:00:00|02:00:00|||a
7.batch|||COMPLETED||2026-10-01T12:00:00|2026-10-01T14:00:00|02:00:00|1|8|||01:00:00|1|1G|batch
7.0|||COMPLETED||2026-10-01T12:00:00|2026-10-01T14:00:00|02:00:00|1|8|||01:00:00|2|2G|x
8_1|=cmd|batch|FAILED|2026-11-01T09:00:00|2026-11-01T09:00:00|2026-11-01T10:00:00|01:00:00|1|1|1G|01:00:00|03:00:00|||<b>
9|zoé|batch|RUNNING|2026-11-01T09:00:00|2026-11-01T09:00:00|Unknown|01:00:00|1|1|1G|01:00:00|00:00:00|||c
"""


def pbs_record(job, user="ann", kind="E", start=START, hosts="a/0*4+b/0*4", cput="24:00:00"):
    return (
        f'09/22/2026 10:00:00;{kind};{job}.head;user={user} group=g account="my lab" jobname=x queue=q '
        f"etime={start - DAY // 2} start={start} exec_host={hosts} end={start + DAY} Exit_status=0 "
        f"resources_used.cput={cput} resources_used.walltime=24:00:00\n"
    )


PBS = (
    pbs_record(1, kind="R", start=START - DAY)
    + pbs_record(1)
    + pbs_record("2[1]", "bob", hosts="a/0")
    + pbs_record("2[]", "bob")
)


@pytest.fixture
def acct(programs, scratch):
    def call(content, *options, command="acct"):
        (scratch / "log").write_bytes(content.encode() if isinstance(content, str) else content)
        source = [scratch / "log"] if command == "acct" else ["--from", scratch / "log"]
        return run([programs.jobtop, command, *source, *options], env={"TZ": "UTC"})

    return call


def test_reruns_add_usage_and_arrays_count_by_task(acct):
    total = acct(PBS, "--format=json").json()["total"]
    figures = [
        total[key] / DAY
        for key in ("cpu_seconds", "core_seconds", "node_seconds", "average_wait_seconds")
    ]
    assert (total["jobs"], figures) == (2, [3, 17, 5, 0.5])
    lines = acct(PBS).out.splitlines()
    assert lines[0] == "2 jobs that ended from 2026-09-21 to 2026-09-22"
    assert lines[3].split() == ["TOTAL", "2", "3.00", "17.00", "5.00", "0.176", "1.67", "0.50"]
    assert "my lab" in acct(PBS, "--by=account").out
    assert [job["runs"] for job in acct(PBS, "--jobs", "--format=json").json()["jobs"]] == [2, 1]


def test_pbsaccts_arithmetic_is_labelled(acct):
    text = acct(PBS, "--pbsacct").out
    assert (
        text.splitlines()[3].split()[2:6] == ["5.00", "17.00", "5.00", "1.000"]
        and "estimate" in text
    )


def test_steps_are_not_jobs_and_impossible_efficiency_is_flagged(acct):
    report = acct(SACCT, "--by=month", "--format=json").json()
    assert [(r["month"], r["jobs"], r["cpu_seconds"]) for r in report["rows"]] == [
        ("2026-10", 1, 9000),
        ("2026-11", 1, 10800),
    ]
    assert "3.000!" in acct(SACCT).out and "3.000!" in acct(SACCT, "--jobs").out
    assert acct(SACCT, "--waste").out.splitlines()[4].split() == [
        "zoé",
        "1",
        "21.5",
        "0.104",
        "118.0",
        *["idle", "CPUs", "(fewer-cpus)"],
    ]
    for options, jobs in (
        (["--since=2026-10-02"], 1),
        (["--until=2026-10-01"], 1),
        (["--user=x"], 0),
    ):
        assert acct(SACCT, *options, "--format=json").json()["total"]["jobs"] == jobs


def test_names_stay_text(acct, browser, tmp_path):
    assert "\n'=cmd," in acct(SACCT, "--format=csv").out
    page = acct(SACCT.replace("=cmd", "</script><b>"), "--format=html").out
    browser.open_file(tmp_path / "usage.html", page, "</script><b>", "Core-hours held")
    assert len(browser.all("script")) == 2 and not browser.all("b")


def from_spreadsheet(text, delimiter):
    saved = io.StringIO()
    rows = [line.replace("7.0|", "7|").split("|")[::-1] for line in text.splitlines()]
    csv.writer(saved, delimiter=delimiter, quoting=csv.QUOTE_ALL).writerows(rows)
    return saved.getvalue().replace("2026-10-01T", "1.10.2026 ")


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
        lambda text: "Usage in autumn\n\n" + text.replace("JobID|User", "JOBID|user").rstrip(),
        lambda text: text.encode("latin-1"),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: text + text,
        lambda text: text.replace("|a\n", "|a|b\n"),
        lambda text: from_spreadsheet(text, ","),
        lambda text: from_spreadsheet(text, ";"),
    ],
)
def test_files_as_people_save_them(acct, save):
    clean = acct(SACCT, "--jobs", "--format=json")
    assert acct(save(SACCT), "--jobs", "--format=json") == clean and clean.err == ""


def test_output_without_a_header(acct):
    header, body = SACCT.split("\n", 1)
    acct(body).assert_refused(1, "log is not an accounting file", "--columns")
    assert acct(
        body.replace("|", "^^"), "--columns", header.replace("|", ","), "--delimiter=^^"
    ) == acct(SACCT)


def test_damaged_lines_are_named_and_spoil_nothing_else(acct):
    damaged = PBS + pbs_record(3)[:90] + "\ngarbage\n" + pbs_record(4, cput="1:x")
    result = acct(damaged)
    assert result.out == acct(PBS).out and [
        f"log, line {n}:" in result.err for n in (4, 5, 6, 7)
    ] == [False, True, True, True]
    acct(damaged, "--strict").assert_refused(1, "log, line 5")
    assert "damaged or missing" in acct(gzip.compress(PBS.encode())[:-12]).err
    acct(PBS + "x" * (17 << 20)).assert_refused(1, "log: line 5", "16 MiB")


def test_folders_standard_input_and_overlap(programs, acct, scratch):
    expected = acct(PBS).out
    (scratch / "again.gz").write_bytes(gzip.compress(PBS.encode()))
    (scratch / "README").write_text("Logs\n")
    result = run([programs.jobtop, "acct", scratch, "-"], input=PBS, env={"TZ": "UTC"})
    assert result.out == expected and "README is not an accounting file" in result.err


def test_summary_from_a_record(acct):
    text = acct(SACCT, 7, command="summary").out
    assert "Grade G?" in text and "This grade is an estimate" in " ".join(text.split())
    options = {line.split()[1] for line in text.splitlines() if line.startswith("#SBATCH")}
    # The script runs beside its step, so the memory is for both.
    assert options == {"--ntasks=1", "--cpus-per-task=1", "--mem=7G", "--time=02:30:00"}
    acct(SACCT, 70, command="summary").assert_refused(3, "no finished job 70")


def test_record_of_one_busy_node_may_be_of_untracked_ranks(acct):
    summary = acct(PBS, 1, "--format=json", command="summary").json()
    assert [advice["id"] for advice in summary["advice"]] == ["untracked-ranks"] and summary[
        "grade_is_estimate"
    ]


def test_a_record_that_is_cut_anywhere_in_its_usage_is_reported(acct):
    whole = pbs_record(1).rstrip()
    assert acct(whole, "--strict").out == acct(whole + "\n", "--strict").out != ""
    for end in range(whole.index("resources_used.") + 15, len(whole)):
        acct(whole[:end], "--strict").assert_refused(1, "line 1")


def test_the_estimate_flags_only_what_cores_cannot_give(acct):
    assert "!" not in acct(pbs_record(1, cput="96:00:00"), "--pbsacct", "--jobs").out
    assert "!" in acct(pbs_record(1, cput="192:00:00"), "--pbsacct", "--jobs").out


def test_a_padded_title_is_no_damage_and_a_stray_step_is(acct):
    assert acct("Jobs;;;;\n" + SACCT.replace("|", ";"), "--strict").out == acct(SACCT).out
    header, *rows = SACCT.splitlines(keepends=True)
    assert acct("".join([header, rows[2], rows[1]]), "--strict") == acct(
        "".join([header, *rows[1:3]])
    )
    acct("".join([header, rows[1], rows[4], rows[2]]), "--strict").assert_refused(
        1, "job 7", "steps"
    )


def test_rerun_with_two_end_records_counts_once_and_waits_once(acct):
    first, second = (
        pbs_record(1, start=start).replace(f"etime={start - DAY // 2}", f"ctime={START - 600}")
        for start in (START, START + 2 * DAY)
    )
    total = acct(first + second, "--format=json").json()["total"]
    assert (total["jobs"], total["runs"], total["average_wait_seconds"]) == (1, 2, 600)


@pytest.mark.parametrize(("name", "account"), [("a", "lab:0:17"), ("a:b", "lab")])
def test_grid_engines_names_can_hold_colons(acct, name, account):
    start = f"q:n1:g:eva:{name}:31:{account}:0:{START}:{START + 60}:{START + 660}:0:0:600"
    line = start + ":0" * 17 + ":NONE:d:NONE:1:0:450:0:0:-l h_rt=900:0.0:NONE:1000:0:0\n"
    [row] = acct(line, "--by=account", "--strict", "--format=json").json()["rows"]
    assert (row["account"], row["cpu_seconds"], row["average_wait_seconds"]) == (account, 450, 60)
