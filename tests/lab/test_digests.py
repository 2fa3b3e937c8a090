"""The weekly digests, and the summary in the mail that Slurm sends at a job's end."""

import re

import pytest

from lab.alerting import ALERTING_CONF, mails_about, set_alerts, start_alerting, text_of
from lab.mail_server import has_nothing_queued, mails, recipient_of, why_no_mail_server
from lab.slurm_conf import two_nodes
from lab.summaries import ask
from support.programs import wait_for

SLURM_CONF = "PrologFlags=Contain\nMailProg={hooks}/slurm-mail"
SLURM_NODES = two_nodes("CPUs=16 Sockets=1 CoresPerSocket=16 RealMemory=16000")
JOBTOP_CONF = ALERTING_CONF
SETTINGS = 'digest_core_hours = 0\nstaff_mail = ["support1"]\nmail_domain = "lab.test"\n'

pytestmark = pytest.mark.skipif(bool(why_no_mail_server()), reason="it needs Exim")


@pytest.fixture(scope="module")
def site(booted_lab):
    start_alerting(booted_lab, SETTINGS)
    return booted_lab


@pytest.mark.every_slurm
def test_slurms_mail_has_the_summary(site):
    job = site.submit("burn 1", "--mail-type=BEGIN,END", "-Jx Job_id=999")
    array = site.submit(
        "exit $SLURM_ARRAY_TASK_ID", "--array=0-2", "--mail-type=FAIL", "--mail-user=user2,user1"
    )
    wait_for(lambda: len(mails_about(site, job)) == len(mails_about(site, array)) == 2, "the mails")
    began, ended = sorted(mails_about(site, job), key=lambda mail: "Began" not in mail["Subject"])
    assert text_of(began) == "" and recipient_of(ended) == "user1"
    assert text_of(ended).startswith(f"Job {job} (x Job_id=999) of user1: completed")
    assert {recipient_of(mail) for mail in mails_about(site, array)} == {"user1", "user2"}
    assert "2 tasks of array" in text_of(mails_about(site, array)[0])


def test_digests_give_users_their_own_savings_and_staff_the_list(site):
    wanted = {"widest": 14, "wider": 10, "wide": 6, "narrow": 3}
    jobs = [site.submit("sleep 3", f"-c{cpus}", f"-J{name}") for name, cpus in wanted.items()]
    jobs.append(site.submit("sleep 3", "-c4", "-Jprivate", user="user2"))

    def are_archived():
        rows = ask(site, "jobs", "--since=1h", "--format=json", user="root").json()["jobs"]
        return set(jobs) <= {row["job_id"] for row in rows if row["state"] == "completed"}

    wait_for(are_archived, "the jobs in the archive")
    own = ask(site, "digest").out
    assert re.findall(r"^\d\. (\w+) in", own, re.MULTILINE) == ["widest", "wider", "wide"]
    assert own.count("\n#SBATCH --cpus-per-task=1\n") == 3 and "private" not in own
    ask(site, "digest", "--user=user2").assert_refused(4)
    ask(site, "digest", "--send").assert_refused(2, "support staff")
    ask(site, "digest", "--send", user="root").assert_refused(1, "alerts.mail")

    set_alerts(site, SETTINGS + "mail = true")
    ask(site, "mail", "off", user="user2")
    before = len(mails(site))
    assert ask(site, "digest", "--send", user="root").status == 0
    wait_for(lambda: has_nothing_queued(site), "the digests to be delivered")
    sent = {recipient_of(mail): mail for mail in mails(site)[before:]}
    assert set(sent) == {"support1", "user1"}
    assert re.search(r"user1 \S+ \d+ widest user2 \S+ \d+ private", text_of(sent["support1"]))
    assert own.partition("\n\n")[2] == sent["user1"].get_content()
