"""Commands that cover thousands of jobs: their memory, their completeness and their progress."""

import contextlib
import os
import pty
import select
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.many_jobs import ARRAY_ID, SINCE, Array, Tally, peak_bytes, sources_with
from support.programs import IS_SANITIZED, run, start, wait_for

# The smaller array already fills every page and buffer. The larger one has more than the 16 MiB
# that a node sends in one answer.
SMALL, LARGE = Array(2000), Array(6000)
# 100,000 jobs must fit in 300 MB, of which a command may take 100 MB whatever it covers.
MOST_BYTES_OF_JOB = 2000


@pytest.fixture(scope="module")
def sources(programs):
    with (
        tempfile.TemporaryDirectory(prefix="jobtop-test-") as folder,
        contextlib.ExitStack() as stack,
    ):
        yield {
            array: stack.enter_context(sources_with(programs, Path(folder, str(array.size)), array))
            for array in (SMALL, LARGE)
        }


@pytest.mark.parametrize(
    ("source", "arguments", "shows"),
    [
        ("archive", f"summary {ARRAY_ID} --format=json", "timelines"),
        ("archive", f"summary {ARRAY_ID} {ARRAY_ID}_1 --format=csv", "ids"),
        ("archive", f"summary {SINCE} --verbose", "ids"),
        ("archive", f"summary {SINCE} --by=name --format=json", "ids"),
        ("archive", f"jobs {SINCE}", "ids"),
        ("archive", f"jobs {SINCE} --format=json", "ids"),
        ("archive", "acct --jobs", "ids"),
        ("archive", "acct --jobs --format=json", "ids"),
        ("node", f"summary {ARRAY_ID} --format=json", "timelines"),
        ("slurm", f"summary {ARRAY_ID}", "request"),
        ("file", "summary --format=json --from", "ids"),
    ],
)
def test_every_job_is_shown_and_adds_little_memory(programs, sources, source, arguments, shows):
    peaks = {}
    for array in (SMALL, LARGE):
        tally = Tally()
        peaks[array] = peak_bytes(sources[array][source].command(programs, arguments), tally.read)
        if shows == "request":
            text = " ".join(tally.end.decode().split())
            failed = array.size // 100
            assert f"{array.size} jobs: {array.size - failed} completed, {failed} failed" in text
            assert "incomplete" not in text and "#SBATCH --cpus-per-task=" in text
        else:
            assert tally.task_ids == array.task_ids()
        if shows == "timelines":
            tally.assert_has_timelines(array)
    if IS_SANITIZED:
        return
    # On a busy machine, gRPC's thread sometimes frees a page late. That only ever adds to a peak,
    # so the least of a few runs is what the jobs themselves need.
    limit = peaks[SMALL] + (LARGE.size - SMALL.size) * MOST_BYTES_OF_JOB
    command = sources[LARGE][source].command(programs, arguments)
    again = (peak_bytes(command, Tally().read) for _ in range(4))
    assert peaks[LARGE] < limit or any(peak < limit for peak in again), peaks


def test_temporary_file_that_cannot_grow_is_an_error_and_is_gone(programs, sources, scratch):
    limited = [
        "env",
        f"TMPDIR={scratch}",
        "sh",
        "-c",
        "trap '' XFSZ; ulimit -f 1000; exec \"$@\"",
        "sh",
    ]
    for source, arguments in [("node", f"summary {ARRAY_ID}"), ("archive", f"summary {SINCE}")]:
        result = run([*limited, *sources[SMALL][source].command(programs, arguments)])
        result.assert_refused(1, f"cannot write one in {scratch}", "set TMPDIR")
        assert list(scratch.iterdir()) == []


def on_screen(written: bytes) -> str:
    """What a terminal shows after this output, which has no escape sequences."""
    lines = []
    for line in written.decode().split("\n"):
        shown = ""
        for piece in line.split("\r"):
            shown = piece + shown[len(piece) :]
        lines.append(shown.rstrip())
    return "\n".join(lines)


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_progress_is_shown_on_a_terminal_and_then_erased(programs, sources, is_interrupted):
    # Progress is counted in steps of many lines. A record that comes twice counts once.
    records = 2 * Path(sources[LARGE]["file"].options[0]).read_text()
    command = [programs.jobtop, "summary", "--from=-"]
    terminal, other_end = pty.openpty()
    written = bytearray()

    def read_terminal() -> bool:
        """Returns true once the program has closed the terminal."""
        try:
            while select.select([terminal], [], [], 0)[0]:
                written.extend(os.read(terminal, 4096))
        except OSError:
            return True
        return False

    streams = {"stdin": subprocess.PIPE, "stdout": other_end, "stderr": other_end}
    with start(["env", "--default-signal=INT", *command], **streams) as process:
        os.close(other_end)
        process.stdin.write(records)
        process.stdin.flush()
        wait_for(lambda: read_terminal() or b"Read " in written, "progress")
        assert on_screen(written).startswith("Read ")
        if is_interrupted:
            process.send_signal(signal.SIGINT)
        process.stdin.close()
        wait_for(read_terminal, "the end")
    os.close(terminal)
    assert process.returncode == (-signal.SIGINT if is_interrupted else 0)
    assert on_screen(written) == ("" if is_interrupted else run(command, input=records).out)
