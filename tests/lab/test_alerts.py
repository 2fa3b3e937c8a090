"""Alerts, from a real job through the archive to a real mail server and a site's command."""

import json
import re

import pytest

from lab.alerting import (
    ALERTING_CONF,
    OUT_OF_MEMORY,
    alert_findings,
    alerts_of,
    await_alert,
    await_all_sent,
    await_mail,
    mails_about,
    set_alerts,
    start_alerting,
    text_of,
)
from lab.mail_server import mails, recipient_of, why_no_mail_server
from lab.slurm_conf import two_nodes
from lab.summaries import ask, flowing, kill, start_archive, summary_of, use_database
from support.mpi_programs import build_mpi_program
from support.programs import SOURCE, wait_for
from support.stand_ins import StandIns

SLURM_NODES = (
    two_nodes("CPUs=16 Sockets=1 CoresPerSocket=16 RealMemory=16000", n1="Gres=gpu:2")
    + "PartitionName=debug Nodes=ALL MaxTime=60\n"
)
JOBTOP_CONF = ALERTING_CONF
USUAL = 'mail = true\ntimeout = "3s"\ndaily_limit = 100\nstalled_after = "8s"\nidle_after = "8s"\n'

HEALTHY = """
import time
while True:
    sum(range(500_000))
    time.sleep(0.02)
"""

pytestmark = pytest.mark.skipif(bool(why_no_mail_server()), reason="it needs Exim")


@pytest.fixture(scope="module")
def started(booted_lab):
    lab = booted_lab
    build_mpi_program("restart_deadlock.c", lab.root / "work")
    lab.write("work/healthy.py", HEALTHY)
    lab.stand_ins = StandIns(lab.programs, lab.root / "stand-ins")
    lab.stand_ins.gpus("-1 0 0 70 80", "-1 1 0 70 80")
    config = lab.root / "jobtop.toml"
    config.write_text(config.read_text().replace("[daemon]", '[daemon]\nhang_after = "6s"'))
    lab.stop("jobtopd-n1")
    lab.start_jobtopd("n1", prefix=lab.stand_ins.prefix)
    start_alerting(lab, USUAL)


@pytest.fixture
def site(lab, started):
    set_alerts(lab, USUAL)
    return lab


def test_three_bad_jobs_give_three_mails_though_the_archive_is_killed(site):
    healthy = site.submit("python3 healthy.py", "-Jhealthy")
    idle = site.submit("sleep 600", "-Jidle")
    array = site.submit(*OUT_OF_MEMORY, "--array=1-100%8", "-Jhungry", "--hold")
    site.slurm("scontrol", "release", f"{array}_[1-30]")
    # A mail whose delivery is cut short is rightly sent again, so none is under way at a kill.
    for job in (array, idle):
        await_mail(site, job)
    await_all_sent(site)
    # The deadlock will also leave a node idle. The default thresholds put the stall first.
    set_alerts(site, USUAL.replace('idle_after = "8s"', 'idle_after = "1h"'))
    site.slurm("scontrol", "release", f"{array}_[31-100]")
    wait_for(lambda: len(alerts_of(site, array)) > 30, "the array to go on")
    kill(site, "archive")
    site.await_state(array, "OUT_OF_MEMORY")
    deadlock = site.submit(
        "mpirun --bind-to none ./restart_deadlock", "--nodes=2", "--ntasks=2", "-Jmelt"
    )
    start_archive(site)
    wait_for(lambda: len(alerts_of(site, array)) == 100, "an alert for each task")
    await_mail(site, deadlock)
    set_alerts(site, USUAL)
    await_alert(site, deadlock, "idle-nodes")
    await_all_sent(site)
    kill(site, "archive")
    so_far = len(alerts_of(site, deadlock, "stalled"))
    start_archive(site)
    wait_for(lambda: len(alerts_of(site, deadlock, "stalled")) > so_far, "another reminder")
    await_all_sent(site)

    assert [len(mails_about(site, job)) for job in (idle, deadlock, array)] == [1, 1, 1]
    assert [recipient_of(mail) for mail in mails(site)] == ["user1"] * 3
    assert not alerts_of(site, healthy) and "events" not in summary_of(site, healthy)
    assert {each["kind"] for each in alerts_of(site, array)} == {"oom-kill"}
    stalled, hungry = (text_of(await_mail(site, job)) for job in (deadlock, array))
    assert "busy with waiting" in stalled and f"jobtop stack {deadlock}" in stalled
    assert "#SBATCH --mem=" in hungry and f"'jobtop summary {array}' shows them all" in hungry
    site.slurm("scancel", deadlock)
    site.await_state(deadlock, "CANCELLED")
    seen = flowing(ask(site, "summary", deadlock).out).partition(" Seen ")[2]
    events = re.findall(r"From \d\d:\d\d to its end \(\d+ s\), the job ([\w ]+\w)", seen)
    assert sorted(events) == ["left 1 of its 2 nodes idle", "made no progress"]


def test_failing_command_is_reported_and_gets_the_same_alert_again(site):
    for trouble in ("fail", "hang"):
        site.write(trouble, "")
        job = site.submit(*OUT_OF_MEMORY, "-Jsecret-name")
        await_mail(site, job)
        [finding] = wait_for(
            lambda: [each for each in alert_findings(site, "user2") if each["severity"] == "error"],
            "the doctor to notice",
        )
        assert "failed or hung on 1 alert" in finding["found"] and "secret" not in str(finding)
        (site.root / trouble).unlink()
        alert = await_alert(site, job, "oom-kill")
        assert f"cannot deliver the alert {alert['id']}:" in site.log_of("archive").read_text()
        wait_for(lambda: alert_findings(site)[0]["severity"] == "ok", "the doctor to be content")


def test_jobs_name_stays_text(site):
    name = "é $(id) =?x?= \r\nBcc: user2\n."
    job = site.submit(*OUT_OF_MEMORY, "--job-name", name)
    assert await_alert(site, job, "oom-kill")["job"]["name"] == name
    mail = await_mail(site, job)
    await_all_sent(site)
    shown = r"(é $(id) =?x?= \x0d\nBcc: user2\n.)"
    assert mail["Subject"] == f"[jobtop] Job {job} {shown} ran out of memory"
    assert shown in text_of(mail) and len(mails_about(site, job)) == 1


def test_nothing_is_sent_until_it_is_turned_on_and_a_dry_run_only_logs(site):
    set_alerts(site, USUAL.replace("mail = true", ""), command="")
    job = site.submit("sleep 600")
    site.await_processes(job, "sleep", 1)
    wait_for(lambda: summary_of(site, job).get("events"), "the node to notice")
    assert not alert_findings(site)
    set_alerts(site, USUAL + "dry_run = true")
    log = site.log_of("archive")
    wait_for(lambda: f"user1 would get the mail '[jobtop] Job {job}" in log.read_text(), "the log")
    assert not alerts_of(site, job) and not mails_about(site, job)
    set_alerts(site, USUAL)
    assert await_alert(site, job, "idle-nodes")["reminder"] == 0
    await_mail(site, job)


def test_opting_out_limits_and_exemptions(site):
    def oom(*options, user="user2"):
        job = site.submit(*OUT_OF_MEMORY, *options, user=user)
        site.await_state(job, "OUT_OF_MEMORY")
        return job

    def is_mailed(job):
        await_alert(site, job, "oom-kill")
        await_all_sent(site)
        return bool(mails_about(site, job))

    rules = "[alerts.queue.debug]\nexempt = true\n[alerts.user.support1]\nexempt = ['stalled']"
    set_alerts(site, USUAL.replace("100", "1") + rules)
    exempt = oom("--partition=debug")
    assert "no alerts" in ask(site, "mail", "off", user="user2").out
    assert "no alerts" not in ask(site, "mail", user="user1").out
    assert not is_mailed(oom())
    ask(site, "mail", "on", user="user2")
    assert is_mailed(last := oom()) and "reached the limit" in text_of(await_mail(site, last))
    assert not is_mailed(oom())
    assert is_mailed(oom("--partition=debug", user="support1"))
    assert not alerts_of(site, exempt)


def test_memory_near_its_limit_and_a_faulty_gpu(site):
    set_alerts(site, "mail = true\ndaily_limit = 100")
    full = site.submit("burn 0 484 hold", "--mem=500M")
    faulty = site.submit("sleep 600", "--gres=gpu:2")
    site.await_processes(faulty, "sleep", 1)
    wait_for(lambda: len(site.stand_ins.open_cards()) == 2, "the cards to be opened")
    site.stand_ins.gpus("-1 0 0 70 80", "-1 1 0 70 80 xid=48")
    assert "GPU n1:1: Xid 48" in await_alert(site, faulty, "hardware-fault")["text"]
    site.stand_ins.gpus("-1 0 0 70 80", "-1 1 0 70 80")
    assert 0.95 <= await_alert(site, full, "memory-limit")["memory_share"] < 1
    assert await_mail(site, full)["Subject"].endswith("may soon run out of memory")


def test_example_warns_twice_and_then_cancels(site):
    site.write("example", (SOURCE / "packaging/cancel-idle-gpus").read_text(), 0o755)
    # Each alert comes twice, as it would after deliveries that were cut short.
    twice = 'alert=$(cat); for _ in 1 2; do printf %s "$alert" | ./example; done'
    site.write("twice", f"#!/bin/sh -e\ncd {site.root}; export STATE_DIRECTORY=.; {twice}\n", 0o755)
    set_alerts(site, 'idle_gpus_after = "3s"', command="twice")
    # Only the last task has a GPU, and its own id is that of the whole array.
    array = site.submit("python3 healthy.py", "--array=1-2", "--hold")
    other, idle = f"{array}_1", f"{array}_2"
    site.slurm("scontrol", "update", f"JobId={other}", "Comment=split")
    site.slurm("scontrol", "update", f"JobId={idle}", "Gres=gpu:1")
    site.slurm("scontrol", "release", array)
    wait_for(lambda: any("was cancelled" in m["Subject"] for m in mails_about(site, idle)), "mail")
    assert summary_of(site, idle)["raw_job_id"] == array
    assert {mail["Subject"] for mail in mails_about(site, idle)} == {
        f"Warning 1 of 2: job {idle} will be cancelled if its GPUs stay idle",
        f"Warning 2 of 2: job {idle} will be cancelled if its GPUs stay idle",
        f"Job {idle} was cancelled for its idle GPUs",
    }
    assert summary_of(site, other)["state"] == "running"
    [event] = summary_of(site, idle)["events"]
    assert event["kind"] == "idle-gpus" and event["end_time"] - event["start_time"] >= 12


def test_two_archives_on_postgresql_send_each_alert_once(site, postgres):
    site.stop("archive")
    use_database(site, postgres.new_database())
    start_archive(site)
    site.hosts["n2"].shell(f"mount --bind {site.root}/exim4 /etc/exim4")
    start_archive(site, "second", "n2")
    array = site.submit(*OUT_OF_MEMORY, "--array=1-6")
    wait_for(lambda: len(alerts_of(site, array)) == 6, "an alert for each task")
    ask(site, "mail", "off", user="user2")
    assert "no alerts" in ask(site, "mail", user="user2").out
    await_mail(site, array)
    site.stop("second")
    lines = (site.root / "alerts.jsonl").read_text().splitlines()
    assert sum(json.loads(each)["job"]["job_id"].startswith(f"{array}_") for each in lines) == 6
