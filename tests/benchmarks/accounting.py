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


SACCT_COLUMNS = (
    "JobID|Cluster|User|Group|Account|Partition|State|ExitCode|Submit|Eligible|Start|End|Elapsed|Timelimit|"
    "NNodes|NodeList|AllocCPUS|NTasks|ReqMem|TotalCPU|MaxRSS|AllocTRES|TRESUsageInTot|JobName\n"
)

# The same sums again. A job's memory peak and its wait need its steps and its dates, as they do in jobtop.
SACCT_AWK = r"""
BEGIN { FS = "|" }
function seconds(text,  p, n) {
  n = split(text, p, /[-:]/)
  return p[n] + p[n - 1] * 60 + (n > 2 ? p[n - 2] * 3600 : 0) + (n > 3 ? p[1] * 86400 : 0)
}
function moment(text,  p) { split(text, p, /[-T:]/); return mktime(p[1] " " p[2] " " p[3] " " p[4] " " p[5] " " p[6]) }
function finish() { if (peak) unused[user] += wall * (limit - peak); peak = 0 }
NR == 1 { next }
index($1, ".") { if (!repeated && $21 * $18 * 1024 > peak) peak = $21 * $18 * 1024; next }
{
  finish(); if (repeated = seen[$1 " " $11]++) next
  user = $3; wall = seconds($13); limit = $19 * 1073741824
  jobs[user]++; cpu[user] += seconds($20); waited[user] += moment($11) - moment($10)
  cores[user] += wall * $17; nodes[user] += wall * $15
}
END { finish(); for (user in jobs) printf "%s %d %.0f %.0f\n", user, jobs[user], cpu[user], cores[user] }
"""


def sacct_lines(job: int, chance: random.Random) -> str:
    """A job with its two usual steps, in the columns that the manual recommends."""
    user, nodes, wall = (
        f"user{chance.randrange(500)}",
        chance.choice([1, 1, 1, 2, 4]),
        chance.randrange(60, DAY),
    )
    begin = 1_760_000_000 + 30 * job
    queued, start, end = (
        time.strftime("%FT%T", time.gmtime(t)) for t in (begin - 60, begin, begin + wall)
    )
    used, took = (
        f"{s // DAY}-{s // 3600 % 24:02}:{s // 60 % 60:02}:{s % 60:02}".removeprefix("0-")
        for s in (wall * 5 * nodes, wall)
    )
    hosts = f"n{job % 900}" if nodes == 1 else f"n[{job % 900}-{job % 900 + nodes - 1}]"
    tres = f"cpu={8 * nodes},mem={16 * nodes}G,node={nodes}"
    step = f"hpc|||lab||COMPLETED|0:0|{start}|{start}|{start}|{end}|{took}||{nodes}|{hosts}|{8 * nodes}|1|"
    usage = "cpu={},energy=0,fs/disk=22925669,mem={},pages=0,vmem=0"
    return (
        f"{job + 1}|hpc|{user}|lab|lab|cpu|COMPLETED|0:0|{queued}|{queued}|{start}|{end}|{took}|1-00:00:00|"
        f"{nodes}|{hosts}|{8 * nodes}||{16 * nodes}G|{used}||billing={8 * nodes},{tres}||run{job}\n"
        f"{job + 1}.batch|{step}|{used}|5636000K|{tres}|{usage.format(used, '5636000K')}|batch\n"
        f"{job + 1}.extern|{step}|00:00.001|256K|{tres}|{usage.format('00:00:00', '256K')}|extern\n"
    )


def compare(programs: Programs, title: str, log: Path, awk: str) -> None:
    command = [programs.jobtop, "acct", log, "--format=json"]
    ours, report = timed(command, 3)
    theirs, table = timed(["mawk", awk, log], 3)
    sums = {w[0]: [float(x) for x in w[1:]] for w in map(str.split, table.splitlines())}
    assert sums == {
        r["user"]: [r["jobs"], r["cpu_seconds"], r["core_seconds"]]
        for r in json.loads(report)["rows"]
    }
    kib = int(run(["/usr/bin/time", "-f%M", *command]).err)
    print(
        f"{title}, {log.stat().st_size / 1e6:.0f} MB: {ours:.2f} s and {kib / 1000:.0f} MB; "
        f"mawk {theirs:.2f} s; {theirs / ours:.1f} times as fast"
    )


def measure_files(programs: Programs, log: Path) -> None:
    for title, header, lines_of, awk in (
        ("A million PBS records", "", pbs_line, AWK),
        ("A million jobs from sacct", SACCT_COLUMNS, sacct_lines, SACCT_AWK),
    ):
        chance = random.Random(1)
        with log.open("w") as file:
            file.write(header)
            file.writelines(lines_of(job, chance) for job in range(RECORDS))
        compare(programs, title, log, awk)


if __name__ == "__main__":
    with built_programs() as built, tempfile.TemporaryDirectory() as directory:
        measure_files(built, Path(directory, "log"))
