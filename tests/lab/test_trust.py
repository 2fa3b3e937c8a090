"""Who may see a job, and whom a caller believes."""

import subprocess

import pytest

from lab.site import ADDRESSES, SOCKET

N1 = ADDRESSES["n1"] + ":9310"
N2 = ADDRESSES["n2"] + ":9310"


@pytest.fixture(scope="module")
def job(booted_lab):
    job = booted_lab.submit("srun sleep 600", "--nodes=2", "--job-name=secret")
    booted_lab.await_processes(job, "sleep", 2)
    return job


@pytest.mark.parametrize("command", [["ps"], ["summary"], ["-n", "1"]])
@pytest.mark.parametrize(
    ("host", "route"), [("login", []), ("login", ["--nodes", "n1"]), ("n1", ["--socket", SOCKET])]
)
def test_only_owner_root_and_support_see_a_job(booted_lab, job, command, host, route):
    refusal = booted_lab.jobtop(*command, job, *route, user="user2", on=host)
    refusal.assert_refused(4, "may not see", "owner")
    for user in ("user1", "root", "support1"):
        answer = booted_lab.jobtop(*command, job, *route, user=user, on=host)
        assert answer.status == 0 and "user1" in answer.out


@pytest.mark.usefixtures("job")
def test_lists_hold_no_figures_of_others(booted_lab):
    assert booted_lab.json("jobs", "--nodes", "n1", user="user2")["jobs"] == []
    booted_lab.jobtop("jobs", "--nodes", "n1", "--all", user="user2").assert_refused(4)
    booted_lab.jobtop("jobs", "--user", "user1", user="user2").assert_refused(4)
    (listed,) = booted_lab.json("jobs", "--all", user="user2")["jobs"]
    assert "cpu_seconds" not in listed
    (listed,) = booted_lab.json("jobs", "--all", user="support1")["jobs"]
    assert "cpu_seconds" in listed


def call(lab, *arguments, user="user1"):
    result = lab.run(["site_tool", *arguments], user)
    assert result.status == 0, result
    return result.out.splitlines()


def test_call_without_a_credential_is_refused(booted_lab, job):
    (outcome,) = call(booted_lab, N1, job)
    assert outcome.startswith("UNAUTHENTICATED") and "needs a MUNGE credential" in outcome


def test_replayed_credential_is_refused(booted_lab, job):
    first, second = call(booted_lab, N1, job, "--seal", "n1", N1, job, "--calls", 2)
    assert first == "OK" and second.startswith("UNAUTHENTICATED") and "used before" in second


@pytest.mark.parametrize(
    "callee", [("n2", N2), ("n1", ADDRESSES["n1"] + ":9999"), ("login", "127.0.0.1:9310")]
)
def test_credential_for_another_node_or_port_is_refused(booted_lab, job, callee):
    (outcome,) = call(booted_lab, N1, job, "--seal", *callee, job)
    assert outcome.startswith("UNAUTHENTICATED") and "another node" in outcome


def test_credential_for_another_request_is_refused(booted_lab, job):
    (outcome,) = call(booted_lab, N1, job, "--seal", "n1", N1, "999")
    assert outcome.startswith("UNAUTHENTICATED") and "another request" in outcome


def test_good_credential_of_another_user_is_refused(booted_lab, job):
    (outcome,) = call(booted_lab, N1, job, "--seal", "n1", N1, job, user="user2")
    assert outcome.startswith("PERMISSION_DENIED")


def test_user_who_holds_a_port_is_not_believed(booted_lab, job):
    impostor = booted_lab.start(["impostor", 9311], "user2", on="n1", stdout=subprocess.PIPE)
    assert impostor.stdout.readline() == "listening\n"
    result = booted_lab.jobtop("summary", job, "--nodes", "n1:9311")
    impostor.kill()
    impostor.communicate()
    result.assert_refused(1, "could not prove")
