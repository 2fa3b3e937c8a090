"""The manual and an MPI job, on n1 of `scripts/vm cluster`. Each test builds on the last."""

import json
import re
import shlex
from pathlib import Path

from support.grades import credited_share, told_score
from support.lammps import liquid
from support.manual import examples
from support.programs import SOURCE, run, wait_for

NODES = ("n1", "n2")

LIQUID = liquid(cells=8)  # Small enough for an emulated CPU.

# LAMMPS's share is of user time alone, and a rank that waits for its peer polls in the kernel.
SCRIPT = """#!/bin/sh
#SBATCH --nodes=2 --ntasks-per-node=1 --time=5
mpirun bash -c 'TIMEFORMAT="rank: user %U system %S"; time lmp -in liquid.in -log none'
"""


def attempt(script, on="n1", user="root"):
    folder = SOURCE if user == "root" else f"/home/{user}"
    command = ["runuser", "-u", user, "--", "env", "-C", str(folder), "bash", "-ec", script]
    return run(command if on == "n1" else ["ssh", on, shlex.join(command)])


def shell(script, on="n1", user="root"):
    result = attempt(script, on, user)
    assert result.status == 0, f"{on}: {script}\n{result.out}{result.err}"
    return result.out.strip()


def test_site_has_two_nodes_with_the_newest_slurm_on_cgroup_v2():
    wait_for(lambda: attempt("true", "n2").status == 0, "n2")
    wait_for(lambda: attempt("sinfo --noheader --format='%D %T'").out == "2 idle\n", "idle nodes")
    for node in NODES:
        assert " 26.05." in shell("squeue --version", node)
        assert "Version=26.05." in shell(f"scontrol show node {node}")
        assert shell("stat --file-system --format=%T /sys/fs/cgroup", node) == "cgroup2fs"


def test_manual_leaves_the_doctor_nothing_to_find():
    for block in examples("install.md", "In five minutes", "sh"):
        for node in NODES:
            print(f"\n{node}# {block}{shell(block, node)}")
    for node in NODES:
        findings = json.loads(shell("jobtop doctor --format json", node, "alice"))["findings"]
        assert {each["severity"] for each in findings} == {"ok"}, findings


def test_lammps_has_a_live_view_and_the_right_grade():
    Path("/home/alice/liquid.in").write_text(LIQUID)
    Path("/home/alice/liquid.sh").write_text(SCRIPT)
    job = shell("sbatch --parsable liquid.sh", user="alice")
    output = Path(f"/home/alice/slurm-{job}.out")

    def await_output(pattern):
        # This reads only the file, since asking Slurm would take the CPU from a rank.
        wait_for(lambda: output.exists() and re.search(pattern, output.read_text()), pattern)

    try:
        await_output(r"Setting up Verlet run|\nGrade ")
        frame = shell(f"jobtop {job} -b -n1", user="alice")
        print(f"\n{frame}\n")
        await_output(r"\nGrade ")
        wait_for(lambda: not shell("squeue --noheader"), "the job's end")
    finally:
        print(text := output.read_text())
    assert "JobState=COMPLETED" in shell(f"scontrol show job {job}")
    assert re.search(r"^n\[1-2\] .*×2 .*  lmp -in liquid.in", frame, re.MULTILINE)

    summary = json.loads(shell(f"jobtop summary {job} --format json", user="alice"))
    score, wall = summary["score"], summary["wall_seconds"]
    busy = score / credited_share(summary)
    loop = float(re.search(r"Loop time of ([\d.]+) on 2 procs", text)[1])
    share = float(re.search(r"([\d.]+)% CPU use with 2 MPI tasks", text)[1])
    ranks = re.findall(r"rank: user ([\d.]+) system ([\d.]+)", text)
    assert len(ranks) == 2 and loop > 60
    user, system = (100 * sum(map(float, times)) / 2 / wall for times in zip(*ranks, strict=True))
    # LAMMPS's share covers only its loop. For the rest of the job, a CPU was from idle to busy.
    least = share * loop / wall + system
    most = least + 100 * (wall - loop) / wall
    print(f"Busy {busy:.1f}; by LAMMPS {least:.1f} to {most:.1f}; by the shell {user + system:.1f}")
    assert least - 2 <= busy <= most + 2
    # The shell's times have the ranks' start-up too, and lack only the launchers.
    assert -2 <= busy - (user + system) <= 10

    # The hook wrote its summary just before the job's end.
    told = told_score(text)
    assert abs(told - score) <= 3
    lowest_scores = dict(zip("ABCDEFG", (90, 80, 65, 50, 35, 20, 0), strict=True))
    grades = {
        next(grade for grade, low in lowest_scores.items() if unrounded >= low)
        for unrounded in (told - 0.5, told + 0.5)
    }
    assert re.search(r"^Grade ([A-G]) ", text, re.MULTILINE)[1] in grades
    assert summary["commands"][0]["name"] == "lmp"
