"""Where `jobtop run` says that an ordinary user's CPU time goes."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from support.profiled import timed_ranks, timings_in, tolerance, under_jobtop_run
from support.programs import PATIENCE_SECONDS, run

PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
pytestmark = pytest.mark.skipif(PARANOID > 2, reason="this kernel does not let users take samples")

SPIN = ["python3", "-c", "import time\nwhile time.process_time() < 1.5: sum(range(100000))"]


def run_as_user(programs, scratch, command):
    """Returns the command's output and its summary."""
    words = under_jobtop_run(programs, command, scratch / "summary")
    output = subprocess.check_output(map(str, words), text=True, timeout=4 * PATIENCE_SECONDS)
    return output, json.loads((scratch / "summary").read_text())


# Users get no samples of the kernel, where a rank that waits over TCP spends most of its time.
@pytest.mark.parametrize("transport", ["shm", "tcp"])
def test_time_in_mpi_is_found(programs, scratch, transport):
    command = timed_ranks(scratch, "openmpi", transport, 6, "own", 20_000, 2000)
    output, summary = run_as_user(programs, scratch, command)
    ranks = timings_in(output)
    truth = sum(rank.waiting for rank in ranks)
    # System time counts as the program's until a sample shows who makes the system calls.
    assert summary["mpi_seconds"] == pytest.approx(
        truth, abs=tolerance(*ranks) if transport == "shm" else 0.6 * truth
    )


def test_writing_is_not_taken_for_waiting_over_tcp(programs, scratch):
    command = timed_ranks(scratch, "openmpi", "tcp", 4, "write", 20_000, 20_000)
    output, summary = run_as_user(programs, scratch, command)
    ranks = timings_in(output)
    assert summary.get("mpi_seconds", 0) < sum(rank.waiting for rank in ranks) + tolerance(*ranks)


@pytest.mark.parametrize("switch", [None, "environment", "configuration"])
def test_profile_can_be_turned_off(programs, scratch, switch):
    config = scratch / "jobtop.toml"
    config.write_text("[daemon]\nprofile = false\n" if switch == "configuration" else "")
    variables = ["JOBTOP_PROFILE=off"] if switch == "environment" else []
    options = ["--config", config, "--format=json"]
    result = run(["env", *variables, programs.jobtop, "run", *options, "--", *SPIN])
    assert json.loads(result.err).get("mpi_seconds") == (None if switch else 0)


@pytest.mark.alone
def test_command_that_only_forks_is_spared_the_clocks(programs, scratch):
    forks = f"{programs.bin}/crowd forks {max(40_000 // len(os.sched_getaffinity(0)), 5000)}"
    _, summary = run_as_user(programs, scratch, ["sh", "-c", f'{forks}; "$@"', "sh", *SPIN])
    assert summary["cpu_seconds"] > 1.5 and "mpi_seconds" not in summary
