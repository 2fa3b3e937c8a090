"""A site that keeps its own records, from the controller's epilog and with no other hook."""

import json

import pytest

from lab.summaries import ALWAYS_GRADED
from support.programs import wait_for

pytestmark = pytest.mark.every_slurm

JOBTOP_CONF = "[advice]\nmin_wall_seconds = 1\n" + ALWAYS_GRADED


def test_job_is_whole_although_slurm_no_longer_lists_its_node(lab):
    # Once its node has finished, the job completes with an empty list of nodes.
    script = f"""#!/bin/sh
PATH={lab.path}
until [ -z "$(squeue -h -j "$SLURM_JOB_ID" -o %N)" ]; do sleep 0.1; done
jobtop epilogue --format json >{lab.root}/draft && mv {lab.root}/draft {lab.root}/record
"""
    conf = (lab.root / "slurm/slurm.conf").read_text()
    lab.write("slurm/slurm.conf", f"{conf}EpilogSlurmctld={lab.write('epilog', script, 0o755)}\n")
    # Slurm 22.05 runs a new epilog only after a restart.
    lab.stop("slurmctld")
    lab.start_slurmctld()
    lab.submit("burn 1.2", "-wn1")
    wait_for((lab.root / "record").exists, "the record")
    summary = json.loads((lab.root / "record").read_text())
    assert (summary["state"], summary["node_list"], summary["complete"]) == (
        "completed",
        "n1",
        True,
    )
    assert summary["cpu_seconds"] >= 1.2 and summary["grade"]
