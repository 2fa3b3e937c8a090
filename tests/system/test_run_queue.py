"""The time that threads wait for a CPU, and whom the summary blames for it."""

import json
import os

import pytest

from support.programs import run, start

# Its threads hash outside Python's lock. Each prints what the kernel says that it waited.
THREADS = """
import hashlib, sys, threading, time
def work():
    block, end = bytes(1 << 20), time.monotonic() + 5
    while time.monotonic() < end:
        hashlib.sha256(block)
    waited = int(open("/proc/thread-self/schedstat").read().split()[1]) / 1e9
    sys.stdout.write(f"{waited}\\n")
for _ in range(int(sys.argv[1]) - 1):
    threading.Thread(target=work).start()
work()
"""
ON_ONE_CPU = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]


@pytest.fixture
def measure(programs, tmp_path):
    def summary_of_threads(count):
        (tmp_path / "jobtop.toml").write_text("[advice]\nmin_wall_seconds = 2\n")
        options = ["--config", tmp_path / "jobtop.toml", "--format=json", "--interval=200ms"]
        command = [*ON_ONE_CPU, "python3", "-c", THREADS, count]
        result = run([programs.jobtop, "run", *options, "--cpus=1", "--", *command])
        summary = json.loads(result.err)
        waited = sum(map(float, result.out.split()))
        assert summary["run_queue_seconds"] == pytest.approx(waited, rel=0.15)
        return summary, [advice["id"] for advice in summary["advice"]]

    return summary_of_threads


def test_job_whose_cpu_is_taken_gets_no_grade(measure):
    rival = start([*ON_ONE_CPU, "sh", "-c", "while :; do :; done"])
    try:
        summary, advice = measure(1)
    finally:
        rival.kill()
        rival.wait()
    assert advice == ["cpus-taken"] and "grade" not in summary


def test_job_that_crowds_its_own_cpu_is_told_so(measure):
    summary, advice = measure(4)
    assert summary["run_queue_seconds"] > 10 and "oversubscribed" in advice
