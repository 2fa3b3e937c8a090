"""A capture of the lab's network."""

import contextlib
import subprocess
from collections.abc import Iterator

from lab.cluster import Lab
from support.programs import PATIENCE_SECONDS
from support.real_node import next_line


@contextlib.contextmanager
def captured(lab: Lab) -> Iterator[bytearray]:
    """Afterwards, the result holds all that went to or from a compute node."""
    traffic = bytearray()
    files = {node: lab.root / f"{node}.capture" for node in lab.compute_nodes}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    taps = [lab.start(["capture", "eth0", files[node]], "root", node, **pipes) for node in files]
    try:
        assert all(next_line(tap) == "capturing" for tap in taps)
        yield traffic
    finally:
        for tap in taps:
            tap.communicate(timeout=PATIENCE_SECONDS)
    for file in files.values():
        traffic += file.read_bytes()
