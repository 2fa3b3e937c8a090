"""Jobs that hang, leak or crash, and the cause that their summaries name."""

import re
import shutil

import pytest

from lab.slurm_conf import two_nodes
from lab.summaries import ask, await_epilogue, finish, flowing, summary_of
from support.programs import wait_for

ACCOUNTING = True
SLURM_CONF = "PrologFlags=Contain\nTaskEpilog={hooks}/slurm-task-epilog"
SLURM_NODES = two_nodes("CPUs=8 Sockets=1 CoresPerSocket=8 RealMemory=8000")

# Both ranks report progress for a while, and then each waits for the other.
DEADLOCK = """
import ctypes, time
mpi = ctypes.CDLL("libmpi.so.40", ctypes.RTLD_GLOBAL)
world = ctypes.byref(ctypes.c_char.in_dll(mpi, "ompi_mpi_comm_world"))
byte = ctypes.byref(ctypes.c_char.in_dll(mpi, "ompi_mpi_byte"))
mpi.MPI_Init(None, None)
for step in range(15):
    mpi.MPI_Barrier(world)
    print("step", step, flush=True)
    time.sleep(1)
mpi.MPI_Recv(ctypes.create_string_buffer(1), 1, byte, -1, 0, world, None)
"""

POOL = """
import multiprocessing, time
def work(mib):
    time.sleep(3)
    return len(b"x" * (mib << 20))
multiprocessing.Pool(2).map(work, [1, 400])
"""

SOLVER = """
import time
print("solver 1.0", flush=True)
while True:
    sum(range(1_000_000))
    time.sleep(0.05)
"""

LEAK = """
import time
kept = []
start = time.monotonic()
while True:
    while len(kept) < 5 * (time.monotonic() - start):
        kept.append(b"x" * (1 << 20))
    time.sleep(0.1)
"""

LAST_WORDS = "trap 'echo stopping; exit 1' TERM; "
SCRIPTS = {
    "deadlock": ("mpirun --bind-to none nice python3 deadlock.py", "--nodes=2", "--ntasks=2"),
    "printer": (LAST_WORDS + "for i in $(seq 15); do date; sleep 1; done; sleep 600 & wait",),
    "pool": ("python3 pool.py", "--mem=200M"),
    "stuck": (LAST_WORDS + "sleep 600 & wait",),
    "solver": (LAST_WORDS + "python3 solver.py & wait",),
    "leak": ("python3 leak.py", "--mem=200M"),
}


@pytest.fixture(scope="module")
def ended(booted_lab):
    """The jobs of SCRIPTS by name. They run side by side, since a timeout takes over a minute."""
    sources = {"deadlock": DEADLOCK, "pool": POOL, "solver": SOLVER, "leak": LEAK}
    for name, source in sources.items():
        booted_lab.write(f"work/{name}.py", source)
    jobs = {name: booted_lab.submit(*script, "--time=1") for name, script in SCRIPTS.items()}
    if shutil.which("mpirun"):
        ranks = booted_lab.await_processes(jobs["deadlock"], "python3", 2)
        assert sorted(rank["rank"] for rank in ranks) == [0, 1]
        listed = booted_lab.json("ps", jobs["deadlock"])["processes"]
        assert [each["name"] for each in listed if "rank" in each] == ["python3"] * 2
    booted_lab.await_processes(jobs["stuck"], "sleep", 1)
    for seconds in (30, 59):
        wait_for(
            lambda least=seconds: summary_of(booted_lab, jobs["stuck"])["wall_seconds"] > least,
            f"{seconds} s of the run",
        )
    booted_lab.await_idle()
    return jobs


def texts_of(lab, job):
    """The summary in the job's output, and the one that its owner gets afterwards."""
    return flowing(await_epilogue(lab, job)), flowing(ask(lab, "summary", job).out)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("deadlock", "it wrote regularly until then"),
        ("printer", "it used no CPU and wrote nothing"),
        ("pool", "waited for a process that was killed for lack of memory"),
        ("stuck", "hung at its start"),
    ],
)
def test_hung_job_is_not_given_more_time(booted_lab, ended, name, words):
    if name == "deadlock" and not shutil.which("mpirun"):
        pytest.skip("Open MPI is not installed; run scripts/setup")
    for text in texts_of(booted_lab, ended[name]):
        assert "probably hung" in text and words in text and "--time" not in text


def test_summary_says_when_a_hung_job_last_wrote(booted_lab, ended):
    summary = summary_of(booted_lab, ended["printer"])
    assert 13 < summary["last_write_time"] - summary["start_time"] < 25


def test_busy_solver_gets_more_time(booted_lab, ended):
    for text in texts_of(booted_lab, ended["solver"]):
        assert "hung" not in text and "#SBATCH --time=00:02:00" in text
        assert re.search(r"It last wrote anything at .* It was still using a CPU when", text)


def test_leak_is_named_with_its_rate(booted_lab, ended):
    for text in texts_of(booted_lab, ended["leak"]):
        assert re.search(r"^Job [^:]*: out of memory", text)
        assert float(re.search(r"leak.* by (\d+) MiB a minute", text)[1]) == pytest.approx(300, 0.2)


def test_hook_is_not_among_the_commands(booted_lab, ended):
    names = {each["name"] for each in summary_of(booted_lab, ended["stuck"])["commands"]}
    assert "sleep" in names and not names & {"jobtop", "slurm-task-epil"}


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("python3 -c 'import ctypes; ctypes.string_at(0)'; exit $?", "segmentation fault"),
        ("sleep 1; no-such-program", "command not found"),
    ],
)
def test_crash_is_named(lab, script, words):
    for text in texts_of(lab, finish(lab, script, state="FAILED")):
        assert re.search(rf"^Job [^:]*: failed with exit status \d+ \({words}\)", text)


def test_cancelled_job_says_by_whom_and_where_its_output_is(lab):
    job = lab.submit("sleep 600")
    lab.await_processes(job, "sleep", 1)
    lab.slurm("scancel", job, user="user1")
    lab.await_state(job, "CANCELLED")
    wait_for(
        lambda: "cancelled by its owner, user1" in flowing(ask(lab, "summary", job).out),
        "the summary to say who cancelled the job",
    )
    assert f"Output    {lab.root}/work/slurm-{job}.out\n" in ask(lab, "summary", job).out
