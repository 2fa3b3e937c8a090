"""Cgroup trees captured at real sites, where a copy of them is at hand."""

import os
import re
from pathlib import Path

import pytest

from support.programs import SOURCE

SAMPLES = Path(os.environ.get("JOBTOP_SAMPLES", SOURCE.parent / "shared/samples")) / "proc-cgroup"
pytestmark = pytest.mark.skipif(
    not SAMPLES.is_dir() or os.getuid() != 0,
    reason="needs root, and captured trees in $JOBTOP_SAMPLES",
)


def unpack(archive, node):
    """Spreads the files of a ttar archive over the node's trees."""
    lines = iter((SAMPLES / archive).read_text(errors="replace").split("\n"))
    for line in lines:
        if not line.startswith("Path: ") or not (count := next(lines)).startswith("Lines: "):
            continue
        text = "".join(next(lines) + "\n" for _ in range(int(count[7:])))
        name = re.sub(r"^(fixtures|sys/fs/cgroup)/", "", line[6:])
        path = (node.root if name.startswith("proc/") else node.cgroups) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.removesuffix("EOF\n").replace("NULLBYTE", "\0"))


@pytest.mark.parametrize(
    ("archive", "job", "cpu_seconds", "cpus", "limit", "uid"),
    [
        ("cgroupexporter-v1.ttar", 10, 0.007710215, 2, 2147483648, 20821),
        ("cgroupexporter-v1.ttar", "1182724.batch", 152995.785583781, 40, 196755132416, None),
        ("cgroupexporter-v2.ttar", 4, 0.126686, 1, 1835008000, 20821),
        ("ceems-v1.ttar", 1009248, 1.012410966, 2, 201362030592, 1000),
        ("ceems-v2.ttar", 1009249, 60491.070351, 2, 4294967296, None),
    ],
)
def test_figures_of_a_captured_job(node, archive, job, cpu_seconds, cpus, limit, uid):
    unpack(archive, node)
    node.start()
    summary = node.json("summary", job)
    assert summary["cpu_seconds"] == pytest.approx(cpu_seconds, abs=1e-6)
    assert (summary["cpus"], summary["memory_limit_bytes"], summary.get("uid")) == (
        cpus,
        limit,
        uid,
    )
