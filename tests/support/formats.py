"""The databases that released programs wrote, which every later release must read whole.

tests/system/formats has two files for each format, such as store_2.sql and store_2.json. The first
is a dump of the database. The second is a list of jobtop's `arguments`, each with the `output` that
the release gave for them. tests/lab/record_formats.py makes both. The archive's dump from
PostgreSQL, such as postgres_3.sql, has the same jobs and answers as archive_3.sql.
"""

import contextlib
import json
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from support.programs import SOURCE, Programs, Words, run

FORMATS = SOURCE / "tests/system/formats"
DATABASES = {"store": "jobtop.db", "archive": "archive.db"}

# The configuration of daemon and client under which the output was recorded. No record is too old.
CONFIG = """[scheduler]
name = "none"
[store]
max_age = "100000d"
[archive]
max_age = "100000d"
checkpoint_interval = "500ms"
[advice]
min_wall_seconds = 1
"""


# These keys hold no records, but what jobtop says about them, which any release may improve.
OPINIONS = {"verdict", "grade_reason", "advice", "text"}


def config_with(database: str) -> str:
    """CONFIG, with that PostgreSQL database for the archive."""
    return CONFIG.replace("[archive]", f'[archive]\ndatabase = "{database}"')


def restore(name: str, folder: Path) -> Path:
    """Makes the database of "store_2", for example, in a state folder, and returns its path."""
    folder.mkdir(mode=0o700, exist_ok=True)
    path = folder / DATABASES[name.partition("_")[0]]
    path.touch(mode=0o600)
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript((FORMATS / f"{name}.sql").read_text())
    return path


def released(kind: str) -> list[str]:
    """The names of the pinned formats of a "store", an "archive" or "postgres", oldest first."""
    return sorted(path.stem for path in FORMATS.glob(f"{kind}_*.sql"))


def recorded_answers(name: str) -> Any:
    return json.loads((FORMATS / f"{name.replace('postgres', 'archive')}.json").read_text())


def answer(programs: Programs, socket: Path, config: Path, arguments: Words) -> Any:
    """Asks a daemon as the answers were asked for. Only root may see all their jobs."""
    command = [programs.jobtop, *arguments, "--format=json", "--socket", socket, "--config", config]
    return run(command, env=os.environ | {"TZ": "UTC"}).json()


def lost(recorded: Any, now: Any, path: str = "") -> list[str]:
    """Describes each recorded value that is missing or different now. New keys are no loss."""
    if isinstance(recorded, dict) and isinstance(now, dict):
        missing = [f"{path}.{key} is missing" for key in recorded if key not in now]
        shared = [key for key in recorded if key in now and key not in OPINIONS]
        return missing + [x for k in shared for x in lost(recorded[k], now[k], f"{path}.{k}")]
    if isinstance(recorded, list) and isinstance(now, list) and len(recorded) == len(now):
        return [x for i, old in enumerate(recorded) for x in lost(old, now[i], f"{path}[{i}]")]
    return [] if recorded == now else [f"{path} was {recorded!r}, and is {now!r}"]


def _literal(value: object) -> str:
    if isinstance(value, bytes):
        return f"X'{value.hex()}'"
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    # SQLite can read a decimal fraction wrongly in its last bit, but it divides exactly.
    if isinstance(value, float) and not value.is_integer():
        numerator, denominator = value.as_integer_ratio()
        if denominator < 2**63:
            return f"{numerator} / {denominator}.0"
    return "NULL" if value is None else repr(value)


def dump(database: sqlite3.Connection) -> Iterator[str]:
    """The statements that make the database again. They keep row ids, which bookmarks hold."""
    for pragma in ("page_size", "auto_vacuum", "application_id", "user_version", "journal_mode"):
        yield f"PRAGMA {pragma} = {database.execute(f'PRAGMA {pragma}').fetchone()[0]};"
    yield "BEGIN;"
    query = "SELECT type, name, sql FROM sqlite_master WHERE sql IS NOT NULL ORDER BY name = ?"
    for kind, name, sql in database.execute(query, ["sqlite_sequence"]).fetchall():
        yield f"DELETE FROM {name};" if name == "sqlite_sequence" else f"{sql};"
        if kind != "table":
            continue
        columns = [row[1] for row in database.execute(f"PRAGMA table_info({name})")]
        if "WITHOUT ROWID" not in sql and "INTEGER PRIMARY KEY" not in sql:
            columns.insert(0, "rowid")
        listed = ", ".join(columns)
        for row in database.execute(f"SELECT {listed} FROM {name}"):
            yield f"INSERT INTO {name} ({listed}) VALUES ({', '.join(map(_literal, row))});"
    yield "COMMIT;"
