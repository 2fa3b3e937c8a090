"""sacct's output in each of its layouts, and as spreadsheets save it."""

import calendar
import json
import random

import pytest

from support.programs import run


@pytest.fixture
def acct(programs, scratch):
    def call(text, *options, zone="UTC"):
        (scratch / "log").write_bytes(text.encode() if isinstance(text, str) else text)
        return run([programs.jobtop, "acct", scratch / "log", *options], env={"TZ": zone})

    return call


@pytest.fixture
def jobs(acct):
    """Some figures of each job in a file, which must give `warning`, or else no warning."""

    def call(text, keys, *options, warning=None, zone="UTC"):
        result = acct(text, "--jobs", "--format=json", *options, zone=zone)
        assert warning in result.err if warning else result.err == "", result
        return [tuple(job.get(key) for key in keys.split()) for job in result.json()["jobs"]]

    return call


def fixed_width(columns, rows):
    """Prints bytes as sacct does. A negative width aligns a column to the left."""

    def line(cells):
        return (
            b"".join(
                b"%*s " % (width, cell) for (_, width), cell in zip(columns, cells, strict=True)
            )
            + b"\n"
        )

    def cut(name, width, text):
        cell = text.encode()
        return (
            cell[: abs(width) - 1] + b"+" if len(cell) > abs(width) and name != "Elapsed" else cell
        )

    text = line([name.encode()[: abs(width)] for name, width in columns])
    text += line([b"-" * abs(width) for _, width in columns])
    return text + b"".join(
        line([cut(*column, cell) for column, cell in zip(columns, row.split("|"), strict=True)])
        for row in rows
    )


NARROW = [
    ("JobID", -12),
    ("JobName", 10),
    ("User", 9),
    ("AllocCPUS", 10),
    ("Elapsed", 10),
    ("TotalCPU", 10),
    ("MaxRSS", 10),
    ("State", 10),
]


def utc(*fields):
    return calendar.timegm((*fields, 0, 0, 0)[:6])


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text,
        lambda text: text.replace(b" \n", b"\r\n"),
        lambda text: (
            b"$ sacct -j 41\n" + b"".join(b"    " + line for line in text.splitlines(True))
        ),
        lambda text: text + text,
    ],
)
def test_fixed_widths(jobs, save):
    rows = [
        "41|two words|eva|8|02:00:00|12:00:00||COMPLETED",
        "41.batch|batch||8|02:00:00|12:00:00|3G|COMPLETED",
        "42|aaaaaaaaéé|zoé|2|123-00:00:00|200-03:24:59||CANCELLED by 7",
        "43|größe|max|1|00:10:00|05:00.500||OUT_OF_MEMORY",
        "44|a\nb|max|1|00:10:00|05:00.500||FAILED",
    ]
    text = save(fixed_width(NARROW, rows[:4] if save(b"a\n").startswith(b"$") else rows))
    found = jobs(text, "job_id cpus wall_seconds cpu_seconds memory_peak_bytes state")
    assert found[:3] == [
        ("41", 8, 7200, 43200, 3 << 30, "completed"),
        ("42", 2, 123 * 86400, 200 * 86400 + 3 * 3600 + 24 * 60, None, "cancelled"),
        ("43", 1, 600, 300.5, None, "out_of_memory"),
    ]
    assert found[3:] == [("44", 1, 600, 300.5, None, "failed")] * text.count(
        b"FAILED", 0, len(text) // text.count(b"JobID")
    )


def test_tasks_whose_ids_are_cut_stay_apart_and_their_steps_are_no_jobs(jobs):
    rows = []
    for task in (1001, 1002, 1003):
        rows += [
            f"123456789_{task}|fold|eva|1|01:00:00|30:00.000||COMPLETED",
            f"123456789_{task}.batch|batch||1|01:00:00|30:00.000|2G|COMPLETED",
            f"123456789_{task}.extern|extern||1|01:00:00|00:00:00|1M|COMPLETED",
        ]
    found = jobs(
        fixed_width(NARROW, rows),
        "runs cpu_seconds memory_peak_bytes",
        warning="column JobID short",
    )
    assert found == [(1, 1800, 2 << 30)] * 3


def test_peak_is_unknown_if_one_steps_is_cut(jobs):
    rows = [
        "41|a|eva|8|02:00:00|12:00:00||COMPLETED",
        "41.batch|batch||8|02:00:00|12:00:00|12345678901K|COMPLETED",
        "41.extern|extern||8|02:00:00|00:00:00|1M|COMPLETED",
    ]
    assert jobs(fixed_width(NARROW, rows), "memory_peak_bytes", warning="MaxRSS") == [(None,)]


def test_missing_columns_are_named_and_their_sums_are_unknown(acct):
    text = "JobID|Partition|AllocCPUS|State\n5|cpu|4|COMPLETED\n"
    result = acct(text, "--format=json")
    assert [name in result.err for name in ("Elapsed", "TotalCPU", "User", "AllocCPUS")] == [
        True
    ] * 3 + [False]
    total = result.json()["total"]
    assert total["jobs"] == 1 and not [key for key in total if key.endswith("seconds")]
    assert acct(text).out.splitlines()[3].split() == ["TOTAL", "1", *"------"]
    assert acct(text, "--format=csv").out.splitlines()[1].startswith("TOTAL,1,,,,,")
    assert "no column End" in acct(text, "--until=2027-01-01").err
    acct("User|State|Elapsed\neva|COMPLETED|01:00:00\n").assert_refused(1, "no column JobID")


def test_figures_come_from_whichever_column_has_them(jobs):
    text = "JobID|AllocCPUS|CPUTimeRAW|NTasks|AveCPU\n5|4|28800||\n5.0|4|28800|3|00:10:00\n"
    assert jobs(text, "wall_seconds cpu_seconds") == [(7200, 1800)]


def test_steps_alone_stand_for_their_jobs(jobs):
    text = ",JobID,JobName,RuleName,Elapsed,TotalCPU,NCPUS,MaxRSS\n"
    text += "1,70.0,python,rule_a,00:10:00,08:00.000,2,2G\n"
    text += "3,71.0,python,rule_a,00:05:00,01:00.000,2,1G\n"
    text += "4,71.1,python,rule_a,00:07:00,02:00.000,2,3G\n"
    assert jobs(text, "job_id wall_seconds cpu_seconds memory_peak_bytes") == [
        ("70", 600, 480, 2 << 30),
        ("71", 720, 180, 3 << 30),
    ]


TYPED = {
    "JobID": "{id}",
    "User": "eva",
    "Account": "chem",
    "State": "COMPLETED",
    "AllocCPUS": "4",
    "Elapsed": "01:00:00",
    "TotalCPU": "02:00:00",
    "End": "2026-11-03T10:00:00",
}
FREE = ["JobName", "Constraints", "SubmitLine", "Comment", "WorkDir", "AdminComment"]
AWKWARD = [
    "plain",
    "",
    "a|b",
    "zcat a.gz | sort | uniq",
    "make &&\nmake check",
    "#!/bin/sh\n\n# a | b\nls",
    'echo "a|b"\n| c',
]


@pytest.mark.parametrize("seed", range(60))
def test_any_free_text_can_hold_bars_and_line_breaks(acct, seed):
    chance = random.Random(seed)
    columns = [*TYPED, *chance.sample(FREE, chance.randint(1, 3))]
    chance.shuffle(columns)
    end = chance.choice(["", "|"])
    text = "|".join(columns) + end + "\n"
    for job in range(100, 120):
        cells = [
            TYPED[name].format(id=job) if name in TYPED else chance.choice(AWKWARD)
            for name in columns
        ]
        text += "|".join(cells) + end + "\n"
    result = acct(text, "--format=json")
    report = result.json()
    assert (report["total"]["jobs"], report["total"]["cpu_seconds"]) == (20, 20 * 7200), (
        text,
        result,
    )
    # A name between two free texts can be lost, but is never wrong, and never lost in silence.
    users = {row["user"] for row in report["rows"]}
    assert users == {"eva"} or (users == {"eva", ""} and "cannot be told apart" in result.err), text


def test_quoted_cells_of_a_spreadsheet_can_hold_line_breaks(jobs):
    text = "JobID,Note,User,Elapsed,AllocCPUS,TotalCPU\n"
    text += '5,"one,\n\n# ""two""",eva,01:00:00,2,01:00:00\n6,,max,01:00:00,2,01:00:00\n'
    assert jobs(text, "job_id user") == [("5", "eva"), ("6", "max")]


DATED = "JobID;Start;End;Elapsed;AllocCPUS;TotalCPU\n"


def ending(*ends):
    return DATED + "".join(f"{job};;{end};01:00:00;1;01:00:00\n" for job, end in enumerate(ends, 1))


@pytest.mark.parametrize(
    "written",
    [
        "2026-11-03 14:30",
        "2026/11/03 14:30:00",
        "03.11.2026 14:30",
        "3.11.26 14:30:00",
        "11/3/2026 2:30:00 PM",
        "3 Nov 2026 14:30",
        "03-Nov-26 14:30",
        "Nov 3, 2026 2:30 pm",
        "Tue Nov  3 14:30:00 2026",
        "46329.6041667",
        "46329,6041667",
        "1793712600",
        "2026-11-03T13:30:00Z",
        "2026-11-03T16:30:00+0300",
        "2026-11-03 08:30:00-05:00",
    ],
)
def test_dates_as_people_write_them(jobs, written):
    assert jobs(ending(written), "end_time", zone="CET-1") == [(utc(2026, 11, 3, 13, 30),)]


def test_days_on_which_clocks_change(jobs):
    ends = ending("2026-03-29T01:30:00", "2026-03-29T03:30:00", "2026-03-30T03:30:00")
    assert jobs(ends, "end_time", zone="Europe/Berlin") == [
        (utc(2026, 3, day, hour, 30),) for day, hour in ((29, 0), (29, 1), (30, 1))
    ]


def test_rows_settle_the_order_of_day_and_month(acct, jobs):
    doubtful = "03/11/2026 10:00"
    november, march = (utc(2026, 11, 3, 10),), (utc(2026, 3, 11, 10),)
    assert jobs(ending(doubtful, "20/11/2026 10:00"), "end_time")[0] == november
    assert jobs(ending(doubtful, "11/20/2026 10:00"), "end_time")[0] == march
    assert jobs(ending("03/11/2026 10:00 AM", "20/11/2026 10:00 AM"), "end_time")[0] == november
    overnight = DATED + f"1;02/11/2026 23:00;{doubtful};11:00:00;1;01:00:00\n"
    assert jobs(overnight, "end_time") == [november]
    acct(ending(doubtful)).assert_refused(1, doubtful, "--date-order")
    assert jobs(ending(doubtful), "end_time", "--date-order=day-first") == [november]
    assert jobs(ending(doubtful), "end_time", "--date-order=month-first") == [march]
    mixed = ending("20/11/2026 10:00", "11/21/2026 10:00")
    assert jobs(mixed, "end_time", warning="'11/21/2026 10:00' of job 2")[1] == (None,)


def test_relative_times_are_no_dates(jobs):
    found = jobs(
        ending("Ystday 13:00", "9 Sep 13:00", "13:00:00", "Mon 13:00"),
        "end_time cpu_seconds",
        warning="no dates",
    )
    assert found == [(None, 3600)] * 4


@pytest.mark.parametrize(
    ("cells", "figures"),
    [
        ("1.234.567;2,048;1-06:00:00;53:33,6;1,5G", ("1234567", 2048, 108000, 3213.6, 3 << 29)),
        ("7;2 048;1 day, 6:00:00;0 days 00:53:33;1,024M", ("7", 2048, 108000, 3213, 1 << 30)),
        ("7;2.048;1:30:00 PM;12:30:00 AM;1.50G", ("7", 2048, 48600, 1800, 3 << 29)),
        ("7;4.0;0,0416667;0.125;4000Mc", ("7", 4, 3600, 10800, 16000 << 20)),
        ("7;2K;3600;0.5;0?", ("7", 2048, 3600, 0.5, None)),
    ],
)
def test_numbers_as_people_write_them(jobs, cells, figures):
    text = f"JobID;AllocCPUS;Elapsed;TotalCPU;ReqMem\n{cells}\n"
    assert jobs(text, "job_id cpus wall_seconds cpu_seconds memory_limit_bytes") == [figures]


def test_unreadable_figure_is_unknown_and_spoils_nothing_else(acct, jobs):
    text = "JobID|JobName|User|AllocCPUS|Elapsed|TotalCPU\n5|a|eva|4|01:00:00|####\n"
    text += "6|b|eva|many|01:00:00|01:00:00\n7|c|eva|2|01:00:00|01:00:00\n"
    assert jobs(text, "cpus cpu_seconds", warning="TotalCPU cannot be read") == [
        (4, None),
        (None, 3600),
        (2, 3600),
    ]
    assert "CPU time is unknown for 1 of the 3 runs" in acct(text).out
    acct(text, "--strict").assert_refused(1, "AllocCPUS", "'many' of job 6")


def test_file_without_a_readable_row_is_an_error(acct):
    acct("JobID|User|State\nfirst|eva|COMPLETED\n").assert_refused(1, "no finished job", "line 2")
    acct("\n").assert_refused(1, "is empty")
    assert acct("JobID|User|State\n", "--format=json").json()["total"]["jobs"] == 0


def test_jobs_are_told_apart_by_cluster_and_submission(programs, scratch, jobs):
    def row(cluster, state, submitted, ended):
        times = f"{submitted}:00:00|{submitted}:30:00|{ended}:00:00"
        return f"9|{cluster}|eva|{state}|{times}|1|00:10:00\n"

    header = "JobID|Cluster|User|State|Submit|Start|End|AllocCPUS|TotalCPU\n"
    text = header + row("east", "COMPLETED", "2021-05-01T09", "2021-05-01T11")
    text += row("east", "NODE_FAIL", "2026-05-01T09", "2026-05-01T11")
    text += row("west", "FAILED", "2026-05-01T09", "2026-05-01T11")
    text += row("east", "COMPLETED", "2026-05-01T11", "2026-05-01T14")
    assert jobs(text, "cluster runs state") == [
        ("east", 1, "completed"),
        ("east", 2, "completed"),
        ("west", 1, "failed"),
    ]
    summary = run([programs.jobtop, "summary", 9, "--from", scratch / "log", "--format=json"])
    assert "3 different jobs" in summary.err
    assert (summary.json()["state"], len(summary.json()["earlier_attempts"])) == ("completed", 1)


def test_reruns_without_dates_count_once(programs, scratch, jobs):
    text = "JobID|User|State|AllocCPUS|Elapsed|TotalCPU\n"
    text += "3|eva|REQUEUED|1|01:00:00|50:00.000\n3|eva|COMPLETED|1|00:30:00|20:00.000\n"
    assert jobs(text, "runs state cpu_seconds") == [(2, "completed", 4200)]
    summary = run(
        [programs.jobtop, "summary", 3, "--from", scratch / "log", "--format=json"]
    ).json()
    assert (summary["state"], summary["restarts"]) == ("completed", 1)


def json_job(number, is_new):
    """A task of an array, as Slurm writes it since 23.02, or before."""

    def optional(value):
        return {"set": True, "infinite": False, "number": value} if is_new else value

    def tres(**counts):
        return [{"type": name, "name": "", "count": count} for name, count in counts.items()]

    times = {"elapsed": 100, "start": 1790000000, "end": 1790000100}
    step = {
        "time": times | {"total": {"seconds": 150, "microseconds": 500000}},
        "tasks": {"count": 2},
        "step": {"id": f"{number}.0" if is_new else "0", "name": "sim"},
        "tres": {"requested": {"total": tres(cpu=150000, mem=5 << 20)}},
    }
    return {
        "job_id": number,
        "user": "zoé",
        "array": {"job_id": 50, "task_id": optional(number - 50)},
        "state": {"current": ["TIMEOUT"] if is_new else "TIMEOUT"},
        "time": times | {"limit": optional(2), "total": {"seconds": 0, "microseconds": 0}},
        "tres": {"allocated": tres(cpu=2, mem=100, node=1)},
        "steps": [step],
    }


@pytest.mark.parametrize("is_new", [False, True])
def test_json(acct, jobs, is_new):
    first, second = ({"meta": {}, "jobs": [json_job(number, is_new)]} for number in (51, 52))
    text = json.dumps(first, indent=2, ensure_ascii=False) + "\n" + json.dumps(second)
    keys = "job_id user state cpus cpu_seconds memory_peak_bytes memory_limit_bytes"
    assert jobs(text, keys) == [
        (f"50_{task}", "zoé", "timeout", 2, 150.5, 5 << 20, 100 << 20) for task in (1, 2)
    ]
    assert len(jobs(text[:-40], keys, warning="cut short")) == 1
    acct(text[:300]).assert_refused(1, "cut short")


def test_json_on_one_line_has_no_limit(acct):
    job = json_job(51, is_new=True)
    text = json.dumps(
        {"jobs": [job | {"job_id": n, "array": {}, "script": "x" * 20_000} for n in range(1, 1001)]}
    )
    assert len(text) > 16 << 20
    assert acct(text, "--format=json").json()["total"]["jobs"] == 1000


SEFF = """Job ID: 812
Array Job ID: 800_12
Cluster: east
User/Group: eva/chem
State: FAILED (exit code 3)
Nodes: 2
Cores per node: 3
CPU Utilized: 1-04:00:00
CPU Efficiency: 40.00% of 2-22:00:00 core-walltime
Job Wall-clock time: 10:00:00
Memory Utilized: 3.50 GB (estimated maximum)
Memory Efficiency: 25.00% of 14.00 GB (2.00 GB/core)
"""


def test_seff(programs, scratch, jobs):
    running = "Job ID: 813\nUser/Group: eva/chem\nState: RUNNING\nCores: 1\n"
    keys = "job_id user state node_count cpus cpu_seconds memory_peak_bytes memory_limit_bytes"
    expected = [("800_12", "eva", "failed", 2, 7, 28 * 3600, 7 << 29, 14 << 30)]
    assert jobs("$ seff 812\n" + SEFF + "$ seff 813\n" + running, keys) == expected
    assert (
        run([programs.jobtop, "summary", "--from", scratch / "log", "--format=json"]).json()[
            "exit_code"
        ]
        == 3
    )


def test_memory_of_a_step_with_unknown_tasks_is_not_that_of_one(programs, scratch):
    text = "JobID|State|AllocCPUS|Elapsed|TotalCPU|ReqMem|MaxRSS\n"
    text += "5|COMPLETED|16|01:00:00|15:00:00|64G|\n"
    (scratch / "log").write_text(text + "5.0|COMPLETED|16|01:00:00|15:00:00||3G\n")
    text = run([programs.jobtop, "summary", 5, "--from", scratch / "log"]).out
    assert "48.0 GiB" in text and "--mem=" not in text


def test_utf16_has_characters_of_two_units_at_any_place(jobs):
    name = "\N{DNA DOUBLE HELIX}" * 70_000
    text = (
        f"JobID|JobName|User|AllocCPUS|Elapsed|TotalCPU\n5|{name}|a{name[:2]}|1|01:00:00|01:00:00\n"
    )
    for encoding in ("utf-16-le", "utf-16-be"):
        for pad in ("", " "):
            assert jobs(("\ufeff" + pad + text).encode(encoding), "user") == [("a" + name[:2],)]
