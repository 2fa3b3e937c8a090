"""Records the output of the lab's Slurm and Grid Engine, for the parsers' unit tests.

Run it as root: scripts/python -m lab.record_fixtures [gridengine | SLURM_VERSION]...
"""

import re
import sys
from pathlib import Path

from lab.cluster import Setup, running_lab
from lab.gridengine import GridEngine
from lab.site import Site, running
from lab.slurm_versions import find_slurm
from support.programs import SOURCE, Programs, built_programs, wait_for

FIXTURES = SOURCE / "tests/schedulers/fixtures"
SEPARATOR = "|~|"


def words_of(source: str, constant: str) -> list[str]:
    """The comma-separated names in a constant of jobtop's own source."""
    text = (SOURCE / "schedulers/slurm" / source).read_text()
    value = text[text.index(constant + " =") :].partition(";")[0]
    strings = re.findall(r'"(.*?)"', value)
    return "".join(strings).split(",") if "," in strings[0] else strings


def save(site: Site, path: Path, command: list[object], heading: str = "") -> None:
    result = site.run(["TZ=UTC", *command], "root")
    assert result.status == 0, result
    path.parent.mkdir(parents=True, exist_ok=True)
    text = result.out.replace(str(site.root), "/lab").replace(str(site.programs.bin), "/lab/bin")
    path.write_text(heading + text)


def record_slurm(programs: Programs, version: str) -> None:
    folder = FIXTURES / f"slurm-{version}"
    setup = Setup(find_slurm(version), accounting=True)
    with running_lab(programs, "", setup=setup) as lab:
        lab.await_state(lab.submit("burn 1 50", "-J", "done", "--mem=300M", "-t", 5), "COMPLETED")
        lab.await_state(lab.submit("exit 3", "-J", "failed"), "FAILED")
        cancelled = lab.submit("sleep 600", "-J", "cancelled")
        lab.await_state(cancelled, "RUNNING")
        lab.slurm("scancel", cancelled, user="user1")
        lab.await_state(cancelled, "CANCELLED")
        wide = lab.submit("sleep 600", "-J", "a|b", "-N", 2, "-n", 3, "--mem-per-cpu=200M", "-t", 9)
        lab.await_state(wide, "RUNNING")
        lab.submit("true", "-J", "array", "--array=1-7:2", "--hold")
        listing = ["sacct", "--allusers", "--allocations", "--noheader", "--format=State"]
        wait_for(lambda: "RUNNING" in lab.slurm(*listing), "accounting to catch up")
        wait_for(lambda: "CANCELLED" in lab.slurm(*listing), "accounting to catch up")

        fields = words_of("slurm_output.cc", "kSqueueFields")
        squeue: list[object] = ["SLURM_TIME_FORMAT=%s", "squeue", "--noheader", "--noconvert"]
        form = "--Format=" + ",".join(f"{field}:0{SEPARATOR}" for field in fields)
        heading = "".join(field + SEPARATOR for field in fields) + "\n"
        save(lab, folder / "squeue.txt", [*squeue, "--states=all", "--sort=i", form], heading)
        columns = ",".join(words_of("slurm_records.h", "kSacctColumns"))
        sacct: list[object] = ["sacct", "-P", "--allusers", "--noconvert", f"--format={columns}"]
        save(lab, folder / "sacct.txt", [*sacct, f"--jobs=1,2,3,{wide}"])
        save(lab, folder / "scontrol-job.txt", ["scontrol", "--details", "show", "job", wide])
        save(lab, folder / "scontrol-partition.txt", ["scontrol", "-o", "show", "partition"])
        save(lab, folder / "scontrol-node.txt", ["scontrol", "-o", "show", "node"])
        save(lab, folder / "sinfo.txt", ["sinfo", "--noheader", "--format=%T %N"])


def record_grid_engine(programs: Programs) -> None:
    folder = FIXTURES / "gridengine"
    with running(GridEngine, programs) as ge:
        task = f"qrsh -inherit -nostdin $host {programs.bin}/burn 1"
        tasks = f"for host in n1 n2; do {task} & done; wait"
        parallel = ge.submit(tasks, "-pe", "tight", 2)
        ge.accounted(parallel, 3)
        ge.accounted(ge.submit("exit 3"), 1)
        ge.accounted(ge.submit("sleep 600", "-l", "h_rt=2"), 1)
        ge.accounted(ge.submit("true", "-t", "1-2"), 2)
        wide = ge.submit("sleep 600", "-pe", "tight", 4, "-l", "h_vmem=1G,h_rt=600")
        ge.submit("true", "-t", "1-7:2", "-h")
        wait_for(lambda: " r " in ge.check("qstat", "-u", "*"), "the wide job to start")

        save(ge, folder / "qstat.xml", ["qstat", "-g", "t", "-r", "-xml", "-s", "prs", "-u", "*"])
        save(ge, folder / "qstat-j.xml", ["qstat", "-j", wide, "-xml"])
        save(ge, folder / "qhost.xml", ["qhost", "-xml"])
        save(ge, folder / "qacct.txt", ["qacct", "-j"])
        save(ge, folder / "accounting", ["cat", ge.root / "cell/default/common/accounting"])
        ge.cancel_all()


def main() -> None:
    with built_programs() as programs:
        for name in sys.argv[1:]:
            if name == "gridengine":
                record_grid_engine(programs)
            else:
                record_slurm(programs, name)


if __name__ == "__main__":
    main()
