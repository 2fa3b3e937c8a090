"""A PostgreSQL server of the tests' own, which listens only on a Unix socket.

As a program, this keeps one in the folder that it is given, until standard input ends."""

import contextlib
import itertools
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from support.programs import Words, as_ordinary_user, run, start, wait_for


def _program(name: str) -> Path:
    """Debian keeps the server's programs off the PATH."""
    found = Path("/usr/lib/postgresql").glob(f"*/bin/{name}")
    return max(found, key=lambda path: int(path.parts[-3]), default=Path(name))


class Postgres:
    def __init__(self, folder: Path, settings: Words = ()) -> None:
        self.folder = folder
        self.data = folder / "data"
        self._settings = [f"--{setting}" for setting in settings]
        self._numbers = itertools.count(1)
        folder.chmod(0o1777)
        options = [
            "--auth=trust",
            "--username=jobtop",
            "--encoding=UTF8",
            "--no-locale",
            "--no-sync",
        ]
        made = run([*as_ordinary_user(), _program("initdb"), *options, self.data], cwd="/")
        assert made.status == 0, made
        self.start()

    def start(self) -> None:
        def is_up() -> bool:
            # A new server refuses to start while a killed one's last processes are still leaving.
            if self._server.poll() is not None:
                self._launch()
            return run([_program("pg_isready"), "-d", self.connection("postgres")]).status == 0

        self._launch()
        wait_for(is_up, "PostgreSQL")

    def _launch(self) -> None:
        options = ["-D", self.data, "-k", self.folder, "--listen_addresses=", *self._settings]
        with (self.folder / "log").open("a") as log:
            self._server = start(
                [*as_ordinary_user(), _program("postgres"), *options],
                stdout=log,
                stderr=log,
                cwd="/",
            )

    def stop(self) -> None:
        self._server.send_signal(signal.SIGINT)
        self._server.wait()

    def _signal_all(self, number: int) -> None:
        # The server cannot start further processes while it is stopped.
        self._server.send_signal(signal.SIGSTOP)
        for child in run(["ps", "-o", "pid=", "--ppid", self._server.pid]).out.split():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(child), number)
        self._server.send_signal(number)

    def kill(self) -> None:
        """Kills all the server's processes at once, so that it must recover from its log."""
        self._signal_all(signal.SIGKILL)
        self._server.wait()

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        self._signal_all(signal.SIGSTOP)
        try:
            yield
        finally:
            self._signal_all(signal.SIGCONT)

    def connection(self, database: str) -> str:
        return f"host={self.folder} user=jobtop dbname={database}"

    def new_database(self) -> str:
        """Returns its connection string."""
        name = f"archive{next(self._numbers)}"
        query(self.connection("postgres"), f"CREATE DATABASE {name}")
        return self.connection(name)


def query(connection: str, sql: str) -> list[list[str]]:
    command = ["psql", "--no-psqlrc", "-qAt", "-v", "ON_ERROR_STOP=1", "-d", connection]
    output = subprocess.check_output(command, input=sql, encoding="utf-8")
    return [line.split("|") for line in output.splitlines()]


@contextlib.contextmanager
def running_postgres(settings: Words = ()) -> Iterator[Postgres]:
    with tempfile.TemporaryDirectory(prefix="jobtop-test-") as folder:
        server = Postgres(Path(folder), settings)
        try:
            yield server
        finally:
            server.stop()


if __name__ == "__main__":
    kept = Postgres(Path(sys.argv[1]), ["fsync=off"])
    (kept.folder / "ready").touch()
    sys.stdin.read()
    kept.stop()
