"""Stand-ins for PBS, Torque and LSF: real processes under a launcher, and commands that replay."""

import json
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from lab.site import USERS, Site
from support.programs import wait_for

COMMAND = """#!/bin/sh
case $1 in --version) exec cat {root}/replies/version;; -Q) exit 1;; esac
exec sh {root}/replies/answer "$@"
"""


class Replayed(Site):
    """Its configuration is the name of its command."""

    def _start_controller(self, conf: str) -> None:
        self.write(f"commands/{conf}", COMMAND.format(root=self.root), 0o755)
        self.write("replies/version", "pbs_version = 23.06.06\n")
        self.reply("")
        self.path = f"{self.root}/commands:{self.path}"
        self.launchers = ["sbatchd", "res"] if conf == "bjobs" else ["pbs_mom"]
        for name in self.launchers:
            shutil.copy(Path(sys.executable).resolve(), self.root / name)

    def _start_node(self, name: str) -> None:
        (self.root / name / "jobs").mkdir(parents=True)
        for launcher in self.launchers:
            command = [self.root / launcher, self.programs.bin / "launcher"]
            self.services[f"{launcher}-{name}"] = self.hosts[name].start(
                ["env", "-i", "-C", self.root / name, f"PATH={self.path}", *command],
                stdin=subprocess.PIPE,
            )

    def reply(self, text: str) -> None:
        self.write("replies/answer", f"cat {self.write('replies/text', text)}\n")

    def launch(
        self,
        launcher: str,
        name: str,
        script: str,
        variables: Mapping[str, object],
        *,
        user: str = "user1",
        hook: str = "",
        cgroups: Sequence[str] = (),
    ) -> None:
        """`launcher` is such as "pbs_mom-n1". The output goes to the file `name`."""
        job = variables.get("PBS_JOBID")
        task = {
            "uid": USERS[user],
            "script": script,
            "variables": {"PATH": self.path}
            | {key: str(value) for key, value in variables.items()},
            "folder": str(self.root / "work"),
            "output": str(self.root / "work" / name),
            "markers": [f"jobs/{job}.JB"] if job and variables["PBS_TASKNUM"] == 1 else [],
            "cgroups": [f"/sys/fs/cgroup/{path}" for path in cgroups],
            "hook": hook,
        }
        pipe = self.services[launcher].stdin
        assert pipe is not None
        print(json.dumps(task), file=pipe, flush=True)

    def finish(self, name: str) -> str:
        """Lets the task go on, and returns its output once its hook has exited with 0."""
        (self.root / "work" / f"{name}.go").touch()
        done = self.root / "work" / f"{name}.done"
        assert wait_for(lambda: done.exists() and done.read_text(), f"{name} to end") == "0"
        return (self.root / "work" / name).read_text()
