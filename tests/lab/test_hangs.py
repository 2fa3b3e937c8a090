"""Jobs that hang while nobody is looking, healthy jobs that look alike, and the kept stacks."""

import os
import re
import subprocess

import pytest

from lab.capture import captured
from lab.site import ADDRESSES
from lab.slurm_conf import two_nodes
from lab.summaries import ALWAYS_GRADED, ask, await_epilogue, flowing, start_archive, summary_of
from support.api import message_type
from support.mpi_programs import build_mpi_program
from support.programs import wait_for
from support.py_spy import install_py_spy
from support.stand_ins import StandIns

HANG_AFTER_SECONDS = 8
SLURM_CONF = "PrologFlags=Contain\nTaskEpilog={hooks}/slurm-task-epilog"
SLURM_NODES = two_nodes("CPUs=16 Sockets=1 CoresPerSocket=16 RealMemory=16000", n1="Gres=gpu:1")
JOBTOP_CONF = '[archive]\naddress = "login"\n[advice]\n' + ALWAYS_GRADED
# Only the stacks of the deadlock hold this name.
MARKER = "read_restart"

# A worker dies, and the pool waits for its result for ever.
POOL = """
import multiprocessing, os
def work(number):
    if number == 1:
        os._exit(1)
def fit_models():
    multiprocessing.Pool(2).map(work, range(2))
fit_models()
"""

SOLVER = """
import time
def relax():
    while True:
        sum(range(500_000))
        time.sleep(0.05)
relax()
"""

CUDA = 'void cuCtxSynchronize(void) { for (;;) __asm__ volatile(""); }'
TRAINER = "void cuCtxSynchronize(void); int main(void) { cuCtxSynchronize(); return 0; }"
MPIRUN = "mpirun --bind-to none"
TWO_NODES = ("--nodes=2", "--ntasks=2")


@pytest.fixture(scope="module")
def site(booted_lab):
    """The lab, with the programs, py-spy on the probe's path, and a GPU on n1."""
    lab, work = booted_lab, booted_lab.root / "work"
    install_py_spy(lab.root / "tools/py-spy")
    for source in ("restart_deadlock.c", "endless_sums.c"):
        build_mpi_program(source, work)
    for name, text in {"fit.py": POOL, "solver.py": SOLVER, "cuda.c": CUDA, "t.c": TRAINER}.items():
        lab.write(f"work/{name}", text)
    build = "cc -shared -fPIC -o libcuda.so.1 cuda.c && cc -o train t.c ./libcuda.so.1"
    subprocess.run(build, shell=True, check=True, cwd=work)
    lab.stand_ins = StandIns(lab.programs, lab.root / "stand-ins")
    lab.stand_ins.gpus("-1 0 100 300 80")
    config = lab.root / "jobtop.toml"
    setting = f'[daemon]\nhang_after = "{HANG_AFTER_SECONDS}s"'
    config.write_text(config.read_text().replace("[daemon]", setting))
    start_archive(lab)
    for node in lab.compute_nodes:
        restart_daemon(lab, node)
    return lab


def restart_daemon(lab, node):
    lab.stop(f"jobtopd-{node}")
    prefix = lab.stand_ins.prefix if node == "n1" else ()
    lab.start_jobtopd(node, prefix=prefix)


def stall_warning(lab, job):
    warnings = lab.json(job, "-b", "-n1")["warnings"]
    return next((each["text"] for each in warnings if each["id"] == "stalled"), None)


def assert_never_stalls(lab, *jobs):
    """Follows the jobs for long enough that a stall would have been found twice."""

    def has_run_long_enough():
        summaries = [summary_of(lab, job) for job in jobs]
        for summary in summaries:
            assert summary["state"] == "running", lab.output_of(summary["job_id"])
            assert "stalled_since_time" not in summary, summary["whereabouts"]
        return min(each["wall_seconds"] for each in summaries) > 2.5 * HANG_AFTER_SECONDS

    for job in jobs:
        lab.await_state(job, "RUNNING")
        wait_for(lambda job=job: ask(lab, "summary", job).status == 0, f"job {job} on its nodes")
    wait_for(has_run_long_enough, "the jobs to run for a while")


@pytest.fixture(scope="module")
def jobs(site):
    """Jobs that time out, by name. They run while the first tests do, since that takes a minute."""
    return {
        "deadlock": site.submit(f"{MPIRUN} ./restart_deadlock", *TWO_NODES, "--time=1"),
        "pool": site.submit("python3 fit.py", "--time=1", "-wn1"),
        "solver": site.submit("python3 solver.py", "--time=1", "-wn1"),
    }


def texts_of(lab, job):
    """The summary in the job's output, and the one that its owner gets afterwards."""
    wait_for(lambda: summary_of(lab, job)["wall_seconds"] > 45, "most of the job's minute")
    in_output = await_epilogue(lab, job)
    lab.await_state(job, "TIMEOUT")
    return flowing(in_output), flowing(ask(lab, "summary", job).out)


@pytest.mark.parametrize("name", ["deadlock", "pool"])
def test_hang_is_warned_of_live(site, jobs, name):
    site.await_state(jobs[name], "RUNNING")
    warning = wait_for(lambda: stall_warning(site, jobs[name]), "the warning")
    assert re.fullmatch(r"no progress since \d\d:\d\d \(s shows where\)", warning)


def test_stall_and_its_stacks_survive_a_restart(site, jobs):
    wait_for(lambda: stall_warning(site, jobs["deadlock"]), "the warning")
    before = summary_of(site, jobs["deadlock"])
    restart_daemon(site, "n2")
    after = summary_of(site, jobs["deadlock"])
    assert after["stalled_since_time"] == before["stalled_since_time"]
    assert after["kept_stacks"] == before["kept_stacks"] and MARKER in after["whereabouts"]
    assert "grade" not in after


@pytest.fixture(scope="class")
def waiting(site, jobs):
    """Jobs that wait for good reasons, by name, once they have all done so for a while."""
    started = {
        "measured": site.submit("./train", "-wn1", "--gres=gpu:1"),
        "unmeasured": site.submit("./train", "-wn2"),
        "suspended": site.submit("python3 solver.py", "-wn2"),
    }
    site.await_processes(started["suspended"], "python3", 1)
    site.slurm("scontrol", "suspend", started["suspended"])
    site.slurm("salloc", "--no-shell", "--nodes=2", "--job-name=empty", user="user1")
    started["empty"] = site.slurm("squeue", "--noheader", "--name=empty", "--format=%i")
    yield started
    site.slurm("scancel", *started.values())


class TestWaitingIsNoHang:
    def test_for_a_gpu_or_in_an_empty_allocation(self, site, waiting):
        assert_never_stalls(site, waiting["measured"], waiting["unmeasured"], waiting["empty"])

    def test_while_suspended(self, site, waiting):
        assert_never_stalls(site, waiting["empty"])
        jobs = {"job_ids": [waiting["suspended"]]}
        request = message_type("GetPartsRequest")(jobs=jobs, kept_stacks=True)
        reply = raw_call(site, "n2", "NodeService/GetParts", request, "--tls")
        assert reply.startswith("OK") and "slurm" in reply and "solver.py" not in reply

    def test_until_the_gpu_is_idle(self, site, waiting):
        site.stand_ins.gpus("-1 0 0 50 80")
        wait_for(lambda: stall_warning(site, waiting["measured"]), "the warning")
        assert stall_warning(site, waiting["unmeasured"]) is None


# On one CPU, each sum takes a whole turn of the scheduler, so no sample falls in the program.
@pytest.mark.parametrize(
    ("command", "options"),
    [
        (f"taskset -c {min(os.sched_getaffinity(0))} ./endless_sums 1", ("-wn2", "--ntasks=2")),
        ("./endless_sums 12500000", ("-wn2", "--ntasks=2")),
        ("./endless_sums 1", TWO_NODES),
    ],
    ids=["one number on one CPU", "100 MB", "over TCP"],
)
def test_job_that_only_communicates_is_not_called_hung(site, jobs, command, options):
    job = site.submit(f"{MPIRUN} {command}", "--mem=2G", *options)
    try:
        assert_never_stalls(site, job)
    finally:
        site.slurm("scancel", job)


def test_deadlock_is_explained_in_its_output(site, jobs):
    for text in texts_of(site, jobs["deadlock"]):
        assert re.search(
            r"Nothing happened after \d\d:\d\d\. Rank 1 was in read_restart; "
            r"rank 0 waited for it in MPI_Allreduce\.",
            text,
        )
        assert "MPI_Allreduce < exchange_halo" in text and "more time would not help" in text
        assert "#SBATCH" not in text
    summary = summary_of(site, jobs["deadlock"])
    assert [each["id"] for each in summary["advice"]] == ["stalled"]
    assert summary["kept_stacks"]["reason"] == "hang"
    assert MARKER in ask(site, "summary", jobs["deadlock"], "--format=html").out


def test_hung_pool_is_explained_in_its_output(site, jobs):
    for text in texts_of(site, jobs["pool"]):
        assert re.search(
            r"Nothing happened after \d\d:\d\d\. A process of python3 was in fit_models and "
            r"2 processes of python3 in Python's multiprocessing\.",
            text,
        )
        assert "probably hung" in text and "--time" not in text


def test_job_that_timed_out_while_working_says_where_it_was(site, jobs):
    for text in texts_of(site, jobs["solver"]):
        assert "Shortly before the time limit, a process of python3 was in relax." in text
        assert "Nothing happened" not in text and "#SBATCH --time=00:02:00" in text


def raw_call(lab, host, method, request, *options, user="user1"):
    address = f"{ADDRESSES[host]}:{9311 if host == 'login' else 9310}"
    command = ["raw_call", host, address, f"/jobtop.v1.{method}", request.SerializeToString().hex()]
    return lab.check(*command, *options, user=user, on="n1" if host != "n1" else "n2")


@pytest.fixture(scope="module")
def archived(site, jobs):
    job = jobs["deadlock"]
    texts_of(site, job)
    request = message_type("ListRunsRequest")(job_id=job)
    wait_for(
        lambda: "restart_dead" in raw_call(site, "login", "ArchiveService/ListRuns", request),
        "the job in the archive",
    )
    return job


def test_only_a_private_call_that_asks_for_kept_stacks_gets_them(site, archived):
    jobs = {"job_ids": [archived]}
    for host, method, fields in [
        ("n2", "NodeService/GetParts", {"jobs": jobs}),
        ("login", "ArchiveService/GetRecords", jobs),
    ]:
        kind = message_type(method.split("/")[1] + "Request")
        plain, asking = kind(**fields), kind(**fields, kept_stacks=True)
        wait_for(
            lambda call=(host, method, asking): MARKER in raw_call(site, *call, "--tls"), "stacks"
        )
        assert raw_call(site, host, method, asking).startswith("FAILED_PRECONDITION")
        other = raw_call(site, host, method, asking, "--tls", user="user2")
        assert other.startswith("PERMISSION_DENIED")
        for options in ([], ["--tls"]):
            reply = raw_call(site, host, method, plain, *options)
            assert reply.startswith("OK") and "slurm" in reply and MARKER not in reply


def test_no_other_answer_in_clear_holds_kept_stacks(site, archived):
    jobs = {"job_ids": [archived]}
    for host, method, fields in [
        ("n2", "NodeService/ListParts", {"include_closed": True, "details": True}),
        ("n2", "NodeService/WatchParts", {"jobs": jobs, "details": True}),
        ("n1", "NodeService/GetRun", {"job_id": archived}),
        ("n1", "NodeService/GetRun", {"job_id": archived, "form": "RUN_FORM_TEXT"}),
        ("login", "ArchiveService/ListRuns", {"job_id": archived}),
        ("login", "ArchiveService/WatchRuns", {}),
    ]:
        request = message_type(method.split("/")[1] + "Request")(**fields)
        reply = raw_call(site, host, method, request)
        assert reply.startswith("OK") and not re.search(f"{MARKER}|fit_models|relax", reply), method
    request = message_type("GetRunRequest")(job_id=archived)
    assert MARKER in raw_call(site, "n1", "NodeService/GetRun", request, "--tls")


def test_summary_gets_the_stacks_from_nodes_and_archive_but_never_in_clear(site, archived):
    with captured(site) as traffic:
        assert MARKER in ask(site, "summary", archived).out
        for node in site.compute_nodes:
            site.stop(f"jobtopd-{node}")
        assert MARKER in ask(site, "summary", archived, on="n1").out
    assert b"TlsService/GetCertificate" in traffic and MARKER.encode() not in traffic
