"""What `jobtop doctor` finds at a PBS site, asked by a user on the login node."""

import json

import pytest

from lab.pbs import WITHOUT_RESERVED_PORTS, Pbs
from lab.replayed import replayed_site
from support.programs import wait_for


@pytest.fixture
def pbs(programs):
    with replayed_site(Pbs, programs) as site:
        yield site


def faults(pbs, user="user1", on="login"):
    """What is wrong with the scheduler's set-up."""
    findings = json.loads(pbs.jobtop("doctor", "--format=json", user=user, on=on).out)["findings"]
    checks = ("hook", "scheduler", "daemon")
    return [each for each in findings if each["check"] in checks and each["severity"] != "ok"]


def test_sound_site_has_no_fault_and_a_node_that_is_down_is_no_error(pbs):
    assert faults(pbs) == faults(pbs, "root") == faults(pbs, "root", "n1") == []
    pbs.stop("jobtopd-n2")
    assert [(each["severity"], each["check"]) for each in faults(pbs)] == [("error", "daemon")]
    pbs.set_server(nodes={"n1": "job-busy", "n2": "state-unknown,down"})
    assert "error" not in [each["severity"] for each in faults(pbs)]


def test_daemon_without_a_reserved_port_is_found(pbs):
    pbs.stop("jobtopd-n2")
    pbs.start_jobtopd("n2", prefix=WITHOUT_RESERVED_PORTS)
    [fault] = faults(pbs)
    assert fault["severity"] == "error" and "cannot connect to server" in fault["found"]
    assert "CAP_NET_BIND_SERVICE" in fault["fix"]


def test_server_that_hides_jobs_from_a_daemon_is_found(pbs):
    pbs.set_server(query_other_jobs=False, operators=["root@n1"])
    [fault] = faults(pbs)
    assert fault["severity"] == "error" and "query_other_jobs is false" in fault["found"]
    assert "set server operators += root@n2" in fault["fix"]


@pytest.mark.parametrize(("user", "on"), [("user1", "login"), ("root", "login"), ("root", "n1")])
def test_hook_that_silences_the_epilogue_is_found_from_any_host(pbs, user, on):
    pbs.enable_hook("pbs_cgroups", "execjob_begin,execjob_epilogue,execjob_end")
    [fault] = faults(pbs, user, on)
    assert fault["found"] == "the hook pbs_cgroups is enabled, so PBS runs no epilogue script"


def test_site_script_that_lacks_the_call_or_is_displaced_is_found(pbs):
    pbs.write("homes/n1/mom_priv/epilogue", "#!/bin/sh\n", 0o500)
    script = pbs.root / "pbs/mom_priv/epilogue"
    assert [each["found"] for each in faults(pbs)] == [
        f"The epilogue is {script}, which does not call jobtop's hook"
    ]
    # A daemon keeps its findings for a few seconds.
    pbs.enable_hook("jobtop")
    displaced = [("error", f"the hook jobtop is enabled, so {script} does not run")]
    wait_for(
        lambda: [(each["severity"], each["found"]) for each in faults(pbs)] == displaced,
        "the displaced script to be the only fault",
    )
    pbs.write("homes/n1/mom_priv/hooks/jobtop.CF", json.dumps({"site_epilogue": str(script)}))
    wait_for(lambda: faults(pbs) == [], "the fault to go")
