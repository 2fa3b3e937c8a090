"""The archive's databases: their upgrade, their failures, and the copy from one to the other."""

import contextlib
import json
import os
import random
import sqlite3
import time

import pytest

from support import formats
from support.archive import ArchiveDaemon, push_runs, start_load
from support.manual import examples
from support.postgres import query, running_postgres
from support.programs import PATIENCE_SECONDS, run, wait_for

needs_root = pytest.mark.skipif(os.getuid() != 0, reason="only root may do this")


@pytest.fixture
def new_archive(programs, scratch):
    made = []

    def make(database=""):
        made.append(ArchiveDaemon(programs, scratch / f"archive{len(made)}", database))
        return made[-1]

    yield make
    for archive in made:
        archive.stop()


def await_all(archive, pushed, *options):
    """Waits until the archive's report has exactly the runs that were pushed."""

    def is_whole():
        total = archive.total(*options)
        assert total["jobs"] <= pushed["runs"]
        cpu_seconds = pytest.approx(pushed["cpu_seconds"], rel=1e-6)
        return total["jobs"] == pushed["runs"] and total["cpu_seconds"] == cpu_seconds

    wait_for(is_whole, "every run, with all its CPU time")


# One job's CPUs were never recorded. The release gave 0 for its core time, which is unknown. These
# are its two figures in each of the two reports.
CORRECTED = [".rows[1].core_seconds is missing", ".rows[1].idle_core_seconds is missing"] * 2


def assert_answers_of_release(archive, name="archive_2"):
    corrected = CORRECTED if name == "archive_2" else []

    def differences():
        return [
            difference
            for each in formats.recorded_answers(name)
            for difference in formats.lost(
                each["output"],
                formats.answer(archive.programs, archive.socket, archive.config, each["arguments"]),
            )
        ]

    # The checkpoint's job is listed once its node has been silent for long enough.
    with contextlib.suppress(AssertionError):
        wait_for(lambda: differences() == corrected, "the release's answers")
    assert differences() == corrected


def released_archive(new_archive, name="archive_2"):
    archive = new_archive()
    archive.config.write_text(formats.CONFIG)
    return archive, formats.restore(name, archive.state)


def number_in(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as database:
        return database.execute(sql).fetchone()[0]


@needs_root
@pytest.mark.parametrize("name", formats.released("archive"))
def test_released_format_opens_whole(new_archive, name):
    archive, _ = released_archive(new_archive, name)
    archive.start()
    assert_answers_of_release(archive, name)


@needs_root
@pytest.mark.parametrize("name", formats.released("postgres"))
def test_released_format_in_postgres_opens_whole(new_archive, postgres, name):
    archive, database = new_archive(), postgres.new_database()
    query(database, (formats.FORMATS / f"{name}.sql").read_text())
    archive.config.write_text(formats.config_with(database))
    archive.start()
    assert_answers_of_release(archive, name)


@needs_root
def test_upgrade_keeps_every_record_and_bookmark(new_archive):
    archive, path = released_archive(new_archive)
    kept = ["SELECT count(*) FROM parts", "SELECT count(*) FROM facts"]
    kept.append("SELECT group_concat(bookmark) FROM nodes")
    before = [number_in(path, sql) for sql in kept]
    first_position = number_in(path, "SELECT min(position) FROM feed")
    archive.start()
    assert_answers_of_release(archive)
    assert [number_in(path, sql) for sql in kept] == before
    assert number_in(path, "SELECT min(feed_position) FROM runs") == first_position
    assert number_in(path, "PRAGMA user_version") == 3


@needs_root
def test_upgraded_runs_are_found_by_their_names_and_nodes(new_archive):
    archive, _ = released_archive(new_archive)
    archive.start()
    assert_answers_of_release(archive)

    def listed(*options):
        return archive.jobtop("jobs", "--since=2020-01-01", "--format=json", *options).json()[
            "jobs"
        ]

    everything = listed()
    name = everything[0]["name"]
    assert (
        listed("--name", name) == [job for job in everything if job["name"] == name] != everything
    )
    assert listed("--node=n1") != [] and listed("--node=elsewhere") == []
    for by in ("node", "command"):
        report = archive.jobtop("acct", f"--by={by}", "--format=json").json()
        named = sum(row.get("cpu_seconds", 0) for row in report["rows"] if row["name"])
        assert named == pytest.approx(report["total"]["cpu_seconds"], abs=0.001)


@needs_root
def test_upgrade_survives_being_killed(new_archive):
    archive, path = released_archive(new_archive)
    # These copies of a node's parts make the upgrade take many transactions. They are what a node
    # that was renamed left in this format, so the upgrade must make them one again.
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        (parts,) = database.execute("SELECT count(*) FROM parts").fetchone()
        database.execute(
            "WITH n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < ?) INSERT INTO parts"
            " SELECT CAST(node || '-' || i AS BLOB), boot_id, sequence, job_id, uid, end_time,"
            " is_final, renewed_time, record FROM parts, n",
            [20_000 // parts],
        )
        database.execute("UPDATE runs SET cpu_seconds = NULL, nodes = nodes + 1")

    def rows_left():
        with contextlib.suppress(sqlite3.OperationalError):
            return number_in(path, "SELECT count(*) FROM old_parts")

    chance = random.Random(1)
    for _ in range(3):
        left = rows_left()
        archive.launch()
        wait_for(lambda left=left: rows_left() != left, "the upgrade to go on")
        time.sleep(chance.uniform(0, 0.02))
        archive.kill()
        assert rows_left()
    archive.start()
    assert_answers_of_release(archive)
    assert number_in(path, "SELECT count(*) FROM parts") == parts
    assert number_in(path, "PRAGMA integrity_check") == "ok"


def zero_a_page_of_parts(path):
    leaf = "SELECT pageno FROM dbstat WHERE name = 'parts' AND pagetype = 'leaf' LIMIT 1 OFFSET 1"
    page, size = number_in(path, leaf), number_in(path, "PRAGMA page_size")
    with path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(bytes(size))


def test_released_archive_with_a_damaged_page_is_left_as_it_is(new_archive):
    archive, path = released_archive(new_archive)
    zero_a_page_of_parts(path)
    refusal = run(archive.command())
    assert refusal.status == 1 and "restore it from a backup" in refusal.err
    assert number_in(path, "PRAGMA user_version") == 2


@needs_root
def test_released_archive_is_copied_to_postgres_however_often(new_archive, postgres):
    archive, _ = released_archive(new_archive)
    run(archive.command("--copy-to-database")).assert_refused(2, "archive.database")
    database = postgres.new_database()
    archive.config.write_text(formats.config_with(database))
    archive.start()
    assert "does not read" in archive.findings() and "does not read" in archive.log()
    assert "have not been copied" in archive.jobtop("acct").err
    for _ in range(2):
        assert "Copied" in run(archive.command("--copy-to-database")).out
    assert_answers_of_release(archive)
    assert "does not read" not in archive.findings() and archive.jobtop("acct").err == ""


def test_copy_joins_what_both_archives_have(new_archive, postgres):
    old, new = new_archive(), new_archive(database := postgres.new_database())
    same = ["--runs=150", "--days=90", "--end-time=1790000000", "--cluster=east"]
    old.start()
    east = push_runs(old, *same)
    more = push_runs(old, "--runs=50", "--first-job=1000", "--cluster=east")
    new.start()
    west = push_runs(new, "--runs=20", "--cluster=west")
    push_runs(new, *same)
    old.configure(database)
    run(old.command("--copy-to-database")).assert_refused(1, "stop the archive first")
    old.stop()
    assert run(old.command("--copy-to-database")).status == 0
    await_all(new, {key: east[key] + more[key] for key in east}, "--cluster=east")
    await_all(new, west, "--cluster=west")


def test_documented_queries_agree_with_the_report(new_archive, postgres):
    archive = new_archive(database := postgres.new_database())
    archive.start()
    await_all(archive, push_runs(archive, "--runs=200", "--days=60"))
    total = archive.total()
    grant, *queries = examples("archive.md", "Queries in SQL", "sql")
    query(database, grant)
    reader = database + " user=grafana"
    for view, jobs in (("runs", "count(*)"), ("daily_usage", "sum(jobs)")):
        sums = f"SELECT {jobs}, sum(cpu_seconds), sum(core_seconds) FROM jobtop.{view}"
        assert [float(word) for word in query(reader, sums)[0]] == pytest.approx(
            [total["jobs"], total["cpu_seconds"], total["core_seconds"]]
        )
    for example in queries:
        assert query(reader, example)
    assert query(reader, "SELECT DISTINCT cluster FROM jobtop.nodes") == [["default"]]
    assert query(database, "SELECT has_schema_privilege('grafana', 'jobtop_tables', 'USAGE')") == [
        ["f"]
    ]
    texts = r"SELECT jobtop.text_of(unnest(ARRAY['J\303\274rgen', 'a\\b', '\377\000']::bytea[]))"
    assert query(reader, texts) == [["Jürgen"], ["a\\b"], [r"\377\000"]]
    months = query(database, "SELECT count(DISTINCT tableoid) FROM jobtop_tables.runs")
    assert int(months[0][0]) >= 2


def test_every_run_arrives_once_though_daemons_and_database_are_killed(new_archive, programs):
    chance = random.Random(1)
    with running_postgres() as server:
        database = server.new_database()
        archives = [new_archive(database), new_archive(database)]
        for archive in archives:
            archive.start()
        sockets = [archive.socket for archive in archives]
        pushed = {"runs": 0, "parts": 0, "repeats": 0, "cpu_seconds": 0}

        def begin_load():
            options = [f"--first-job={pushed['runs'] + 1}", "--runs=500", "--parts-of-push=2"]
            return start_load(programs, sockets, *options, "--days=90")

        def end_load():
            done = json.loads(load.communicate(timeout=PATIENCE_SECONDS)[0])
            pushed.update({key: pushed[key] + done[key] for key in done})

        load = begin_load()
        try:
            victims = [*archives, server] * int(os.environ.get("JOBTOP_TEST_KILLS", 4))
            for victim in chance.sample(victims, len(victims)):
                if load.poll() is not None:
                    end_load()
                    load = begin_load()
                time.sleep(chance.uniform(0.05, 0.4))
                victim.kill()
                victim.start()
            end_load()
        finally:
            load.kill()
            load.wait()
        assert pushed["repeats"] > 0
        for archive in archives:
            await_all(archive, pushed)
        counts = "SELECT count(*), count(DISTINCT job_id), sum(nodes) FROM jobtop.runs"
        assert query(database, counts) == [[str(pushed[key]) for key in ("runs", "runs", "parts")]]
        positions = "SELECT count(DISTINCT feed_position) FROM jobtop_tables.runs"
        assert query(database, positions) == [[str(pushed["runs"])]]


def test_archive_waits_for_a_database_that_is_down(new_archive):
    with running_postgres() as server:
        archive = new_archive(server.new_database() + " password=hunter2")
        server.stop()
        archive.start()
        wait_for(lambda: not archive.is_healthy(), "a failing health check")
        archive.jobtop("acct").assert_refused(1, "has a fault")
        assert "cannot index jobs" in archive.log() and "has a password" in archive.findings()
        server.start()
        wait_for(archive.is_healthy, "a healthy archive")
        await_all(archive, push_runs(archive, "--runs=10"))
        assert "hunter2" not in archive.log() + archive.findings()


def test_frozen_database_is_reported_and_keeps_nobody_waiting_for_good(new_archive):
    with running_postgres() as server:
        archive = new_archive(server.new_database())
        archive.start()
        await_all(archive, pushed := push_runs(archive, "--runs=10"))
        with server.frozen():
            archive.jobtop("acct").assert_refused(1, "has a fault")
            assert not archive.is_healthy() and "has not answered" in archive.log()
        wait_for(archive.is_healthy, "a healthy archive")
        await_all(archive, pushed)


def test_wrong_databases_are_refused_at_the_start(new_archive, postgres):
    archive = new_archive("host=db1 password=two words")
    refusal = run(archive.command())
    refusal.assert_refused(2, "archive.database is not a PostgreSQL connection string")
    assert "words" not in refusal.err
    archive.configure("", 'address = ["admin1", "admin2"]')
    run(archive.command()).assert_refused(2, "cannot share an SQLite file")
    archive.configure(f"dbname=jobtop passfile={archive.config}")
    run(archive.command()).assert_refused(2, "chmod it to 600")
    archive.configure(database := postgres.new_database())
    archive.start()
    archive.stop()
    query(database, "UPDATE jobtop_tables.archive SET format = 99")
    run(archive.command()).assert_refused(1, "its format is 99")


@needs_root
def test_full_disk_is_reported_and_loses_nothing(new_archive, programs):
    archive = new_archive()
    archive.state.mkdir()
    mount = f'mount -t tmpfs -o size=4m disk {archive.state} && exec "$@"'
    daemon = archive.start(["unshare", "--mount", "sh", "-c", mount, "sh"])
    assert archive.is_healthy()
    with start_load(programs, [archive.socket], "--runs=1500") as load:
        try:
            wait_for(lambda: "cannot store records" in archive.log(), "a refused push")
            assert not archive.is_healthy()
            assert "disk is full" in archive.log() and "disk is full" in archive.findings()
            report = archive.jobtop("acct")
            assert report.status == 0 and "recent jobs may be missing" in report.err
            enlarge = ["mount", "-o", "remount,size=200m", archive.state]
            assert run(["nsenter", "--mount", f"--target={daemon.pid}", *enlarge]).status == 0
            pushed = json.loads(load.communicate(timeout=PATIENCE_SECONDS)[0])
        finally:
            load.kill()
    await_all(archive, pushed)
    wait_for(archive.is_healthy, "a healthy archive")


def test_archive_whose_file_is_removed_takes_no_more_records(new_archive):
    archive = new_archive()
    archive.start()
    (archive.state / "archive.db").unlink()
    wait_for(lambda: not archive.is_healthy(), "a failing health check")
    assert "has been removed" in archive.findings()


def test_damaged_page_hides_only_its_own_jobs(new_archive):
    archive = new_archive()
    archive.start()
    await_all(archive, push_runs(archive, "--runs=200"))
    archive.stop()
    path = archive.state / "archive.db"
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("INSERT INTO changed SELECT job_id, cluster, 0 FROM runs")
    zero_a_page_of_parts(path)
    archive.start()
    wait_for(lambda: number_in(path, "SELECT count(*) FROM changed") == 0, "the indexing")
    listed = archive.jobtop("jobs", "--since=2d", "--all", "--format=json")
    damaged = archive.log().count("is damaged")
    assert 0 < damaged < 20 and len(listed.json()["jobs"]) == 200 - damaged
    assert f"damaged records of {damaged} job" in listed.err
    assert archive.total()["jobs"] == 200 and archive.is_healthy()
