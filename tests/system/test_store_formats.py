"""Each released format of a node's store opens whole, whatever happens during its upgrade."""

import contextlib
import itertools
import os
import shutil
import signal
import sqlite3

import pytest

from support import formats
from support.network import free_port
from support.programs import MIB, PATIENCE_SECONDS, run, start, wait_for

CURRENT_FORMAT = 3
RELEASED = formats.released("store")
each_upgrade = pytest.mark.parametrize(
    "name", [name for name in RELEASED if name != f"store_{CURRENT_FORMAT}"]
)
pytestmark = pytest.mark.skipif(os.getuid() != 0, reason="only root may see the recorded jobs")


def query(path, statement):
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement).fetchall()


def marks(path):
    """All that a bookmark can point to."""
    parts = query(path, "SELECT 'part', id, sequence FROM parts")
    return {*parts, *query(path, "SELECT 'facts', rowid, end_time FROM facts")}


def assert_answers_as_recorded(node, name):
    answers = formats.recorded_answers(name)
    assert len(answers) >= 7
    for each in answers:
        now = formats.answer(
            node.programs, node.socket, node.root / "jobtop.toml", each["arguments"]
        )
        assert formats.lost(each["output"], now) == [], each["arguments"]


@pytest.mark.parametrize("name", RELEASED)
def test_opens_whole_and_keeps_bookmarks_valid(node, name):
    path = formats.restore(name, node.state)
    before = marks(path)
    for _ in range(2):
        node.start(*node.configure(formats.CONFIG))
        assert_answers_as_recorded(node, name)
        node.stop()
    assert marks(path) > before and query(path, "PRAGMA user_version") == [(CURRENT_FORMAT,)]


@pytest.mark.parametrize("name", RELEASED)
def test_upgrade_under_a_clock_that_is_years_ahead_deletes_nothing(node, name):
    path = formats.restore(name, node.state)
    before = marks(path)
    node.fake_the_clock("+30y")
    node.start()
    node.stop()
    assert marks(path) > before


@each_upgrade
def test_upgrade_at_the_size_limit_deletes_nothing(node, name):
    path = formats.restore(name, node.state)
    # A store of 1 MiB leaves a quarter to its log.
    while path.stat().st_size < 3 * MIB // 4:
        query(
            path,
            "INSERT INTO parts (sequence, end_time, record)"
            " SELECT max(id), max(end_time), zeroblob(3000) FROM parts",
        )
    before = marks(path)
    limited = formats.CONFIG.replace("[store]", '[store]\nmax_size = "1M"')
    archive = f'[archive]\naddress = "127.0.0.1:{free_port()}"'
    node.start(*node.configure(limited.replace("[archive]", archive)))
    node.stop()
    assert marks(path) > before


@each_upgrade
def test_full_disk_puts_off_the_upgrade_and_hides_nothing(node, name):
    original = formats.restore(name, node.root / "original")
    node.state.mkdir()
    fill = f"mount -t tmpfs -o size=1m disk {node.state} && cp {original} {node.state}"
    fill += f'; cat /dev/zero 2>/dev/null >{node.state}/filler; exec "$@"'
    node.prefix = ["unshare", "--mount", "sh", "-c", fill, "sh"]
    node.start(*node.configure(formats.CONFIG))
    assert "cannot write" in node.log.read_text()
    assert_answers_as_recorded(node, name)
    run(["nsenter", "--mount", f"--target={node.daemon.pid}", "rm", node.state / "filler"])
    wait_for(lambda: "written again" in node.log.read_text(), "the upgrade")
    assert_answers_as_recorded(node, name)


def kill_at_write(node, config, write):
    """Has strace kill the daemon before that write. Returns whether it had started up by then."""
    strace = ["strace", "--daemonize", "-f", "-o", "/dev/null", "--trace=pwrite64"]
    strace += [f"--inject=pwrite64:signal=KILL:when={write}"]
    with node.log.open("w") as log:
        daemon = start([*strace, *node.command(*config)], stderr=log)
    try:
        wait_for(lambda: daemon.poll() or "listens" in node.log.read_text(), "the kill")
    finally:
        daemon.kill()
    assert daemon.wait(PATIENCE_SECONDS) == -signal.SIGKILL, node.log.read_text()
    return "listens" in node.log.read_text()


@each_upgrade
def test_kill_before_any_write_of_the_upgrade_loses_nothing(node, name):
    config = node.configure(formats.CONFIG)
    for write in itertools.count(1):
        shutil.rmtree(node.state, ignore_errors=True)
        path = formats.restore(name, node.state)
        before = marks(path)
        had_started = kill_at_write(node, config, write)
        node.start(*config)
        assert_answers_as_recorded(node, name)
        node.stop()
        assert marks(path) > before and "damage" not in node.log.read_text()
        if had_started:
            break
    assert write > 5
