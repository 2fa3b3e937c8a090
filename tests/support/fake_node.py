"""A real jobtopd that reads hand-made trees, for layouts that the test machine does not have."""

import json
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from support.programs import (
    PATIENCE_SECONDS,
    Programs,
    Result,
    Words,
    run,
    start,
    wait_for,
    with_fake_clock,
)


class FakeNode:
    def __init__(self, programs: Programs, root: Path) -> None:
        self.programs = programs
        self.root = root
        self.proc = root / "proc"
        self.cgroups = root / "cgroup"
        self.socket = root / "jobtopd.sock"
        self.state = root / "state"
        self.log = root / "jobtopd.log"
        self.listen = "none"
        self.prefix: Words = []  # For the daemon.
        self.daemon: subprocess.Popen[str] | None = None
        for directory in (self.proc, self.cgroups):
            directory.mkdir(mode=0o755)

    def cgroup(self, path: str, files: Mapping[str, object]) -> None:
        """Makes a cgroup, which appears with all its files at once."""
        target = self.cgroups / path
        staging = self.root / "staging"
        for name, text in files.items():
            (staging / name).parent.mkdir(mode=0o755, parents=True, exist_ok=True)
            (staging / name).write_text(f"{text}\n")
        mask = os.umask(0o022)
        target.parent.mkdir(parents=True, exist_ok=True)
        os.umask(mask)
        staging.rename(target)

    def remove_cgroup(self, path: str) -> None:
        shutil.rmtree((self.cgroups / path).rename(self.root / "removed"))

    def process(self, pid: int, uid: int, name: str = "work", **files: str) -> None:
        """Makes a sleeping process with 1 s of CPU time and 4 MiB. Keywords replace its files."""
        directory = self.proc / str(pid)
        directory.mkdir()
        fields = "S 1 1 1 0 -1 0 0 0 0 0 100 0 0 0 20 0 1 0 100 0 1024" + " 0" * 28
        defaults = {
            "stat": f"{pid} ({name}) {fields}\n",
            "statm": "2048 1024 0 0 0 0 0\n",
            "status": f"PPid:\t1\nUid:\t{uid}\t{uid}\t{uid}\t{uid}\n"
            "VmRSS:\t4096 kB\nRssAnon:\t4096 kB\nRssFile:\t0 kB\nRssShmem:\t0 kB\n",
            "cmdline": f"{name}\0",
        }
        for file, text in (defaults | files).items():
            (directory / file).write_text(text)

    def command(self, *options: object) -> list[object]:
        command = [self.programs.jobtopd, "--socket", self.socket, "--listen", self.listen]
        command += ["--proc-root", self.proc, "--cgroup-root", self.cgroups, "--node-name", "n1"]
        return [*command, "--state-dir", self.state, *options]

    def start(self, *options: object) -> None:
        with self.log.open("w") as log:
            self.daemon = daemon = start([*self.prefix, *self.command(*options)], stderr=log)
        wait_for(lambda: "listens" in self.log.read_text() or daemon.poll(), "jobtopd to start")
        assert daemon.poll() is None, self.log.read_text()

    def stop(self) -> None:
        if self.daemon is not None:
            self.daemon.terminate()
            assert self.daemon.wait(PATIENCE_SECONDS) == 0, self.log.read_text()
            self.daemon = None

    def configure(self, text: str) -> list[object]:
        """Writes a configuration, and returns the options that name it."""
        (self.root / "jobtop.toml").write_text(text)
        return ["--config", self.root / "jobtop.toml"]

    def reload(self, text: str) -> str:
        """Returns what the daemon logged of it."""
        assert self.daemon is not None
        self.configure(text)
        before = len(self.log.read_text())
        self.daemon.send_signal(signal.SIGHUP)
        pattern = r"(the old configuration|the configuration was).*\n"
        return wait_for(lambda: re.search(pattern, self.log.read_text()[before:]), "a reload")[0]

    def job(self, number: int, uid: int, **files: object) -> str:
        """Makes a Slurm job with one process and 9 s of CPU time, and returns its cgroup."""
        self.process(number, uid, cmdline="work\0--secret\0")
        path = f"system.slice/slurmstepd.scope/job_{number}"
        named = {name.replace("_", "."): text for name, text in files.items()}
        self.cgroup(
            path, {"cpu.stat": "usage_usec 9000000", "step_0/user/cgroup.procs": number} | named
        )
        return path

    def kill(self) -> None:
        assert self.daemon is not None
        self.daemon.kill()
        self.daemon.wait(PATIENCE_SECONDS)
        self.daemon = None

    def jobtop(self, *arguments: object, prefix: Words = ()) -> Result:
        return run([*prefix, self.programs.jobtop, *arguments, "--socket", self.socket])

    def json(self, *arguments: object, prefix: Words = ()) -> Any:
        return self.jobtop(*arguments, "--format", "json", prefix=prefix).json()

    def findings(self, check: str) -> list[tuple[str, str]]:
        """The severity and the text of each thing that the doctor finds in one check."""
        listed = json.loads(self.jobtop("doctor", "--format=json").out)["findings"]
        return [(each["severity"], each["found"]) for each in listed if each["check"] == check]

    def fake_the_clock(self, start: str) -> Path:
        """Shifts the daemon's wall clock. Returns the file that holds the offset."""
        offset = self.root / "offset"
        offset.write_text(start)
        self.prefix = with_fake_clock(f"FAKETIME_TIMESTAMP_FILE={offset}", "FAKETIME_NO_CACHE=1")
        return offset

    def threads_stuck_on_fifos(self) -> int:
        assert self.daemon is not None
        waits = run(["sh", "-c", f"cat /proc/{self.daemon.pid}/task/*/wchan"]).out
        return waits.count("wait_for_partner")
