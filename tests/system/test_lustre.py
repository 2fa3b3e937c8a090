"""`jobtop lustre`."""

import re

import pytest

from support.programs import run
from support.samples import SAMPLES, needs_samples
from support.stand_ins import job_stats_entry

KEYS = ("read_bytes", "read_requests", "write_bytes", "write_requests", "metadata_operations")


@pytest.fixture
def digest(programs, scratch):
    def call(text, *options):
        (scratch / "stats").write_text(text)
        return run([programs.jobtop, "lustre", scratch / "stats", *options])

    return call


def writes_of(result):
    return {job["job_id"]: job["write_requests"] for job in result.json()["jobs"]}


def test_ids_are_free_text(digest):
    ids = {"12": 1, "kworker/86:1.0": 2, "123": 4, '"12:1000:n1"': 8, "cp.12": 16, "\x1b[2J": 32}
    text = "job_stats:\n" + "".join(job_stats_entry(*each) for each in ids.items())
    assert writes_of(digest(text, "--format=json")) == {k.strip('"'): n for k, n in ids.items()}
    assert writes_of(digest(text, "--job=12", "--format=json")) == {"12": 9}
    assert "\x1b" not in digest(text).out
    assert digest(text.replace("\n", "\r\n")).out == digest(text).out
    assert digest(text, "--job=1").out == ""


def test_a_block_that_is_cut_anywhere_spoils_no_neighbour(digest):
    middle = job_stats_entry("5", 777)
    for end in range(middle.index("write_bytes"), len(middle) - 1, 3):
        text = f"job_stats:\n{job_stats_entry('12', 1)}{middle[:end]}\n{job_stats_entry('123', 4)}"
        assert writes_of(digest(text, "--format=json")) == {"12": 1, "123": 4}
    headless = job_stats_entry("12", 1) + middle.split("\n", 1)[1]
    result = digest(headless, "--format=json")
    assert writes_of(result) == {"12": 1} and "line 5" in result.err
    assert writes_of(digest(job_stats_entry("5", -1), "--format=json")) == {}
    digest("hello\n").assert_refused(1, "has no job_stats")


def test_output_of_pdsh_and_repeats(digest):
    lines = ("job_stats:\n" + job_stats_entry("12", 3)).splitlines(keepends=True)
    mixed = "".join(f"{host}: {line}" for line in lines for host in ("oss1", "oss2"))
    assert writes_of(digest(mixed, "--format=json")) == {"12": 6}
    twice = digest(2 * "".join(["obdfilter.fs-OST0000.job_stats=\n", *lines]), "--format=json")
    assert writes_of(twice) == {"12": 3} and twice.json()["skipped_entries"] == 1


@needs_samples
def test_a_sites_summary(digest):
    text = (SAMPLES.parent / "background/job-summary.txt").read_text()
    [job] = digest(text, "--format=json").json()["jobs"]
    assert [job[key] for key in KEYS] == [780_689_408, 3296, 3_002_732_237, 3596, 781]
    lines = digest(text).out.splitlines()
    assert len(lines) == 5 and max(map(len, lines)) <= 80
    assert "780,689,408 bytes in 3,296" in lines[1] and "781 metadata" in lines[3]


@needs_samples
def test_every_versions_form(programs):
    def jobs(*names):
        result = run(
            [programs.jobtop, "lustre", "--format=json", *(SAMPLES / "lustre" / n for n in names)]
        )
        assert result.err == ""
        return {job["job_id"]: job for job in result.json()["jobs"]}

    assert jobs("gsi-2.10-ost0002.job_stats")["loop36"]["read_bytes"] == 2081591296
    assert jobs("gsi-2.10-ost0004-empty.job_stats") == {}
    assert len(jobs("gsi-2.10-mdt0000.job_stats")) == 15
    assert "df.0" in jobs("whamcloud-exa-6.2.0-lctl.txt")
    assert "lfs.0." in jobs("whamcloud-time-triple-ost.job_stats")

    found = jobs("telegraf-2.12-ost.job_stats", "telegraf-2.12-mdt.job_stats")
    lines = re.findall(
        r"jobid=(.*?),(.*)", (SAMPLES / "lustre/telegraf-2.12.expected.txt").read_text()
    )
    assert len(lines) == len(found) == 2
    for name, line in lines:
        expected = {key: int(n) for key, n in re.findall(r"jobstats_(\w+)=(\d+)", line)}
        job = found[name]
        assert [job[key] for key in KEYS[:4]] == [
            expected[key.replace("requests", "calls")] for key in KEYS[:4]
        ]
        assert job["write_most_bytes"] == expected["write_max_size"]
        assert len(job["operations"]) == 14 and job["operations"].items() <= expected.items()

    text = (SAMPLES / "lustre/whamcloud-exa-hist.expected.txt").read_text()
    blocks = re.findall(
        r'job_id: +"?([^"\n]+).*?write_bytes: +{ samples: +(\d+).*?sum: +(\d+)', text, re.S
    )
    assert len(blocks) == 16
    assert {name: (int(n), int(size)) for name, n, size in blocks} == {
        name: (job["write_requests"], job["write_bytes"])
        for name, job in jobs("whamcloud-exa-hist.job_stats").items()
    }
