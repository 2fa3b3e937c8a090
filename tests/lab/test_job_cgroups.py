"""Jobs are found in the cgroups that each Slurm really makes, on this machine's kind of cgroups."""

import re
from pathlib import Path

import pytest

from lab.cgroups import IS_V2

pytestmark = pytest.mark.every_slurm


def test_job_on_two_nodes_is_measured_from_its_cgroups(lab):
    job = lab.submit("srun sleep 600", "--nodes=2", "--mem=300M")
    if not IS_V2:
        folder = f"slurm_{{node}}/uid_61001/job_{job}"
    elif lab.version < (26, 5):
        folder = f"system.slice/{{node}}_slurmstepd.scope/job_{job}"
    else:
        sluid = lab.slurm("squeue", "--noheader", "--Format=SLUID", "--jobs", job)
        assert re.fullmatch(r"s\w{13}", sluid)
        folder = f"system.slice/{{node}}_slurmstepd.scope/{sluid}"

    for rank in lab.await_processes(job, "sleep", 2):
        node = rank["node"]
        expected = f"{lab.root.name}-{node}/{folder.format(node=node)}/step_0"
        assert expected in Path(f"/proc/{rank['pid']}/cgroup").read_text()
    summary = lab.json("summary", job)
    assert summary["sources"]["cpu"] == "cgroup"
    assert [node["status"] for node in summary["nodes"]] == ["measured"] * 2
