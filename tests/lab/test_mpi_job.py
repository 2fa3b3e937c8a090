"""A real MPI program on two nodes, on a site that has been set up as the manual says."""

import re
import shutil

import pytest

from lab.summaries import ALWAYS_GRADED, await_epilogue, summary_of
from support.grades import credited_share, told_score
from support.lammps import liquid
from support.manual import examples
from support.programs import wait_for

ACCOUNTING = True
JOBTOP_CONF = "[advice]\n" + ALWAYS_GRADED


@pytest.mark.skipif(not shutil.which("lmp"), reason="LAMMPS is not installed; run scripts/setup")
def test_lammps_has_a_live_view_and_the_right_grade(lab):
    # The lab stands in for the first two steps, which install the package and start its unit.
    hook_step = examples("install.md", "In five minutes", "sh")[2]
    hook_step = hook_step.replace("sudo ", "").replace(
        "/usr/libexec/jobtop", str(lab.programs.hooks)
    )
    assert lab.check("sh", "-ec", hook_step).endswith("0 errors, 0 warnings.")

    lab.write("work/liquid.in", liquid(cells=20))
    rank = 'TIMEFORMAT="rank: system %S"; time lmp -in liquid.in -log none'
    script = f"mpirun --bind-to none bash -c '{rank}'"
    job = lab.submit(script, "--nodes=2", "--ntasks-per-node=1", "--time=5")
    ranks = lab.await_processes(job, "lmp", 2)
    assert sorted((rank["node"], rank["rank"]) for rank in ranks) == [("n1", 0), ("n2", 1)]
    frame = lab.jobtop(job, "-b", "-n1").out
    assert "lmp -in liquid.in" in frame and "n[1-2]" in frame

    wait_for(lambda: lab.json("summary", job)["wall_seconds"] > 40, "most of the run")
    text = await_epilogue(lab, job)
    lab.await_state(job, "COMPLETED")
    summary = summary_of(lab, job)

    # LAMMPS reports the share of a CPU that its ranks got, which a busy machine lowers. That is
    # user time alone, and a rank that waits for its peer polls in the kernel.
    output = lab.output_of(job)
    share = float(re.search(r"([\d.]+)% CPU use with 2 MPI tasks", output)[1])
    first, second = map(float, re.findall(r"rank: system ([\d.]+)", output))
    share += 100 * (first + second) / 2 / summary["wall_seconds"]
    assert summary["score"] == pytest.approx(share * credited_share(summary), abs=6)
    lowest_scores = zip("ABCDEFG", (90, 80, 65, 50, 35, 20, 0), strict=True)
    assert summary["grade"] == next(
        grade for grade, low in lowest_scores if summary["score"] >= low
    )
    told = told_score(text)
    assert told == pytest.approx(summary["score"], abs=1) and re.search(r"\nGrade [A-G] ", text)
    assert summary["commands"][0]["name"] == "lmp" and "#SBATCH" not in text
    print(frame, text)
