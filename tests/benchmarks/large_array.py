"""Measures the memory and the time of each command that covers an array of 100,000 tasks.

An argument gives another number of tasks. Further arguments choose the rows that have those words.
"""

import sys
import tempfile
import time
from pathlib import Path

from support import programs as test_programs
from support.many_jobs import ARRAY_ID, SINCE, Array, Tally, peak_bytes, sources_with
from support.programs import built_programs

ROWS = [
    *(
        ("archive", f"summary {ARRAY_ID} --format={name}")
        for name in ("text", "json", "csv", "html")
    ),
    ("archive", f"summary {ARRAY_ID} {ARRAY_ID}_1"),
    ("archive", f"summary {SINCE} --format=csv"),
    ("archive", f"summary {SINCE} --by=name"),
    *(("archive", f"jobs {SINCE} --format={name}") for name in ("text", "json")),
    *(("archive", f"acct --jobs --format={name}") for name in ("text", "json", "csv", "html")),
    *(("node", f"summary {ARRAY_ID} --format={name}") for name in ("text", "json")),
    ("slurm", f"summary {ARRAY_ID}"),
    *(("file", f"summary --format={name} --from") for name in ("text", "json")),
    ("file", "summary --by=name --from"),
    ("file", "acct --jobs --format=json"),
]


def main(array: Array, words: list[str]) -> None:
    test_programs.PATIENCE_SECONDS = 1800  # The node's daemon first converts its whole store.
    print("| Source | Command | Peak memory | Time |\n|---|---|--:|--:|")
    with (
        built_programs() as programs,
        tempfile.TemporaryDirectory() as folder,
        sources_with(programs, Path(folder, "sources"), array) as sources,
    ):
        for source, arguments in ROWS:
            if words and not any(word in f"{source} {arguments}" for word in words):
                continue
            tally, began = Tally(), time.monotonic()
            peak = peak_bytes(sources[source].command(programs, arguments), tally.read)
            seconds = time.monotonic() - began
            if "jobs" in arguments or "json" in arguments or "csv" in arguments:
                assert tally.task_ids == array.task_ids()
            if arguments == f"summary {ARRAY_ID} --format=json":
                tally.assert_has_timelines(array)
            print(
                f"| {source} | `{arguments}` | {peak / 1e6:.0f} MB | {seconds:.0f} s |", flush=True
            )


if __name__ == "__main__":
    main(Array(int(sys.argv[1]) if sys.argv[1:] else 100_000), sys.argv[2:])
