"""Memory figures that other monitors have had wrong, at sizes that no test machine has."""

import os

import pytest

from support.programs import GIB, MIB

ME = os.getuid() or 1000
JOB = "system.slice/slurmstepd.scope/job_7"


def v2_memory(limit, anon, file=0, shmem=0, **files):
    return {
        "memory.max": int(limit),
        "memory.current": int(anon + file),
        "memory.stat": f"anon {int(anon)}\nfile {int(file)}\nshmem {int(shmem)}",
        "step_batch/user/task_0/cgroup.procs": 100,
    } | {f"memory.{name}": text for name, text in files.items()}


@pytest.fixture(autouse=True)
def process(node):
    node.process(100, ME)


def test_page_cache_is_shown_apart(node):
    files = v2_memory(10 * GIB, 2.5 * GIB, 7.4 * GIB, 0.3 * GIB, current=int(9.98 * GIB))
    node.cgroup(JOB, files | {"memory.peak": int(9.98 * GIB)})
    node.start()
    summary = node.json("summary", 7)
    assert summary["memory_efficiency"] == pytest.approx(0.28, abs=1e-4)
    assert summary["memory_peak_upper_bytes"] < 3 * GIB
    text = node.jobtop("summary", 7).out
    assert "28.0%  peak 2.80 GiB of 10.0 GiB" in text and "7.10 GiB of page cache" in text


@pytest.mark.parametrize("version", [1, 2])
def test_tmpfs_is_used_memory(node, version):
    if version == 2:
        node.cgroup(JOB, v2_memory(4 * GIB, 100 * MIB, 2 * GIB, 2 * GIB))
    else:
        stat = f"total_cache {2 * GIB}\ntotal_rss {100 * MIB}\ntotal_shmem {2 * GIB}"
        node.cgroup(f"memory/slurm/uid_{ME}/job_7", {"memory.stat": stat, "cgroup.procs": 100})
    node.start()
    summary = node.json("summary", 7)
    assert summary["memory_peak_bytes"] == 2 * GIB + 100 * MIB
    assert summary["tmpfs_peak_bytes"] == 2 * GIB


@pytest.mark.parametrize(
    ("tasks_kib", "gibibytes"), [([1947276] * 8, 14.86), ([4 << 20] + [1 << 19] * 7, 7.5)]
)
def test_tasks_add_up_without_a_memory_cgroup(node, tasks_kib, gibibytes):
    pids = range(200, 208)
    for pid, size in zip(pids, tasks_kib, strict=True):
        node.process(pid, ME, status=f"Uid:\t{ME}\nVmHWM:\t{size} kB\nRssAnon:\t{size} kB\n")
    procs = "\n".join(map(str, pids))
    node.cgroup(JOB, {"memory.max": 16000 * MIB, "step_0/user/cgroup.procs": procs})
    node.start()
    summary = node.json("summary", 7)
    assert summary["memory_peak_bytes"] / GIB == pytest.approx(gibibytes, abs=0.005)
    assert summary["memory_efficiency"] == pytest.approx(gibibytes * 1024 / 16000, abs=0.001)


@pytest.mark.parametrize(("limit_ooms", "peak"), [(1, GIB), (0, 100 * MIB)])
def test_kill_between_samples_is_at_the_limit_unless_the_node_ran_out(node, limit_ooms, peak):
    node.cgroup(JOB, v2_memory(GIB, 100 * MIB, events="oom 0\noom_kill 0"))
    node.start("--interval", "1h")
    (node.cgroups / JOB / "memory.events").write_text(f"oom {limit_ooms}\noom_kill 1\n")
    summary = node.json("summary", 7)
    assert (summary["memory_peak_bytes"], summary["oom_kills"]) == (peak, 1)
    text = node.jobtop("summary", 7).out
    assert "cannot tell how much it needs" in text
    assert text.endswith("#SBATCH --mem=2G\n# and remove any --mem-per-cpu\n")


def test_stalled_survey_of_shared_pages_leaves_a_range_and_holds_up_nothing(node):
    status = f"Uid:\t{ME}\nRssAnon:\t0 kB\nRssShmem:\t{1 << 20} kB\n"
    for pid in (200, 201):
        node.process(pid, ME, status=status)
        os.mkfifo(node.proc / f"{pid}/smaps_rollup")
    node.cgroup(JOB, {"step_0/user/cgroup.procs": "200\n201"})
    node.start("--interval", "50ms")
    assert node.jobtop(7, "-n", 20).status == 0
    assert "peak 1.00 GiB to 2.00 GiB" in node.jobtop("summary", 7).out
    assert node.threads_stuck_on_fifos() == 1
