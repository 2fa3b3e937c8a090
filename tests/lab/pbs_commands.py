#!/usr/bin/python3 -IS
"""Stands in for OpenPBS's qstat, qselect, qmgr and pbsnodes, under whichever name it is run.

The server's state is server.json, in the folder above this program's. Each call is added to the
file `calls` there, with the jobs that the server sent. Messages, exit statuses and quirks are those
of OpenPBS as of April 2026. If the state says "torque", qstat prints Torque's XML instead.
"""

import errno
import getopt
import json
import os
import pwd
import socket
import sys
from pathlib import Path
from typing import Any, NoReturn

ROOT = Path(sys.argv[0]).parents[1]
STATE = json.loads((ROOT / "server.json").read_text())
SERVER_HOST = "login"
HOST = socket.gethostname()
USER = pwd.getpwuid(os.getuid()).pw_name
IS_MANAGER = USER == "root" and HOST == SERVER_HOST

UNKNOWN_JOB, FINISHED_JOB, UNKNOWN_QUEUE, NO_CONNECTION = 153, 35, 170, 255

jobs_sent: list[str] = []


def fail(status: int, message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(status)


def has_reserved_port() -> bool:
    for port in range(1023, 511, -1):
        try:
            with socket.socket() as connection:
                connection.bind(("127.0.0.1", port))
            return True
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                break
    return False


def connect(command: str) -> None:
    """pbs_iff is set-uid, which serves users. Root has only the capabilities that it was left."""
    refusal = f"{command}: cannot connect to server head (errno=-1)"
    if STATE["is_down"]:
        fail(NO_CONNECTION, f"Connection refused\n{refusal}")
    if USER == "root" and not STATE["torque"] and not has_reserved_port():
        fail(NO_CONNECTION, f"pbs_iff: cannot connect to host\nauth: error returned: -1\n{refusal}")


def is_visible(job: Any) -> bool:
    is_staff = IS_MANAGER or f"{USER}@{HOST}" in STATE["operators"]
    return bool(STATE["query_other_jobs"] or is_staff or job["Job_Owner"].startswith(f"{USER}@"))


def held_jobs() -> dict[str, Any]:
    """Without job history, the server forgets a job as soon as it has finished."""
    jobs = STATE["jobs"].items()
    return {name: job for name, job in jobs if STATE["history"] or job["job_state"] != "F"}


def jobs_named(name: str) -> dict[str, Any]:
    is_array = "[]" in name
    return {
        other: job
        for other, job in held_jobs().items()
        if other == name or (is_array and other.startswith(name.partition("]")[0]))
    }


def look_up(name: str, with_history: bool) -> tuple[dict[str, Any], int, str]:
    """The jobs of one id, and qstat's exit status and complaint. A hidden job gets no complaint."""
    name = name if "." in name else f"{name}.head"
    jobs = jobs_named(name)
    if with_history and not STATE["history"]:
        return {}, 0, f"qstat: PBS is not configured to maintain job history {name}"
    if not jobs:
        return {}, UNKNOWN_JOB, f"qstat: Unknown Job Id {name}"
    if not with_history and all(job["job_state"] == "F" for job in jobs.values()):
        advice = "use -x or -H to obtain historical job information"
        return {}, FINISHED_JOB, f"qstat: {name} Job has finished, {advice}"
    return {other: job for other, job in jobs.items() if is_visible(job)}, 0, ""


def flattened(attributes: Any) -> list[tuple[str, Any]]:
    pairs = []
    for name, value in attributes.items():
        if isinstance(value, dict):
            pairs += [(f"{name}.{resource}", amount) for resource, amount in value.items()]
        else:
            pairs.append((name, value))
    return pairs


def print_text(heading: str, attributes: Any) -> None:
    print(heading)
    for name, value in flattened(attributes):
        line = f"    {name} = {value}"
        print("\n\t".join(line[start : start + 78] for start in range(0, len(line), 78)))
    print()


def as_xml(attributes: Any) -> str:
    return "".join(
        f"<{name}>{as_xml(value) if isinstance(value, dict) else value}</{name}>"
        for name, value in attributes.items()
    )


def print_jobs(answers: list[dict[str, Any]], form: str) -> None:
    """There is one answer for each request to the server."""
    answers = [jobs for jobs in answers if jobs]
    jobs_sent.extend(name for jobs in answers for name in jobs)
    if form == "json":
        # Only the first answer gets into the JSON.
        first = {"Jobs": answers[0]} if answers else {}
        print(json.dumps({"pbs_version": "23.06.06", "pbs_server": "head"} | first, indent="\t"))
        return
    for name, job in (pair for jobs in answers for pair in jobs.items()):
        if form == "xml":
            print(f"<Data><Job><Job_Id>{name}</Job_Id>{as_xml(job)}</Job></Data>")
        else:
            print_text(f"Job Id: {name}", job)


def qstat_jobs(options: dict[str, str], names: list[str]) -> int:
    form = "xml" if STATE["torque"] and "-x" in options else options.get("-F", "text")
    with_history = "-x" in options and not STATE["torque"]
    if not names:
        current = {name: job for name, job in held_jobs().items() if job["job_state"] != "F"}
        print_jobs([{name: job for name, job in current.items() if is_visible(job)}], form)
        return 0
    replies = [look_up(name, with_history) for name in names]
    if "-E" in options:
        # All ids go into one request, which succeeds if any of them does.
        found = {name: job for jobs, _, _ in replies for name, job in jobs.items()}
        replies = [(found, 0, "")] if any(not said for _, _, said in replies) else replies[-1:]
    print_jobs([jobs for jobs, _, _ in replies], form)
    sys.stderr.writelines(f"{said}\n" for _, _, said in replies if said)
    return next((status for _, status, _ in reversed(replies) if status), 0)


def qstat(arguments: list[str]) -> int:
    if arguments == ["--version"]:
        print("Version: 6.1.2" if STATE["torque"] else "pbs_version = 23.06.06")
        return 0
    pairs, names = getopt.getopt(arguments, "BQftx" if STATE["torque"] else "BEF:Qftx")
    options = dict(pairs)
    connect("qstat")
    if "-B" in options:
        server = {"server_host": SERVER_HOST, "query_other_jobs": STATE["query_other_jobs"]}
        operators = {"operators": ",".join(STATE["operators"])} if STATE["operators"] else {}
        print_text("Server: head", server | operators)
    elif "-Q" in options:
        if names[0] not in STATE["queues"]:
            fail(UNKNOWN_QUEUE, f"qstat: Unknown queue {names[0]}")
        print_text(f"Queue: {names[0]}", {"queue_type": "Execution"} | STATE["queues"][names[0]])
    else:
        return qstat_jobs(options, names)
    return 0


def qselect(arguments: list[str]) -> int:
    options = dict(getopt.getopt(arguments, "s:u:" if STATE["torque"] else "s:Tu:")[0])
    connect("qselect")
    names = []
    for name, job in held_jobs().items():
        state = job["job_state"]
        # Without -T the server looks only at an array as a whole, whose state is B once it runs.
        if "[" in name and "-T" not in options and not STATE["torque"]:
            name, state = f"{name.partition('[')[0]}[].head", "B" if state == "R" else state
        is_users = job["Job_Owner"].startswith(options.get("-u", "") + "@") or "-u" not in options
        if state in options.get("-s", "BEHQRSTUW") and is_users and is_visible(job):
            names.append(name)
    sys.stdout.writelines(f"{name}\n" for name in dict.fromkeys(names))
    return 0


def qmgr(arguments: list[str]) -> int:
    assert arguments == ["-c", "list hook"], arguments
    connect("qmgr")
    if not IS_MANAGER:
        fail(0, f"{USER}@{HOST} is unauthorized to access hooks data from server head")
    for name, hook in STATE["hooks"].items():
        print_text(f"Hook {name}", {"type": "site", "enabled": "true"} | hook)
    return 0


def pbsnodes(arguments: list[str]) -> int:
    connect("pbsnodes")
    for name in STATE["nodes"] if arguments == ["-a"] else arguments:
        if name not in STATE["nodes"]:
            fail(1, f"Node: {name},  Error: Unknown node ")
        print(f"{name}\n     Mom = {name}\n     state = {STATE['nodes'][name]}")
        print(f"     resources_available.host = {name}\n")
    return 0


def main() -> int:
    command = Path(sys.argv[0]).name
    try:
        programs = {each.__name__: each for each in (qstat, qselect, qmgr, pbsnodes)}
        return programs[command](sys.argv[1:])
    except getopt.GetoptError as error:
        fail(2, f"{command}: {error}\nusage: {command} [options]")
    finally:
        call = {"host": HOST, "words": [command, *sys.argv[1:]], "jobs_sent": jobs_sent}
        with open(ROOT / "calls", "a") as calls:
            calls.write(json.dumps(call) + "\n")


if __name__ == "__main__":
    sys.exit(main())
