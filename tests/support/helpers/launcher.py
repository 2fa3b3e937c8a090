#!/usr/bin/python3
"""Stands in for pbs_mom, sbatchd or res, when a copy of Python with that name runs it as root.

Each line of input describes a task: its user, variables, script and output, the files and cgroups
that exist while it runs, and a hook to run afterwards.
"""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any


def run(task: Any) -> None:
    markers = [Path(path) for path in task["markers"]]
    for marker in markers:
        marker.touch()
    cgroups = [Path(path) for path in task["cgroups"]]
    for cgroup in cgroups:
        cgroup.mkdir(parents=True)

    def become_the_job() -> None:
        for cgroup in cgroups:
            (cgroup / "cgroup.procs").write_text("0")
        os.setgroups([])
        os.setgid(task["uid"])
        os.setuid(task["uid"])

    with open(task["output"], "a") as output:
        os.fchown(output.fileno(), task["uid"], task["uid"])
        streams: Any = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        status = subprocess.call(
            ["sh", "-c", task["script"]],
            env=task["variables"],
            cwd=task["folder"],
            start_new_session=True,
            preexec_fn=become_the_job,
            **streams,
        )
        if task["hook"]:
            status = subprocess.call(["sh", "-c", task["hook"], "hook", str(status)], **streams)
    for marker in markers:
        marker.unlink()
    Path(task["output"] + ".done").write_text(str(status))


for line in sys.stdin:
    threading.Thread(target=run, args=[json.loads(line)]).start()
