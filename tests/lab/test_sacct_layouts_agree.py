"""Each layout of a real sacct gives the figures that it holds, and no others."""

import pytest

from lab.summaries import finish
from support.programs import wait_for

pytestmark = pytest.mark.every_slurm

ACCOUNTING = True
SLURM_CONF = (
    "PrologFlags=Contain\nJobAcctGatherType=jobacct_gather/cgroup\nJobAcctGatherFrequency=1"
)

COLUMNS = (
    "JobID,JobName,User,Partition,State,Submit,Eligible,Start,End,Elapsed,NNodes,AllocCPUS,NTasks,ReqMem,"
    "TotalCPU,MaxRSS"
)
ALWAYS = {"job_id", "queue", "state", "runs", "cpus"}
TIMED = {"user", "end_time", "wait_seconds", "wall_seconds", "node_count", "memory_limit_bytes"}
USED = {"cpu_seconds", "memory_peak_bytes"}
LONG = {"wall_seconds", "node_count", "memory_limit_bytes"} | USED
LAYOUTS = {
    "": ALWAYS,
    "-X": ALWAYS,
    "-l": ALWAYS | LONG - {"node_count"},
    "-l -P": ALWAYS | LONG,
    f"-o {COLUMNS}": ALWAYS | TIMED | USED,
    f"-X -p -o {COLUMNS}": ALWAYS | TIMED,
    "-P -o ALL": ALWAYS | TIMED | USED,
    "-o ALL": ALWAYS | TIMED | USED,
    "--json": ALWAYS | TIMED | USED,
}


@pytest.fixture(scope="module")
def truth(booted_lab):
    """Runs some jobs, and returns each one's figures as sacct gives them one at a time."""
    lab = booted_lab
    hold = "python3 -c 'import time; x = b\"x\" * (60 << 20); time.sleep(3)'"
    jobs = [
        lab.submit(f"burn 1.5 | cat\n{hold}", "--job-name=a|b é", "--mem=300M"),
        lab.submit(f"srun burn 1.5; {hold}; exit 3", "--nodes=2", "--mem=200M"),
        finish(lab, f"burn 1; {hold}", "--array=7", "--mem=100M") + "_7",
    ]

    def cells(job, column, *options):
        return lab.slurm("sacct", "-nP", "--noconvert", "-j", job, "-o", column, *options).split(
            "\n"
        )

    def seconds(text):
        return sum(float(part) * 60**i for i, part in enumerate(reversed(text.split(":"))))

    wait_for(
        lambda: (
            not {"RUNNING", "PENDING", ""} >= set(cells(jobs[2], "State"))
            and not {"RUNNING", "PENDING"} & set(cells(",".join(jobs), "State"))
        ),
        "the jobs' records",
    )
    return {
        job: {
            "job_id": job,
            "user": "user1",
            "queue": cells(job, "Partition")[0],
            "state": cells(job, "State")[0].lower(),
            "runs": 1,
            "cpus": int(cells(job, "AllocCPUS")[0]),
            "node_count": int(cells(job, "NNodes")[0]),
            "wall_seconds": int(cells(job, "ElapsedRaw")[0]),
            "end_time": int(lab.check("date", "+%s", "-d", cells(job, "End")[0])),
            "wait_seconds": max(
                int(lab.check("date", "+%s", "-d", cells(job, "Start")[0]))
                - int(lab.check("date", "+%s", "-d", cells(job, "Eligible")[0])),
                0,
            ),
            "memory_limit_bytes": int(cells(job, "ReqMem")[0].rstrip("M")) << 20,
            # The column TRESUsageInTot is sampled, and has only whole seconds for each step.
            "cpu_seconds": pytest.approx(seconds(cells(job, "TotalCPU")[0]), abs=2),
            "memory_peak_bytes": pytest.approx(
                max(int(cell or 0) for cell in cells(job, "MaxRSS")), rel=0.001
            ),
        }
        for job in jobs
    }


@pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: layout[:12])
def test_layout(lab, truth, layout):
    script = f"sacct -j {','.join(truth)} {layout} >sacct.out"
    script += " && jobtop acct sacct.out --jobs --strict --format=json"
    result = lab.run(["sh", "-c", script])
    found = {job["job_id"]: job for job in result.json()["jobs"]}
    assert found.keys() == truth.keys(), result
    for job, figures in truth.items():
        known = {key: value for key, value in found[job].items() if key in figures and value != ""}
        assert known == {key: figures[key] for key in LAYOUTS[layout]}, result
