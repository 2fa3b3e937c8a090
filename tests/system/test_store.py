"""What jobtopd keeps under --state-dir, on disks and in files that are not as they should be."""

import contextlib
import os
import sqlite3

import pytest

from support.programs import MIB, as_user, run, wait_for

ME = os.getuid() or 1000
SCOPE = "system.slice/slurmstepd.scope"
needs_root = pytest.mark.skipif(os.getuid() != 0, reason="only root can mount a disk")


def begin_job(node, job, cpu_seconds=9):
    files = {"cpu.stat": f"usage_usec {cpu_seconds * 10**6}", "step_0/user/cgroup.procs": 100}
    node.cgroup(f"{SCOPE}/job_{job}", files)
    assert node.json("summary", job)["state"] == "running"


def finish_job(node, job):
    begin_job(node, job)
    node.remove_cgroup(f"{SCOPE}/job_{job}")
    summary = node.json("summary", job)
    assert summary["state"] == "ended"
    return summary


def query(node, statement):
    with contextlib.closing(sqlite3.connect(node.state / "jobtop.db")) as database, database:
        return database.execute(statement).fetchall()


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def second_daemon(node):
    command = [node.programs.jobtopd, "--listen", "none", "--socket", node.root / "second.sock"]
    return run([*command, "--state-dir", node.state])


@pytest.fixture(autouse=True)
def process(node):
    node.process(100, ME)


@pytest.fixture
def disk(node):
    """Gives the daemon a small disk of its own, and runs commands where that can be seen."""
    node.state.mkdir()
    mount = f'mount -t tmpfs -o size=1m disk {node.state} && exec "$@"'
    node.prefix = ["unshare", "--mount", "sh", "-c", mount, "sh"]
    return lambda *command: run(["nsenter", "--mount", f"--target={node.daemon.pid}", *command])


def test_finished_job_survives_and_stays_its_owners(node):
    node.start()
    summary = finish_job(node, 1)
    node.stop()
    node.start()
    assert node.json("summary", 1) == summary
    assert {file.stat().st_mode & 0o77 for file in (node.state, *node.state.iterdir())} == {0}
    if os.getuid() == 0:
        node.jobtop("summary", 1, prefix=as_user(ME + 1)).assert_refused(4)


def test_job_that_a_reboot_ended_is_incomplete_even_if_its_cgroup_is_there_again(node):
    boot_id = node.proc / "sys/kernel/random/boot_id"
    boot_id.parent.mkdir(parents=True)
    boot_id.write_text("first\n")
    node.start()
    begin_job(node, 1)
    node.stop()
    boot_id.write_text("second\n")
    node.start()
    summary = node.json("summary", 1)
    parts = [summary, *summary["earlier_attempts"]]
    assert "interrupted" in {gap for part in parts for gap in part["gaps"]}
    assert not summary["complete"]
    assert query(node, "SELECT count(*) FROM parts") == [(1,)]


def test_size_limit_drops_the_oldest(node):
    node.start()
    finish_job(node, 1)
    node.stop()
    copies = "WITH n(i) AS (VALUES (1) UNION SELECT i + 1 FROM n WHERE i < 300)"
    query(
        node,
        f"{copies} INSERT INTO parts (sequence, end_time, record)"
        " SELECT i, end_time + i / 1e6, zeroblob(10000) FROM n, parts",
    )
    (node.root / "jobtop.toml").write_text('[store]\nmax_size = "1M"\n')
    node.start("--config", node.root / "jobtop.toml")
    wait_for(lambda: node.jobtop("summary", 1).status == 3, "the oldest to go")
    for job in range(2, 30):
        finish_job(node, job)
    assert MIB / 2 < sum(file.stat().st_size for file in node.state.iterdir()) <= MIB


def test_age_limit(node):
    node.start()
    finish_job(node, 1)
    finish_job(node, 2)
    node.stop()
    query(node, "UPDATE parts SET end_time = end_time - 86400 * (32 - id) + 3600")
    node.start()
    wait_for(lambda: node.jobtop("summary", 1).status == 3, "the older to go")
    assert node.json("summary", 2)["cpu_seconds"] == 9


@needs_root
def test_full_disk_is_logged_once_and_nothing_is_lost(node, disk):
    node.start()
    finish_job(node, 1)
    assert "No space" in disk("dd", "if=/dev/zero", f"of={node.state}/filler").err
    summaries = [finish_job(node, job) for job in (2, 3, 4)]
    wait_for(lambda: "cannot write" in node.log.read_text(), "the complaint")
    assert [node.json("summary", job) for job in (2, 3, 4)] == summaries

    disk("rm", node.state / "filler")
    wait_for(lambda: "written again" in node.log.read_text(), "the disk to be used again")
    assert node.log.read_text().count("cannot write") == 1
    count = f"import sqlite3; print(*sqlite3.connect('{node.state}/jobtop.db')"
    count += ".execute('SELECT count(*) FROM parts'))"
    assert disk("/usr/bin/python3", "-c", count).out == "(4,)\n"


@needs_root
@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_read_only_disk_serves_old_and_new_jobs(node, ending):
    node.start()
    old = finish_job(node, 1)
    wait_for(lambda: query(node, "SELECT id FROM parts"), "the job to be stored")
    getattr(node, ending)()
    mount = f'mount --bind -o ro {node.state} {node.state} && exec "$@"'
    node.prefix = ["unshare", "--mount", "sh", "-c", mount, "sh"]
    node.start()
    finish_job(node, 2)
    assert node.json("summary", 1) == old
    log = node.log.read_text()
    assert log.count("cannot write") == 1 and "Read-only file system" in log


@pytest.mark.parametrize("damage", ["text", "cut", "pages", "table", "record"])
def test_damaged_database_is_set_aside(node, damage):
    node.start()
    finish_job(node, 1)
    node.stop()
    file = node.state / "jobtop.db"
    whole = file.read_bytes()
    if damage == "table":
        query(node, "DROP TABLE names")
    elif damage == "record":
        query(node, "UPDATE parts SET record = x'ffff'")
    else:
        broken = {
            "text": b"notes\n" * 99,
            "cut": whole[:9000],
            "pages": whole[:8192].ljust(len(whole), b"x"),
        }
        file.write_bytes(broken[damage])
    damaged = file.read_bytes()

    node.start()
    node.jobtop("summary", 1).assert_refused(3)
    wait_for(lambda: "is damaged" in node.log.read_text(), "the complaint")
    summary = finish_job(node, 2)
    node.stop()
    (aside,) = node.state.glob("jobtop.db.damaged-*[0-9]")
    assert aside.read_bytes() == damaged and str(aside) in node.log.read_text()
    node.start()
    assert node.json("summary", 2) == summary


def test_removed_database_is_started_again(node):
    node.start()
    finish_job(node, 1)
    wait_for(lambda: query(node, "SELECT id FROM parts"), "the job to be stored")
    node.state.rename(node.root / "elsewhere")
    summary = finish_job(node, 2)
    node.stop()
    assert "has been removed" in node.log.read_text()
    node.start()
    assert node.json("summary", 2) == summary


def test_newer_database_is_refused_untouched(node):
    node.start()
    node.stop()
    query(node, "PRAGMA user_version = 99")
    before = contents(node.state)
    second_daemon(node).assert_refused(1, "jobtop.db", "newer jobtopd", "version 99")
    assert contents(node.state) == before


def test_folder_that_is_taken_or_is_a_file_is_refused(node):
    node.state.write_text("")
    second_daemon(node).assert_refused(1, "not a folder")
    node.state.unlink()
    node.start()
    second_daemon(node).assert_refused(1, "another jobtopd")
