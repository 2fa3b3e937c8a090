"""What jobtop-probe finds on the stacks of real programs, and what it leaves alone."""

import contextlib
import ctypes
import os
import random
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.mpi_programs import build_mpi_program
from support.programs import SYSTEM_PATH, as_user, run, start, wait_for
from support.py_spy import install_py_spy

OWNER = 61001
AS_OWNER = as_user(OWNER)
pytestmark = pytest.mark.skipif(
    os.getuid() != 0, reason="only root can look at other users' stacks"
)

READER = """#include <stdio.h>
#include <unistd.h>
static void chatter(int n) { char pad[64]; sprintf(pad, "%d", n); if (n) chatter(n - 1); }
__attribute__((noinline)) int read_restart(int n) {
  char buffer[4096 + n];
  return read(0, buffer, 1) + buffer[n];
}
__attribute__((noinline)) int set_up(int n) {
  chatter(20);
  puts("ready"); fflush(stdout);
  return read_restart(n) + 1;
}
int main(int argc, char** argv) {
  int sum = 0;
  for (int step = 0; step < 1000; ++step) sum += set_up(argc);
  return sum;
}
"""
READER_FRAMES = ["read", "read_restart reader.c:6", "set_up reader.c:11", "main reader.c:15"]

SOLVER = """#include <cstdio>
#include <thread>
#include <unistd.h>
namespace grid {
template <int N> struct Solver {
  volatile double x = 1;
  __attribute__((always_inline)) void relax() { puts("ready"); fflush(stdout); for (;;) x = x * N; }
  __attribute__((noinline)) void operator()(const char*, long) { relax(); }
};
}
namespace { __attribute__((noinline)) void watch_inbox() { for (;;) pause(); } }
int main() {
  std::thread watcher(watch_inbox);
  grid::Solver<3> solver;
  solver("a", 1);
  watcher.join();
}
"""

FORTRAN = """module io
contains
  subroutine read_restart(n)
    real :: field(n)
    print '(a)', 'ready'
    flush(6)
    call sleep(600)
    print *, field
  end subroutine
end module
program ocean
  use io
  call read_restart(100 + command_argument_count())
end program
"""

# The parent of a vfork waits in state D.
BLOCKED = """#include <stdio.h>
#include <unistd.h>
int main(void) {
  char byte;
  puts("ready"); fflush(stdout);
  if (vfork() == 0) _exit(read(0, &byte, 1));
}
"""

PYTHON = """import sys
def load_batch():
    print("ready", flush=True)
    sys.stdin.read()
def train():
    load_batch()
train()
"""


def compiled(folder, name, text, *flags):
    source = folder / name
    source.write_text(text)
    compiler = {".c": "gcc", ".cc": "g++", ".f90": "gfortran"}[source.suffix]
    subprocess.run([compiler, "-w", *flags, "-o", source.stem, name], check=True, cwd=folder)
    return folder / source.stem


@contextlib.contextmanager
def running(*command, prefix=AS_OWNER, settles_in="S"):
    """Yields the process once it has said "ready", and is in that state."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "start_new_session": True}
    with start([*prefix, *command], **pipes) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            wait_for(lambda: state_of(process.pid) == settles_in, f"state {settles_in}")
            yield process
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


def text_of(frame):
    name = frame.get("function") or f"[{frame.get('module', '')}]"
    return f"{name} {frame['file']}:{frame['line']}" if "file" in frame else name


@pytest.fixture
def take(programs):
    def take_stacks(*processes, owner=OWNER, path=SYSTEM_PATH):
        pids = [getattr(process, "pid", process) for process in processes]
        command = [programs.bin / "stacks_of", owner, *pids]
        return run(command, env={"PATH": path, "SITE_SECRET": "root's own"}).json()

    return take_stacks


@pytest.fixture
def frames_of(take):
    def main_frames(process, **options):
        group = take(process, **options)["groups"][0]
        assert "problem" not in group, group
        return [text_of(frame) for frame in group["frames"]]

    return main_frames


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -no-pie", "-O0 -gz", "-O0 -fuse-ld=mold"])
def test_sleeping_thread_has_its_calls_and_lines(scratch, frames_of, flags):
    with running(compiled(scratch, "reader.c", READER, "-g", *flags.split())) as process:
        assert frames_of(process) == READER_FRAMES


def test_program_without_debug_information_has_what_names_there_are(scratch, frames_of):
    with running(compiled(scratch, "reader.c", READER)) as process:
        assert frames_of(process) == ["read", "read_restart", "set_up", "main"]
    with running(compiled(scratch, "reader.c", READER, "-s")) as process:
        assert frames_of(process) == ["read", "[reader]"]


def test_running_cpp_thread_has_plain_names_and_inlined_calls(scratch, take):
    program = compiled(scratch, "solver.cc", SOLVER, "-g", "-O1", "-pthread")
    with running(program, settles_in="R") as process:
        main, watcher = take(process)["groups"]
    assert [text_of(frame) for frame in main["frames"]] == [
        "grid::Solver::relax solver.cc:7",
        "grid::Solver::operator() solver.cc:8",
        "main solver.cc:15",
    ]
    assert main["running"] == 1 and not watcher.get("main_threads")


@pytest.mark.parametrize("flags", ["-O0", "-O1 -fno-inline -fstack-arrays"])
def test_fortran_has_its_own_names(scratch, frames_of, flags):
    with running(compiled(scratch, "io.f90", FORTRAN, "-g", *flags.split())) as process:
        frames = frames_of(process)
    assert frames[0] == "sleep" and frames[-3:-1] == ["read_restart io.f90:7", "ocean io.f90:13"]


def test_thread_that_waits_for_another_says_so(scratch, frames_of):
    source = SOLVER.replace('solver("a", 1);', 'puts("ready"); fflush(stdout);')
    with running(compiled(scratch, "solver.cc", source, "-g", "-pthread")) as process:
        assert frames_of(process) == ["futex", "std::thread::join", "main solver.cc:16"]


def test_blocked_thread_is_found(scratch, take):
    with running(compiled(scratch, "blocked.c", BLOCKED, "-g"), settles_in="D") as process:
        [group] = take(process)["groups"]
    assert [text_of(frame) for frame in group["frames"]] == ["vfork", "main blocked.c:6"]
    assert group["blocked"] == 1


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_rank_that_spins_in_mpi_shows_only_the_call(scratch, frames_of, mpi):
    program = build_mpi_program("lone_receive.c", scratch, mpi=mpi)
    with running("env", f"HOME={scratch}", program, settles_in="R") as process:
        for _ in range(5):
            assert frames_of(process) == ["MPI_Recv", "main lone_receive.c:10"]


def test_stack_is_whole_in_the_jump_to_a_library(scratch, frames_of):
    """The program's table of library functions is changed so that the jump leads to itself."""
    source = r"""#include <stdio.h>
#include <unistd.h>
int main(void) {
  unsigned char* jump;
  puts("ready"); fflush(stdout);
  __asm__("lea getppid@PLT(%%rip), %0" : "=r"(jump));
  *(void**)(jump + 6 + *(int*)(jump + 2)) = jump;
  return getppid() + 1;
}
"""
    program = compiled(scratch, "jump.c", source, "-g", "-Wl,-z,lazy", "-fcf-protection=none")
    with running(program, settles_in="R") as process:
        assert frames_of(process)[-1] == "main jump.c:8"


def test_process_is_neither_woken_nor_traced(scratch, take):
    with running(compiled(scratch, "reader.c", READER)) as process:
        status = Path(f"/proc/{process.pid}/status")
        before = status.read_text().partition("voluntary_ctxt_switches")[2]
        assert take(process)["groups"][0]["frames"]
        assert status.read_text().partition("voluntary_ctxt_switches")[2] == before


def test_fingerprint_changes_only_with_the_next_call(scratch, take):
    with running(compiled(scratch, "reader.c", READER, "-O2")) as process:
        first = take(process)["fingerprints"]
        assert len(first) == 1 and take(process)["fingerprints"] == first
        print(end="x", file=process.stdin, flush=True)
        assert process.stdout.readline() == "ready\n"
        wait_for(lambda: state_of(process.pid) == "S", "the next read")
        assert take(process)["fingerprints"] != first


def test_program_that_was_rebuilt_keeps_its_old_names(scratch, frames_of):
    program = compiled(scratch, "reader.c", READER, "-g")
    with running(program) as process:
        program.unlink()
        compiled(scratch, "reader.c", "\n" + READER.replace("set_up", "renamed"), "-g")
        assert frames_of(process) == READER_FRAMES


def test_program_in_a_container_is_found_there(scratch, frames_of):
    program = compiled(scratch, "reader.c", READER, "-g")
    hide = f'mount -t tmpfs none /mnt; cp {program} /mnt; exec "$@"'
    prefix = ["unshare", "--mount", "sh", "-ec", hide, "sh", *as_user(OWNER)]
    with running("/mnt/reader", prefix=prefix) as process:
        assert frames_of(process) == READER_FRAMES


def test_files_are_read_as_the_owner_and_never_as_root(scratch, frames_of):
    program = compiled(scratch, "reader.c", READER, "-g")
    with running(program) as users, running(program, prefix=[]) as roots:
        assert frames_of(roots, owner=0) == READER_FRAMES
        program.chmod(0o700)
        assert frames_of(users) == frames_of(roots, owner=0) == ["read", "[reader]"]


def test_process_of_another_user_shows_nothing(scratch, take):
    program = compiled(scratch, "reader.c", READER, "-g")
    half_root = ["setpriv", f"--ruid={OWNER}", "--euid=0"]
    for prefix in (as_user(OWNER + 1), half_root):
        with running(program, prefix=prefix) as process:
            [group] = take(process)["groups"]
        assert "frames" not in group and "closed to the job's owner" in group["problem"]


def test_process_that_has_ended_is_left_out(take):
    with start([*as_user(OWNER), "true"]) as process:
        wait_for(lambda: state_of(process.pid) == "Z", "the process to end")
        assert take(process)["groups"] == []


def frames_by_pid(stacks):
    return {group["pid"]: list(map(text_of, group["frames"])) for group in stacks["groups"]}


@pytest.mark.parametrize("seed", range(4))
def test_damaged_program_costs_only_its_own_stack(scratch, take, seed):
    sound = compiled(scratch, "reader.c", READER, "-g")
    content = bytearray(sound.read_bytes())
    # The symbols, the debug information and the table of sections follow all that is loaded.
    draw = random.Random(seed)
    for _ in range(4**seed * 10):
        content[draw.randrange(content.index(b"GCC: "), len(content))] = draw.randrange(256)
    damaged = Path(shutil.copy(sound, scratch / "damaged"))
    damaged.write_bytes(content)
    with running(sound) as first, running(damaged) as second:
        frames = frames_by_pid(take(first, second))
    assert frames[first.pid] == READER_FRAMES and frames[second.pid][0] == "read"


def test_debug_file_that_never_opens_costs_only_lines(scratch, take):
    sound = compiled(scratch, "reader.c", READER, "-g")
    (scratch / "lines.debug").touch()
    link = ["objcopy", "--strip-debug", "--add-gnu-debuglink=lines.debug", "reader", "linked"]
    subprocess.run(link, check=True, cwd=scratch)
    (scratch / "lines.debug").unlink()
    os.mkfifo(scratch / "lines.debug")
    with running(sound) as first, running(scratch / "linked") as second:
        frames = frames_by_pid(take(first, second))
    assert frames[first.pid] == READER_FRAMES
    assert frames[second.pid] == ["read", "read_restart", "set_up", "main"]


@contextlib.contextmanager
def opening_hangs(path):
    """Asks fanotify for the right to allow each open of the file, and never answers."""
    libc = ctypes.CDLL(None)
    class_content, mark_add, open_permission = 0x4, 0x1, ctypes.c_uint64(0x10000)
    fanotify = libc.fanotify_init(class_content, os.O_RDONLY)
    if libc.fanotify_mark(fanotify, mark_add, open_permission, 0, bytes(path)) != 0:
        pytest.skip("this kernel has no fanotify with permission events")
    try:
        yield
    finally:
        os.close(fanotify)


def test_file_system_that_hangs_costs_only_one_stack(scratch, take):
    sound = compiled(scratch, "reader.c", READER, "-g")
    remote = Path(shutil.copy(sound, scratch / "remote"))
    with running(sound) as first, running(remote) as second, opening_hangs(remote):
        stacks = take(first, second)
    assert frames_by_pid(stacks) == {first.pid: READER_FRAMES, second.pid: ["[libc.so.6]"]}
    assert len(stacks["fingerprints"]) == 2
    problems = [group["problem"] for group in stacks["groups"] if "problem" in group]
    assert problems == ["the process or its files could not be read in time"]


def test_python_frames_come_from_py_spy_run_as_the_owner(scratch, take, frames_of):
    (scratch / "train.py").write_text(PYTHON)
    install_py_spy(scratch / "real-py-spy")
    (scratch / "calls").touch()
    os.chown(scratch / "calls", OWNER, OWNER)
    wrapper = scratch / "py-spy"
    report = f'echo $(id -u)$SITE_SECRET "$@" >{scratch}/calls'
    wrapper.write_text(f'#!/bin/sh\n{report}\nexec real-py-spy "$@"\n')
    wrapper.chmod(0o755)
    with running("/usr/bin/python3", scratch / "train.py") as process:
        assert frames_of(process, path=f"{scratch}:{SYSTEM_PATH}") == [
            "read",
            "load_batch train.py:4",
            "train train.py:6",
            "<module> train.py:7",
        ]
        assert (scratch / "calls").read_text().startswith(f"{OWNER} dump --nonblocking ")
        [group] = take(process, path="/nowhere")["groups"]
    assert group["frames"][0]["function"] == "read" and "need py-spy" in group["problem"]
