"""The archive, and the relay."""

import contextlib
import json
import random
import re
import shutil
import signal
import sqlite3
import subprocess
import time
import tomllib

import pytest

from lab import summaries
from lab.site import ADDRESSES, USERS
from lab.summaries import ALWAYS_GRADED, kill, start_archive, use_database
from support.manual import examples
from support.postgres import query
from support.programs import PATIENCE_SECONDS, as_user, run, wait_for

JOBTOP_CONF = f"""[network]
relay_hosts = ["n1"]
[archive]
address = "login"
checkpoint_interval = "500ms"
[scheduler]
query_interval = "500ms"
[advice]
min_wall_seconds = 1
{ALWAYS_GRADED}"""


# Each engine gets a lab of its own.
pytestmark = pytest.mark.parametrize("booted_lab", ["sqlite", "postgres"], indirect=True)


@pytest.fixture
def site(lab, request):
    """Its squeue has forgotten every job while the file `forget` exists."""
    if "archive" not in lab.services:
        if request.node.callspec.params["booted_lab"] == "postgres":
            use_database(lab, request.getfixturevalue("postgres").new_database())
        start_archive(lab)
        forgetful = "[ -e {}/forget ] && echo 'Invalid job id' >&2 && exit 1"
        text = f'#!/bin/sh\n{forgetful.format(lab.root)}\nexec /usr/bin/squeue "$@"\n'
        lab.write("commands/squeue", text, 0o755)
        lab.path = f"{lab.root}/commands:{lab.path}"
    yield lab
    (lab.root / "forget").unlink(missing_ok=True)


def database_of(lab):
    """The connection string of the lab's archive, or None if that uses SQLite."""
    return tomllib.loads((lab.root / "jobtop.toml").read_text())["archive"].get("database")


def ask(lab, *arguments, user="user1"):
    return summaries.ask(lab, *arguments, "--format=json", user=user)


def archived(lab, jobs, state="completed", user="root"):
    """The rows of those jobs, once each has one with the scheduler's facts."""

    def probe():
        rows = [
            row
            for row in ask(lab, "jobs", "--since=1h", user=user).json()["jobs"]
            if row["job_id"] in jobs
        ]
        is_whole = all(row["state"] == state and not row["missing_nodes"] for row in rows)
        return rows if is_whole and {row["job_id"] for row in rows} == set(jobs) else None

    return wait_for(probe, f"jobs {jobs} in the archive")


def test_forgotten_job_is_found_and_only_by_its_owner(site):
    job = site.submit("srun burn 1.2", "--nodes=2", "--time=30")
    other = site.submit("true", user="user2")
    archived(site, [job, other])
    site.write("forget", "")
    summary = ask(site, "summary", job).json()
    assert summary["cpu_seconds"] == pytest.approx(2.5, abs=0.3) and summary["grade"]
    assert [node["name"] for node in summary["nodes"]] == ["n1", "n2"] and summary["timeline"]
    ask(site, "summary", job, user="user2").assert_refused(4, "owner")
    ask(site, "summary", 9999).assert_refused(3, "9999")
    for command in ("jobs", "acct"):
        ask(site, command, "--since=1h", "--user=user1", user="user2").assert_refused(4)

    # A node's last push can still come, and move a grade that is on an edge.
    def list_agrees_with_summary():
        mine = ask(site, "jobs", "--since=1h").json()["jobs"]
        grade = ask(site, "summary", job).json()["grade"]
        return [(row["job_id"], row["grade"]) for row in mine] == [(job, grade)]

    wait_for(list_agrees_with_summary, "the same grade in the list as in the summary")
    for user, names in (("user2", ["user2"]), ("support1", ["user1", "user2"])):
        assert [row["name"] for row in ask(site, "acct", user=user).json()["rows"]] == names
    assert ask(site, "acct", "--last-month").json()["total"]["jobs"] == 0


def stream_until(lab, job, cursor="", user="root"):
    """The responses of WatchRuns, up to the one that has that job as completed."""
    (example,) = examples("api.md", "The stream of finished runs", "sh")
    command = "exec " + example.replace(
        "grpcurl", f"{lab.programs.bin}/grpcurl -max-time {PATIENCE_SECONDS}"
    ).replace("CURSOR", cursor)
    prefix = [] if user == "root" else as_user(USERS[user])
    responses, text = [], ""
    with lab.hosts["login"].start([*prefix, "sh", "-c", command], stdout=subprocess.PIPE) as tool:
        for line in tool.stdout:
            text += line
            if line == "}\n":
                responses.append(response := json.loads(text))
                text = ""
                if (
                    response["job_id"] == job
                    and response["runs"][0]["facts"]["state"] == "JOB_STATE_COMPLETED"
                ):
                    tool.terminate()
                    return responses
    raise AssertionError(f"the stream ended after {responses}")


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="there is no grpcurl")
def test_stream_resumes_from_a_cursor(site):
    shutil.copy(shutil.which("grpcurl"), site.programs.bin)
    first = site.submit("true")
    last = stream_until(site, first)[-1]
    cursor = last["cursor"]
    site.stop("archive")
    others, second = site.submit("true", user="user2"), site.submit("true")
    start_archive(site)
    for each in stream_until(site, others, cursor):
        assert int(each["cursor"]) > int(cursor) and each["runs"] != last["runs"]
    archived(site, [second])
    assert {each["job_id"] for each in stream_until(site, second, cursor, "user1")} == {second}


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="there is no grpcurl")
def test_stream_does_not_repeat_runs_that_it_sent_before_they_were_indexed(site):
    def alter(statement):
        if connection := database_of(site):
            query(
                connection,
                "SET search_path = jobtop_tables;" + statement.replace("?", f"'{first}'"),
            )
            return
        with contextlib.closing(sqlite3.connect(site.root / "archive/archive.db")) as database:
            database.execute(statement, [first.encode()])
            database.commit()

    shutil.copy(shutil.which("grpcurl"), site.programs.bin)
    first = site.submit("true")
    stream_until(site, first)
    # This is how the archive looks between a job's new records and their indexing.
    alter("UPDATE runs SET digest = 0 WHERE job_id = ?")
    last = stream_until(site, first)[-1]
    alter("INSERT INTO changed VALUES (?, 1, 2e9) ON CONFLICT DO NOTHING")
    later = stream_until(site, site.submit("true"), last["cursor"])
    assert last["runs"] not in [each["runs"] for each in later]


def test_every_run_arrives_once_though_both_ends_are_killed(site):
    chance = random.Random(1)
    jobs = []
    for round_number in range(5):
        # A stopped archive leaves each push unanswered, so the kills come in mid-push.
        site.services["archive"].send_signal(signal.SIGSTOP)
        jobs += [site.submit("true", "-wn1"), site.submit("srun true", "--nodes=2")]
        for job in jobs[-2:]:
            site.await_state(job, "COMPLETED")
        site.services["archive"].send_signal(signal.SIGCONT)
        time.sleep(chance.uniform(0, 0.02))
        kill(site, "archive")
        if round_number % 2 == 0:
            kill(site, "jobtopd-n1")
            site.start_jobtopd("n1")
        start_archive(site)
    assert sorted(row["job_id"] for row in archived(site, jobs)) == sorted(jobs)
    listed = [
        row["job_id"] for row in ask(site, "acct", "--jobs").json()["jobs"] if row["runs"] == 1
    ]
    assert set(jobs) <= set(listed)


def test_scheduler_is_asked_about_a_job_whose_script_the_daemon_may_have_missed(site):
    job = re.search(r"\d+", site.run(["salloc", "--no-shell", "-wn1"]).err)[0]
    wait_for(lambda: site.json("summary", job)["nodes"][0]["status"] == "measured", "the job")
    site.stop("jobtopd-n1")
    site.slurm("scancel", job)
    site.await_state(job, "CANCELLED")
    site.start_jobtopd("n1")
    assert len(archived(site, [job], "cancelled")) == 1


def test_restored_backup_is_filled_up_by_the_nodes(site):
    def follow(example):
        script = example.replace("/var/lib/jobtop-archive", str(site.root / "archive"))
        script = script.replace("/backup", str(site.root)).replace("$DATABASE", connection or "")
        done = run(["sh", "-ec", script])
        assert done.status == 0, done

    connection = database_of(site)
    steps = examples("archive.md", "Backups", "sh")
    back_up, restore = steps[2:] if connection else steps[:2]
    before = site.submit("true")
    archived(site, [before])
    follow(back_up)
    job = site.submit("true")
    archived(site, [job])
    assert site.stop("archive") == 0
    if connection:
        query(connection, "DROP SCHEMA jobtop, jobtop_tables CASCADE")
    follow(restore)
    start_archive(site)
    assert len(archived(site, [before, job])) == 2


def test_crashed_diskless_node_leaves_a_record(site):
    site.stop("jobtopd-n2")
    site.serve(
        "jobtopd-n2", "n2", ["jobtopd", "--state-dir=none", "--config", site.root / "jobtop.toml"]
    )
    wait_for(lambda: "listens" in site.log_of("jobtopd-n2").read_text(), "jobtopd")
    brief = site.submit("true", "-wn2")
    archived(site, [brief])
    job = site.submit("burn 2.5; sleep 600", "-wn2")
    site.await_processes(job, "sleep", 1)
    kill(site, "jobtopd-n2")
    try:
        assert archived(site, [job], "ended")[0]["cpu_seconds"] > 0.5
        site.write("forget", "")
        assert "interrupted" in ask(site, "summary", job).json()["gaps"]
    finally:
        (site.root / "forget").unlink(missing_ok=True)
        site.cancel_all()
        site.start_jobtopd("n2")


def test_pipeline_gets_one_recommendation_for_each_kind(site):
    options = ["--mem=3G", "--time=60"]
    jobs = [
        site.submit(
            f"burn 1.1 {size}", f"--comment=rule_map_wildcards_{size}", f"-J{size}", *options
        )
        for size in (50, 300)
    ]
    jobs += [site.submit("burn 1.1", f"-Jnf-SORT_(s{i})", *options) for i in (1, 2)]
    archived(site, jobs)
    kinds = {
        kind["name"]: kind
        for kind in ask(site, "summary", "--since=1h", "--by=name").json()["kinds"]
    }
    assert [kinds[name]["jobs"] for name in ("rule_map", "nf-SORT")] == [2, 2]
    assert (
        kinds["rule_map"]["memory_per_node_bytes"],
        kinds["rule_map"]["time_limit_seconds"],
    ) == (400 << 20, 300)


def test_only_daemons_may_push(site):
    program = (
        "import grpc; channel = grpc.insecure_channel('unix:/run/jobtop-archive/archive.sock');"
        "channel.unary_unary('/jobtop.v1.ArchiveService/Push')(b'\\n\\x04\\n\\x02n9')"
    )
    assert "PERMISSION_DENIED" in site.run(["/usr/bin/python3", "-c", program]).err
    assert site.run(["/usr/bin/python3", "-c", program], "root").status == 0


def test_relay_reaches_a_node_that_the_client_cannot(site):
    job = site.submit("srun sleep 600", "--nodes=2")
    site.await_processes(job, "sleep", 2)
    relayed = ["--config", site.write("relay.toml", '[network]\nrelay = "n1"\n')]
    no_relay = ["--config", site.write("no-relay.toml", '[network]\nrelay = "login:9311"\n')]
    site.jobtop("ps", job, *no_relay).assert_refused(1, "not set up as a relay", "relay_hosts")
    assert "Add the relay's host" in site.jobtop("doctor", *no_relay).out
    rule = f"to {ADDRESSES['n2']} ipproto tcp dport 9310 prohibit"
    site.hosts["login"].shell(f"ip rule add {rule}")
    try:
        assert site.json("ps", job)["missing_nodes"] == ["n2"]
        assert site.json("ps", job, *relayed)["missing_nodes"] == []
        frames = site.jobtop(job, "-n", 3, "--format=json", *relayed).out.splitlines()
        assert [{p["node"] for p in json.loads(frame)["processes"]} for frame in frames] == [
            {"n1", "n2"}
        ] * 3
        site.jobtop("ps", job, *relayed, user="user2").assert_refused(4)
        assert site.jobtop("ps", job, *relayed, user="support1").status == 0
        site.stop("jobtopd-n1")
        site.jobtop("ps", job, *relayed).assert_refused(1, "relay n1", "not running")
        site.start_jobtopd("n1")
    finally:
        site.hosts["login"].shell(f"ip rule del {rule}")
