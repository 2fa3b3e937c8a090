"""What jobtopd keeps under --state-dir, on disks and in files that are not as they should be."""

import contextlib
import os
import re
import sqlite3

import pytest

from support.network import free_port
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


def second_daemon(node, *options, prefix=()):
    command = [node.programs.jobtopd, "--listen", "none", "--socket", node.root / "second.sock"]
    return run([*prefix, *command, "--state-dir", node.state, *options])


def await_log(node, pattern):
    return wait_for(lambda: re.search(pattern, node.log.read_text()), f"'{pattern}' in the log")


def start_with_metrics(node, more=""):
    """Returns a function that gives the store's metrics, by the ends of their names."""
    token, address = node.root / "token", f"127.0.0.1:{free_port()}"
    token.write_text("s3cret")
    node.start(*node.configure(f'[metrics]\nlisten = "{address}"\ntoken_file = "{token}"\n{more}'))
    command = ["curl", "--noproxy", "*", "--oauth2-bearer", "s3cret", f"http://{address}/metrics"]

    def metrics():
        series = re.findall(r"^jobtop_store_(\w+) (\S+)", run(command).out, re.MULTILINE)
        return {name: float(value) for name, value in series}

    return metrics


def store_with_copies(node):
    """Stores job 1, and after it 300 parts of 10 kB."""
    node.start()
    finish_job(node, 1)
    node.stop()
    copies = "WITH n(i) AS (VALUES (1) UNION SELECT i + 1 FROM n WHERE i < 300)"
    query(
        node,
        f"{copies} INSERT INTO parts (sequence, end_time, record)"
        " SELECT i, end_time + i / 1e6, zeroblob(10000) FROM n, parts",
    )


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
    store_with_copies(node)
    (node.root / "jobtop.toml").write_text('[store]\nmax_size = "1M"\n')
    node.start("--config", node.root / "jobtop.toml")
    wait_for(lambda: node.jobtop("summary", 1).status == 3, "the oldest to go")
    for job in range(2, 30):
        finish_job(node, job)
    assert MIB / 2 < sum(file.stat().st_size for file in node.state.iterdir()) <= MIB
    node.stop()
    logged = re.findall(r"deleted (\d+) records? .* store.max_size", node.log.read_text())
    assert len(logged) <= 2 and "lost" not in node.log.read_text()
    assert query(node, f"SELECT count(*) + {sum(map(int, logged))} FROM parts") == [(329,)]


def test_parts_that_the_archive_never_got_are_counted_and_shown(node):
    store_with_copies(node)
    config = f'[store]\nmax_size = "1M"\n[archive]\naddress = "127.0.0.1:{free_port()}"\n'
    metrics = start_with_metrics(node, config)
    lost = int(await_log(node, r"error: lost (\d+) records")[1])
    assert query(node, "SELECT count(*) FROM parts") == [(301 - lost,)]
    assert "as it has room for" in await_log(node, "cannot push.*")[0]
    for _ in range(2):
        assert metrics()["lost_parts_total"] == lost
        wait_for(lambda m=metrics: m()["unpushed_parts"] == 301 - lost, "the parts to be counted")
        assert any(f"lost {lost} records" in text for _, text in node.findings("archive"))
        keeps = (
            "the store keeps finished jobs for less than an hour, which is what fits in 1.00 MiB"
        )
        assert ("warning", keeps) in node.findings("state")
        node.kill()
        metrics = start_with_metrics(node, config)


def test_age_limit(node):
    node.start()
    finish_job(node, 1)
    finish_job(node, 2)
    node.stop()
    query(node, "UPDATE parts SET end_time = end_time - 86400 * (32 - id) + 3600")
    node.start()
    wait_for(lambda: node.jobtop("summary", 1).status == 3, "the older to go")
    assert node.json("summary", 2)["cpu_seconds"] == 9
    await_log(node, "deleted 1 record .* store.max_age")
    assert any(" for 30 days, " in text for _, text in node.findings("state"))


@pytest.mark.parametrize("age", ["730", "24m"])
def test_slip_in_the_age_deletes_nothing(node, age):
    node.start()
    finish_job(node, 1)
    node.stop()
    query(node, "UPDATE parts SET end_time = end_time - 86400 * 100")
    node.start(*node.configure(f'[store]\nmax_age = "{age}"\n'))
    finish_job(node, 2)
    assert f"store.max_age '{age}'" in await_log(node, "warning.*no job is deleted")[0]
    assert any(s == "warning" and "slip" in text for s, text in node.findings("config"))
    node.stop()
    assert query(node, "SELECT count(*) FROM parts") == [(2,)]


@pytest.mark.parametrize("when", ["running", "stopped"])
def test_clock_that_is_years_ahead_deletes_nothing(node, when):
    offset = node.fake_the_clock("+0")
    node.start()
    finish_job(node, 1)
    if when == "stopped":
        node.stop()
    (node.root / "draft").write_text("+3y")
    (node.root / "draft").replace(offset)
    if when == "stopped":
        node.start()
    finish_job(node, 2)
    node.stop()
    node.start()
    wait_for(lambda: "1095 days longer" in str(node.findings("state")), "the doctor to say so")
    node.stop()
    assert query(node, "SELECT count(*) FROM parts") == [(2,)]


OVERLAY = (
    "mkdir {0}/lower {0}/rw && {1} && mkdir {0}/rw/upper {0}/rw/work && mount -t overlay overlay"
    " -o lowerdir={0}/lower,upperdir={0}/rw/upper,workdir={0}/rw/work {0}/state"
)
EXT4 = "truncate -s 4G {0}/image && mkfs.ext4 -q -J size=4 {0}/image && mount {0}/image {0}/{1}"


@needs_root
@pytest.mark.parametrize("kind", ["tmpfs", "an overlay on tmpfs", "disk", "overlay on a disk"])
def test_default_size_and_the_doctor_follow_the_file_system(node, kind):
    root = node.root
    mount = {
        "tmpfs": f"mount -t tmpfs -o size=4g memory {node.state}",
        "an overlay on tmpfs": OVERLAY.format(root, f"mount -t tmpfs -o size=4g memory {root}/rw"),
        "disk": EXT4.format(root, "state"),
        "overlay on a disk": OVERLAY.format(root, EXT4.format(root, "rw")),
    }[kind]
    if "disk" in kind and not os.path.exists("/dev/loop-control"):
        pytest.skip("there are no loop devices")
    node.state.mkdir()
    node.prefix = ["unshare", "--mount", "sh", "-c", f'{mount} && exec "$@"', "sh"]
    limit = start_with_metrics(node)()["limit_bytes"]
    if "disk" in kind:
        assert ("ok", f"{node.state} is on a local disk") in node.findings("state")
        assert limit == pytest.approx(4096 * MIB / 20, rel=0.05)
    else:
        assert ("warning", f"{node.state} is on {kind}") in node.findings("state")
        assert limit == 64_000_000


@pytest.mark.parametrize("options", [[], ["--archive"]])
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("statfs:poke_exit=@arg2=69690000", "is on NFS"),
        ("statfs:poke_exit=@arg2=d00bd00b", "is on Lustre"),
        ("flock:error=ENOLCK", "cannot be locked"),
    ],
)
def test_folder_where_the_lock_would_not_hold_is_refused(node, options, fault, words):
    """strace stands in for a file server, by changing the kernel's answers about the folder."""
    node.state.mkdir()
    strace = ["strace", "-o", "/dev/null", "-P", node.state, f"--inject={fault}"]
    second_daemon(node, *options, prefix=strace).assert_refused(1, words, "--state-dir")
    assert contents(node.state) == {}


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


@pytest.mark.parametrize("damage", ["text", "cut", "pages"])
def test_damaged_database_is_set_aside(node, damage):
    node.start()
    finish_job(node, 1)
    node.stop()
    file = node.state / "jobtop.db"
    whole = file.read_bytes()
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
    assert any(s == "warning" and "aside" in text for s, text in node.findings("state"))
    node.stop()
    (aside,) = node.state.glob("jobtop.db.damaged-*[0-9]")
    assert aside.read_bytes() == damaged and str(aside) in node.log.read_text()
    node.start()
    assert node.json("summary", 2) == summary


@pytest.mark.parametrize("record", ["x'ffff'", "x''", "substr(record, 1, 20) || zeroblob(99)"])
def test_damaged_record_is_skipped_and_counted(node, record):
    node.start()
    summaries = [finish_job(node, job) for job in (1, 2, 3)]
    node.stop()
    query(node, f"UPDATE parts SET record = {record} WHERE id = 2")
    metrics = start_with_metrics(node)
    for _ in range(2):
        node.jobtop("summary", 2).assert_refused(3)
    assert [node.json("summary", job) for job in (1, 3)] == summaries[::2]
    await_log(node, "error: found damage in 1 record ")
    assert metrics()["damaged_records"] == 1
    node.stop()
    node.start()
    assert ("warning", "jobtopd has found 1 damaged record") in node.findings("state")
    assert not list(node.state.glob("*damaged*"))


def test_statement_that_fails_leaves_the_database_in_place(node):
    node.start()
    first = finish_job(node, 1)
    node.stop()
    query(node, "ALTER TABLE names RENAME TO elsewhere")
    node.start()
    second = finish_job(node, 2)
    await_log(node, "cannot write .* no such table")
    errors = [text for severity, text in node.findings("state") if severity == "error"]
    assert len(errors) == 2 and all("no such table: names" in text for text in errors)
    query(node, "ALTER TABLE elsewhere RENAME TO names")
    await_log(node, "written again")
    assert [node.json("summary", job) for job in (1, 2)] == [first, second]
    assert {severity for severity, _ in node.findings("state")} <= {"ok", "warning"}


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
