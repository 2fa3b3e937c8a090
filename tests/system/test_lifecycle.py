"""Reloading, and what jobtopd tells systemd."""

import grp
import os
import socket

import pytest

from support.network import free_port, make_certificates
from support.programs import PATIENCE_SECONDS, as_user, wait_for


def test_ready_watchdog_reloading_and_stopping_are_told(node):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(node.root / "notify"))
        systemd.settimeout(PATIENCE_SECONDS)

        def next_news():
            return next(
                text for text in iter(lambda: systemd.recv(99), b"") if b"WATCHDOG" not in text
            )

        node.prefix = ["env", f"NOTIFY_SOCKET={node.root}/notify", "WATCHDOG_USEC=1000000"]
        node.start("--interval=1h", *node.configure(""))
        assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        node.reload("")
        assert [next_news(), next_news()] == [b"RELOADING=1", b"READY=1"]
        node.stop()
        assert next_news() == b"STOPPING=1"


@pytest.mark.skipif(os.getuid() != 0, reason="only root can be another user")
def test_reload_changes_who_sees_and_a_bad_file_changes_nothing(node):
    node.job(7, 1000)
    node.start(*node.configure(""))
    node.jobtop("summary", 7, prefix=as_user(65534)).assert_refused(4)
    node.reload(f'[auth]\nsupport_groups = ["{grp.getgrgid(65534).gr_name}"]\n')
    assert node.json("summary", 7, prefix=as_user(65534))["cpu_seconds"] == 9
    for bad, cause in (("[auth\n", "line 1"), ('[auth]\nservice_user = "no such"', "no such")):
        assert cause in node.reload(bad)
        assert node.json("summary", 7, prefix=as_user(65534))["cpu_seconds"] == 9
        ((severity, found),) = node.findings("config")
        assert severity == "error" and cause in found


def test_reload_changes_the_interval_and_names_what_needs_a_restart(node):
    node.job(7, os.getuid() or 1000)
    node.start(*node.configure('[daemon]\ninterval = "1h"'))
    assert "network.port needs a restart" in node.reload(
        '[daemon]\ninterval = "100ms"\n[network]\nport = 1'
    )
    assert node.jobtop(7, "-b", "-n", 3).out.count("Job 7") == 3
    assert node.findings("config") == [("warning", "network.port changed since jobtopd started")]
    assert "restarted" not in node.jobtop("summary", 7).out


def test_doctor_finds_a_short_certificate_a_public_token_and_a_failing_log(node):
    (node.root / "token").write_text("word")
    (node.root / "token").chmod(0o644)
    metrics = f'[metrics]\nlisten = "127.0.0.1:{free_port()}"\ntls = true\n'
    metrics += f'token_file = "{node.root}/token"\n'
    perflog = '[perflog]\nenabled = true\nperiod = "1s"\ndirectory = "/proc/none"\n'
    node.start(*node.configure(metrics + perflog + make_certificates(node.root)))
    wait_for(lambda: "cannot write" in node.log.read_text(), "the first period")
    token, certificate, log = (found for _, found in node.findings("config"))
    assert "every user" in token and "expires on" in certificate and "/proc/none" in log
