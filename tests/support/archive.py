"""A real archive daemon on a Unix socket, and made-up runs to push into it."""

import json
import subprocess
from pathlib import Path
from typing import Any

import grpc  # type: ignore[import]

from support.programs import SOURCE, Programs, Result, Words, run, start, wait_for

LAB_RECORDS = SOURCE / "tests/benchmarks/lab_records.binpb"


class ArchiveDaemon:
    """`database` is a PostgreSQL connection string, or empty for SQLite in `folder`/state."""

    def __init__(self, programs: Programs, folder: Path, database: str = "") -> None:
        folder.mkdir(exist_ok=True)
        self.programs = programs
        self.state = folder / "state"
        self.socket = folder / "socket"
        self.config = folder / "jobtop.toml"
        self._log = folder / "log"
        self.process: subprocess.Popen[str] | None = None
        self.configure(database)

    def configure(self, database: str, more: str = "") -> None:
        """`more` has further lines of the section [archive]."""
        line = f'database = "{database}"' if database else ""
        self.config.write_text(f'[scheduler]\nname = "none"\n[archive]\n{line}\n{more}\n')

    def command(self, *options: object) -> Words:
        files = ["--config", self.config, "--state-dir", self.state, "--socket", self.socket]
        return [self.programs.jobtopd, "--archive", "--listen=none", *files, *options]

    def launch(self, prefix: Words = ()) -> subprocess.Popen[str]:
        with self._log.open("w") as log:
            self.process = start([*prefix, *self.command()], stderr=log)
        return self.process

    def start(self, prefix: Words = ()) -> subprocess.Popen[str]:
        process = self.launch(prefix)
        wait_for(lambda: "listens" in self.log() or process.poll() is not None, "the archive")
        assert process.poll() is None, self.log()
        return process

    def stop(self) -> None:
        if self.process is not None:
            self.process.terminate()
            self.process.wait()

    def kill(self) -> None:
        assert self.process is not None
        self.process.kill()
        self.process.wait()

    def log(self) -> str:
        return self._log.read_text()

    def jobtop(self, *arguments: object) -> Result:
        files = ["--socket", self.socket, "--config", self.config]
        return run([self.programs.jobtop, *arguments, *files])

    def total(self, *options: object) -> Any:
        """The sums of `jobtop acct`."""
        return self.jobtop("acct", "--format=json", *options).json()["total"]

    def call(self, method: str, request: bytes = b"") -> bytes:
        with grpc.insecure_channel(
            f"unix:{self.socket}", [("grpc.use_local_subchannel_pool", 1)]
        ) as channel:
            return bytes(channel.unary_unary(method)(request))

    def is_healthy(self) -> bool:
        serving = b"\x08\x01"
        return self.call("/grpc.health.v1.Health/Check") == serving

    def findings(self) -> str:
        """The texts that the archive has for `jobtop doctor`, among other bytes."""
        return self.call("/jobtop.v1.AdminService/GetStatus").decode(errors="replace")


def start_load(programs: Programs, sockets: Words, *options: object) -> subprocess.Popen[str]:
    """Starts tests/benchmarks/push_load.cc, which has the options."""
    command = [programs.bin / "push_load", LAB_RECORDS, *sockets, *options]
    return start(command, stdout=subprocess.PIPE)


def push_runs(archive: ArchiveDaemon, *options: object) -> Any:
    """Returns the counts and the CPU time of what it has pushed."""
    with start_load(archive.programs, [archive.socket], *options) as load:
        return json.loads(load.communicate()[0])
