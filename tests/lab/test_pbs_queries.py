"""What jobtop asks of a PBS server, and how it copes with the server's quirks."""

import json
import re

import pytest

from lab.pbs import WITHOUT_RESERVED_PORTS, Pbs, pbs_variables
from lab.replayed import replayed_site, work_until_finished
from support.programs import wait_for
from support.samples import SAMPLES, needs_samples


@pytest.fixture
def pbs(programs):
    with replayed_site(Pbs, programs) as site:
        yield site


def has_grade(output):
    return re.search(r"^Grade [A-G] ", output, re.M) is not None


def start_job(pbs, number):
    job, name = f"{number}.head", f"job{number}"
    pbs.add_job(job)
    script = work_until_finished(name)
    pbs.launch("pbs_mom-n1", name, script, pbs_variables(job), hook=pbs.epilogue(job))


def output_of_whole_job(pbs, number):
    start_job(pbs, number)
    pbs.await_processes(number, "burn", 1)
    return pbs.finish(f"job{number}")


def test_units_capabilities_let_the_daemon_ask_and_so_grade(pbs):
    assert has_grade(output_of_whole_job(pbs, 7))
    pbs.stop("jobtopd-n1")
    pbs.start_jobtopd("n1", prefix=WITHOUT_RESERVED_PORTS)
    output = output_of_whole_job(pbs, 8)
    assert "Job 8.head" in output and not has_grade(output)
    assert "cannot connect to server" in pbs.log_of("jobtopd-n1").read_text()


def test_every_job_of_a_node_is_graded_and_no_other_job_is_sent_there(pbs):
    pbs.add_job("5.head", ["n2"], Job_Owner="user2@login")
    pbs.add_job("6.head", job_state="Q")
    for number in (7, 8, 9):
        start_job(pbs, number)
    for number in (7, 8, 9):
        wait_for(lambda n=number: "sleep 600" in pbs.jobtop(n, "-n", 1).out, "the job's work")
    for number in (7, 8, 9):
        output = pbs.finish(f"job{number}")
        assert has_grade(output) and "#PBS -l walltime=00:05:00" in output
    sent = [call["jobs_sent"] for call in pbs.calls() if call["host"] == "n1"]
    assert {tuple(jobs) for jobs in sent if jobs} == {("7.head",), ("8.head",), ("9.head",)}


@pytest.mark.parametrize("torque", [False, True])
def test_list_of_a_user_has_all_their_jobs_and_fetches_no_others(pbs, torque):
    pbs.set_server(torque=torque)
    own = ["7.head", "8[1].head", "8[2].head", "9.head"]
    for job in own:
        pbs.add_job(job, job_state="Q", run_count=0)
    pbs.add_job("10.head", Job_Owner="user2@login")
    pbs.add_job("11.head")
    pbs.end_job("11.head")
    assert [job["job_id"] for job in pbs.json("jobs")["jobs"]] == own
    assert {job for call in pbs.calls() for job in call["jobs_sent"]} == set(own)


@pytest.mark.parametrize("history", [False, True])
def test_finished_job_is_asked_for_in_the_history_if_there_is_one(pbs, history):
    pbs.set_server(history=history)
    output_of_whole_job(pbs, 7)
    pbs.end_job("7.head", status=3, substate=93)
    if history:
        summary = pbs.json("summary", 7)
        assert (summary["state"], summary["exit_code"]) == ("failed", 3)
    else:
        summary = pbs.json("summary", 7)
        assert summary["state"] == "ended" and summary["cpu_seconds"] > 1


def test_daemon_says_that_jobs_are_hidden_from_it_until_it_is_an_operator(pbs):
    pbs.set_server(query_other_jobs=False)
    assert not has_grade(output_of_whole_job(pbs, 7))
    assert "PBS hides job 7 from root on n1" in pbs.log_of("jobtopd-n1").read_text()
    pbs.jobtop("summary", 7, user="user2").assert_refused(4, "you may not see job 7")
    pbs.set_server(operators=["root@n1"])
    assert has_grade(output_of_whole_job(pbs, 8))


@needs_samples
def test_stand_in_answers_as_the_captured_server_did(pbs):
    folder = SAMPLES.parent / "captures/openpbs-2026-04"

    def compare(name, words, status, user="user1", on="login"):
        result = pbs.run(["qstat", "-f", "-t", "-F", "json", *words.split()], user, on)
        captured = json.loads((folder / name).read_text())
        errors = folder / f"{name}.stderr"
        assert list(json.loads(result.out).get("Jobs", [])) == list(captured.get("Jobs", [])), name
        assert result.err == (errors.read_text() if errors.exists() else ""), name
        assert result.status == status, name

    for number in (19, 75, 76, 77, 78, 79):
        pbs.add_job(f"{number}.head", job_state="F" if number in (19, 76) else "R")
    compare("qstat-several-ids.json", "77 78 79", 0)
    compare("qstat-several-ids-E.json", "-E 77 78 79", 0)
    compare("qstat-several-ids-E-mixed.json", "-E 77 76 999", 0)
    compare("qstat-finished-without-x.json", "19", 35)
    pbs.set_server(query_other_jobs=False)
    compare("qstat-other-user.json", "75", 0, "user2")
    compare("qstat-root-on-node-private.json", "-x 76", 0, "root", "n1")
    pbs.set_server(history=False)
    compare("qstat-forgotten.json", "0", 153)
    compare("qstat-x-no-history.json", "-x 0", 0)

    without_port = [*WITHOUT_RESERVED_PORTS, "qstat", "-f", "1"]
    for name, command in (
        ("qmgr-list-hook-on-node.stderr", ["qmgr", "-c", "list hook"]),
        ("qstat-without-cap_net_bind_service.stderr", without_port),
    ):
        result = pbs.run(command, "root", "n1")
        *lines, status = (folder / name).read_text().splitlines()
        said = result.err.splitlines()
        assert (said[0], said[-1], f"exit {result.status}") == (lines[0], lines[-1], status)
