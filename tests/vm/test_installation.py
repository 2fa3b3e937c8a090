"""The .deb on systemd, in the machine of `scripts/vm install`. Each test builds on the last."""

import json
import os
import re
import signal
from pathlib import Path

from support.lammps import liquid
from support.manual import examples
from support.programs import as_user, run, wait_for
from vm.commands import shell

USER = [*as_user(65534), "env", "-C", "/var/tmp"]


def unit(name):
    return shell(f"systemctl show --value --property={name} jobtopd")


def records():
    summary = json.loads(shell("jobtop summary 1 --socket /run/jobtop/jobtopd.sock --format json"))
    return summary["cpu_seconds"], summary["memory_peak_bytes"], summary["commands"]


def test_manual_gives_a_live_view_and_a_summary():
    for block in examples("install.md", "In five minutes", "sh"):
        print(shell(block))
    work = "head -c 20M /dev/urandom | gzip >/dev/null; while [ ! -e go ]; do sleep 1; done"
    assert shell(f"sbatch --parsable --wrap '{work}'", USER) == "1"
    view = [
        "env",
        "TERM=xterm",
        "script",
        "-qec",
        "stty rows 24 cols 80; jobtop 1 -n 2",
        "/dev/null",
    ]
    wait_for(lambda: "sleep 1" in run([*USER, "jobtop", "ps", "1"]).out, "the job")
    screen = run([*USER, *view]).out
    assert "\x1b[" in screen and "slurm_script" in screen
    Path("/var/tmp/go").touch()
    output = Path("/var/tmp/slurm-1.out")
    print(wait_for(lambda: "Job 1" in (text := output.read_text()) and text, "the summary"))
    wait_for(lambda: not shell("squeue --noheader"), "the job's end")
    assert "gzip" in [row.get("name") for row in records()[2]]
    findings = json.loads(shell("jobtop doctor --format json"))["findings"]
    assert [each for each in findings if each["severity"] != "ok"] == []


def test_debians_kernel_gives_a_profile_and_stacks_only_through_the_probe():
    assert shell("sysctl --values kernel.perf_event_paranoid") == "3"
    Path("/var/tmp/liquid.in").write_text(liquid(cells=8))
    script = "mpirun --bind-to none lmp -in liquid.in -log none"
    job = shell(f"sbatch --parsable --ntasks=2 --wrap 'HOME=/var/tmp {script}'", USER)
    output = Path(f"/var/tmp/slurm-{job}.out")
    # On an emulated CPU, asking again and again would use up the daemon's budget for callers.
    wait_for(lambda: output.exists() and "TotEng" in output.read_text(), "the time steps")
    print(stacks := shell(f"jobtop stack {job}", USER))
    assert "LAMMPS_NS::Verlet::run" in stacks
    wait_for(lambda: not shell("squeue --noheader"), "the job's end")
    print(output.read_text())
    summary = json.loads(shell(f"jobtop summary {job} --format json", USER))
    assert 0 < summary["mpi_seconds"] < summary["cpu_seconds"]

    shell("systemctl mask --now --runtime jobtop-probe.socket; systemctl restart jobtopd")
    findings = json.loads(run(["jobtop", "doctor", "--format=json"]).out)["findings"]
    shell("systemctl unmask --runtime jobtop-probe.socket; systemctl restart jobtopd")
    [trouble] = [each["found"] for each in findings if each["severity"] != "ok"]
    assert "jobtop-probe.socket is not running" in trouble


def test_unit_is_hardened():
    for name in ("jobtopd", "jobtop-archive", "jobtop-report"):
        verdict = shell(f"systemd-analyze security {name}").splitlines()[-1]
        print(verdict)
        assert float(re.search(r": (\d+\.\d)", verdict)[1]) <= 3.5
    assert shell("systemd-analyze verify /lib/systemd/system/jobtop* 2>&1 --man=no") == ""


def test_records_survive_an_upgrade():
    before, pid = records(), unit("MainPID")
    shell("echo '# Ours.' >>/etc/jobtop/jobtop.toml; apt-get install -y ./upgrade/jobtop_*.deb")
    assert unit("MainPID") not in (pid, "0") and records() == before
    assert "# Ours." in Path("/etc/jobtop/jobtop.toml").read_text()


def test_records_survive_the_watchdog():
    before = records()
    os.kill(int(unit("MainPID")), signal.SIGSTOP)
    wait_for(lambda: unit("NRestarts") == "1" and unit("SubState") == "running", "a restart")
    assert "Watchdog timeout" in shell("journalctl -u jobtopd") and records() == before


def test_reload_archive_report_and_performance_log():
    pid = unit("MainPID")
    shell("""sed -i 's/^#address = .*/address = "n1"/' /etc/jobtop/jobtop.toml""")
    shell("systemctl start jobtop-archive; systemctl reload jobtopd")
    wait_for(lambda: json.loads(shell("jobtop acct --format json"))["total"]["jobs"], "a push")
    assert unit("MainPID") == pid
    shell("systemctl start jobtop-report.timer jobtop-report")
    assert sorted(path.suffix for path in Path("/var/lib/jobtop-reports").iterdir()) == [
        ".csv",
        ".html",
    ]
    shell("jobtop perflog -t 1s -d 1s")
    wait_for(lambda: "idle" in Path("/var/log/jobtop/jobtopd.perflog.n1").read_text(), "the log")
    run(["jobtop", "perflog", "-f", "/etc/log"]).assert_refused(1, "/var/log/jobtop")
