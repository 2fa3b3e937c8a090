"""The live view, as its user sees it in a terminal."""

import json
import re

import pytest

from lab.terminal import open_terminal
from support.programs import wait_for

TWO_KINDS = "burn 600 1 & sh -c 'sleep 601; :' & srun --overlap sleep 600 & burn 0.1 90 hold; wait"


def rows_of(screen):
    return screen.partition("COMMAND")[2].splitlines()[1:]


def first_row_has(text):
    return lambda screen: text in "".join(rows_of(screen)[:1])


def assert_restored(terminal):
    terminal.await_prompt()
    assert terminal.property("alternate_on") == "0" and terminal.property("cursor_flag") == "1"
    terminal.enter("clear; stty -a | grep -o -e '-\\?icanon' -e ' -\\?echo ' | xargs")
    terminal.await_text("^icanon echo$")


@pytest.fixture
def terminal(lab):
    with open_terminal(lab) as opened:
        yield opened


def test_sort_filter_resize_restart_and_end(lab, terminal):
    job = lab.submit(TWO_KINDS, "--nodes=2", "--mem=500M", "--time=10")
    terminal.enter(f"jobtop {job}")
    terminal.await_screen(first_row_has("burn 600"), "the busiest process first")
    terminal.await_text(r"^n\[1-2\] .*×2 .*sleep 600")
    terminal.await_text("^! .*idle node: n2")
    assert "READ" not in terminal.text()

    terminal.resize(300, 50)
    terminal.await_text("READ +WRITE")
    terminal.press("M")
    terminal.await_screen(first_row_has("burn 0.1 90"), "the largest process first")
    terminal.press("/", "6", "0", "1", "Enter")
    terminal.await_screen(lambda s: "sleep 601" in s and "burn" not in s, "only what matches")
    terminal.press("t")
    terminal.await_text("└─ sleep 601")
    terminal.press("Escape")
    terminal.await_text("burn 600")

    lab.stop("jobtopd-n2")
    terminal.await_text(r"^n2 .*stale for \d+ s")
    terminal.await_text("^! no answer from n2")
    terminal.press("?")
    terminal.await_text("Keys and signs")
    terminal.press("?")
    lab.start_jobtopd("n2")
    terminal.await_screen(lambda s: "COMMAND" in s and "stale" not in s, "n2 to come back")

    lab.slurm("scancel", job)
    assert "CPU time" in terminal.await_text("of user1: cancelled$(?s:.*)^Commands +burn")
    assert_restored(terminal)


def test_stop_continue_and_signals_restore_the_terminal(lab, terminal):
    job = lab.submit("sleep 600", "--job-name=計算\x1b[2J")
    terminal.enter(f"jobtop {job}")
    terminal.await_text(re.escape("(計算\\x1b[2J) of user1: running"))
    terminal.press("C-z")
    assert_restored(terminal)
    terminal.resize(100, 30)
    terminal.enter("fg")
    terminal.await_screen(lambda s: s.splitlines()[-1].endswith("Quit"), "the whole screen")
    terminal.press("C-c")
    assert_restored(terminal)

    for signal in ("TERM", "ABRT"):
        terminal.enter(f"ulimit -c 0; sh -c 'echo $$ >view.pid; exec jobtop {job}'")
        terminal.await_text("COMMAND")
        lab.run(["sh", "-c", f"kill -{signal} $(cat view.pid)"])
        assert_restored(terminal)


def test_plain_terminals(lab, terminal):
    job = lab.submit("burn 600", "--job-name=é")
    terminal.enter(f"LANG=C NO_COLOR=1 jobtop {job}")
    assert terminal.await_text(r"^CPU +\|+").isascii()
    assert not re.search(r"\x1b\[([\d;]*;)?[34][0-8]", terminal.text(styled=True))
    terminal.press("q")
    terminal.await_prompt()
    terminal.enter(f"clear; TERM=dumb jobtop {job} -n 1")
    terminal.await_text("COMMAND")
    assert "Quit" not in terminal.await_prompt()


def test_list_opens_an_array_task_and_its_threads(lab, terminal):
    job = lab.submit("sleep 600", "--array=1-9%2")
    terminal.enter("jobtop")
    terminal.await_text("2 running, 7 pending")
    terminal.press("q")
    terminal.await_prompt()
    terminal.enter(f"jobtop {job}")
    terminal.await_text(f"^Job {job} .*: 2 running, 7 pending")
    terminal.press("/", "_", "2", "Enter", "Enter")
    terminal.await_text(f"^Job {job}_2 (?s:.*)sleep 600")
    terminal.press("/", "s", "l", "e", "Enter", "Enter")
    terminal.await_text(r"^Threads of sleep(?s:.*)ALLOWED(?s:.*)└· sleep")
    for _ in range(3):
        terminal.press("BSpace")
    terminal.await_text("JOBID")


def test_compute_node_lists_its_own_jobs(lab):
    for node, user in (("n1", "user1"), ("n2", "user2")):
        job = lab.submit("sleep 600", f"--nodelist={node}", f"--job-name=on-{node}", user=user)
        lab.await_state(job, "RUNNING")
    with open_terminal(lab, on="n2") as terminal:
        terminal.enter("jobtop")
        assert "on-n1" not in terminal.await_text("on-n2")


def test_pending_job_is_waited_for(lab, terminal):
    job = lab.submit("sleep 600", "--hold")
    terminal.enter(f"jobtop {job}")
    terminal.await_text("pending(?s:.*)JobHeldUser")
    lab.slurm("scontrol", "release", job)
    terminal.await_text("running(?s:.*)sleep 600")


def test_suspension_is_shown_and_is_no_alarm(lab, terminal):
    job = lab.submit("sleep 600")
    terminal.enter(f"jobtop {job}")
    terminal.await_text("running(?s:.*)sleep 600")
    lab.slurm("scontrol", "suspend", job)
    assert " in D" not in terminal.await_text(": suspended")
    lab.slurm("scontrol", "resume", job)
    terminal.await_text(": running")


def test_end_reaches_the_last_of_many_rows(lab, terminal):
    job = lab.submit("for i in $(seq 1000 1150); do sleep $i & done; wait")
    lab.await_processes(job, "sleep", 151)
    terminal.enter(f"jobtop {job} --no-fold --sort pid")
    terminal.await_text("sleep 1000")
    terminal.press("End")
    terminal.await_text("sleep 1150")


@pytest.mark.parametrize(
    ("script", "options", "warning"),
    [
        (
            "srun sh -c 'test $SLURM_PROCID = 2 || exec sleep 600'",
            ["-n4"],
            "rank 2 of 4 has exited",
        ),
        ("for i in 1 2 3; do burn 600 & done; wait", [], "3 busy threads for 1 CPU"),
        (
            "for i in 1 2; do taskset -c 0 burn 600 & done; wait",
            ["-c2"],
            "2 busy threads pinned to 1 CPU",
        ),
    ],
)
def test_warnings(lab, script, options, warning):
    job = lab.submit(script, *options)

    def warnings():
        frame = lab.jobtop(job, "-n", 8, "--format", "json").out.splitlines()[-1]
        return [each["text"] for each in json.loads(frame)["warnings"]]

    wait_for(lambda: warning in warnings(), warning)
