"""Pushes a year of runs into an archive on each engine, and times what a site then does with it.

The arguments are the number of runs, a million by default, and the engines. It needs 15 GB of disk
for each million runs, in $TMPDIR.
"""

import contextlib
import random
import signal
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import grpc  # type: ignore[import]

from support.archive import ArchiveDaemon, push_runs
from support.postgres import query, running_postgres
from support.programs import Programs, built_programs

DAYS = 365
# The settings that docs/archive.md recommends. All others are Debian's.
POSTGRES_SETTINGS = ["shared_buffers=2GB", "max_wal_size=8GB"]


def timed(work: Callable[[], object], times: int = 1) -> float:
    """The median seconds."""
    seconds = []
    for _ in range(times):
        began = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds)


def say(what: str, result: str) -> None:
    print(f"| {what} | {result} |", flush=True)


class Measurement:
    def __init__(self, archive: ArchiveDaemon, database: str, runs: int) -> None:
        self.archive = archive
        self.database = database
        self.runs = runs
        self.parts = 0

    def sql(self, statement: str) -> Any:
        if self.database:
            return query(self.database, "SET search_path = jobtop_tables;" + statement)
        with contextlib.closing(sqlite3.connect(self.archive.state / "archive.db")) as connection:
            return connection.execute(statement).fetchall()

    def push(self, what: str, *options: object) -> Any:
        """The time runs until every run has been indexed too."""
        began = time.perf_counter()
        pushed = push_runs(self.archive, *options)
        while self.sql("SELECT 1 FROM changed LIMIT 1"):
            time.sleep(0.2)
        seconds = time.perf_counter() - began
        assert pushed["repeats"] == 0, self.archive.log()
        self.parts += pushed["parts"]
        rate = pushed["parts"] / seconds
        say(what, f"{rate:.0f} parts a second: {pushed['parts']} parts in {seconds:.0f} s")
        return pushed

    def fill(self) -> None:
        pushed = self.push(
            "Pushes of 16 parts", f"--runs={self.runs}", f"--days={DAYS}", "--threads=32"
        )
        total = self.archive.total()
        assert total["jobs"] == self.runs, total
        assert abs(total["cpu_seconds"] / pushed["cpu_seconds"] - 1) < 1e-6, (total, pushed)

    def push_singly(self) -> None:
        options = [f"--first-job={self.runs + 100}", f"--runs={self.runs // 50}", "--days=0.02"]
        self.push(
            "Pushes of one part", *options, "--parts-of-push=1", "--nodes=2000", "--threads=64"
        )

    def size(self) -> None:
        pages = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        whole = "SELECT pg_database_size(current_database())"
        size = int(self.sql(whole if self.database else pages)[0][0])
        record = float(self.sql("SELECT avg(length(record)) FROM parts")[0][0])
        say(
            "Size",
            f"{size / 1e9:.2f} GB: {size / self.parts:.0f} B a part, its record {record:.0f} B",
        )

    def look_up(self) -> None:
        seconds = []
        chance = random.Random(1)
        with grpc.insecure_channel(f"unix:{self.archive.socket}") as channel:
            call = channel.unary_unary("/jobtop.v1.ArchiveService/ListRuns")
            call(b"")
            for _ in range(1000):
                # An id that ends in 0 can be a whole array's.
                job = str(chance.randrange(self.runs // 10) * 10 + 1).encode()
                began = time.perf_counter()
                answer = call(bytes([0x0A, len(job)]) + job)
                seconds.append(time.perf_counter() - began)
                assert job in answer and len(answer) > 5000
        seconds.sort()
        summary = timed(lambda: self.archive.jobtop("summary", 11, "--format=json").json(), 21)
        figures = (
            f"median {1000 * seconds[500]:.1f} ms, 99th percentile {1000 * seconds[990]:.1f} ms"
        )
        say("One job", f"{figures}; all of `jobtop summary` {1000 * summary:.0f} ms")

    def report(self, what: str, days: int) -> None:
        ours = timed(lambda: self.archive.total(f"--since={days}d"), 5)
        sums = (
            "SELECT user_name, count(*), sum(cpu_seconds), sum(wall_seconds * cpus) FROM runs"
            f" WHERE end_time >= {time.time() - days * 86400} GROUP BY 1"
        )
        peer = timed(lambda: self.sql(sums), 5)
        jobs = self.archive.total(f"--since={days}d")["jobs"]
        say(
            what, f"{ours:.2f} s for {jobs} runs: {ours / peer:.1f} times the engine's own GROUP BY"
        )

    def back_up(self, folder: Path) -> None:
        copy = folder / "backup"
        if self.database:
            command = [
                "pg_dump",
                "--format=custom",
                "--compress=0",
                f"--file={copy}",
                self.database,
            ]
            seconds = timed(lambda: subprocess.check_call(command))
        else:
            seconds = timed(lambda: self.sql(f"VACUUM INTO '{copy}'"))
        say("Backup", f"{seconds:.0f} s, {copy.stat().st_size / 1e9:.2f} GB")
        copy.unlink()

    def expire(self) -> None:
        assert self.archive.process is not None
        self.archive.configure(self.database, f'max_age = "{DAYS - 31}d"')
        began = time.perf_counter()
        self.archive.process.send_signal(signal.SIGHUP)
        while "deleted" not in self.archive.log():
            time.sleep(0.1)
        outcome = self.archive.log().split("deleted ")[1].split(" from ")[0]
        say("Expiry of a month", f"{time.perf_counter() - began:.1f} s for {outcome}")

    def memory(self) -> None:
        assert self.archive.process is not None
        status = Path(f"/proc/{self.archive.process.pid}/status").read_text()
        say(
            "The daemon's peak memory", f"{int(status.split('VmHWM:')[1].split()[0]) / 1000:.0f} MB"
        )


def measure(programs: Programs, engine: str, runs: int) -> None:
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        database = ""
        if engine == "postgres":
            database = stack.enter_context(running_postgres(POSTGRES_SETTINGS)).new_database()
        archive = ArchiveDaemon(programs, folder, database)
        archive.start()
        stack.callback(archive.stop)
        print(f"\n| Work | {engine}, {runs} runs |\n|---|---|")
        measurement = Measurement(archive, database, runs)
        measurement.fill()
        measurement.size()
        measurement.look_up()
        measurement.report("A month's report", 30)
        measurement.report("A year's report", DAYS + 1)
        measurement.push_singly()
        measurement.back_up(folder)
        measurement.expire()
        measurement.memory()


if __name__ == "__main__":
    with built_programs() as built:
        for name in sys.argv[2:] or ["sqlite", "postgres"]:
            measure(built, name, int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
