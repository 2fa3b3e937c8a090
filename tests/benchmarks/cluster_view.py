"""What `jobtop cluster` costs on 2,000 nodes with 20,000 jobs, beside a bare fan-out."""

import json
import statistics
import time

from benchmarks.fan_out import ROUNDS, bare_seconds_of_node, dead_nodes, large_job, measure
from benchmarks.timing import row
from lab.site import Site
from support.programs import Programs, Words, built_programs, wait_for
from support.real_node import cpu_seconds_of

NODES = 2000
JOBS = 10 * NODES
BRANCHES = 13
WATCHED_SECONDS = 100

# Submitting 20,000 jobs would take a long time, so this repeats what squeue says of the one job.
MANY_JOBS = f"""#!/usr/bin/python3
import os, re, subprocess, sys
with open(os.path.dirname(sys.argv[0]) + "/queries", "a") as queries:
    print("squeue", file=queries)
wanted = re.search(r"--Format=(\\S+)", " ".join(sys.argv))[1].split(",")
mark = wanted[0].split(":0")[1]
real = subprocess.check_output([os.environ["REAL_SQUEUE"], *sys.argv[1:]], text=True)
job = dict(zip((field.split(":")[0] for field in wanted), real.split(mark)))
for index in range({JOBS}):
    job["JobID"] = job["JobArrayID"] = str(index + 1)
    job["NodeList"] = job["BatchHost"] = f"c{{index // 10}}"
    job["Name"], job["Account"] = f"job{{index % 700}}", f"account{{index % 40}}"
    print(mark.join(job.values()) + mark)
"""


def with_many_jobs(site: Site) -> Words:
    """The words to put before a command, so that it finds 20,000 jobs."""
    (site.root / "many").mkdir()
    (site.root / "many/squeue").write_text(MANY_JOBS)
    (site.root / "many/squeue").chmod(0o755)
    real = site.check("sh", "-c", "command -v squeue")
    return ["env", f"PATH={site.root}/many:{site.path}", f"REAL_SQUEUE={real}"]


def measure_open_view(site: Site, command: Words) -> None:
    frames, queries = site.root / "frames", site.root / "many/queries"
    with frames.open("w") as output, site.start([*command, "-b"], "root", stdout=output) as view:

        def count_frames() -> int:
            return frames.read_text().count("JOBID")

        wait_for(lambda: count_frames() >= 2, "the view to settle")
        queries.write_text("")
        frames_before, cpu_before = count_frames(), cpu_seconds_of(view.pid)
        time.sleep(WATCHED_SECONDS)
        share = (cpu_seconds_of(view.pid) - cpu_before) / WATCHED_SECONDS
        period = WATCHED_SECONDS / (count_frames() - frames_before)
        view.terminate()
    row(
        "That view, left open",
        f"a frame every {period:.0f} s, for {share:.1%} of one CPU; squeue ran "
        f"{len(queries.read_text().split())} times in {WATCHED_SECONDS} s",
    )


def main(programs: Programs) -> None:
    with large_job(programs, 128, ("serve", "c[1-127]")) as site:
        bare_seconds = NODES * bare_seconds_of_node(site, 128)
    heads = ",".join(f"c{branch * NODES // BRANCHES + 1}" for branch in range(BRANCHES))
    with large_job(programs, NODES, ("simulate", heads), is_shared=True) as site:
        patient = site.write("patient.toml", '[network]\ntimeout = "10s"\n')
        command = [*with_many_jobs(site), "jobtop", "cluster", "--config", patient, "--limit=50"]
        frame = json.loads(site.check(*command, "--format=json"))
        assert set(frame["missing_nodes"]) == dead_nodes(NODES), frame["warnings"]
        assert frame["total"]["jobs"] == JOBS
        assert frame["total"]["measured_cpus"] == 120 * (NODES - len(dead_nodes(NODES)))
        assert frame["total"]["working_cpus"] > 0.45 * frame["total"]["measured_cpus"], frame[
            "total"
        ]
        rounds = [measure(site, command) for _ in range(ROUNDS)]
        cpu = statistics.median(each.cpu_seconds for each in rounds)
        row(
            f"The first frame of {JOBS:,} jobs on {NODES:,} nodes",
            f"the client {cpu:.2f} s of CPU, {cpu / bare_seconds:.2f} of a bare fan-out, and "
            f"{statistics.median(each.megabytes for each in rounds):.0f} MB",
        )
        measure_open_view(site, command)


if __name__ == "__main__":
    with built_programs() as built:
        main(built)
