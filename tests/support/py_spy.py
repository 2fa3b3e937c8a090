"""py-spy, which Debian lacks."""

import shutil
import subprocess
from pathlib import Path

import pytest

from support.programs import SOURCE


def install_py_spy(path: Path) -> None:
    """Copies conda-forge's py-spy to `path`, since other users cannot reach the cache."""
    if not shutil.which("micromamba"):
        pytest.skip("py-spy comes from conda-forge, through micromamba")
    folder = subprocess.check_output([SOURCE / "scripts/conda-env", "pyspy", "py-spy"], text=True)
    shutil.copy(Path(folder.strip(), "bin/py-spy"), path)
