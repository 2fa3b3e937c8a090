"""A large array, made from real jobs' records, in each place from which jobtop reads jobs."""

import contextlib
import functools
import itertools
import os
import pwd
import re
import shlex
import sqlite3
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import grpc  # type: ignore[import]

from support.api import message_type
from support.archive import LAB_RECORDS, ArchiveDaemon
from support.fake_node import FakeNode
from support.formats import restore
from support.programs import SOURCE, SYSTEM_PATH, Programs, Words, wait_for

# The records are as old as the day on which they were made.
NODE_CONFIG = '[scheduler]\nname = "none"\n[store]\nmax_age = "100000d"\nmax_size = "20G"\n'
COMPLETED, FAILED = 6, 7  # These are values of jobtop.v1.JobState.
ARRAY_ID = 1_000_000
SINCE = "--since=2026-01-01"


@dataclass(frozen=True)
class Source:
    """How to make jobtop ask one place."""

    options: Words
    prefix: Words = ()

    def command(self, programs: Programs, arguments: str) -> Words:
        return [*self.prefix, programs.jobtop, *arguments.split(), *self.options]


@dataclass(frozen=True)
class Array:
    """The tasks are numbered from 1, and every hundredth has failed."""

    size: int

    def task_ids(self) -> set[bytes]:
        return {b"%d_%d" % (ARRAY_ID, task) for task in range(1, self.size + 1)}

    def tasks(self, nodes: int) -> Iterator[tuple[Any, Any]]:
        """The part and the facts of each task. Each pair is valid only until the next is made."""
        records = message_type("PushRequest").FromString(LAB_RECORDS.read_bytes())
        on_one_node = {facts.job_id: facts for facts in records.facts if len(facts.hosts) == 1}
        models = [(p, on_one_node[p.job_id]) for p in records.parts if p.job_id in on_one_node]
        first_sequence = min(part.sequence for part, _ in models)
        for task, (part, facts) in zip(range(1, self.size + 1), itertools.cycle(models)):
            # As under Slurm, the last task has the array's own id.
            part.job_id = facts.job_id = str(ARRAY_ID + task % self.size)
            part.claims.display_id = facts.display_id = f"{ARRAY_ID}_{task}"
            part.claims.array_size = self.size
            part.sequence = first_sequence + ARRAY_ID + task
            part.uid = facts.uid = os.getuid()
            facts.user = pwd.getpwuid(os.getuid()).pw_name.encode()
            part.node = facts.script_host = facts.hosts[0] = (
                f"n{(task - 1) * nodes // self.size + 1}"
            )
            facts.exit_code = 0 if task % 100 else 3
            part.script_exit.wait_status = facts.exit_code << 8
            facts.state = FAILED if facts.exit_code else COMPLETED
            yield part, facts


@contextlib.contextmanager
def archive_with(programs: Programs, folder: Path, array: Array) -> Iterator[list[object]]:
    """Runs an archive that has the tasks, from 100 nodes. Gives the options that ask it."""
    archive = ArchiveDaemon(programs, folder)

    def has_more_than(count: int) -> bool:
        return bool(archive.total()["jobs"] > count)

    try:
        archive.configure("", 'cluster = "lab"')
        archive.start()
        push(archive.socket, array)
        # Indexing a large array can take longer than one wait.
        while (indexed := archive.total()["jobs"]) < array.size:
            wait_for(functools.partial(has_more_than, indexed), "the archive to index runs")
        yield ["--socket", archive.socket, "--config", archive.config]
    finally:
        archive.stop()


def push(socket: Path, array: Array, cluster: str = "lab") -> None:
    with grpc.insecure_channel(f"unix:{socket}") as channel:
        call = channel.unary_unary("/jobtop.v1.ArchiveService/Push")
        request = message_type("PushRequest")(cluster=cluster)
        for part, facts in array.tasks(nodes=100):
            if request.parts and (part.node != request.node.name or len(request.parts) == 30):
                call(request.SerializeToString())
                del request.parts[:], request.facts[:]
            request.node.name = part.node
            part.claims.cluster = facts.cluster = cluster.encode()
            request.parts.append(part)
            request.facts.append(facts)
        call(request.SerializeToString())


@contextlib.contextmanager
def node_with(programs: Programs, folder: Path, array: Array) -> Iterator[list[object]]:
    """Runs a node's daemon that has all the tasks. Gives the options that ask it."""
    folder.mkdir()
    node = FakeNode(programs, folder)
    with contextlib.closing(sqlite3.connect(restore("store_2", node.state))) as store, store:
        for part, facts in array.tasks(nodes=1):
            store.execute(
                "INSERT INTO parts VALUES (NULL, ?, ?, ?, ?)",
                (part.sequence, part.uid, part.end_time, part.SerializeToString()),
            )
            names = {str(ARRAY_ID): 1, facts.display_id: 1, part.job_id: 0}
            store.executemany(
                "INSERT INTO names VALUES (?, ?, ?)",
                [(name.encode(), part.sequence, claimed) for name, claimed in names.items()],
            )
            store.execute(
                "INSERT INTO facts VALUES (?, ?, ?, ?)",
                (part.job_id.encode(), facts.start_time, facts.end_time, facts.SerializeToString()),
            )
    config = node.configure(NODE_CONFIG)
    try:
        node.start(*config)
        yield ["--socket", node.socket, *config]
    finally:
        node.stop()


def write_sacct(path: Path, array: Array, nodes: int) -> None:
    """Writes the tasks as `sacct -P` would, with the columns that jobtop asks for."""
    header = (SOURCE / "schedulers/slurm/slurm_records.h").read_text()
    listed = header.partition("kSacctColumns =")[2].partition(";")[0]
    columns = "".join(re.findall(r'"(.*)"', listed)).split(",")
    with path.open("w") as file:
        print(*columns, sep="|", file=file)
        for part, facts in array.tasks(nodes):
            held = facts.allocation
            step = {
                "State": "FAILED" if facts.exit_code else "COMPLETED",
                "ExitCode": f"{facts.exit_code}:0",
                "Submit": int(facts.submit_time),
                "Start": int(facts.start_time),
                "End": int(facts.end_time),
                "Elapsed": time.strftime("%T", time.gmtime(facts.wall_seconds)),
                "TotalCPU": time.strftime("%T", time.gmtime(part.usage.cpu_seconds)),
                "NNodes": 1,
                "AllocCPUS": held.cpus,
                "NodeList": part.node,
                "Cluster": "lab",
                "AllocTRES": f"cpu={held.cpus},mem={held.memory_bytes >> 20}M,node=1",
            }
            job = {
                "User": facts.user.decode(),
                "UID": facts.uid,
                "Partition": "batch",
                "Timelimit": "00:30:00",
                "WorkDir": "/tmp",
                "JobName": facts.name.decode(),
            }
            batch = {"MaxRSS": part.usage.memory_peak_bytes, "NTasks": 1, "JobName": "batch"}
            for suffix, more in (("", job), (".batch", batch)):
                ids = {"JobID": facts.display_id + suffix, "JobIDRaw": facts.job_id + suffix}
                row = step | more | ids
                print(*(row.get(column, "") for column in columns), sep="|", file=file)


def slurm_with(folder: Path, array: Array, node_socket: object) -> Source:
    """Stands in for a Slurm whose accounting has the tasks, all of them on the local node."""
    folder.mkdir()
    write_sacct(folder / "records", array, nodes=1)
    scripts = {
        "squeue": '[ "$1" != --version ] || echo slurm 22.05.8',
        "scontrol": "",
        "sinfo": "",
        "sacct": "for word; do case $word in --delimiter=*) bar=${word#*=};; esac; done\n"
        f'sed "1d; s/|/$bar/g; s/$/$bar/" {folder}/records',
    }
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    config = folder / "jobtop.toml"
    config.write_text(
        f'[scheduler]\nname = "slurm"\n[daemon]\nsocket = "{node_socket}"\nnode_name = "n1"\n'
    )
    return Source(["--config", config], prefix=["env", f"PATH={folder}:{SYSTEM_PATH}"])


@contextlib.contextmanager
def sources_with(programs: Programs, folder: Path, array: Array) -> Iterator[dict[str, Source]]:
    folder.mkdir()
    write_sacct(folder / "sacct.txt", array, nodes=100)
    with (
        archive_with(programs, folder / "archive", array) as archive,
        node_with(programs, folder / "node", array) as node,
    ):
        yield {
            "archive": Source(archive),
            "node": Source(node),
            "slurm": slurm_with(folder / "slurm", array, folder / "node/jobtopd.sock"),
            "file": Source([folder / "sacct.txt"]),
        }


def peak_bytes(command: Words, read: Callable[[IO[bytes]], None]) -> int:
    """Runs a command that must succeed in silence, and returns its peak resident memory."""
    timed = [str(word) for word in ["/usr/bin/time", "-f%M", *command]]
    pipe = subprocess.PIPE
    with subprocess.Popen(timed, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe) as process:
        assert process.stdout is not None and process.stderr is not None
        read(process.stdout)
        errors = process.stderr.read().decode()
    assert process.returncode == 0 and errors.strip().isdigit(), (shlex.join(timed)[:300], errors)
    return 1024 * int(errors)


@dataclass
class Tally:
    """Counts what a long output has, without holding it."""

    task_ids: set[bytes] = field(default_factory=set)
    timelines: int = 0
    timeline_points: int = 0
    end: bytes = b""  # The last few kilobytes.

    def read(self, output: IO[bytes]) -> None:
        while text := output.read(1 << 20) + output.readline():
            self.task_ids.update(re.findall(rb"%d_\d+" % ARRAY_ID, text))
            self.timelines += text.count(b'"timeline": [\n')
            self.timeline_points += text.count(b'"cpus_busy":')
            self.end = (self.end + text)[-8000:]

    def assert_has_timelines(self, array: Array) -> None:
        """A point that covers only a moment, at either end, is shown as part of its neighbour."""
        recorded = sum(len(part.timeline.series[0].totals) for part, _ in array.tasks(nodes=1))
        assert self.timelines == array.size
        assert 100 * array.size < recorded - 2 * array.size <= self.timeline_points <= recorded
