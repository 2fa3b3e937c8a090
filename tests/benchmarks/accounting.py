"""Times `jobtop acct` against mawk."""

import json
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from support.programs import Programs, Words, built_programs, run

RECORDS = 1_000_000
DAY = 86400

# The same sums as the default report, with repeats dropped.
AWK = r"""
BEGIN { FS = ";" }
function value(key) { return match($4, key "=[^ ]*") ? substr($4, RSTART + length(key) + 1, RLENGTH - length(key) - 1) : "" }
function seconds(text,  p) { split(text, p, ":"); return p[1] * 3600 + p[2] * 60 + p[3] }
$2 == "E" {
  start = value("start"); if (seen[$3 " " start]++) next
  user = value("user"); wall = seconds(value("used.walltime"))
  jobs[user]++; cpu[user] += seconds(value("used.cput")); waited[user] += start - value(" etime")
  cores[user] += wall * value("List.ncpus"); nodes[user] += wall * value("List.nodect")
}
END { for (user in jobs) printf "%s %d %.0f %.0f\n", user, jobs[user], cpu[user], cores[user] }
"""


def pbs_line(job: int, chance: random.Random) -> str:
    user, nodes, wall = (
        f"user{chance.randrange(500)}",
        chance.choice([1, 1, 1, 2, 4]),
        chance.randrange(60, DAY),
    )
    begin = 1_760_000_000 + 30 * job
    hosts = [f"n{(job + i) % 900}" for i in range(nodes)]
    cput, walltime = (
        f"{s // 3600:02}:{s // 60 % 60:02}:{s % 60:02}" for s in (wall * 5 * nodes, wall)
    )
    return (
        f"12/01/2026 10:00:00;E;{job}.head;user={user} group=lab project=_pbs_project_default "
        f"jobname=run{job} queue=workq ctime={begin - 90} qtime={begin - 90} etime={begin - 60} "
        f"start={begin} exec_host={'+'.join(h + '/0*8' for h in hosts)} "
        f"exec_vnode={'+'.join(f'({h}:ncpus=8)' for h in hosts)} Resource_List.mem=16gb "
        f"Resource_List.ncpus={8 * nodes} Resource_List.nodect={nodes} Resource_List.place=free "
        f"Resource_List.select={nodes}:ncpus=8 Resource_List.walltime=24:00:00 session=1548 "
        f"end={begin + wall} Exit_status=0 resources_used.cpupercent=500 resources_used.cput={cput} "
        f"resources_used.mem=5636000kb resources_used.ncpus={8 * nodes} resources_used.vmem=9032000kb "
        f"resources_used.walltime={walltime} run_count=1\n"
    )


def timed(command: Words, times: int) -> tuple[float, str]:
    """The median seconds, and the output."""
    seconds = []
    for _ in range(times):
        began = time.perf_counter()
        output = subprocess.check_output([str(word) for word in command], text=True)
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds), output


def measure_files(programs: Programs, folder: Path) -> None:
    log = folder / "pbs.log"
    chance = random.Random(1)
    with log.open("w") as file:
        file.writelines(pbs_line(job, chance) for job in range(RECORDS))
    command = [programs.jobtop, "acct", log, "--format=json"]
    ours, report = timed(command, 3)
    theirs, table = timed(["mawk", AWK, log], 3)
    sums = {w[0]: [float(x) for x in w[1:]] for w in map(str.split, table.splitlines())}
    assert sums == {
        r["user"]: [r["jobs"], r["cpu_seconds"], r["core_seconds"]]
        for r in json.loads(report)["rows"]
    }
    kib = int(run(["/usr/bin/time", "-f%M", *command]).err)
    print(
        f"A million PBS records: {ours:.2f} s and {kib / 1000:.0f} MB; mawk {theirs:.2f} s; {theirs / ours:.1f} times as fast"
    )
    log.unlink()


if __name__ == "__main__":
    with built_programs() as built, tempfile.TemporaryDirectory() as directory:
        measure_files(built, Path(directory))
