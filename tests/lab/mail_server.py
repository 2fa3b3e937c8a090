"""Debian's Exim as the lab's mail server. It delivers only to folders, and listens on nothing."""

import email
import email.policy
import shutil
from email.message import EmailMessage
from typing import cast

from lab.site import Site

EXIM_CONF = """primary_hostname = lab.test
qualify_domain = lab.test
spool_directory = {root}/exim
log_file_path = {root}/exim/%slog
keep_environment =
untrusted_set_sender = *
local_from_check = false
begin routers
everybody:
  driver = accept
  transport = folder
begin transports
folder:
  driver = appendfile
  directory = {root}/exim/delivered
  maildir_format
  envelope_to_add
  user = Debian-exim
"""


def why_no_mail_server() -> str | None:
    return None if shutil.which("exim4", path="/usr/sbin") else "it needs Exim"


def start_mail_server(site: Site) -> None:
    """Makes sendmail on the login node deliver to the lab's folder."""
    site.write("exim4/exim4.conf", EXIM_CONF.format(root=site.root))
    (site.root / "exim").mkdir()
    shutil.chown(site.root / "exim", "Debian-exim", "Debian-exim")
    site.hosts["login"].shell(f"mount --bind {site.root}/exim4 /etc/exim4")


def mails(site: Site) -> list[EmailMessage]:
    """One entry for each recipient of each mail, the oldest first."""
    paths = sorted((site.root / "exim/delivered/new").glob("*"), key=lambda p: p.stat().st_mtime)
    policy = email.policy.default
    return [
        cast(EmailMessage, email.message_from_bytes(p.read_bytes(), policy=policy)) for p in paths
    ]


def has_nothing_queued(site: Site) -> bool:
    return not any((site.root / "exim/input").glob("*"))


def recipient_of(mail: EmailMessage) -> str:
    return str(mail["Envelope-to"]).removesuffix("@lab.test")
