"""Programs that know where their CPU time goes, and what a node's profile says of them."""

import math
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc  # type: ignore[import]

from support.api import message_type
from support.mpi_programs import SOURCES, build_mpi_program
from support.programs import PATIENCE_SECONDS, Programs, Words, as_ordinary_user
from support.real_node import RealNode

# The time between the samples of a young job, as in daemon/sampling/profile/sample_clocks.cc.
PERIOD_NANOSECONDS = 53_711_459
PERIOD_SECONDS = PERIOD_NANOSECONDS / 1e9

_LONGEST_SECONDS = 4 * PATIENCE_SECONDS

_OPEN_MPI = "mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1"
_MPICH = (
    "mpiexec.mpich -disable-auto-cleanup -launcher fork -hosts localhost -genv UCX_NET_DEVICES lo"
)
# The commands that start two ranks, which talk only within this machine.
LAUNCHERS = {
    ("openmpi", "shm"): f"{_OPEN_MPI} --mca btl vader,self -n 2",
    ("openmpi", "tcp"): f"{_OPEN_MPI} --mca btl tcp,self --mca btl_tcp_if_include lo -n 2",
    ("mpich", "shm"): f"{_MPICH} -n 2",
    ("mpich", "tcp"): f"{_MPICH} -genv UCX_TLS tcp,self -genv MPIR_CVAR_NOLOCAL 1 -n 2",
}


def timed_ranks(folder: Path, mpi: str, transport: str, *arguments: object) -> list[object]:
    """The command that runs tests/support/mpi/timed.c on two ranks."""
    program = folder / mpi / "timed"
    if not program.exists():
        program.parent.mkdir()
        build_mpi_program("timed.c", program.parent, "-Wl,--no-as-needed", "-lm", mpi=mpi)
    return [*LAUNCHERS[mpi, transport].split(), program, *arguments]


def timed_threads(folder: Path, seconds: float, gpu: bool = False) -> list[object]:
    """The command that runs timed_threads.c, which waits in OpenMP or else for a stand-in GPU."""
    compiler = ["gcc", "-O1", "-fopenmp", "-o"]
    subprocess.run([*compiler, folder / "timed_threads", SOURCES / "timed_threads.c"], check=True)
    command: list[object] = ["env", "OMP_WAIT_POLICY=active", folder / "timed_threads", seconds]
    if not gpu:
        return command
    library = folder / "libcuda.so.1"
    subprocess.run([*compiler, library, "-shared", "-fPIC", SOURCES / "spin_library.c"], check=True)
    return [*command, library]


@dataclass(frozen=True)
class Timing:
    """What a process or a thread has measured of itself, in CPU seconds."""

    cpu: float
    waiting: float


def timings_in(output: str) -> list[Timing]:
    """The timings that a program has printed, in order of rank."""
    found = sorted(re.findall(r"rank (\d+) cpu ([\d.]+) \w+ ([\d.]+)", output))
    assert found, output
    return [Timing(float(cpu), float(waiting)) for _, cpu, waiting in found]


def tolerance(*timings: Timing) -> float:
    """Five standard errors of sampling, and a little for the launcher, the start and the end."""
    variance = sum(each.waiting * (1 - each.waiting / each.cpu) for each in timings)
    return 0.4 + 5 * math.sqrt(max(variance, 0) * PERIOD_SECONDS)


def view_of(socket: Path, job: object, processes: bool = False) -> Any:
    """The job's one PartView on that node, after a fresh sample."""
    request = message_type("GetPartsRequest")(details=True, jobs={"job_ids": [str(job)]})
    if processes:
        request.processes.limit = 100
    with grpc.insecure_channel(f"unix:{socket}") as channel:
        call = channel.unary_unary(
            "/jobtop.v1.NodeService/GetParts",
            type(request).SerializeToString,
            message_type("GetPartsResponse").FromString,
        )
        (view,) = call(request, timeout=PATIENCE_SECONDS).report.parts
    return view


def as_job(number: int, command: Words) -> list[object]:
    """The command with the variable by which the daemon knows a job's environment."""
    return ["env", f"SLURM_JOB_ID={number}", *command]


def run_as_job(node: RealNode, number: int, command: Words) -> tuple[str, Any]:
    """Runs the command to its end, and returns its output and the job's part."""
    task = node.job(number, as_job(number, command))
    output, _ = task.communicate(timeout=_LONGEST_SECONDS)
    return output, view_of(node.socket, number).part


def under_jobtop_run(programs: Programs, command: Words, summary: Path) -> list[object]:
    """The command under `jobtop run` with no privilege, which writes JSON to `summary`."""
    jobtop = [programs.jobtop, "run", "--format=json", "--summary-file", summary]
    return [*as_ordinary_user(), "env", "--chdir=/", "HOME=/", *jobtop, "--", *command]
