"""Pins the formats of a release: records a store and an archive, and what jobtop says of them.

Run it as root, with the release's programs in $JOBTOP_BUILD: scripts/python -m lab.record_formats
It leaves the files of a format that is already pinned as they are.
"""

import contextlib
import json
import os
import re
import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lab.cluster import Lab, Setup, running_lab
from lab.summaries import ask, finish, kill, start_archive
from support import formats
from support.archive import ArchiveDaemon
from support.fake_node import FakeNode
from support.postgres import running_postgres
from support.programs import Programs, built_programs, run, wait_for

JOBTOP_CONF = """[archive]
address = "login"
checkpoint_interval = "2s"
[scheduler]
query_interval = "500ms"
"""

# With these options, the facts name no folder of the lab.
NO_PATHS = ["--chdir=/tmp", "--output=/dev/null"]
SINCE = "--since=2020-01-01"


def query(path: Path, statement: str) -> Any:
    with contextlib.closing(sqlite3.connect(path)) as database:
        return database.execute(statement).fetchone()[0]


def run_jobs(lab: Lab) -> tuple[list[str], str]:
    """Returns the ids of the finished jobs, and the id of one that still runs."""
    lab.check("burn", 1.5, user="user1", on="n1")  # This is untracked work.
    copy = "dd if=/dev/zero of=/dev/null bs=1M count=300"
    finished = [
        finish(lab, f"burn 3 60; {copy}", "-wn1", "-Jsingle", "--mem=1G", "-t30", *NO_PATHS),
        finish(lab, "srun burn 2 30", "--nodes=2", "-Jwide", "-t10", *NO_PATHS),
        finish(lab, "burn 1.2", "-wn1", "--array=1-3", "-Jarray", *NO_PATHS),
        finish(lab, "burn 1.2; exit 3", "-wn1", "-Jfailed", *NO_PATHS, state="FAILED"),
        lab.submit("burn 1.2", "-wn1", "-Janother", *NO_PATHS, user="user2"),
    ]
    lab.await_state(finished[-1], "COMPLETED")
    running = lab.submit("burn 2 40; sleep 600", "-wn1", "-Jrunning", *NO_PATHS)
    lab.await_processes(running, "sleep", 1)

    def is_archived() -> bool:
        rows = ask(lab, "jobs", SINCE, "--format=json", user="root").json()["jobs"]
        whole = [
            r for r in rows if r["state"] in ("completed", "failed") and not r["missing_nodes"]
        ]
        return len(whole) == 7

    wait_for(is_archived, "the finished jobs to be in the archive")
    return finished, running


def record(lab: Lab, version: str) -> tuple[list[str], list[str]]:
    """Writes the dumps, and returns their names and the ids of their jobs."""
    start_archive(lab)
    finished, running = run_jobs(lab)
    paths = {"store": lab.root / "jobtopd-n1/jobtop.db", "archive": lab.root / "archive/archive.db"}
    assert lab.stop("jobtopd-n1") == 0
    kill(lab, "archive")
    assert query(paths["store"], "SELECT count(*) FROM checkpoints") > 0
    names = []
    for kind, path in paths.items():
        name = f"{kind}_{query(path, 'PRAGMA user_version')}"
        if (formats.FORMATS / f"{name}.sql").exists():
            continue
        with contextlib.closing(sqlite3.connect(path)) as database:
            text = "\n".join(formats.dump(database))
        heading = (
            f"-- This {kind} was written by {version}, and never changes.\n"
            f"-- Jobs {', '.join(finished)} have finished. Job {running} has only a checkpoint.\n"
        )
        (formats.FORMATS / f"{name}.sql").write_text(f"{heading}{text}\n")
        names.append(name)
    lab.cancel_all()
    return names, [*finished, f"{finished[2]}_2", running]


@contextlib.contextmanager
def serving(programs: Programs, name: str) -> Iterator[FakeNode]:
    with tempfile.TemporaryDirectory(prefix="jobtop-test-") as folder:
        os.chmod(folder, 0o755)
        node = FakeNode(programs, Path(folder))
        formats.restore(name, node.state)
        node.start(*node.configure(formats.CONFIG), *(["--archive"] if "archive" in name else []))
        try:
            yield node
        finally:
            node.stop()


def record_answers(programs: Programs, name: str, jobs: list[str]) -> None:
    # To root, a node knows an array's tasks only by their own numbers.
    questions = [["summary", str(job)] for job in range(1, int(jobs[-1]) + 1)]
    if "archive" in name:
        questions = [["summary", job] for job in jobs]
        questions += [["jobs", SINCE], ["acct", SINCE], ["acct", SINCE, "--jobs"]]
    with serving(programs, name) as node:

        def answer(arguments: list[str]) -> Any:
            return formats.answer(programs, node.socket, node.root / "jobtop.toml", arguments)

        # The answers settle once the archive has given the running job's checkpoint up.
        wait_for(lambda: "interrupted" in answer(["summary", jobs[-1]])["gaps"], "the last job")
        if "archive" in name:
            wait_for(lambda: int(answer(["acct", SINCE])["total"]["jobs"]) == 8, "its run")
        answers = [json.dumps({"arguments": each, "output": answer(each)}) for each in questions]
    (formats.FORMATS / f"{name}.json").write_text("[\n" + ",\n".join(answers) + "\n]\n")


def record_postgres(programs: Programs, name: str, version: str) -> None:
    """Copies the archive of that name to PostgreSQL, and writes a dump of the copy."""
    with running_postgres() as server:
        database = server.new_database()
        archive = ArchiveDaemon(programs, server.folder / "archive")
        archive.config.write_text(formats.config_with(database))
        formats.restore(name, archive.state)
        copied = run(archive.command("--copy-to-database"))
        assert copied.status == 0, copied
        dump = run(["pg_dump", "--no-owner", "--inserts", database])
        assert dump.status == 0, dump
    statements = [line for line in dump.out.splitlines() if not re.match(r"--|\\|$", line)]
    heading = f"-- This copy of {name} was written by {version}, and never changes."
    path = formats.FORMATS / f"{name.replace('archive', 'postgres')}.sql"
    path.write_text("\n".join([heading, *statements, ""]))


def main() -> None:
    with built_programs() as programs:
        version = run([programs.jobtopd, "--version"]).out.strip()
        setup = Setup(exit_records=True)
        with running_lab(programs, "PrologFlags=Contain", JOBTOP_CONF, setup) as lab:
            names, jobs = record(lab, version)
        for name in names:
            record_answers(programs, name, jobs)
            if "archive" in name:
                record_postgres(programs, name, version)


if __name__ == "__main__":
    main()
