"""Hard times for one daemon. Nothing is lost, the job is unharmed, and the daemon still answers."""

import os
import random
import resource
import subprocess
import sys
import time

import pytest

from support.programs import IS_SANITIZED, run, wait_for
from support.real_node import next_line, proc_figure

# A storm of forks pauses the exit records of every daemon on the machine.
pytestmark = pytest.mark.alone


def assert_small(pid):
    assert IS_SANITIZED or proc_figure(pid, "status", "VmHWM") < 60_000


def test_200_kills_lose_nothing(real):
    chance = random.Random(1)
    crowd = real.programs.bin / "crowd"
    load = real.job(
        1,
        [
            "sh",
            "-c",
            f"while [ ! -e {real.root}/enough ]; do {crowd} forks 50 >/dev/null; sleep 0.02; done",
        ],
    )
    told = {}
    for job in range(2, 202):
        if job % 4 == 0:
            real.launch("--interval=50ms")  # The kill may come while it starts.
        else:
            real.start("--interval=50ms")
            task = real.job(job, ["cat"])
            real.json("summary", job)
            task.communicate()
            real.remove_job(job)
            told[job] = real.json("summary", job)["cpu_seconds"] if job % 4 == 1 else None
        time.sleep(chance.uniform(0, 0.06))
        assert real.daemon.poll() is None and "damaged" not in real.log.read_text()
        real.kill()
    real.start()
    (real.root / "enough").touch()
    assert load.wait() == 0
    assert real.json("summary", 1)["cpu_seconds"] == pytest.approx(
        real.kernels_cpu_seconds(1), abs=0.01
    )
    for job, seconds in told.items():
        summary = real.json("summary", job)
        assert summary["state"] == "ended" and seconds in (None, summary.get("cpu_seconds")), job


@pytest.mark.parametrize("spare", [0, 1, 3])
def test_descriptors_run_out_and_come_back(real, spare):
    pid = real.start("--interval=100ms")
    task = real.job(1, ["sh", "-c", f"read go; {real.programs.bin}/crowd forks 2000; exec cat"])
    wait_for(
        lambda: any("job_1" in os.path.realpath(fd) for fd in os.scandir(f"/proc/{pid}/fd")),
        "the job to be seen",
    )
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    used = {int(name) for name in os.listdir(f"/proc/{pid}/fd")}
    resource.prlimit(
        pid,
        resource.RLIMIT_NOFILE,
        ([fd for fd in range(9999) if fd not in used][spare], limits[1]),
    )
    late = real.job(2, ["cat"])
    print(file=task.stdin, flush=True)
    assert next_line(task)
    assert real.jobtop("summary", 1).status in (0, 1)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
    for job, process in ((1, task), (2, late)):
        wait_for(lambda job=job: " cat" in real.jobtop("ps", job).out, f"job {job}")
        summary = real.json("summary", job)
        assert summary["state"] == "running" and not summary.get("earlier_attempts")
        assert summary["cpu_seconds"] == pytest.approx(real.kernels_cpu_seconds(job), abs=0.01)
        assert process.poll() is None


def test_100000_command_names(real):
    pid = real.start()
    task = real.job(1, [real.programs.bin / "crowd", "forks", 100_000, "named"])
    assert task.wait() == 0
    summary = real.json("summary", 1)
    assert len(summary["commands"]) <= 101
    assert sum(row["cpu_seconds"] for row in summary["commands"]) == pytest.approx(
        real.kernels_cpu_seconds(1), rel=0.01
    )
    assert_small(pid)


def test_command_lines_of_two_megabytes(real):
    pid = real.start()
    script = "for i in $(seq 50); do (read x <&3) & done 3<&0; echo; wait"
    program = f"import os; os.execv('/bin/sh', ['sh', '-c', '{script}', *['x' * 10**5] * 20])"
    next_line(real.job(1, [sys.executable, "-c", program]))
    processes = real.json("ps", 1)["processes"]
    assert len(processes) == 51 and all(0 < len(each["command"]) <= 4096 for each in processes)
    assert_small(pid)


def test_cgroups_nested_1000_deep(real):
    pid = real.start()
    task = real.job(1, ["sh", "-c", f"read go; {real.programs.bin}/crowd forks 2000; exec cat"])
    for top in real.cgroups_of(1):
        deepest = top / ("d/" * 1000)
        assert run(["mkdir", "-p", deepest]).status == 0
        (deepest / "cgroup.procs").write_text(str(task.pid))
    try:
        print(file=task.stdin, flush=True)
        assert next_line(task)
        assert real.json("summary", 1)["cpu_seconds"] == pytest.approx(
            real.kernels_cpu_seconds(1), abs=0.05
        )
        assert_small(pid)
    finally:
        task.communicate()
        subprocess.run(
            ["find", *real.cgroups_of(1), "-mindepth", "1", "-type", "d", "-delete"], check=True
        )
