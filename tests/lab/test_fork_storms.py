"""A real job that only forks, beside real neighbours."""

import json
import os
import platform
import re
import signal
import subprocess

import pytest

from lab.cgroups import IS_V2
from support.programs import wait_for
from support.real_node import next_line

# A storm of forks pauses the exit records of every daemon on the machine.
pytestmark = pytest.mark.alone

KERNEL = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
# Nested shells and pipelines, with 40 each of sort and wc.
COMMANDS = "for i in $(seq 40); do sh -c 'sort /etc/passwd | wc' >/dev/null; done"


def exit_records(real):
    findings = json.loads(real.jobtop("doctor", "--format=json").out)["findings"]
    (found,) = (each["found"] for each in findings if each["check"] == "exit-records")
    return found


def go_on(task):
    print(file=task.stdin, flush=True)


def counts_of(summary):
    return {row["name"]: row["count"] for row in summary["commands"] if "count" in row}


def start_storm(real, storm):
    go_on(storm)
    wait_for(lambda: "has paused exit records" in exit_records(real), "the pause")


def storm_job(real, **options):
    crowd = real.programs.bin / "crowd"
    script = f"read go; until [ -e {real.root}/enough ]; do {crowd} forks 2000 >/dev/null; done"
    # On a busy machine, children that wait for a CPU would come too slowly.
    favoured = ["nice", "-n", -10, "taskset", "--cpu-list", min(os.sched_getaffinity(0))]
    task = real.job(1, [*favoured, "sh", "-c", script + "; echo; exec cat"], **options)
    real.json("summary", 1)
    return task


def end_storm(real, storm):
    (real.root / "enough").touch()
    next_line(storm)
    wait_for(lambda: "reports each process" in exit_records(real), "records to resume")


def test_storm_pauses_records_and_a_quiet_neighbour_loses_nothing(real):
    real.start()
    neighbour = real.job(2, ["sh", "-c", f"read go; {COMMANDS}; echo; exec cat"])
    storm = storm_job(real)
    start_storm(real, storm)
    assert "exit records are paused on all CPUs" in real.log.read_text()
    wait_for(lambda: real.json("summary", 1)["gaps"] == ["exits_lost"], "the gap")
    end_storm(real, storm)
    assert "exit records are taken again" in real.log.read_text()
    assert "starting too fast" in real.jobtop("summary", 1, "--verbose").out
    assert real.json("summary", 1)["cpu_seconds"] == pytest.approx(
        real.kernels_cpu_seconds(1), abs=0.01
    )

    go_on(neighbour)
    next_line(neighbour)
    summary = real.json("summary", 2)
    assert summary["gaps"] == [] and summary["sources"]["commands"] == "exits"
    assert (counts_of(summary)["sort"], counts_of(summary)["wc"]) == (40, 40)


def test_kernel_sends_nothing_during_the_pause(real):
    pid = real.start("--interval=1h")
    storm = storm_job(real)
    start_storm(real, storm)
    real.json("summary", 1)  # The daemon takes what was sent before the pause.
    sockets = {os.readlink(fd) for fd in os.scandir(f"/proc/{pid}/fd")}
    os.kill(pid, signal.SIGSTOP)
    subprocess.run([real.programs.bin / "crowd", "forks", "500"], check=True, capture_output=True)
    with open(f"/proc/{pid}/net/netlink") as table:
        rows = [line.split() for line in table]
    queued = [row[rows[0].index("Rmem")] for row in rows if f"socket:[{row[-1]}]" in sockets]
    assert queued == ["0", "0"]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="each job needs a CPU of its own")
def test_neighbour_on_another_cpu_keeps_its_commands(real):
    if not IS_V2 and not any("cpuset" in names for names in real.host.cgroups):
        pytest.skip("there is no cpuset controller")
    first, second = sorted(os.sched_getaffinity(0))[:2]
    real.start()
    neighbour = real.job(2, ["sh", "-c", f"read go; {COMMANDS}; echo; exec cat"], cpu=second)
    storm = storm_job(real, cpu=first)
    start_storm(real, storm)
    go_on(neighbour)
    next_line(neighbour)
    summary = real.json("summary", 2)
    assert "exit records are paused on the CPUs of one job" in real.log.read_text()
    assert (counts_of(summary)["sort"], counts_of(summary)["wc"]) == (40, 40)
    end_storm(real, storm)
    assert real.json("summary", 2)["gaps"] == []
    assert real.json("summary", 1)["gaps"] == ["exits_lost"]


@pytest.mark.skipif(KERNEL < (6, 15), reason="only newer kernels keep the status in a pidfd")
def test_script_that_ends_during_the_pause_keeps_its_exit_status(real):
    real.start()
    neighbour = real.job(2, ["sh", "-c", "read go; exit 3"], step="batch")
    start_storm(real, storm_job(real))
    go_on(neighbour)
    assert neighbour.wait() == 3
    real.json("summary", 2)
    real.remove_job(2, step="batch")
    summary = real.json("summary", 2)
    assert (summary["state"], summary["gaps"]) == ("failed", ["exits_lost"])


def test_configuration_turns_exit_records_off(real):
    real.configuration = "[daemon]\nexit_records = false"
    real.start()
    task = real.job(1, ["sh", "-c", f"read go; {COMMANDS}; echo; exec cat"])
    go_on(task)
    next_line(task)
    summary = real.json("summary", 1)
    assert summary["sources"]["commands"] == "proc" and summary["gaps"] == []
    assert "turned off" in exit_records(real)
