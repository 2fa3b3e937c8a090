"""A lab whose archive sends alerts, with a command that keeps what it gets."""

import json
import re
import signal
from email.message import EmailMessage
from typing import Any

from lab.cluster import Lab
from lab.mail_server import has_nothing_queued, mails, start_mail_server
from lab.summaries import ALWAYS_GRADED, ask, flowing, start_archive
from support.programs import wait_for

ALERTING_CONF = f"""[archive]
address = "login"
[scheduler]
query_interval = "2s"
[advice]
min_wall_seconds = 1
min_memory_saving = "10M"
{ALWAYS_GRADED}"""

# It fails or hangs while a file of that name exists.
KEEPER = """#!/bin/sh
cd {root}
[ ! -e fail ] || {{ cat >&2; exit 1; }}
[ ! -e hang ] || exec sleep 600
cat >>alerts.jsonl
"""

OUT_OF_MEMORY = ("tail /dev/zero", "--mem=20M")


def start_alerting(lab: Lab, settings: str) -> None:
    start_mail_server(lab)
    lab.write("keeper", KEEPER.format(root=lab.root), 0o755)
    (lab.root / "alerts.jsonl").touch()
    start_archive(lab)
    set_alerts(lab, settings)


def set_alerts(lab: Lab, settings: str, command: str = "keeper") -> None:
    """Replaces all that is under [alerts], and waits until each daemon has read it."""
    config = lab.root / "jobtop.toml"
    before = config.read_text().partition("[alerts]")[0]
    line = f'command = "{lab.root / command}"\n' if command else ""
    lab.write("jobtop.toml", f"{before}[alerts]\n{line}{settings}\n")
    for service in ("archive", "jobtopd-n1", "jobtopd-n2"):
        reload(lab, service)


def reload(lab: Lab, service: str) -> None:
    def count() -> int:
        return lab.log_of(service).read_text().count("the configuration was reloaded")

    before = count()
    lab.services[service].send_signal(signal.SIGHUP)
    wait_for(lambda: count() > before, f"{service} to reload")


def alerts_of(lab: Lab, job: str, kind: str = "") -> list[Any]:
    """What the command has got about that job or array, without repeats."""
    lines = (lab.root / "alerts.jsonl").read_text().split("\n")[:-1]
    by_id = {each["id"]: each for each in map(json.loads, lines)}
    return [
        each
        for each in by_id.values()
        if each["job"]["job_id"].partition("_")[0] == job and kind in ("", each["kind"])
    ]


def await_alert(lab: Lab, job: str, kind: str) -> Any:
    return wait_for(lambda: alerts_of(lab, job, kind), f"the alert {kind} about job {job}")[0]


def mails_about(lab: Lab, job: str) -> list[EmailMessage]:
    return [
        mail for mail in mails(lab) if re.search(rf"[Jj]ob(_id=| ){job}(?!\d)", mail["Subject"])
    ]


def await_mail(lab: Lab, job: str) -> EmailMessage:
    return wait_for(lambda: mails_about(lab, job), f"a mail about job {job}")[0]


def text_of(mail: EmailMessage) -> str:
    return flowing(mail.get_content())


def await_all_sent(lab: Lab) -> None:
    due = "SELECT count(*) FROM deliveries WHERE due_time IS NOT NULL AND channel = 1"
    database = lab.root / "archive/archive.db"
    command = ["sqlite3", "-readonly", "-cmd", ".timeout 5000", database, due]
    wait_for(lambda: lab.check(*command) == "0" and has_nothing_queued(lab), "all mail to be sent")


def alert_findings(lab: Lab, user: str = "user1") -> list[Any]:
    findings = json.loads(ask(lab, "doctor", "--format=json", user=user).out)["findings"]
    return [each for each in findings if each["check"] == "alerts"]
