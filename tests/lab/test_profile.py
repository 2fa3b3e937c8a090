"""Where a node says that jobs' CPU time goes, against what real programs measure themselves."""

import ctypes
import json
import os
import struct
from pathlib import Path

import pytest

from support.profiled import (
    LAUNCHERS,
    as_job,
    run_as_job,
    timed_ranks,
    timed_threads,
    timings_in,
    tolerance,
    view_of,
)
from support.programs import wait_for

SPIN = ["bash", "-c", "while :; do :; done"]
QUANTITY_WAITING = 9


def uses_of(usage):
    names = ("mpi", "openmp_wait", "gpu_wait", "maths", "kernel")
    return [getattr(usage, f"{name}_seconds") for name in names]


def total_of(part, quantity):
    return sum(sum(each.totals) for each in part.timeline.series if each.quantity == quantity)


def check_ranks(output, part):
    """Rank 0 has ten times the work of rank 1."""
    first, second = timings_in(output)
    usage = part.usage
    assert usage.profiled_cpu_seconds == pytest.approx(usage.cpu_seconds)
    assert usage.mpi_seconds == pytest.approx(
        first.waiting + second.waiting, abs=tolerance(first, second)
    )
    assert sum(uses_of(usage)) <= usage.profiled_cpu_seconds + 1e-6
    assert total_of(part, QUANTITY_WAITING) == pytest.approx(usage.mpi_seconds, rel=0.01)
    (work,) = part.rank_work
    assert (work.ranks, work.busiest.number, work.idlest.number) == (2, 0, 1)
    for rank, truth in ((work.busiest, first), (work.idlest, second)):
        assert rank.mpi_seconds == pytest.approx(truth.waiting, abs=tolerance(truth))
        assert rank.work_seconds == pytest.approx(truth.cpu - truth.waiting, abs=tolerance(truth))
    return first.cpu - first.waiting


@pytest.fixture
def node(real):
    real.start("--interval=500ms")
    return real


# The work is in the C library, on a stack that is full of the return addresses of MPI's calls.
@pytest.mark.parametrize(("mpi", "transport"), LAUNCHERS)
def test_time_in_mpi_is_found_for_each_rank(node, scratch, mpi, transport):
    command = timed_ranks(scratch, mpi, transport, 4, "libc", 20_000, 2000)
    check_ranks(*run_as_job(node, 1, command))


@pytest.mark.parametrize(
    ("work", "field"), [("maths", "maths_seconds"), ("write", "kernel_seconds")]
)
def test_work_in_a_maths_library_or_the_kernel_is_not_waiting(node, scratch, work, field):
    output, part = run_as_job(
        node, 1, timed_ranks(scratch, "openmpi", "tcp", 4, work, 20_000, 2000)
    )
    assert getattr(part.usage, field) > 0.6 * check_ranks(output, part)


def test_job_in_a_container_is_profiled(node, scratch):
    """It has its own pids, and libraries at a path that does not exist outside."""
    (scratch / "inside").mkdir()
    libraries = Path("/usr/lib") / os.uname().machine
    mount = f"mount -t tmpfs box {scratch}/inside; cp -L {libraries}-linux-gnu/lib[mo]p[ie]*.so.* "
    script = f'{mount} {scratch}/inside; LD_LIBRARY_PATH={scratch}/inside exec "$@"'
    box = ["unshare", "--pid", "--mount", "--fork", "--mount-proc", "sh", "-ec", script, "sh"]
    ranks = timed_ranks(scratch, "openmpi", "shm", 4, "own", 20_000, 2000)
    check_ranks(*run_as_job(node, 1, [*box, *ranks]))


@pytest.mark.parametrize("field", ["openmp_wait_seconds", "gpu_wait_seconds"])
def test_waiting_in_openmp_or_for_a_gpu_is_found(node, scratch, field):
    output, part = run_as_job(node, 1, timed_threads(scratch, 6, gpu=field.startswith("gpu")))
    (truth,) = timings_in(output)
    assert getattr(part.usage, field) == pytest.approx(truth.waiting, abs=tolerance(truth))
    assert part.usage.mpi_seconds == 0 and not part.rank_work


def test_live_figures_show_which_rank_waits_and_survive_a_restart(node, scratch):
    ranks = timed_ranks(scratch, "openmpi", "shm", 1000, "own", 200_000, 0)
    node.job(1, as_job(1, ranks))

    def view_with(samples):
        view = view_of(node.socket, 1, processes=True)
        return view if view.part.usage.profile_samples >= samples else None

    view = wait_for(lambda: view_with(120), "samples")
    rows = {row.rank.number: row for row in view.processes if row.HasField("rank")}
    assert rows[0].HasField("waiting_percent") and rows[0].waiting_percent < rows[0].cpu_percent / 2
    assert rows[1].cpu_percent / 2 < rows[1].waiting_percent <= rows[1].cpu_percent
    activity = view.part.activity
    assert 0 < activity.mpi_percent <= activity.cpu_percent

    node.daemon.terminate()
    node.daemon.wait()
    node.start("--interval=500ms")
    before, resumed = view.part, view_of(node.socket, 1).part
    assert resumed.usage.mpi_seconds >= before.usage.mpi_seconds
    assert resumed.rank_work[0].idlest.mpi_seconds >= before.rank_work[0].idlest.mpi_seconds
    later = wait_for(lambda: view_with(resumed.usage.profile_samples + 60), "more samples").part
    assert later.usage.mpi_seconds > resumed.usage.mpi_seconds
    assert later.usage.profiled_cpu_seconds <= later.usage.cpu_seconds
    (work,) = later.rank_work
    assert work.ranks == 2 and work.idlest.number == 1
    assert work.work_seconds + work.mpi_seconds <= later.usage.profiled_cpu_seconds + 0.2
    assert total_of(later, QUANTITY_WAITING) == pytest.approx(later.usage.mpi_seconds, rel=0.01)


def test_brief_processes_count_as_work(node):
    node.job(1, as_job(1, ["sh", "-c", "while :; do /bin/true; done"]))
    wait_for(lambda: view_of(node.socket, 1).part.usage.profile_samples >= 80, "samples")
    part = view_of(node.socket, 1).part
    assert 0.3 < part.usage.kernel_seconds / part.usage.profiled_cpu_seconds <= 1
    assert part.usage.mpi_seconds == 0
    assert QUANTITY_WAITING not in [series.quantity for series in part.timeline.series]


def test_job_with_too_few_samples_has_no_profile(node):
    _, part = run_as_job(node, 1, ["sleep", "0.3"])
    assert part.usage.HasField("cpu_seconds") and not part.usage.HasField("mpi_seconds")


def clock_readings(pid):
    """For how many nanoseconds each of the daemon's clocks has run, in order of CPU."""
    pidfd_getfd = 438
    readings = []
    process = os.pidfd_open(pid)
    for fd in sorted(map(int, os.listdir(f"/proc/{pid}/fd"))):
        copy = ctypes.CDLL(None).syscall(pidfd_getfd, process, fd, 0)
        if copy < 0:
            continue
        if "perf_event" in os.readlink(f"/proc/self/fd/{copy}"):
            readings += struct.unpack("Q", os.read(copy, 8))
        os.close(copy)
    os.close(process)
    return readings


def await_cpu_time(node, job, seconds):
    wait_for(lambda: view_of(node.socket, job).part.usage.cpu_seconds > seconds, "CPU time")
    return view_of(node.socket, job).part.usage


def test_only_the_cpus_of_jobs_that_want_a_profile_are_interrupted(node):
    if os.cpu_count() < 2 or not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("it needs CPUs 0 and 1")
    pid = node.daemon.pid
    node.job(1, as_job(1, ["JOBTOP_PROFILE=off", *SPIN]), cpu=0)
    assert not await_cpu_time(node, 1, 2).HasField("profiled_cpu_seconds")
    assert clock_readings(pid) == [0] * os.cpu_count()

    task = node.job(2, as_job(2, SPIN), cpu=1)
    wait_for(lambda: view_of(node.socket, 2).part.usage.profile_samples, "a profile")
    assert [bool(reading) for reading in clock_readings(pid)].count(True) == 1
    assert clock_readings(pid)[1] > 0

    task.kill()
    task.wait()
    node.remove_job(2)
    if cpusets := [path for names, path in node.host.cgroups.items() if "cpuset" in names]:
        for cgroup in ("job_2/step_0", "job_2"):
            (cpusets[0] / "slurm/uid_0" / cgroup).rmdir()
    wait_for(lambda: clock_readings(pid) == clock_readings(pid), "the clock to stop")


def finding_of(node):
    findings = node.jobtop("doctor", "--format=json")
    (finding,) = (
        each for each in json.loads(findings.out)["findings"] if each["check"] == "profile"
    )
    return finding["severity"], finding["found"]


def test_doctor_says_that_profiles_work(node):
    assert finding_of(node)[0] == "ok"


def test_site_can_turn_profiles_off(real):
    real.configuration = "[daemon]\nprofile = false\n"
    assert clock_readings(real.start("--interval=500ms")) == []
    real.job(1, as_job(1, SPIN))
    assert not await_cpu_time(real, 1, 2).HasField("profiled_cpu_seconds")
    assert finding_of(real) == ("ok", "profiles are turned off by daemon.profile")


def test_doctor_says_why_there_are_no_profiles(real):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 1:
        pytest.skip("this kernel lets anybody sample a CPU")
    real.host.shell("rm /run/jobtop-probe.sock")
    real.start()
    severity, found = finding_of(real)
    assert severity == "warning" and "perf_event_open: Permission denied" in found
