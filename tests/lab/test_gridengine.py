"""A real Grid Engine, which makes no cgroups."""

import json
import re

import pytest

from lab.gridengine import GridEngine, has_grid_engine
from lab.hosts import why_no_hosts
from lab.site import running
from lab.summaries import ALWAYS_GRADED
from support.programs import MIB, wait_for
from support.real_node import cpu_seconds_of

ON_EACH_HOST = "for host in n1 n2; do qrsh -inherit -nostdin $host {} & done; wait"
AWAIT_GO = "until [ -e go-$JOB_ID ]; do sleep 0.1; done"


@pytest.fixture(scope="module")
def booted(programs):
    if reason := why_no_hosts() or (not has_grid_engine() and "it is not installed"):
        pytest.skip(f"Grid Engine cannot run here: {reason}")
    conf = '[scheduler]\nquery_interval = "500ms"\n[advice]\nmin_wall_seconds = 2\n' + ALWAYS_GRADED
    with running(GridEngine, programs, jobtop_conf=conf) as site:
        yield site


@pytest.fixture
def ge(booted):
    yield booted
    booted.cancel_all()


def summary_of(ge, job):
    return ge.json("summary", job, "--config", ge.root / "jobtop.toml")


def frame_of(ge, job):
    return json.loads(ge.jobtop(job, "-n", 1, "--format=json").out)


def test_serial_job_from_start_to_accounting(ge):
    script = f"burn 1 100; (env -i setsid sleep 600 &); {AWAIT_GO}; burn 1; sleep 0.6"
    job = ge.submit(script, "-l", "h_vmem=8G,h_rt=7200")
    wait_for(lambda: "cpu_seconds" in ge.output_of(job), "the first command")
    wait_for(lambda: "sleep 600" in ge.jobtop(job, "-n", 1).out, "the detached process")
    live = frame_of(ge, job)["jobs"][0]
    assert (live["job_id"], live["state"], live["cpus"]) == (job, "running", 1)
    assert ge.jobtop("summary", job, user="user2").status == 4
    assert [each["job_id"] for each in ge.json("jobs")["jobs"]] == [job]

    (ge.root / f"work/go-{job}").touch()
    ge.await_end(job)
    output = ge.output_of(job)
    assert f"Job {job} (job) of user1: completed" in output and "of virtual memory" in output
    assert re.search(r"\n#\$ -l h_vmem=\d+M\n", output) and "\n#$ -l h_rt=00:05:00\n" in output
    assert summary_of(ge, job)["memory_peak_bytes"] == pytest.approx(105 * MIB, abs=16 * MIB)
    [accounted] = ge.accounted(job, 1)
    summary = summary_of(ge, job)
    assert summary["cpu_seconds"] == pytest.approx(accounted, abs=0.2)
    assert (summary["state"], summary["untracked_cpu_seconds"]) == ("completed", 0)


# Without a memory cgroup, what other tests add to tmpfs would raise the advised memory.
@pytest.mark.alone
def test_memory_that_counts_once_for_the_job_is_not_divided_among_its_slots(ge):
    complexes = ge.check("qconf", "-sc") + "\n"
    per_job = re.sub(r"(?m)^(virtual_free(?: +\S+){4} +)\S+", r"\1JOB", complexes)
    assert per_job != complexes
    ge.check("qconf", "-Mc", ge.write("conf/complexes", per_job))
    try:
        options = ["-pe", "tight", 4, "-q", "all.q@n1", "-l", "virtual_free=2G"]
        job = ge.submit("burn 2.1 400; sleep 0.6", *options)
        ge.await_end(job)
        # The peak is about 420 MiB, and a line for each slot would give a quarter of that.
        assert re.search(r"\n#\$ -l virtual_free=(550|600|650)M\n", ge.output_of(job))
        assert summary_of(ge, job)["memory_limit_bytes"] == 2048 * MIB
    finally:
        ge.check("qconf", "-Mc", ge.write("conf/complexes", complexes))


def test_advice_keeps_every_limit_on_a_slot_high_enough(ge):
    script, options = "burn 2.1 400; sleep 0.6", ["-pe", "tight", 4, "-q", "all.q@n1"]
    first = ge.submit(script, *options, "-l", "h_vmem=2G,s_vmem=200M")
    ge.await_end(first)
    lines = re.findall(r"^#\$ .*", ge.output_of(first), re.M)
    assert "#$ -pe tight 1" in lines and "#$ -l h_vmem=550M,s_vmem=550M" in lines
    second = ge.submit("\n".join([*lines, script]))
    ge.await_end(second)
    assert "of user1: completed" in ge.output_of(second)


def test_array_tasks_never_merge(ge):
    job = ge.submit(
        f"burn $SGE_TASK_ID; {AWAIT_GO}; exit $SGE_TASK_ID", "-t", "1-2", "-q", "all.q@n1"
    )
    for task in (1, 2):
        wait_for(lambda task=task: ge.output_of(f"{job}.{task}"), "the task's work")
        assert frame_of(ge, f"{job}.{task}")["jobs"][0]["cpu_seconds"] == pytest.approx(
            task, abs=0.5
        )
    assert ge.json("summary", f"{job}.2", "--nodes", "n1")["job_id"] == f"{job}.2"
    (ge.root / f"work/go-{job}").touch()
    ge.await_end(job)
    assert f"Job {job}.2" in ge.output_of(f"{job}.2") and "exit status 2" in ge.output_of(
        f"{job}.2"
    )
    ge.accounted(job, 2)
    assert [run["exit_code"] for run in summary_of(ge, job)["runs"]] == [1, 2]


def test_lines_for_an_array_rerun_just_its_failed_tasks(ge):
    def run_tasks(script, count, *options):
        job = ge.submit(script, *options)
        ge.await_end(job)
        ge.accounted(job, count)
        return job

    first = run_tasks("sleep 0.6; case $SGE_TASK_ID in 1|3|4) exit 5;; esac", 4, "-t", "1-4")
    [array] = summary_of(ge, first)["failed_tasks"]
    assert array["directives"] == ["#$ -t 1-3:2", "#$ -t 4"]
    for line, count in zip(array["directives"], (2, 1), strict=True):
        run_tasks(f"{line}\necho $SGE_TASK_ID >>reran", count)
    assert sorted((ge.root / "work/reran").read_text().split()) == ["1", "3", "4"]


def test_tight_job_agrees_with_qacct(ge):
    rank = ge.write(
        "work/rank", f"#!/bin/sh\n{ge.programs.bin}/burn 2\ncd {ge.root}/work\n{AWAIT_GO}\n", 0o755
    )
    job = ge.submit(ON_EACH_HOST.format(rank), "-pe", "tight", 4)
    ranks = ge.await_processes(job, "rank", 2)
    assert {process["node"] for process in ranks} == {"n1", "n2"}
    view = ge.start(["jobtop", job, "-b"], stdout=-1)
    assert "running on n[" in view.stdout.readline()
    (ge.root / f"work/go-{job}").touch()
    assert re.search(rf"Job {job} \(job\) of user1: (ended|completed)\n", view.communicate()[0])

    accounted = sum(ge.accounted(job, 3))
    summary = summary_of(ge, job)
    assert summary["cpu_seconds"] == pytest.approx(accounted, rel=0.03) and accounted > 4
    assert summary["complete"] and [node["cpus"] for node in summary["nodes"]] == [2, 2]
    assert re.search(r"\nGrade [A-G] ", ge.output_of(job)) and "Untracked" not in ge.output_of(job)


def start_loose_job(ge):
    job = ge.submit(f"echo $HOSTNAME; {AWAIT_GO}", "-pe", "loose", 2)
    first = wait_for(lambda: ge.output_of(job), "the job to start").strip()
    return job, "n2" if first == "n1" else "n1"


@pytest.mark.alone
def test_loose_job_shows_its_ranks_as_untracked(ge):
    job, other = start_loose_job(ge)
    ge.services["rank"] = rank = ge.start(["burn", 600], on=other)
    try:
        # The warning stands only while the rank gets a fifth of a CPU.
        with ge.favouring(other), ge.start(["burn", 1], user="user2", on=other):
            warnings = lambda: [each["id"] for each in frame_of(ge, job)["warnings"]]  # noqa: E731
            wait_for(lambda: "untracked-ranks" in warnings(), "the warning")
            assert "CPUs busy outside the job" in ge.jobtop(job, "-n", 1).out
        wait_for(lambda: cpu_seconds_of(rank.pid) > 3, "the rank's work")
        rank_seconds = cpu_seconds_of(rank.pid)
    finally:
        ge.stop("rank")
    (ge.root / f"work/go-{job}").touch()
    ge.await_end(job)
    assert "\nUntracked " in ge.output_of(job) and "qrsh -inherit" in " ".join(
        ge.output_of(job).split()
    )
    ge.accounted(job, 1)
    summary = summary_of(ge, job)
    # The daemon can miss what the rank did after its last sample.
    assert (
        summary["untracked_cpu_seconds"] == pytest.approx(rank_seconds - 0.2, abs=0.4)
        and summary["cpu_seconds"] < 1
    )
    assert [advice["id"] for advice in summary["advice"]][:1] == ["untracked-ranks"]
    assert "grade" not in summary and "-pe" not in json.dumps(summary["advice"])


def test_two_jobs_of_the_owner_on_a_node_are_not_charged(ge):
    (first, other), (second, _) = start_loose_job(ge), start_loose_job(ge)
    ge.check("burn", 2, user="user1", on=other)
    for job in (first, second):
        summary = summary_of(ge, job)
        assert (
            summary["untracked_cpu_seconds"] == 0 and summary["untracked_ambiguous_cpu_seconds"] > 1
        )
    assert "ambiguous" in ge.jobtop("summary", first).out


def test_hook_never_fails_and_tells_how_the_job_ended(ge):
    brief = ge.submit("true")
    killed = ge.submit("sleep 600", "-l", "h_rt=3")
    quiet = ge.submit("true", "-v", "JOBTOP_SUMMARY=off")
    broken = ge.submit("true", "-v", "JOBTOP_CONFIG=/absent")
    for job in (brief, killed, quiet, broken):
        ge.await_end(job)
    assert "too short to grade" in ge.output_of(brief) and ge.output_of(quiet) == ""
    assert "timeout" in ge.output_of(killed) and "no summary" in ge.output_of(broken)
    assert ge.jobtop("summary", 9999).status == 3


def test_restarted_daemon_carries_on(ge):
    job = ge.submit(f"burn 1; {AWAIT_GO}", "-q", "all.q@n1")
    wait_for(lambda: ge.output_of(job), "the work")
    ge.stop("jobtopd-n1")
    ge.start_jobtopd("n1")
    summary = summary_of(ge, job)
    assert summary["gaps"] == ["restarted"] and summary["cpu_seconds"] == pytest.approx(
        1.2, abs=0.3
    )


def test_accounting_file_agrees_with_qacct(ge):
    rank = ge.programs.bin / "burn 0.3"
    ge.accounted(ge.submit(ON_EACH_HOST.format(rank), "-pe", "tight", 2, user="user2"), 3)
    ge.accounted(ge.submit("burn 0.2"), 1)
    report = ge.json("acct", "/var/lib/gridengine/default/common/accounting")
    owners = [line.split() for line in ge.check("qacct", "-o").splitlines()[2:]]
    expected = {words[0]: pytest.approx(float(words[4]), abs=0.002) for words in owners}
    assert {row["user"]: row["cpu_seconds"] for row in report["rows"]} == expected
    assert [row["jobs"] for row in report["rows"] if row["user"] == "user2"] == [1]
    from_text = json.loads(ge.check("sh", "-c", "qacct -j | jobtop acct --format=json"))
    assert from_text["total"]["jobs"] == report["total"]["jobs"]


def test_default_of_a_consumable_is_the_jobs_request(ge):
    complexes = ge.check("qconf", "-sc") + "\n"
    with_default = re.sub(
        r"^h_vmem .*", "h_vmem h_vmem MEMORY <= YES YES 3G 0", complexes, flags=re.M
    )
    ge.check("qconf", "-Mc", ge.write("conf/complexes", with_default))
    ge.check("qconf", "-mattr", "exechost", "complex_values", "h_vmem=64G", "n1")
    try:
        job = ge.submit(f"burn 0.1; {AWAIT_GO}", "-q", "all.q@n1")
        wait_for(lambda: ge.output_of(job), "the work")
        assert summary_of(ge, job)["memory_limit_bytes"] == 3072 * MIB
    finally:
        ge.cancel_all()
        ge.check("qconf", "-dattr", "exechost", "complex_values", "h_vmem=64G", "n1")
        ge.check("qconf", "-Mc", ge.write("conf/complexes", complexes))


def test_doctor_finds_a_node_that_the_qmaster_does_not_answer(ge):
    def faults():
        findings = json.loads(ge.jobtop("doctor", "--format=json").out)["findings"]
        return [each for each in findings if each["check"] == "scheduler" and "fix" in each]

    assert faults() == []
    ge.check("qconf", "-ds", "n2")
    ge.check("qconf", "-dh", "n2")
    try:
        [fault] = wait_for(faults, "the daemon to check again")
    finally:
        ge.check("qconf", "-as", "n2")
        ge.check("qconf", "-ah", "n2")
    assert fault["severity"] == "error" and "neither submit nor admin host" in fault["found"]
    assert fault["fix"].endswith("qconf -as n2")


def test_doctor_finds_the_hook_and_what_it_displaces(ge):
    def hooks():
        findings = json.loads(ge.jobtop("doctor", "--format=json").out)["findings"]
        return [(each["severity"], each["found"]) for each in findings if each["check"] == "hook"]

    assert hooks() == [("ok", f"The epilog of all.q is {ge.programs.hooks}/sge-epilog")]
    ge._edit("global", ["-sconf"], "-Mconf", epilog="/bin/true")
    assert ("error", "all.q has jobtop's epilog, so /bin/true does not run") in hooks()
    ge.check("qconf", "-mattr", "queue", "qtype", "BATCH INTERACTIVE", "all.q")
    assert "takes interactive jobs" in hooks()[0][1]
