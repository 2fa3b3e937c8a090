"""Records lab_records.binpb: the closed parts and the facts of real programs' jobs in the lab.

The file is one serialized jobtop.v1.PushRequest. Run this as root, after `scripts/setup advice`:
scripts/python -m benchmarks.record_lab_records
"""

import time

from lab.cluster import Lab, Setup, running_lab
from lab.slurm_conf import two_nodes
from lab.summaries import ask, start_archive
from support.api import message_type
from support.lammps import liquid
from support.programs import SOURCE, built_programs, wait_for

RECORDS = SOURCE / "tests/benchmarks/lab_records.binpb"
JOBTOP_CONF = '[archive]\naddress = "login"\n[scheduler]\nquery_interval = "500ms"\n'

# A timeline has at most 128 buckets, which are a second wide at first. So a job of just under 128 s
# has as many points as any job can have.
SECONDS = 124

ROWS = "WITH n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n LIMIT 200000) SELECT randomblob(99) FROM n"
SQL = f"CREATE TABLE t AS {ROWS}; CREATE TABLE u AS SELECT * FROM t ORDER BY 1; VACUUM"
PYTHON = """import json, random, time
kept = []
while True:
    kept.append([random.random() for _ in range(20000)])
    json.dump(kept[-1], open("python.json", "w"))
    time.sleep(0.3)"""
NODE = "const kept = []; setInterval(() => console.log(kept.push(Array(5e4).fill(1).join())), 200)"


def repeated(command: str) -> str:
    return f"while true; do {command}; done"


# Each job's name, script and options. Every script runs until it is stopped.
JOBS = [
    ("liquid", "mpirun --bind-to none lmp -in liquid.in -log none", "-N2 --ntasks-per-node=1"),
    ("melt", "mpirun --bind-to none -n 1 lmp -in liquid.in -log melt.log", "--mem=2G"),
    ("compress", repeated("tar c /usr/include | xz -3 > include.tar.xz"), ""),
    ("database", repeated(f"rm -f rows.db; sqlite3 rows.db '{SQL}'; sleep 2"), "--mem=1G"),
    ("simulate", f"python3 -c '{PYTHON}'", "-c4 --mem=8G"),
    ("compile", repeated("echo '#include <regex>' | g++ -xc++ -c -o regex.o -; sleep 4"), "-c2"),
    (
        "words",
        repeated("cat /usr/include/*.h | tr ' ' '\\n' | sort | uniq -c > words; sleep 1"),
        "",
    ),
    ("collect", f"node -e '{NODE}' > collected", "--mem=4G"),
    ("waiting", "sleep 600", "-c8 --mem=16G"),
]

GET_RECORDS = """import grpc, sys
channel = grpc.insecure_channel("unix:/run/jobtop-archive/archive.sock")
call = channel.unary_unary("/jobtop.v1.ArchiveService/GetRecords")
print(call(bytes.fromhex(sys.argv[1])).hex())"""


def run_jobs(lab: Lab) -> list[str]:
    lab.write("work/liquid.in", liquid(cells=12).replace("timer timeout 62", "thermo 200"))
    jobs = []
    for name, script, options in JOBS:
        path = lab.write(f"work/{name}.sh", script)
        limited = f"cd {path.parent}; timeout {SECONDS} bash {path.name} || [ $? = 124 ]"
        no_paths = ["--chdir=/tmp", "--output=/dev/null"]
        jobs.append(lab.submit(limited, f"-J{name}", "-t30", *no_paths, *options.split()))
    time.sleep(SECONDS)

    def is_archived() -> bool:
        rows = ask(lab, "jobs", "--since=1h", "--format=json").json()["jobs"]
        whole = [row for row in rows if row["state"] == "completed" and not row["missing_nodes"]]
        return len(whole) == len(jobs)

    wait_for(is_archived, "the jobs to be in the archive")
    return jobs


def main() -> None:
    nodes = two_nodes("CPUs=32 Sockets=1 CoresPerSocket=32 RealMemory=64000")
    setup = Setup(nodes=nodes, exit_records=True)
    with (
        built_programs() as programs,
        running_lab(programs, "PrologFlags=Contain", JOBTOP_CONF, setup) as lab,
    ):
        start_archive(lab)
        request = message_type("GetRecordsRequest")(job_ids=run_jobs(lab))
        reply = lab.check("/usr/bin/python3", "-c", GET_RECORDS, request.SerializeToString().hex())
    push = message_type("PushRequest")()
    for report in message_type("GetRecordsResponse").FromString(bytes.fromhex(reply)).reports:
        push.parts.extend(view.part for view in report.parts)
        push.facts.extend(report.facts)
    RECORDS.write_bytes(push.SerializeToString())
    for part in push.parts:
        lengths = [len(series.totals) for series in part.timeline.series]
        print(f"job {part.job_id} on {part.node}: {part.ByteSize()} bytes, buckets {lengths}")


if __name__ == "__main__":
    main()
