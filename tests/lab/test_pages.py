"""The pages in Chromium, behind nginx, about real jobs: for an owner, staff and a stranger."""

import re

import pytest
from selenium.webdriver import ActionChains, Keys

from lab.alerting import ALERTING_CONF
from lab.portal import PORTAL_URL, WEB_CONF, running_portal
from lab.slurm_conf import two_nodes
from lab.summaries import GATE, ask, finish, release, start_archive, summary_of
from support.mpi_programs import build_mpi_program
from support.programs import as_user, wait_for
from support.web import AS_PAGE, fetch, serving

ACCOUNTING = True
SLURM_CONF = "PrologFlags=Contain\nPrivateData=jobs"
SLURM_NODES = two_nodes("CPUs=16 Sockets=1 CoresPerSocket=16 RealMemory=16000")
JOBTOP_CONF = WEB_CONF + ALERTING_CONF
SECRET = "<i>secret</i>"


@pytest.fixture(scope="module")
def portal(booted_lab):
    start_archive(booted_lab)
    with running_portal(booted_lab) as running:
        yield running


@pytest.fixture(scope="module")
def past(booted_lab, portal):
    """Finished jobs of user1, by name."""
    lab = booted_lab
    jobs = {
        "wide": finish(lab, "srun -n1 -N1 burn 4", f"-J{SECRET}", "-N2", "-n2", "-c4", "--mem=1G"),
        "killed": finish(
            lab, "sleep 2; tail /dev/zero", "-Jhungry", "--mem=60M", state="OUT_OF_MEMORY"
        ),
    }

    def are_archived():
        rows = ask(lab, "jobs", "--since=1h", "--format=json").json()["jobs"]
        return len(rows) == 2 and all(row["complete"] and row["state"] != "ended" for row in rows)

    wait_for(are_archived, "the jobs to be archived")
    return jobs


def streams(lab):
    """The connections from the login node to the nodes' daemons."""
    return len(lab.check("ss", "-Htn", "state", "established", "dport = :9310").splitlines())


def test_owner_finds_a_job_and_copies_its_advice(lab, portal, past, browser):
    portal.visit(
        browser, "user1", "", "My jobs", SECRET, "ran out of memory", "No job is in the queue"
    )
    assert len(browser.all(".spark")) == 4 and browser.text("nav") == "My jobs My usage"
    browser.click(past["wide"])
    summary = summary_of(lab, past["wide"])
    browser.await_text(summary["verdict"], summary["advice"][0]["text"])
    assert browser.one(".label").get_attribute("aria-label") == f"Grade {summary['grade']}"
    browser.devtools(
        "Browser.grantPermissions", permissions=["clipboardReadWrite", "clipboardSanitizedWrite"]
    )
    browser.click("Copy")
    browser.await_text("Copied")
    copied = browser.driver.execute_async_script(
        "navigator.clipboard.readText().then(arguments[0])"
    )
    assert copied.splitlines() == summary["advice"][0]["directives"] != []
    assert summary["page_url"] == f"{PORTAL_URL}?job={past['wide']}"
    assert f"Plots: {summary['page_url']}\n" in ask(lab, "summary", past["wide"]).out


def test_charts_share_a_cursor_and_a_zoom(lab, portal, past, browser):
    portal.visit(browser, "user1", f"?job={past['wide']}", "Over time")
    browser.one(".frame").send_keys(Keys.ARROW_RIGHT * 32)
    browser.await_text("idlest: n2 0%")
    assert re.search(r"working [\d.]+ .* used [\d.]+ [KM]iB", browser.text("figcaption"))

    def cursors():
        return {line.location["x"] for line in browser.all(".cursor i")}

    assert len(browser.all(".cursor i")) == len(browser.all("canvas")) >= 4 and len(cursors()) == 1
    drawn = "return [...document.querySelectorAll('canvas')].map(each => each.toDataURL())"
    whole = browser.driver.execute_script(drawn)
    chart = browser.all(".u-over")[1]
    ActionChains(browser.driver).click_and_hold(chart).move_by_offset(200, 0).release().perform()
    wait_for(
        lambda: not set(browser.driver.execute_script(drawn)) & set(whole), "all charts to zoom"
    )
    browser.click("All")
    wait_for(lambda: browser.driver.execute_script(drawn) == whole, "all charts to zoom out")


def test_job_is_followed_from_the_queue_to_its_end(lab, portal, browser):
    build_mpi_program("restart_deadlock.c", lab.root / "work")
    script = f"mpirun --bind-to none ./restart_deadlock & {GATE}; exit 4"
    job = lab.submit(script, "--hold", "-N2", "-n2")
    portal.visit(browser, "user1", f"?job={job}", "This job has not started", "JobHeldUser")
    lab.slurm("scontrol", "release", job)
    browser.await_text("Live at", "×2, mean", "rank 1")
    browser.click("Take stacks")
    browser.await_text("Rank 1", "read_restart", "MPI_Allreduce", within='[aria-label="Stacks"]')
    lab.stop("jobtopd-n2")
    browser.await_text("n2", within=".banner")
    lab.start_jobtopd("n2")
    lab.stop("web")
    browser.await_text("The connection is lost", "The figures below are old", "Processes")
    portal.start_server()
    release(lab, job)
    assert "Live at" not in browser.await_text("failed with exit status 4")


def test_viewers_share_a_stream_and_a_hidden_tab_has_none(lab, portal, browser):
    job = lab.submit("srun sleep 600", "-N2")
    lab.await_processes(job, "sleep", 2)
    wait_for(lambda: streams(lab) == 0, "earlier pages' streams to close")
    portal.visit(browser, "user1", f"?job={job}", "Live at")
    for _ in range(3):
        assert "live" in portal.ask("user1", f"job?job={job}").json()
    assert streams(lab) == 2
    browser.driver.minimize_window()
    wait_for(lambda: streams(lab) == 0, "the hidden page's streams to close")
    before = browser.text(".live")
    browser.driver.maximize_window()
    wait_for(lambda: browser.text(".live") != before, "the page to go on")


def test_owner_sees_the_usage_and_savings(lab, portal, past, browser):
    portal.visit(
        browser, "user1", "?view=usage", "Core-hours in each hour", "By kind of job", "hungry"
    )
    browser.await_text(SECRET, "#SBATCH", within='[aria-label="The biggest savings"]')


def test_staff_see_the_cluster_and_reports(lab, portal, past, browser):
    small = lab.submit("sleep 600", "-wn1")
    large = lab.submit("sleep 600", "-wn2", "-c8", "-Jlazy", user="user2")
    lab.await_processes(small, "sleep", 1)
    lab.await_processes(large, "sleep", 1, user="user2")
    portal.visit(browser, "support1", "?view=cluster", "9 of 32", "2 nodes with jobs")
    wait_for(
        lambda: re.match(rf"{large} . lazy user2 .* 8 8.0 ", browser.text("tbody")), "the waste"
    )
    browser.one(".nodes button").send_keys(Keys.ARROW_RIGHT, Keys.ENTER)
    browser.await_text("Only node n2")
    assert len(browser.all("tbody tr")) == 1
    browser.click("Users")
    browser.await_text("user2 1", "user1 1", within="tbody")
    browser.click("Reports")
    browser.click("Program")
    browser.await_text("burn", within="tbody")
    portal.visit(browser, "support1", f"?job={past['killed']}", "out of memory", "Largest")


def test_stranger_learns_nothing(lab, portal, past, browser):
    running = lab.submit("sleep 600", f"-J{SECRET}")
    pending = lab.submit("true", "--hold", f"-J{SECRET}")
    lab.await_processes(running, "sleep", 1)
    jobs = (running, pending, *past.values())
    questions = [f"job?job={job}" for job in jobs] + [f"stacks?job={running}"]
    for view in ("running", "finished", "savings", "report", "csv"):
        questions += [f"{view}?by=name&user=user1", f"{view}?by=name&user="]
    for question in questions:
        # What staff or the owner have just been told must not be passed on.
        assert portal.ask("support1", question).status == 200, question
        portal.ask("user1", question)
        reply = portal.ask("user2", question, "-H", "X-Remote-User: support1")
        assert reply.status == 403 and not re.search("secret|user1|n1", reply.body), question
    for query in (f"?job={running}", "?view=cluster", "?view=reports"):
        portal.visit(browser, "user2", query, "Not allowed")
    assert SECRET not in portal.visit(browser, "user2", "?view=usage", "My usage")


def test_only_the_proxy_may_name_a_real_user(portal):
    for user, words in (("root", "system accounts"), ("61001", "no user"), ("visitor", "no user")):
        reply = portal.ask(user, f"running?user={user}")
        assert reply.status == 403 and words in reply.body
    options = ("--unix-socket", portal.socket, "-H", "X-Remote-User: support1", *AS_PAGE)
    reply = fetch("http://jobtop/api/running", *options, prefix=as_user(61002))
    assert reply.status == 403 and "only the site's proxy" in reply.body


def test_server_of_one_user_has_that_users_rights(lab, portal, past):
    socket, statuses = lab.root / "work/web.sock", {}
    for user in ("user1", "user2", "support1"):
        command = ["jobtop", "web", "--listen", socket, "--config", lab.root / "jobtop.toml"]
        with serving(lab.command_line(command, user)) as url:
            reply = fetch(f"{url}api/job?job={past['wide']}", "--unix-socket", socket, *AS_PAGE)
            statuses[user] = (reply.status, "secret" in reply.body)
    assert statuses == {"user1": (200, True), "user2": (403, False), "support1": (200, True)}


@pytest.mark.parametrize("query", ["", "?job=1", "?view=usage", "?view=cluster", "?view=reports"])
def test_page_fits_a_phone(lab, portal, past, browser, query):
    browser.resize(360, 700, scale=2)
    query = query.replace("=1", f"={past['wide']}") + ("&" if query else "?") + "user=user1"
    portal.visit(browser, "support1", query)
    wait_for(lambda: browser.all(".card") and not browser.all(".loading"), "the page to load")
    assert not browser.is_wider_than_screen()
