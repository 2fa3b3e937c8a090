"""A scheduler whose commands are late, broken, or of a version that jobtop does not know."""

import json
import re
from pathlib import Path

import pytest

from lab.cgroups import IS_V2
from lab.summaries import GATE, await_epilogue, finish, release
from support.programs import wait_for

SLURM_CONF = "PrologFlags=Contain\nTaskEpilog={hooks}/slurm-task-epilog"
JOBTOP_CONF = '[scheduler]\ntimeout = "2s"\n[advice]\nmin_wall_seconds = 1\n'


@pytest.fixture
def commands(lab):
    """A folder that is all the PATH of n1's daemon, but for the daemon itself."""
    folder = lab.root / "late"
    lab.stop("jobtopd-n1")
    lab.start_jobtopd("n1", path=f"{folder}:{lab.programs.bin}")
    yield folder
    lab.hosts["n1"].shell(f"rm -rf {folder}")
    lab.stop("jobtopd-n1")
    lab.start_jobtopd("n1")


def install(lab, **scripts):
    for name in ("squeue", "scontrol", "sinfo"):
        script = scripts.get(name, "") + f'\nexec {name} "$@"'
        lab.write(f"late/{name}", f"#!/bin/sh\nPATH=/usr/bin\n{script}\n", 0o755)


def scheduler_flaws(lab):
    findings = json.loads(lab.jobtop("doctor", "--format=json").out)["findings"]
    flaws = [each for each in findings if each["check"] == "scheduler" and each["severity"] != "ok"]
    return [(each["severity"], *each["hosts"], each["found"]) for each in flaws]


def test_commands_that_appear_after_the_daemon_has_started_are_used(lab, commands):
    assert scheduler_flaws(lab) == [
        ("warning", "n1", "jobtopd cannot find the scheduler's commands")
    ]
    install(lab)
    assert "of 00:50:00" in await_epilogue(lab, lab.submit("burn 1.2", "-wn1", "--time=50"))
    wait_for(lambda: scheduler_flaws(lab) == [], "the doctor to find them")


def test_output_waits_for_a_slow_answer(lab, commands):
    install(lab, squeue="sleep 0.3")
    assert "of 00:50:00" in await_epilogue(lab, lab.submit("burn 1.2", "-wn1", "--time=50"))


def test_doctor_finds_a_daemon_whose_queries_fail(lab, commands):
    install(lab, squeue="echo 'no route to the controller' >&2; exit 1")
    ((severity, host, found),) = scheduler_flaws(lab)
    assert (severity, host) == ("error", "n1") and "no route to the controller" in found

    # Now only questions about real jobs fail, which the daemon's own check does not ask.
    install(lab, squeue='case "$*" in *--states=all*) echo "too busy" >&2; exit 1;; esac')
    finish(lab, "burn 1.2", "-wn1")
    warning = ("warning", "n1", "jobtopd's last query about a job failed: Slurm's squeue failed")
    wait_for(
        lambda: scheduler_flaws(lab) == [(*warning[:2], f"{warning[2]} (too busy)")], "the warning"
    )


def test_output_that_is_not_understood_names_the_command_and_its_version(lab):
    job = lab.submit(GATE)
    lab.await_state(job, "RUNNING")
    lab.write("odd/squeue", '#!/bin/sh\n/usr/bin/squeue "$@" | sed s/RUNNING/WALKING/\n', 0o755)
    result = lab.run(["env", f"PATH={lab.root}/odd:{lab.path}", "jobtop", "summary", job])
    result.assert_refused(1, "what squeue printed", "{}.{:02}".format(*lab.version), "WALKING")
    release(lab, job)


def test_failed_command_fails_although_its_parent_ignores_sigchld(lab):
    lab.write("odd/squeue", "#!/bin/sh\necho 'out of order' >&2; exit 1\n", 0o755)
    odd = ["env", "--ignore-signal=CHLD", f"PATH={lab.root}/odd:{lab.path}"]
    lab.run([*odd, "jobtop", "jobs"]).assert_refused(1, "out of order")


@pytest.mark.skipif(IS_V2, reason="only cgroup v1's freezer holds off SIGKILL")
def test_command_that_is_slow_to_die_is_reaped(lab, commands):
    freezer = lab.hosts["n1"].cgroups["freezer"] / "stuck"
    freezer.mkdir()
    (freezer / "freezer.state").write_text("FROZEN")
    install(lab, squeue="echo $$ >/sys/fs/cgroup/freezer/stuck/cgroup.procs")
    try:
        scheduler_flaws(lab)
        (pid,) = wait_for(lambda: (freezer / "cgroup.procs").read_text().split(), "squeue")
        process = Path("/proc", pid)
        is_killed = r"^ShdPnd:\t0*100$"
        wait_for(lambda: re.search(is_killed, (process / "status").read_text(), re.M), "SIGKILL")
        install(lab)
        wait_for(lambda: scheduler_flaws(lab) == [], "the daemon to give up on it")
    finally:
        (freezer / "freezer.state").write_text("THAWED")
    wait_for(lambda: not process.exists(), "the daemon to reap it")
