"""Running the programs under test, and waiting for what they do."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("JOBTOP_BUILD", SOURCE / "build"))
MIB = 1 << 20
GIB = 1 << 30
PATIENCE_SECONDS = int(os.environ.get("JOBTOP_TEST_PATIENCE", 60))
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"

IS_SANITIZED = os.environ.get("JOBTOP_BUILD", "").endswith("san")

T = TypeVar("T")
Words = Sequence[object]


@dataclass(frozen=True)
class Programs:
    bin: Path

    @property
    def jobtop(self) -> Path:
        return self.bin / "jobtop"

    @property
    def jobtopd(self) -> Path:
        return self.bin / "jobtopd"

    @property
    def hooks(self) -> Path:
        return self.bin.parent / "libexec/jobtop"


@contextlib.contextmanager
def built_programs() -> Iterator[Programs]:
    """The built programs and the tests' helpers, copied to where every user can run them."""
    with tempfile.TemporaryDirectory(prefix="jobtop-test-") as directory:
        os.chmod(directory, 0o755)
        programs = Programs(Path(directory, "bin"))
        for folder in ("bin", "tests/bin"):
            shutil.copytree(BUILD / folder, programs.bin, dirs_exist_ok=True)
        shutil.copytree(BUILD / "libexec/jobtop", programs.hooks)
        if (BUILD / "lib/jobtop").exists():
            shutil.copytree(BUILD / "lib/jobtop", Path(directory, "lib/jobtop"), symlinks=True)
        for helper in (SOURCE / "tests/support/helpers").glob("*.py"):
            Path(shutil.copy(helper, programs.bin / helper.stem)).chmod(0o755)
        yield programs


@dataclass(frozen=True)
class Result:
    status: int
    out: str
    err: str

    def json(self) -> Any:
        assert self.status == 0, self
        return json.loads(self.out)

    def assert_refused(self, status: int, *words: str) -> None:
        """Checks for one line of error with these words, and no output."""
        assert self.status == status, self
        assert self.out == "" and self.err.count("\n") == 1, self
        for word in words:
            assert word in self.err, self


def run(command: Words, **options: Any) -> Result:
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        encoding="utf-8",
        timeout=PATIENCE_SECONDS,
        check=False,
        **options,
    )
    return Result(done.returncode, done.stdout, done.stderr)


def start(command: Words, **options: Any) -> subprocess.Popen[str]:
    options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.Popen([str(word) for word in command], encoding="utf-8", **options)


@contextlib.contextmanager
def running(command: Words, stdout: int = subprocess.DEVNULL) -> Iterator[subprocess.Popen[str]]:
    """Keeps a program running for the block, and fails if it ends by itself."""
    with start(command, stdout=stdout, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
            assert process.poll() is None, command
        finally:
            process.kill()


def as_user(uid: int) -> list[str]:
    """A prefix that runs a command as that user. Only root can use it."""
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]


def as_ordinary_user() -> list[str]:
    return as_user(65534) if os.getuid() == 0 else []


def with_fake_clock(*settings: str) -> list[str]:
    """Words that put libfaketime, with these variables, before a command.

    The program `faketime` would fail wherever a killed process with its pid left a semaphore.
    """
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    return ["env", f"LD_PRELOAD={library}", "FAKETIME_DONT_FAKE_MONOTONIC=1", *settings]


def wait_for(probe: Callable[[], T | None], what: str) -> T:
    """Returns the first true value that the probe gives."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    pause = 0.01
    while not (value := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return value
