"""PBS's execjob_epilogue hook: appends the summary to the job's output, and always accepts.

While any such hook is enabled, PBS does not run mom_priv/epilogue, so this one can run it instead.
"""

import contextlib
import json
import os
import pwd
import stat
import subprocess
from typing import Any

import pbs  # type: ignore[import]

PLACES = ("/usr/local/libexec/jobtop/pbs-epilogue", "/usr/libexec/jobtop/pbs-epilogue")


def settings() -> Any:
    if not pbs.hook_config_filename:
        return {}
    with open(pbs.hook_config_filename, encoding="utf-8-sig") as file:
        return json.load(file)


def open_as(user: str, path: str) -> int:
    """The path can be one that the user chose, so it is opened with the user's rights alone."""
    account = pwd.getpwnam(user)
    groups, group = os.getgroups(), os.getegid()
    try:
        os.initgroups(user, account.pw_gid)
        os.setegid(account.pw_gid)
        os.seteuid(account.pw_uid)
        output = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_NOFOLLOW | os.O_NONBLOCK)
    finally:
        os.seteuid(0)
        os.setegid(group)
        os.setgroups(groups)
    if not stat.S_ISREG(os.fstat(output).st_mode):
        os.close(output)
        raise OSError(f"{path} is not a file")
    return output


def output_path(job: Any) -> str:
    """A job that was submitted with `-j eo` has only an error file."""
    return str(job.stderr_file() if str(job.Join_Path) == "eo" else job.stdout_file())


def epilogue_arguments(job: Any) -> "list[str]":
    values = [job.id, job.euser, job.egroup, job.Job_Name, job.session_id, job.Resource_List]
    values += [job.resources_used, job.queue, job.Account_Name, job.Exit_status]
    return ["null" if value is None else str(value) for value in values]


def run_epilogues(job: Any) -> None:
    config: Any = {}
    with contextlib.suppress(OSError, ValueError):
        config = settings()
    ours = [config["program"]] if "program" in config else [p for p in PLACES if os.path.exists(p)]
    # A site's script may call jobtop's program too, which would write a second summary.
    quiet = dict(os.environ, JOBTOP_SUMMARY="off")
    programs = [(config["site_epilogue"], 20, quiet)] if config.get("site_epilogue") else []
    try:
        output = open_as(str(job.euser), output_path(job))
        programs += [(program, 4, dict(os.environ)) for program in ours[:1]]
    except (OSError, KeyError):
        output = os.open(os.devnull, os.O_WRONLY)
    for program, seconds, variables in programs:
        try:
            subprocess.call(
                [program, *epilogue_arguments(job)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=variables,
                timeout=seconds,
            )
        except (OSError, subprocess.SubprocessError) as error:
            pbs.logmsg(pbs.LOG_WARNING, f"jobtop: {error}")
    os.close(output)


event = pbs.event()
try:
    if event.job.in_ms_mom():
        run_epilogues(event.job)
except Exception as error:
    # An exception would stop the hooks after this one, the cgroup hook among them.
    pbs.logmsg(pbs.LOG_WARNING, f"jobtop: {error}")
event.accept()
