"""Times `jobtop lustre` against mawk on 100,000 entries in the form of Lustre 2.16."""

import json
import tempfile
from pathlib import Path

from benchmarks.accounting import timed
from support.programs import built_programs

OPERATIONS = [
    "read",
    "write",
    "getattr",
    "setattr",
    "punch",
    "sync",
    "destroy",
    "create",
    "statfs",
    "get_info",
    "set_info",
    "quotactl",
    "prealloc",
]
AWK = """$2 == "job_id:" { id = $3 } $1 == "write_bytes:" { n[id] += $12 }
END { for (i in n) s += n[i]; printf "%.0f", s }"""


def entry(job: int) -> str:
    def counter(name: str, unit: str, count: int) -> str:
        return (
            f"  {name + ':':16} {{ samples: {count:11}, unit: {unit}, min: {4096:8}, "
            f"max: {4096:8}, sum: {4096 * count:16}, sumsq: {0:18} }}\n"
        )

    times = "".join(
        f"  {name}_time:   1723114647.887515895 secs.nsecs\n"
        for name in ("snapshot", "start", "elapsed")
    )
    transfers = counter("read_bytes", "bytes", job) + counter("write_bytes", "bytes", job)
    return f"- job_id:          {job}\n{times}{transfers}" + "".join(
        counter(name, "usecs", job % 3) for name in OPERATIONS
    )


if __name__ == "__main__":
    with built_programs() as built, tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "job_stats")
        with path.open("w") as file:
            file.write("job_stats:\n")
            file.writelines(entry(job) for job in range(100_000))
        text, _ = timed([built.jobtop, "lustre", path], 5)
        as_json, report = timed([built.jobtop, "lustre", path, "--format=json"], 5)
        theirs, total = timed(["mawk", AWK, path], 5)
        assert sum(job["write_bytes"] for job in json.loads(report)["jobs"]) == int(total)
        print(
            f"{path.stat().st_size / 1e6:.0f} MB: text {text:.2f} s, JSON {as_json:.2f} s; "
            f"mawk sums one counter in {theirs:.2f} s"
        )
