"""page_pictures FOLDER: runs some lab jobs, and saves a picture of each page in FOLDER."""

import base64
import sys
import time
from pathlib import Path

from lab.cluster import Lab, Setup, running_lab
from lab.portal import WEB_CONF, running_portal
from lab.slurm_conf import two_nodes
from lab.summaries import ALWAYS_GRADED, start_archive
from support.browser import Browser, running_browser
from support.mpi_programs import build_mpi_program
from support.programs import built_programs

JOBTOP_CONF = f"""{WEB_CONF}[archive]
address = "login"
[scheduler]
query_interval = "2s"
[advice]
min_wall_seconds = 2
min_memory_saving = "100M"
{ALWAYS_GRADED}"""

PIPELINE = """
head -c 60M /dev/urandom >reads.0
srun -n2 sh -c 'timeout 14 xz -6 <reads.0 >packed.$SLURM_PROCID'
sleep 4
srun -n2 python3 grow.py
srun -N1 -n1 sh -c 'timeout 12 sh -c "while :; do sha256sum reads.0; done"; true'
"""
GROW = """
import os, time
held, end = [], time.time() + 22
while time.time() < end:
    held.append(b"x" * (2 + int(os.environ.get("SLURM_PROCID", 0))) * 2**20)
    sum(range(4_000_000))
    time.sleep(0.1)
"""


def submit_jobs(lab: Lab) -> dict[str, str]:
    lab.write("work/grow.py", GROW)
    build_mpi_program("restart_deadlock.c", lab.root / "work")
    jobs = {
        "job": lab.submit(
            PIPELINE, "-Jassemble", "-N2", "-n2", "-c2", "--mem=1G", "-t5", "-o/dev/null"
        ),
        "killed": lab.submit("sleep 3; tail /dev/zero", "-Jsort-reads", "--mem=200M"),
    }
    lab.await_state(jobs["job"], "COMPLETED")
    task = (
        "n=$SLURM_ARRAY_TASK_ID; burn 0.$((2 + n % 5)); sleep $((n == 9 ? 9 : 2)); exit $((n == 4))"
    )
    jobs["array"] = lab.submit(task, "-Jalign", "--array=1-16", "--mem=1G")
    lab.await_idle()
    jobs["live"] = lab.submit("mpirun --bind-to none ./restart_deadlock", "-Jmelt", "-N2", "-n2")
    lab.submit("sleep 900", "-Jnotebook", "-c6", user="user2")
    jobs["pending"] = lab.submit("true", "-Jlater", "--hold")
    time.sleep(20)
    return jobs


def save(browser: Browser, path: Path, width: int = 1280, height: int = 0) -> None:
    """Without a height, the picture has the whole page."""
    browser.resize(width, 900)
    time.sleep(0.5)
    height = height or browser.driver.execute_script("return document.body.scrollHeight")
    browser.resize(width, height)
    time.sleep(0.5)
    path.write_bytes(base64.b64decode(browser.devtools("Page.captureScreenshot")["data"]))


def main(folder: Path) -> None:
    nodes = two_nodes("CPUs=16 Sockets=1 CoresPerSocket=16 RealMemory=16000")
    setup = Setup(nodes=nodes, exit_records=True)
    with (
        built_programs() as programs,
        running_lab(programs, "PrologFlags=Contain", JOBTOP_CONF, setup) as lab,
    ):
        start_archive(lab)
        jobs = submit_jobs(lab)
        pages = {name: ("user1", f"?job={job}", "Job ") for name, job in jobs.items()} | {
            "jobs": ("user1", "", "Finished"),
            "usage": ("user1", "?view=usage", "savings"),
            "cluster": ("support1", "?view=cluster", "waste"),
            "reports": ("support1", "?view=reports&by=name", "CSV"),
            "refused": ("user2", f"?job={jobs['job']}", "Not allowed"),
        }
        with running_portal(lab) as portal, running_browser() as browser:
            browser.devtools("Emulation.setScrollbarsHidden", hidden=True)
            for name, (user, query, words) in pages.items():
                for scheme in ("dark", "light"):
                    browser.use_scheme(scheme)
                    portal.visit(browser, user, query, words)
                    save(browser, folder / f"{name}-{scheme}.png")
                if name == "job":
                    save(browser, folder / "job-page.png", height=1320)
                save(browser, folder / f"{name}-phone.png", width=390)
            assert not browser.errors()
        lab.cancel_all()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
