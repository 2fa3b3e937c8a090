"""The phases of real jobs, and their largest processes at a kill for memory."""

import itertools
import json
import re

import pytest

from support.programs import MIB, wait_for

# For each line that the first writes, the second works a quarter as long, however busy the machine.
FILTER = """#!/usr/bin/python3
import sys, time
held = bytearray(b"x") * ({mib} << 20)
for _ in {lines}:
    end = time.process_time() + {seconds}
    while time.process_time() < end:
        sum(range(10_000))
    print(flush=True)
"""


def tools(lab, *names):
    """Copies of burn, whose processes the kernel names after them."""
    for name in names:
        lab.write(f"work/{name}", (lab.programs.bin / "burn").read_text(), 0o755)


def summary_of(lab, job, *options):
    wait_for(lambda: not lab.slurm("squeue", "--noheader", "--jobs", job), "the job's end")
    return lab.check("jobtop", "summary", job, *options, user="user1")


def json_of(lab, job):
    return json.loads(summary_of(lab, job, "--format=json"))


def test_each_step_of_a_pipeline_is_a_phase_with_its_own_memory(lab):
    lab.write("work/align", FILTER.format(mib=60, lines="range(150)", seconds=0.02), 0o755)
    lab.write("work/sorter", FILTER.format(mib=20, lines="sys.stdin", seconds=0.005), 0o755)
    tools(lab, "caller", "<b>pack")
    script = "./align | ./sorter; srun ./caller 2 120; './<b>pack' 2 30"
    job = lab.submit(script, "--nodes=2", "--mem=400M")
    summary = json_of(lab, job)
    phases = [each for each in summary["phases"] if each["cpu_seconds"] > 1]
    assert [each["cpu_command"] for each in phases] == ["align", "caller", "<b>pack"]
    assert phases[0]["second_command"] == "sorter"
    for phase, cpu_seconds, mib in zip(phases, (3, 4, 2), (60, 240, 30), strict=True):
        assert phase["command_cpu_seconds"] == pytest.approx(cpu_seconds, abs=0.6)
        assert phase["memory_command"] == phase["cpu_command"]
        assert mib <= phase["command_memory_bytes"] / MIB < mib + 25
    every = summary["phases"]
    assert all(a["end_time"] == b["start_time"] for a, b in itertools.pairwise(every))
    total = sum(each["cpu_seconds"] for each in every)
    assert total == pytest.approx(summary["cpu_seconds"], rel=0.02)

    text = summary_of(lab, job)
    assert re.search(r"^ +00:00:.* align \d+%, sorter \d+% +align [\d.]+ MiB$", text, re.M), text
    assert "&lt;b&gt;pack 3" in summary_of(lab, job, "--format=html")


def test_victim_has_the_size_to_which_it_grew_between_two_samples(lab):
    tools(lab, "holder", "hog", "after")
    script = "./holder 0 30 hold >held & until [ -s held ]; do sleep 0.1; done"
    job = lab.submit(
        f"export PYTHONUNBUFFERED=1; {script}; ./hog 0 900; ./after 1 90", "--mem=200M"
    )
    (node,) = json_of(lab, job)["nodes"]
    hog, holder, *_ = processes = node["first_oom_kill"]["largest_processes"]
    assert (hog["name"], hog["killed"], holder["name"]) == ("hog", True, "holder")
    assert 140 < hog["memory_bytes"] / MIB < 175 and 30 < holder["memory_bytes"] / MIB < 45
    assert "after" not in str(processes)
    assert re.search(r"\d MiB  hog \(pid \d+\), which the kernel killed", summary_of(lab, job))


def test_many_small_processes_are_added_up(lab):
    tools(lab, "worker")
    script = "for i in $(seq 30); do ./worker 0 10 hold & done; wait -n"
    job = lab.submit(f"exec bash -c '{script}'", "--mem=200M")
    kill = json_of(lab, job)["nodes"][0]["first_oom_kill"]
    assert [each["name"] for each in kill["largest_processes"]] == 5 * ["worker"]
    others = kill["other_processes"][0]
    assert others["name"] == "worker" and others["count"] >= 5
    held = sum(each["memory_bytes"] for each in [others, *kill["largest_processes"]])
    assert held > 150 * MIB
    assert re.search(r"MiB  worker, \d+ more processes together", summary_of(lab, job))
