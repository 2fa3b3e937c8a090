"""`jobtop web` for one user, on accounting files and on one command, with no cluster."""

import csv
import importlib.util
import os
import re
import signal
import subprocess
import threading
import wsgiref.simple_server
import wsgiref.util
from pathlib import Path

import pytest

from support.programs import SOURCE, as_user, run, start, wait_for
from support.real_node import next_line
from support.web import AS_PAGE, fetch, serving

HOSTILE = "<img src=x onerror=alert(1)>"
HEADER = "JobID|User|Account|Partition|JobName|State|Start|End|Elapsed|"
HEADER += "AllocCPUS|TotalCPU|ReqMem|MaxRSS|Timelimit\n"


def record(job, user, name, hours, cpus, state="COMPLETED"):
    """A job that keeps one CPU busy."""
    times = (
        f"2026-10-01T00:00:00|2026-10-01T{hours:02}:00:00|{hours:02}:00:00|{cpus}|{hours:02}:00:00"
    )
    return (
        f"{job}|{user}|chem|batch|{name}|{state}|{times}|8G||1-00:00:00\n"
        f"{job}.batch||chem||batch|{state}|{times}||1G|\n"
    )


SACCT = (
    HEADER
    + record(1, "ann", HOSTILE, 10, 16)
    + record(2, "=bob", "fit", 2, 1, "TIMEOUT")
    + "".join(record(f"3_{task}", "ann", "sweep", 20 if task == 7 else 1, 1) for task in range(200))
)


@pytest.fixture
def command(programs, scratch):
    (scratch / "sacct.txt").write_text(SACCT)
    return [programs.jobtop, "web", "--from", scratch / "sacct.txt"]


@pytest.fixture
def url(command):
    with serving(command) as address:
        yield address


def test_only_the_address_with_the_secret_answers(url):
    root, secret = re.fullmatch(r"(http://127\.0\.0\.1:\d+/)([0-9a-f]{24,})/", url).groups()
    assert fetch(url + "api/report?by=user", *AS_PAGE).json()["usage"]["total"]["jobs"] == 202
    for wrong in (root, f"{root}{secret[:-1]}/", f"{root}{secret}0/", f"{root}x/{secret}/"):
        for path in ("", "api/report?by=user"):
            reply = fetch(wrong + path, *AS_PAGE)
            assert reply.status == 403 and secret not in reply.body + str(reply.headers)


def test_other_web_sites_get_nothing(url):
    assert fetch(url + "api/report?by=user").status == 403
    preflight = fetch(url + "api/report", "-X", "OPTIONS", "-H", "Origin: http://example.org")
    assert preflight.status == 405 and "access-control" not in str(preflight.headers)
    headers = fetch(url).headers
    assert re.search(
        "default-src 'none'.*frame-ancestors 'none'", headers["content-security-policy"]
    )
    assert "unsafe" not in headers["content-security-policy"] and "set-cookie" not in headers
    assert headers["referrer-policy"] == "no-referrer"


@pytest.mark.parametrize(
    ("question", "status", "words"),
    [
        ("job?job=99", 404, "no finished job 99"),
        ("job?job=", 404, "no finished job"),
        ("report?by=colour", 400, "no report by 'colour'"),
        ("finished?since=soon", 400, "soon"),
        ("finished?since=2026-11&until=2026-10", 400, "must end after"),
        ("running", 404, "no such page"),
    ],
)
def test_bad_question_gets_its_cause(url, question, status, words):
    reply = fetch(f"{url}api/{question}", *AS_PAGE)
    assert reply.status == status and words in reply.body


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--listen 0.0.0.0:9315", "only on 127.0.0.1"),
        ("--listen [::]:9315", "only on 127.0.0.1"),
        ("--site --listen 9315", "must be the path of a Unix socket"),
        ("--site --from x", "--from"),
    ],
)
def test_address_that_others_can_reach_is_refused(programs, options, words):
    run([programs.jobtop, "web", *options.split()]).assert_refused(2, words)


@pytest.mark.skipif(os.getuid() != 0, reason="only root can act as other users")
def test_socket_is_only_for_its_owner(command, scratch):
    socket = scratch / "web.sock"
    with serving([*as_user(61001), *command, "--listen", socket]) as url:
        assert fetch(url, "--unix-socket", socket, prefix=as_user(61001)).status == 200
        assert fetch(url, "--unix-socket", socket, prefix=as_user(61002)).status == 403
    assert not socket.exists()


def test_pipe_can_be_read_again_and_again(programs, scratch):
    (scratch / "sacct.txt").write_text(SACCT)
    with (
        subprocess.Popen(["cat", scratch / "sacct.txt"], stdout=subprocess.PIPE) as cat,
        serving([programs.jobtop, "web", "--from", "-"], stdin=cat.stdout) as url,
    ):
        assert len(fetch(url + "api/finished", *AS_PAGE).json()["rows"]) == 202
        assert fetch(url + "api/job?job=2", *AS_PAGE).json()["job"]["state"] == "timeout"


def test_file_is_explored_from_report_to_job(url, browser, command, tmp_path):
    browser.open(url, "202 jobs that ended on 2026-10-01", "ann 201 379")
    browser.devtools("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path))
    browser.click("Download CSV")
    saved = wait_for(lambda: list(tmp_path.glob("*.csv")), "the download")[0].read_text()
    assert saved == run([command[0], "acct", command[-1], "--format=csv"]).out
    assert [row["user"] for row in csv.DictReader(saved.splitlines())] == ["TOTAL", "ann", "'=bob"]
    browser.click("ann")
    browser.await_text("Usage of ann", f"{HOSTILE}: 1 job wasted the worth of 150 core-hours")
    browser.click("job 1")
    browser.await_text(f"Job 1 {HOSTILE}", "This grade is an estimate")
    assert browser.driver.current_url == url + "?job=1" and not browser.all("img")
    browser.driver.back()
    browser.await_text("Usage of ann")


def test_long_list_scrolls_sorts_and_filters(url, browser):
    browser.open(url + "?view=jobs", "202 jobs")
    assert len(browser.all("tbody tr")) < 60
    browser.click("Job")
    browser.driver.execute_script("arguments[0].scrollTop = 1e6", browser.one(".table"))
    browser.await_text("3_199", within="tbody")
    browser.click("Time")
    browser.driver.execute_script("arguments[0].scrollTop = 0", browser.one(".table"))
    wait_for(lambda: browser.text("tbody tr").startswith("3_7 "), "the longest job to come first")
    browser.one(".wide input").send_keys("FIT bob")
    browser.await_text("1 of 202 jobs", "timeout")
    browser.open(browser.driver.current_url, "1 of 202 jobs")


def test_array_shows_its_spread_and_outliers(url, browser):
    browser.open(url + "?job=3", "Job 3 sweep", "200 completed")
    assert browser.text('[aria-label="Time"]') == "Time median 1 h 1 outlier 3_7 20 h"
    assert "No outliers" in browser.text('[aria-label="Memory peak"]')


def test_saved_array_has_its_first_tasks(command, browser, tmp_path):
    page = run([command[0], "summary", 3, "--from", command[-1], "--format=html"]).out
    browser.open_file(tmp_path / "array.html", page, "pages of the first 50")
    browser.click("3_8")
    browser.await_text("Job 3_8 sweep", "01:00:00")


def test_page_says_that_the_server_is_gone(command, browser):
    with serving(command) as url:
        browser.open(url, "202 jobs")
    browser.click("Jobs")
    browser.await_text("The connection is lost", "keeps trying")


def test_command_is_shown_live_and_then_summed_up(programs, scratch, browser):
    script = f"until [ -e {scratch}/go ]; do sleep 0.1; done; exit 3"
    command = [programs.jobtop, "run", "--web", "--cpus=3", "--", "sh", "-c", script]
    with start(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as measured:
        try:
            browser.open(next_line(measured), "Live at", "of 3 CPUs busy")
            browser.await_text("sh -c until", within='[aria-label="Processes"]')
            assert "--web" not in browser.text('[aria-label="Processes"]')
        finally:
            (scratch / "go").touch()
        browser.await_text("failed with exit status 3")
        measured.send_signal(signal.SIGINT)
        assert measured.wait() == 3 and "ssh -N -L" in measured.stdout.read()


def listens_on_tcp(pid):
    return f"pid={pid}," in run(["ss", "-Hltnp"]).out


def test_ondemand_app_passes_the_pages_on_and_opens_no_port(
    programs, browser, monkeypatch, scratch
):
    """Python's own WSGI server stands in for Open OnDemand's Passenger."""
    monkeypatch.setenv("JOBTOP", str(programs.jobtop))
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    path = Path(SOURCE, "packaging/ondemand/passenger_wsgi.py")
    specification = importlib.util.spec_from_file_location("passenger_wsgi", path)
    app = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(app)

    def mounted(request, start_response):
        wsgiref.util.shift_path_info(request)
        return app.application(request, start_response)

    with wsgiref.simple_server.make_server("127.0.0.1", 0, mounted) as server:
        thread = threading.Thread(target=server.serve_forever)
        thread.start()
        try:
            url = f"http://127.0.0.1:{server.server_port}/jobtop"
            browser.open(url + "?view=usage", "My usage", "No archive")
            assert fetch(url + "/api/savings").status == 403
            [child] = app.children
            assert not listens_on_tcp(child.pid)
            [folder] = scratch.iterdir()
            assert folder.stat().st_mode & 0o777 == 0o700
            folder.chmod(0o755)
            assert "not a private folder" in fetch(url + "/").body
        finally:
            server.shutdown()
            thread.join()
    assert child.wait() == 0


def test_idle_job_that_was_cancelled_counts_as_waste(programs, scratch):
    (scratch / "sacct.txt").write_text(HEADER + record(1, "ann", "idle", 10, 16, "CANCELLED"))
    with serving([programs.jobtop, "web", "--from", scratch / "sacct.txt"]) as url:
        [saving] = fetch(url + "api/savings", *AS_PAGE).json()["savings"]
    assert saving["core_seconds"] == 150 * 3600 and "cancelled" in saving["advice"]["text"]


def test_row_opens_its_own_job_when_an_id_was_reused(programs, scratch, browser):
    later = record(1, "ann", "new", 1, 1).replace("2026-10-01", "2026-11-01")
    (scratch / "sacct.txt").write_text(HEADER + record(1, "ann", "old", 1, 1) + later)
    with serving([programs.jobtop, "web", "--from", scratch / "sacct.txt"]) as url:
        for index, name in enumerate(("new", "old")):
            browser.open(url + "?view=jobs", "2 jobs")
            browser.all("tbody a")[index].click()
            browser.await_text(f"Job 1 {name}")
