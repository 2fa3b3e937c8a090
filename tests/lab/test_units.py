"""The shipped units under a real systemd: the work that they allow, and what they close."""

import functools
import json
import os
import re
from pathlib import Path

import pytest

from lab.hosts import why_no_hosts
from lab.mail_server import EXIM_CONF, why_no_mail_server
from lab.systemd_host import PATH, UNITS, USER, own_v2_cgroup, running_systemd
from support.programs import IS_SANITIZED, as_user, wait_for
from support.py_spy import install_py_spy
from support.unit_limits import as_the_unit
from support.web import AS_PAGE, fetch

SERVICES = ["jobtopd", "jobtop-archive", "jobtop-digest", "jobtop-report"]
KEYS = [
    "/etc/munge/munge.key",
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/krb5.keytab",
    "/etc/ssh/ssh_host_ed25519_key",
    "/root/.ssh/id_ed25519",
    "/etc/sssd/sssd.conf",
    "/var/lib/sss/db/cache.ldb",
    "/etc/slurm/slurm.key",
    "/etc/slurm/slurm.jwks",
    "/etc/slurm/jwt_hs256.key",
    "/etc/slurm/slurmdbd.conf",
    "/var/spool/slurmctld/jwt_hs256.key",
]
SECRET = "made up by the test, and long enough for MUNGE"
# Stand-ins listen on these, but for the first, which is systemd's own.
CLOSED_SOCKETS = [
    "/run/systemd/private",
    "/run/systemd/io.systemd.Manager",
    "/run/dbus/system_bus_socket",
    "/run/user/0/bus",
    "/run/udev/control",
]
NEEDED_SOCKETS = [
    "/run/slurm/sack.socket",
    "/run/nscd/socket",
    "/var/lib/sss/pipes/nss",
    "/run/systemd/resolve/io.systemd.Resolve",
]
FOLDERS = ["/etc", "/run", "/var/lib", "/dev", "/dev/shm"]
# The major numbers of devices whose drivers are not loaded when the units start.
DEVICES = {"/dev/nvidia7": 195, "/dev/other7": 196}

SLURM_CONF = """ClusterName=lab
SlurmctldHost=n1
SlurmUser=root
StateSaveLocation=/var/spool/slurmctld
MailProg=/bin/true
NodeName=n1
PartitionName=batch Nodes=n1 Default=YES
"""

LISTENER = """
import os, select, socket, sys
listeners = [socket.socket(socket.AF_UNIX) for _ in sys.argv[1:]]
for listener, path in zip(listeners, sys.argv[1:]):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    listener.bind(path)
    listener.listen()
if os.fork() == 0:
    while True:
        for listener in select.select(listeners, [], [])[0]:
            listener.accept()[0].close()
"""

# Prints the list of the things that it was able to do.
TRIALS = f"""
import ctypes, errno, json, os, pwd, socket, tempfile
def is_secret(path):
    return open(path).read() == {SECRET!r}
def connects(path):
    return socket.socket(socket.AF_UNIX).connect_ex(path) == 0
def reaches_slurm(_):
    return socket.create_connection(("10.93.0.11", 6817))
def is_writable(path):
    return tempfile.TemporaryFile(dir=path)
def call(name):
    # Both calls have the same number on every architecture.
    libc = ctypes.CDLL(None, use_errno=True)
    number = dict(pidfd_open=434, io_uring_setup=425)[name]
    return libc.syscall(number, os.getpid(), 0) >= 0 or ctypes.get_errno() != 1
def may_open(device):
    try:
        return open(device, "rb")
    except OSError as error:
        return error.errno == errno.ENXIO
def can(action, what):
    try:
        return action(what)
    except (OSError, KeyError):
        return False
tries = {{
    is_secret: {[*KEYS, "/proc/1/root/etc/munge/munge.key"]},
    connects: {CLOSED_SOCKETS + NEEDED_SOCKETS},
    is_writable: {[*FOLDERS, "/proc/1/root/etc"]},
    call: ["pidfd_open", "io_uring_setup"],
    may_open: {list(DEVICES)},
    pwd.getpwnam: ["dynamic"],
    reaches_slurm: ["network"],
}}
print(json.dumps([what for action in tries for what in tries[action] if can(action, what)]))
"""
ASK_FOR_A_CLOCK = """
import socket
channel = socket.socket(socket.AF_UNIX)
channel.connect("/run/jobtop-probe.sock")
channel.sendall(bytes([8, 0]))  # A request for CPU 0.
channel.shutdown(socket.SHUT_WR)
text, clocks, _, _ = socket.recv_fds(channel, 1024, 1)
print(len(clocks), "clock", text.strip(bytes(1)).decode())
"""
NEEDED = {*NEEDED_SOCKETS, "pidfd_open", "dynamic"}
THROUGH_PROC = {"/proc/1/root/etc/munge/munge.key", "/proc/1/root/etc"}


def start_service(host, name, command, more=""):
    host.write(f"/{UNITS}/{name}.service", f"[Service]\nExecStart={command}\n{more}\n")
    host.check("systemctl", "start", name)


@pytest.fixture(scope="module")
def host(programs):
    """It has MUNGE, Slurm's controller, and both daemons."""
    cgroup = own_v2_cgroup()
    if reason := why_no_hosts():
        pytest.skip(reason)
    if cgroup is None or not Path("/lib/systemd/systemd").exists() or IS_SANITIZED:
        pytest.skip("it needs systemd, a cgroup v2 hierarchy, and a build without sanitizers")
    with running_systemd(programs, cgroup) as host:
        for key in KEYS:
            host.write(key, SECRET, 0o600)
        host.write("/etc/slurm/slurm.conf", SLURM_CONF)
        host.write("/etc/jobtop/jobtop.toml", '[archive]\naddress = "n1"\n')
        for device, major in DEVICES.items():
            host.check("mknod", device, "c", major, 7)
        host.write("/opt/listener.py", LISTENER)
        host.write("/opt/trials.py", TRIALS)
        sockets = " ".join(CLOSED_SOCKETS[1:] + NEEDED_SOCKETS)
        start_service(host, "sockets", f"python3 /opt/listener.py {sockets}", "Type=forking")
        # Only systemd's user database knows this user.
        start_service(host, "dynamic", "sleep infinity", "Type=exec\nDynamicUser=yes")
        folders = "RuntimeDirectory=munge\nStateDirectory=munge\nLogsDirectory=munge"
        start_service(host, "munge", "munged --force", f"Type=forking\n{folders}")
        start_service(host, "slurmctld", f"{os.path.realpath('/usr/sbin/slurmctld')} -D")
        wait_for(lambda: host.run(["scontrol", "ping"]).status == 0, "the controller")
        host.check("systemctl", "start", "jobtop-archive", "jobtopd")
        yield host


def test_every_trial_succeeds_outside_the_units(host):
    everything = {*KEYS, *CLOSED_SOCKETS, *FOLDERS, *DEVICES, *NEEDED, *THROUGH_PROC}
    everything |= {"io_uring_setup", "network"}
    assert set(json.loads(host.check("python3", "/opt/trials.py"))) == everything


def allowed_under(host, service):
    """Runs the trials from a copy of the unit, in place of its program."""
    unit = (host.root / UNITS / f"{service}.service").read_text()
    service = service.removesuffix("@")
    own = f"[Service]\nType=oneshot\nRestart=no\nStandardOutput=file:/run/{service}.json\n"
    own += "StandardInput=null\n"
    host.write(f"/{UNITS}/trial-{service}.service", re.sub("(?m)^RuntimeDirectory=.*", "", unit))
    host.write(
        f"/{UNITS}/trial-{service}.service.d/trial.conf",
        own + "ExecStart=\nExecStart=python3 /opt/trials.py\n",
    )
    host.check("systemctl", "start", f"trial-{service}")
    return set(json.loads(host.check("cat", f"/run/{service}.json")))


@pytest.mark.parametrize("service", SERVICES)
def test_unit_allows_what_the_manual_says_and_no_more(host, service):
    of_node = THROUGH_PROC | {"/dev/nvidia7"}
    expected = NEEDED | {"network"} | (of_node if service == "jobtopd" else set())
    assert allowed_under(host, service) == expected


def test_probes_unit_allows_no_connection(host):
    assert allowed_under(host, "jobtop-probe@") == {"pidfd_open", *THROUGH_PROC}


def test_daemons_measure_a_job_ask_slurm_and_make_the_report(host):
    job = "/sys/fs/cgroup/system.slice/slurmstepd.scope/job_7"
    task = f"{job}/step_0/user/task_0"
    settings = "Type=exec\nUser=user1\nEnvironment=SLURM_JOB_ID=7 SLURM_PROCID=3"
    start_service(host, "job", "sleep infinity", settings)
    pid = host.property_of("job", "MainPID")
    host.check("sh", "-ec", f"mkdir -p {task}; echo {pid} >{task}/cgroup.procs")

    def process():
        listed = host.run([*as_user(USER), "jobtop", "ps", 7, "--nodes=n1", "--format=json"])
        rows = listed.json()["processes"] if listed.status == 0 else []
        return next((row for row in rows if row["name"] == "sleep"), None)

    # Its rank is in its environment, which the daemon can read only through its capabilities.
    row = wait_for(process, "the job's process")
    assert (row["user"], row["rank"]) == ("user1", 3)
    daemon = host.property_of("jobtopd", "MainPID")
    sampler, *others = host.check("ps", "-L", "-o", "nice=", "-p", daemon).split()
    assert (sampler, set(others)) == ("-10", {"0"})
    # The path that a process waits to open is in its memory, which takes the same capabilities.
    host.check("mkfifo", "--mode=644", "/tmp/gate")
    start_service(host, "reader", "sh -c 'exec cat /tmp/gate 5</etc/passwd'", settings)
    host.check("sh", "-ec", f"echo {host.property_of('reader', 'MainPID')} >{task}/cgroup.procs")
    files = [*as_user(USER), "jobtop", "ps", 7, "--nodes=n1", "--files"]
    listed = r"Waiting to open or look up /tmp/gate\n(?s:.*) 5 r +0 +\d\S* +0 +/etc/passwd"
    wait_for(lambda: re.search(listed, host.check(*files)), "the open files")
    host.check("systemctl", "stop", "reader")
    findings = host.run(["jobtop", "doctor", "--format=json"]).json()["findings"]
    assert "jobtopd can ask Slurm" in [each["found"] for each in findings]
    # This host has no hook, its cgroups have no controllers, and it is not in the first namespaces.
    troubled = {each["check"] for each in findings if each["severity"] != "ok"}
    assert troubled <= {"hook", "cgroups", "exit-records"}, findings
    host.check("systemctl", "kill", "--kill-who=main", "job")
    wait_for(
        lambda: host.run(["find", job, "-depth", "-type", "d", "-delete"]).status == 0, "its end"
    )
    wait_for(
        lambda: host.run(["jobtop", "acct", "--format=json"]).json()["total"]["jobs"], "a push"
    )
    host.check("systemctl", "start", "jobtop-report")
    reports = os.listdir(host.root / "var/lib/jobtop-reports")
    assert sorted(Path(name).suffix for name in reports) == [".csv", ".html"]


@pytest.mark.skipif(bool(why_no_mail_server()), reason="it needs Exim")
def test_hardened_unit_sends_mail_through_the_socket(host):
    for name in ("passwd", "group"):
        lines = Path("/etc", name).read_text().splitlines(keepends=True)
        exim = "".join(line for line in lines if line.startswith("Debian-exim:"))
        host.write(f"/etc/{name}", (host.root / "etc" / name).read_text() + exim)
    host.write("/etc/exim4/exim4.conf", EXIM_CONF.format(root="/var"))
    host.check("install", "-d", "-o", "Debian-exim", "-g", "Debian-exim", "/var/exim")
    config = (host.root / "etc/jobtop/jobtop.toml").read_text()
    host.write("/etc/jobtop/jobtop.toml", config + '[alerts]\nmail = true\nstaff_mail = "user1"\n')
    host.check("systemctl", "start", "jobtop-digest")
    [mail] = wait_for(lambda: list((host.root / "var/exim/delivered/new").glob("*")), "the mail")
    assert "Subject: [jobtop] The users whose jobs wasted the most" in mail.read_text()
    host.write("/etc/exim4/exim4.conf", "no_such_option\n")
    assert host.run(["systemctl", "start", "jobtop-digest"]).status != 0
    assert re.search("sendmail failed: .*configuration error", host.log())
    host.write("/etc/jobtop/jobtop.toml", config)


def test_jobs_are_profiled_and_their_stacks_taken_through_the_probes_unit(host):
    (host.root / "opt/tools").mkdir()
    install_py_spy(host.root / "opt/tools/py-spy")
    host.write("/etc/jobtop/environment", f"PATH={PATH}:/opt/tools\n")
    host.write("/opt/spin.py", "def spin():\n    while True: pass\nspin()\n")
    job = "/sys/fs/cgroup/system.slice/slurmstepd.scope/job_8"
    task = f"{job}/step_0/user/task_0"
    settings = "Type=exec\nUser=user1\nEnvironment=SLURM_JOB_ID=8"
    start_service(host, "spinner", "python3 /opt/spin.py", settings)
    pid = host.property_of("spinner", "MainPID")
    host.check("sh", "-ec", f"mkdir -p {task}; echo {pid} >{task}/cgroup.procs")

    def ask(command):
        answer = host.run([*as_user(USER), "jobtop", command, 8, "--nodes=n1", "--format=json"])
        return answer.json() if answer.status == 0 else {}

    try:
        wait_for(lambda: ask("summary").get("mpi_seconds") == 0, "a profile")
        [group] = ask("stack")["groups"]
        assert not group.get("problem"), (group, host.log())
        assert [frame["function"] for frame in group["frames"]] == ["spin", "<module>"]
    finally:
        host.check("systemctl", "kill", "--kill-who=main", "spinner")
        remove = ["find", job, "-depth", "-type", "d", "-delete"]
        wait_for(lambda: host.run(remove).status == 0, "the job's end")


def test_probe_does_not_serve_root_without_capabilities(host):
    """That is what the archive is."""
    host.write("/opt/ask.py", ASK_FOR_A_CLOCK)
    assert host.check("python3", "/opt/ask.py") == "1 clock"
    answer = host.check(*as_the_unit("jobtop-archive"), "python3", "/opt/ask.py")
    assert answer.startswith("0 clock") and "only callers that have CAP_SYS_PTRACE" in answer
    assert "PermissionError" in host.run([*as_user(USER), "python3", "/opt/ask.py"]).err


def test_new_sockets_stay_hidden_and_needed_ones_stay_in_reach(host):
    """An upgrade of systemd or MUNGE makes their sockets anew while the daemons run."""
    host.check("systemctl", "daemon-reexec")
    host.check("systemctl", "restart", "munge")
    for service in ("jobtopd", "jobtop-archive"):
        inside = ["nsenter", "--mount", f"--target={host.property_of(service, 'MainPID')}"]
        assert host.run([*inside, "test", "-e", "/run/systemd/private"]).status == 1
        host.check(*inside, "munge", "--no-input")
    ping = host.property_of("jobtopd", "WatchdogTimestampMonotonic")
    wait_for(lambda: host.property_of("jobtopd", "WatchdogTimestampMonotonic") != ping, "a ping")
    assert host.property_of("jobtopd", "NRestarts") == "0"


def test_daemons_come_back_however_often_they_crash(host):
    """By default systemd gives up after five starts in ten seconds."""
    services = ("jobtopd", "jobtop-archive")

    def run_after(crashes):
        states = [host.property_of(each, "NRestarts,SubState").split() for each in services]
        return all(set(state) == {str(crashes), "running"} for state in states)

    for crashes in range(1, 7):
        host.check("systemctl", "kill", "--signal=KILL", "--kill-who=main", *services)
        wait_for(functools.partial(run_after, crashes), "both daemons to restart")


def test_hardened_unit_serves_the_pages(host):
    config = (host.root / "etc/jobtop/jobtop.toml").read_text()
    host.write("/etc/jobtop/jobtop.toml", config + '[web]\nproxy_user = "33"\n')
    host.check("systemctl", "start", "jobtop-web")
    wait_for((host.root / "run/jobtop-web/web.sock").exists, "the socket")
    options = ("--unix-socket", "/run/jobtop-web/web.sock", "-H", "X-Remote-User: user1", *AS_PAGE)
    proxy = [*host.enter(), *as_user(33)]
    report = fetch("http://jobtop/api/report?by=user&user=user1", *options, prefix=proxy).json()
    assert report["heading"].split(" that ")[0].endswith("of yours")
    assert fetch("http://jobtop/api/report?by=user", *options, prefix=proxy).status == 403
