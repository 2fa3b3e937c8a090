"""The events that only a Slurm without cgroups, or without PrologFlags=Contain, lets happen."""

import pytest

from lab.alerting import ALERTING_CONF, alerts_of, await_alert, await_mail, start_alerting, text_of
from lab.mail_server import why_no_mail_server
from lab.summaries import GATE, ask, release, summary_of

SLURM_CONF = (
    "ProctrackType=proctrack/pgid\nTaskPlugin=task/none\nJobAcctGatherType=jobacct_gather/none"
)
JOBTOP_CONF = ALERTING_CONF

pytestmark = pytest.mark.skipif(bool(why_no_mail_server()), reason="it needs Exim")


@pytest.fixture(scope="module")
def site(booted_lab):
    start_alerting(booted_lab, 'mail = true\nidle_after = "4s"')
    return booted_lab


def test_node_that_the_job_never_uses_is_idle(site, lab):
    job = lab.submit("burn 600", "--nodes=2")
    alert = await_alert(lab, job, "idle-nodes")
    assert (alert["nodes"], alert["ongoing"]) == (["n2"], True)
    assert "left 1 of its 2 nodes idle (n2)" in text_of(await_mail(lab, job))


# With --fork, the process has lost its parent and its session before the daemon has seen the job.
@pytest.mark.parametrize("detach", ["setsid", "setsid --fork"])
def test_only_a_process_that_outlives_its_job_is_left_behind(site, lab, detach):
    tidy = lab.submit(f"tail -f /dev/null & {GATE}", "-wn1")
    untidy = lab.submit(f"{detach} tail -f /dev/null & {GATE}", "-wn1")
    _, [survivor] = (lab.await_processes(job, "tail", 1) for job in (tidy, untidy))
    for job in (tidy, untidy):
        release(lab, job)
        lab.await_state(job, "COMPLETED")
    alert = await_alert(lab, untidy, "left-behind")
    assert (alert["count"], alert["detail"], alert["nodes"]) == (1, "tail", ["n1"])
    assert not alerts_of(lab, tidy, "left-behind")
    assert "left-behind" not in str(summary_of(lab, tidy).get("events"))

    outside = ask(lab, "node", "n1", "--format=json", user="support1").json()["processes"]
    [leftover] = [each for each in outside if each["origin"] == "leftover"]
    assert (leftover["job_id"], leftover["user"]) == (untidy, "user1")
    assert leftover["pid"] == survivor["pid"]
    assert f"left by job {untidy} " in ask(lab, "node", "n1", user="support1").out
    lab.check("kill", leftover["pid"], on="n1")
