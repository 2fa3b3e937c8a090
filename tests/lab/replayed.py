"""Stand-ins for PBS, Torque and LSF: real processes under a launcher, and scripted commands."""

import contextlib
import json
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import pytest

from lab.cgroups import IS_V2
from lab.hosts import why_no_hosts
from lab.site import USERS, Site, running
from lab.summaries import ALWAYS_GRADED
from support.programs import Programs, wait_for

JOBTOP_CONF = (
    '[scheduler]\nquery_interval = "500ms"\n[advice]\nmin_wall_seconds = 1\n' + ALWAYS_GRADED
)


def work_until_finished(name: str) -> str:
    """A script that uses 1.2 s of CPU time and 50 MiB, and then waits for `finish(name)`."""
    return f"burn 1.2 50; sleep 600 & until [ -e {name}.go ]; do sleep 0.1; done; kill $!"


class Replayed(Site):
    """A site whose scheduler's commands are in the folder `commands`."""

    launchers: tuple[str, ...] = ()

    def _start_controller(self, conf: str) -> None:
        self.path = f"{self.root}/commands:{self.path}"
        for name in self.launchers:
            shutil.copy(Path(sys.executable).resolve(), self.root / name)

    def launcher_folder(self, node: str) -> Path:
        return self.root / node

    def _start_node(self, name: str) -> None:
        folder = self.launcher_folder(name)
        (folder / "jobs").mkdir(parents=True)
        for launcher in self.launchers:
            command = [self.root / launcher, self.programs.bin / "launcher"]
            self.services[f"{launcher}-{name}"] = self.hosts[name].start(
                ["env", "-i", "-C", folder, f"PATH={self.path}", *command], stdin=subprocess.PIPE
            )

    def script(self, command: str, text: str) -> None:
        """Makes that command of the scheduler run this shell script."""
        self.write(f"commands/{command}", f"#!/bin/sh\n{text}\n", 0o755)

    def reply(self, command: str, text: str) -> None:
        """Makes the command print this, whatever it is asked."""
        self.script(command, f"cat {self.write(f'replies/{command}', text)}")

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
        if cgroups and IS_V2:
            pytest.skip("the stand-ins make only the cgroups of v1, as OpenPBS does")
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


class Lsf(Replayed):
    launchers = ("sbatchd", "res")

    def _start_controller(self, conf: str) -> None:
        super()._start_controller(conf)
        self.script("bjobs", "echo 'No unfinished job found' >&2; exit 255")
        self.script("bacct", "echo 'Accounting information about jobs that are:'")
        self.reply("bparams", "RESOURCE_RESERVE_PER_TASK = N\n")
        self.reply("bqueues", "QUEUE: short\n RUNLIMIT\n 720.0 min\n")
        hosts = "".join(f"{node} ok - 4 0 0 0 0 0\n" for node in self.compute_nodes)
        listing = self.write("replies/hosts", f"HOST_NAME STATUS JL/U MAX NJOBS RUN\n{hosts}")
        refusal = 'echo "$1: Bad host name, host group name or cluster name" >&2; exit 255'
        self.script("bhosts", f"case $1 in -w|n1|n2) cat {listing};; *) {refusal};; esac")


R = TypeVar("R", bound=Replayed)


def replayed_site(kind: type[R], programs: Programs) -> contextlib.AbstractContextManager[R]:
    """Skips the test where the lab cannot run."""
    if reason := why_no_hosts():
        pytest.skip(f"the lab cannot run here: {reason}")
    return running(kind, programs, jobtop_conf=JOBTOP_CONF)
