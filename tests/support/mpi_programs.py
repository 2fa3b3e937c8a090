"""Builds the small MPI programs in tests/support/mpi, with Open MPI or MPICH."""

import shutil
import subprocess
from pathlib import Path

import pytest

SOURCES = Path(__file__).parent / "mpi"
COMPILERS = {".c": "mpicc", ".cc": "mpicxx", ".f90": "mpif90"}


def build_mpi_program(source: str, folder: Path, *flags: str, mpi: str = "openmpi") -> Path:
    """Compiles `source` into `folder`, and returns the program. `mpi` is "openmpi" or "mpich"."""
    compiler = f"{COMPILERS[Path(source).suffix]}.{mpi}"
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed; run scripts/setup")
    program = folder / Path(source).stem
    command = [compiler, "-O1", "-g", *flags, "-o", str(program), str(SOURCES / source)]
    subprocess.run(command, check=True, cwd=folder)
    return program
