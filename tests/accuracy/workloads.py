"""The workloads of workload.cc, and the files that they need."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from support.programs import MIB


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    limit_mib: int = 1500
    folder: str = "/var/tmp"  # On a disk, which /tmp need not be.

    @contextlib.contextmanager
    def command(self) -> Iterator[list[str]]:
        with tempfile.TemporaryDirectory(prefix="jobtop-test-", dir=self.folder) as folder:
            os.chmod(folder, 0o1777)
            file = Path(folder, "data")
            if self.name.startswith("mapped"):
                with file.open("wb") as data:
                    data.writelines([b"x" * MIB] * 600)
                    if self.name == "mapped-from-disk":
                        os.fsync(data.fileno())
                        os.posix_fadvise(data.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
                file.chmod(0o644)
            yield ["workload", self.name, str(file)]


MEMORY = [
    Workload("spike", "600 MiB for a moment between samples"),
    Workload("huge-pages", "The same in transparent huge pages"),
    Workload("shared", "8 processes sharing 200 MiB"),
    Workload("shared-by-24", "24 processes reading a shared 1 GiB"),
    Workload("forked", "200 MiB inherited by 8 forks"),
    Workload("file", "Writing a 600 MiB file"),
    Workload("file-deleted", "The same, and deleting it"),
    Workload("tmpfs", "100 MiB, and 300 MiB left in /dev/shm", folder="/dev/shm"),
    Workload("mapped", "Reading a mapped 600 MiB file that is cached"),
    Workload("mapped-from-disk", "The same from disk"),
    Workload("together", "4 spikes of 150 MiB at once"),
    Workload("in-turn", "4 spikes of 300 MiB in turn"),
    Workload("cache", "A 300 MiB spike amid 600 MiB of writes"),
    Workload("cache-at-limit", "The same, with cache filling a 500 MiB limit", limit_mib=500),
    Workload("together-then-cache", "4 spikes of 150 MiB at once, then 700 MiB of writes"),
    Workload("killed", "Killed at a 400 MiB limit", limit_mib=400),
]

# These mean nothing without a memory limit.
WITH_LIMITS = ("cache-at-limit", "killed")

CPU = [
    Workload("children", "1,000 children of 10 ms"),
    Workload("orphans", "Orphans"),
    Workload("unwaited", "A parent that ignores SIGCHLD"),
    Workload("threads", "100 threads that come and go"),
    Workload("brief", "A job of 0.1 s"),
    Workload("last-work", "Work just before the end"),
]

NESTED_IO = Workload("nested-io", "5 nested processes writing 20 MiB each")
