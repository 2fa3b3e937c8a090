"""How long the pages take to draw, beside the time that the browser takes to parse their data."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.fan_out import MOST_NODES, large_job
from benchmarks.timing import row
from support.browser import Browser, running_browser
from support.many_jobs import SINCE, Array, archive_with
from support.programs import Programs, built_programs, start, wait_for
from support.web import AS_PAGE, fetch, serving

JOBS = 100_000

# Notes the time from the arrival of the data to the first frame that is painted with it.
STOPWATCH = """
new MutationObserver((_, observer) => {
  if (![...document.querySelectorAll("%s")].some(each => each.textContent.includes("%s"))) return;
  observer.disconnect();
  const arrived = performance.getEntriesByName("data-arrived").pop().startTime;
  const stop = () => window.seconds = (performance.now() - arrived) / 1e3;
  requestAnimationFrame(() => setTimeout(stop));
}).observe(document, {subtree: true, childList: true, characterData: true});
"""
PARSE = (
    "const began = performance.now(); JSON.parse(arguments[0]); return performance.now() - began"
)


def measure(browser: Browser, work: str, url: str, data: str, sign: tuple[str, str]) -> None:
    script = browser.devtools("Page.addScriptToEvaluateOnNewDocument", source=STOPWATCH % sign)
    rounds: list[float] = []
    for _ in range(5):
        browser.driver.get(url)
        rounds.append(
            wait_for(
                lambda: float(browser.driver.execute_script("return window.seconds") or 0), work
            )
        )
    browser.devtools("Page.removeScriptToEvaluateOnNewDocument", **script)
    browser.driver.get("about:blank")
    parsing = statistics.median(browser.driver.execute_script(PARSE, data) for _ in range(3)) / 1e3
    seconds = statistics.median(rounds)
    row(
        work,
        f"{seconds:.2f} s, {seconds / parsing:.1f} times the parse of {len(data) / 1e6:.1f} MB",
    )


def long_list(programs: Programs, browser: Browser) -> None:
    since = SINCE.removeprefix("--")
    with (
        tempfile.TemporaryDirectory() as folder,
        archive_with(programs, Path(folder, "archive"), Array(JOBS)) as options,
        serving([programs.jobtop, "web", *options], stderr=subprocess.DEVNULL) as url,
    ):
        began = time.monotonic()
        while (
            "jobtop-version" in (reply := fetch(f"{url}api/finished?{since}", *AS_PAGE)).headers
            or reply.status == 204
        ):
            time.sleep(0.5)
        row(f"Fetching and grading {JOBS:,} jobs", f"{time.monotonic() - began:.0f} s")
        assert len(reply.json()["rows"]) == JOBS
        page = f"{url}?{since}&user="
        measure(browser, f"Drawing {JOBS:,} jobs", page, reply.body, (".tools", f"{JOBS:,} jobs"))


def wide_job(programs: Programs, browser: Browser, count: int, branches: int) -> None:
    heads = ",".join(f"c{branch * count // branches + 1}" for branch in range(branches))
    with large_job(programs, count, ("simulate", heads)) as site:
        socket = site.root / "web.sock"
        patient = site.write("patient.toml", '[network]\ntimeout = "10s"\n')
        command = site.command_line(
            ["jobtop", "web", "--listen", socket, "--config", patient], "root"
        )
        forward = ["socat", "TCP-LISTEN:9315,bind=127.0.0.1,fork,reuseaddr", f"UNIX:{socket}"]
        with serving(command, stderr=subprocess.DEVNULL) as url, start(forward) as tunnel:
            try:
                reply = fetch(f"{url}api/job?job=1", "--unix-socket", socket, *AS_PAGE)
                nodes = reply.json()["heat"]["nodes"]
                assert (
                    len(nodes) == count and sum("--" not in n["cpu"] for n in nodes) > 0.98 * count
                )
                work = f"Drawing a running job of {count:,} nodes"
                measure(browser, work, f"{url}?job=1", reply.body, ("h3", "Nodes"))
            finally:
                tunnel.terminate()


if __name__ == "__main__":
    with built_programs() as built, running_browser() as chromium:
        wide_job(built, chromium, 1024, 32)
        wide_job(built, chromium, MOST_NODES, 22)
        long_list(built, chromium)
