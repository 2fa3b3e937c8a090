"""The .deb over an earlier release, in the machine of `scripts/vm upgrade`."""

import json
from pathlib import Path

import pytest

from support import formats
from support.programs import MIB, as_user, run, wait_for
from vm.commands import shell

USER = [*as_user(65534), "env", "-C", "/var/tmp"]
SOURCES = {"node": "--socket /run/jobtop/jobtopd.sock", "any": ""}

# Only a record that lasts through the upgrade can know of the first two lines.
SPANNING_JOB = """#!/bin/bash
python3 -c 'held = b"x" * (200 << 20); import time; time.sleep(5)'
head -c 20M /dev/urandom | gzip >/dev/null
touch waiting
while [ ! -e go ]; do sleep 1; done
head -c 5M /dev/urandom | xz >/dev/null
times >times
"""


def answer(arguments):
    return json.loads(shell(f"jobtop {arguments} --format json"))


def with_hook_unnamed(summary):
    """Release 0.1 lists the hook as a command. Later ones add its time to the unnamed row."""
    rows = summary.get("commands", [])
    own = [row for row in rows if row["name"] not in ("(other)", "jobtop", "slurm-task-epil")]
    return summary | {"commands": own, "of_all": round(sum(r["cpu_seconds"] for r in rows), 3)}


def archived():
    """The jobs that have ended, by their ids."""
    rows = answer("acct --jobs")["jobs"]
    return {row["job_id"]: row for row in rows}


def install_the_release():
    shell("""apt-get install -y ./released/jobtop_*.deb
        sed -i 's/^#address = .*/address = "n1"/' /etc/jobtop/jobtop.toml
        systemctl enable --now jobtop-archive jobtopd
        echo TaskEpilog=/usr/libexec/jobtop/slurm-task-epilog >>/etc/slurm/slurm.conf
        scontrol reconfigure""")


def seconds_in(times):
    """Adds up what bash's `times` has printed, such as 0m1.250s."""
    pairs = [word.rstrip("s").split("m") for word in times.split()]
    return sum(60 * int(minutes) + float(seconds) for minutes, seconds in pairs)


def test_upgrade_keeps_finished_and_running_jobs():
    install_the_release()
    work = "head -c 20M /dev/urandom | gzip >/dev/null; sleep 5"
    finished = shell(f"sbatch --parsable --wait --wrap '{work}'", USER)
    wait_for(lambda: finished in archived(), "the first job to be archived")
    Path("/var/tmp/spanning.sh").write_text(SPANNING_JOB)
    running = shell("sbatch --parsable spanning.sh", USER)
    wait_for(Path("/var/tmp/waiting").exists, "the second job's first work")
    questions = [f"summary {finished} {source}" for source in SOURCES.values()] + ["acct --jobs"]
    before = [answer(question) for question in questions]
    so_far = answer(f"summary {running}")
    version = shell("jobtopd --version")

    # The site has edited its configuration, and keeps it.
    shell("apt-get install -y -o Dpkg::Options::=--force-confold ./jobtop_*.deb")
    assert shell("jobtopd --version") != version
    for service in ("jobtopd", "jobtop-archive"):
        pid = shell(f"systemctl show --value --property=MainPID {service}")
        assert Path(f"/proc/{pid}/exe").samefile("/usr/bin/jobtopd")
    for question, recorded in zip(questions, before, strict=True):
        now = with_hook_unnamed(answer(question))
        assert formats.lost(with_hook_unnamed(recorded), now) == [], question
    assert "sleep 1" in wait_for(lambda: shell(f"jobtop ps {running}", USER), "the processes")

    Path("/var/tmp/go").touch()
    wait_for(lambda: running in archived(), "the second job to be archived")
    output = Path(f"/var/tmp/slurm-{running}.out").read_text()
    print(output)
    assert f"Job {running}" in output
    summary = answer(f"summary {running}")
    assert summary["state"] == "completed" and "interrupted" not in summary["gaps"]
    assert summary["memory_peak_bytes"] >= so_far["memory_peak_bytes"] >= 200 * MIB
    assert summary["read_bytes"] >= so_far["read_bytes"] + 10 * MIB
    assert {"gzip", "xz"} <= {row.get("name") for row in summary["commands"]}
    # The cgroup also counts Slurm's own programs and the hook.
    own_seconds = seconds_in(Path("/var/tmp/times").read_text())
    assert summary["cpu_seconds"] == pytest.approx(own_seconds, rel=0.15)
    findings = json.loads(run(["jobtop", "doctor", "--format=json"]).out)["findings"]
    assert [each for each in findings if each["severity"] != "ok"] == []
