"""The performance log."""

import os
import re

import pytest

from support.programs import as_user, run, wait_for
from support.samples import SAMPLES, needs_samples
from support.stand_ins import StandIns

LINE = r"[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d \d{4} \d+ 6 \S+ "
LINE += r"(sample period: \d+ \d+|\w+ \w+:( \d+){13})"


def read(programs, path):
    return run([programs.jobtop, "perflog", "--read", path, "--format=json"]).json()["periods"]


def slow(period):
    return {
        each["category"]: each["likely_cause"]
        for each in period["operations"]
        if "likely_cause" in each
    }


@pytest.mark.parametrize("hangs", [False, True])
def test_slowed_collector_is_named(node, hangs):
    parts = StandIns(node.programs, node.root)
    parts.gpus(*([] if hangs else ["-1 0 0 50 80"]))
    node.prefix = [*parts.prefix, "FAKE_NVML_SLOW=1"]
    node.job(7, os.getuid())
    (node.proc / "7/fd").mkdir()
    (node.proc / "7/fd/5").symlink_to("/dev/nvidia0")
    node.start("--sys-root", parts.sys, "--interval=200ms")
    log = node.root / "perf.log"
    assert f"on, every 1s, to {log}" in node.jobtop("perflog", "-t", "1s", "-f", log).out
    wait_for(lambda: "collect_gpu ReadNvml" in log.read_text(), "the log to name the collector")
    wait_for(
        lambda: (
            "Slow: collect_gpu ReadNvml. The GPU driver" in node.jobtop("perflog", "--show").out
        ),
        "--show",
    )
    assert "log is now off" in node.jobtop("perflog", "-o").out
    assert all(re.fullmatch(LINE, line) for line in log.read_text().splitlines())
    periods = read(node.programs, log)
    assert any("GPU driver" in slow(period).get("collect_gpu", "") for period in periods)
    for period in periods:
        assert {each["category"] for each in period["operations"]} == {"idle", *slow(period)}


def test_log_from_the_configuration_and_for_a_duration(node):
    node.start(
        *node.configure(f'[perflog]\nenabled = true\nperiod = "1s"\ndirectory = "{node.root}/logs"')
    )
    usual = node.root / "logs/jobtopd.perflog.n1"
    wait_for(lambda: usual.exists() and "idle poll:" in usual.read_text(), "a period")
    assert "every 2m for 1s" in node.jobtop("perflog", "-t", 2, "-d", "1s", "-f", "brief").out
    wait_for(lambda: "sample period: 120 " in (node.root / "logs/brief").read_text(), "the end")
    (shown,) = node.json("perflog", "--show")["periods"]
    assert not shown["enabled"] and "GetPerfLog" not in usual.read_text()


def test_refusals(node):
    node.start()
    (node.root / "link").symlink_to(node.root / "target")
    node.jobtop("perflog", "-f", node.root / "link").assert_refused(1, "cannot write")
    assert not (node.root / "target").exists()
    node.jobtop("perflog", "-f", node.log).assert_refused(1, "something other")
    node.jobtop("perflog", "-t", 0).assert_refused(2, "-t")
    node.jobtop("perflog", "-o", "--show").assert_refused(2, "cannot be used together")
    node.jobtop("perflog", "--read", node.log).assert_refused(1, "not a performance log")
    if os.getuid() == 0:
        node.jobtop("perflog", "-f", node.root / "x", prefix=as_user(65534)).assert_refused(
            4, "root"
        )
        node.jobtop("perflog", "--show", prefix=as_user(65534)).assert_refused(4, "root")


def test_mbatchds_two_units_and_short_lines(programs, scratch):
    lines = [
        "sample period: 300 301",
        "job_submission submit: 4000 0 90 0 3000 0 10 0 400 0 10 0 200",
        "mbd_update_load load: 20 1000 9000 5000 100 0 0 0 0 0 0 0 0",
        "mbd_channel wait: 1000 2 1900 290000 0 10000 20 20 0 10000 30 30",
        "mbd_clean_job clean: 3 1",
        "job_status_update status: 4000 0 90 0 3000 0 10 0 400 0 10 0",
    ]
    (scratch / "log").write_text(
        "".join(f"Jan  2 03:04:05 2020 1 6 9.1 {line}\r\n" for line in lines)
    )
    (period,) = read(programs, scratch / "log")
    submit, load, wait, cut, nearly = period["operations"]
    assert (submit["run_max_seconds"], load["run_max_seconds"]) == (0.09, 0.009)
    assert (wait["run_total_seconds"], wait["run_mean_seconds"], wait["system_total_seconds"]) == (
        290,
        0.29,
        0.03,
    )
    assert cut["count"] == 3 and "run_total_seconds" not in cut
    assert nearly["run_total_seconds"] == 3 and "system_total_seconds" not in nearly
    assert list(slow(period)) == ["job_submission", "job_status_update"]


@needs_samples
def test_mbatchds_own_example(programs):
    (period,) = read(programs, SAMPLES / "../background/lsf-perflog.txt")
    assert len(period["operations"]) == 17 and period["elapsed_seconds"] == 307
    assert list(slow(period)) == ["job_submission_log_jobfile", "job_submission"]
