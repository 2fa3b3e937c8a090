"""The input files of the workloads. Each is made from a seed when it is first asked for."""

import contextlib
import os
import random
import shutil
import sqlite3
import sys
from collections.abc import Callable
from pathlib import Path

from support.lammps import liquid
from support.programs import MIB, SOURCE, run

BASES = bytes(b"ACGT"[i % 4] for i in range(256))
LETTERS = bytes(b"abcdefghijklmnopqrstuvwxyz      "[i % 32] for i in range(256))
DATABASE_ROWS = 300_000


def _check(*command: object) -> None:
    result = run(command)
    assert result.status == 0, result


def _bases(seed: int, count: int) -> bytes:
    return random.Random(seed).randbytes(count).translate(BASES)


def _noise(folder: Path) -> None:
    chance = random.Random(1)
    with (folder / "data").open("wb") as data:
        data.writelines(chance.randbytes(MIB) for _ in range(400))


def _text(folder: Path) -> None:
    chance = random.Random(2)
    with (folder / "lines").open("wb") as lines:
        for _ in range(200):
            block = bytearray(chance.randbytes(MIB).translate(LETTERS))
            block[127::128] = b"\n" * (MIB // 128)
            lines.write(block)


def _database(folder: Path) -> None:
    chance = random.Random(3)
    with contextlib.closing(sqlite3.connect(folder / "rows.db")) as database:
        database.execute("CREATE TABLE rows (id INTEGER PRIMARY KEY, data BLOB)")
        rows = ((i, chance.randbytes(950)) for i in range(DATABASE_ROWS))
        database.executemany("INSERT INTO rows VALUES (?, ?)", rows)
        database.commit()


def _blast(folder: Path) -> None:
    fasta = folder / "all.fa"
    with fasta.open("wb") as sequences:
        sequences.writelines(b">s%d\n%s\n" % (i, _bases(i, 1_000_000)) for i in range(600))
    _check("makeblastdb", "-dbtype", "nucl", "-in", fasta, "-out", folder / "db")
    fasta.unlink()
    (folder / "query.fa").write_bytes(b">query\n%s\n" % _bases(7, 2000))


def _genome(folder: Path) -> None:
    genome = _bases(4, 20_000_000)
    (folder / "genome.fa").write_bytes(b">chr1\n%s\n" % genome)
    _check("bwa", "index", folder / "genome.fa")
    chance = random.Random(5)
    with (folder / "reads.fa").open("wb") as reads, (folder / "reads.sam").open("wb") as aligned:
        aligned.write(b"@SQ\tSN:chr1\tLN:%d\n" % len(genome))
        for i in range(1_200_000):
            start = chance.randrange(len(genome) - 100)
            read = genome[start : start + 100]
            aligned.write(b"r%d\t0\tchr1\t%d\t60\t100M\t*\t0\t0\t%s\t*\n" % (i, start + 1, read))
            if i < 100_000:
                reads.write(b">r%d\n%s\n" % (i, read))


def _programs(folder: Path) -> None:
    shutil.copytree(SOURCE / "tests/advice/programs", folder, dirs_exist_ok=True)
    (folder / "liquid.in").write_text(liquid(cells=50, steps="${steps}"))


MAKERS: dict[str, Callable[[Path], None]] = {
    "noise": _noise,
    "text": _text,
    "database": _database,
    "blast": _blast,
    "genome": _genome,
    "programs": _programs,
}


def made(root: Path, name: str) -> Path:
    """The folder below `root` that has the input of that name."""
    folder = root / name
    if not folder.exists():
        draft = root / f"{name}.new"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        MAKERS[name](draft)
        _check("chmod", "-R", "a+rX", draft)
        draft.rename(folder)
    return folder


def evict(folder: Path) -> None:
    """Drops its files from the page cache, as on a node that has not yet read them."""
    for path in folder.iterdir():
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def preload(folder: Path) -> None:
    """Brings its files into the page cache at the caller's cost, as an earlier job would have."""
    for path in folder.iterdir():
        with path.open("rb") as file:
            while file.read(MIB):
                pass


if __name__ == "__main__":
    for each in MAKERS:
        made(Path(sys.argv[1]), each)
