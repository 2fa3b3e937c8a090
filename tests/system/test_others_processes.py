"""What a job's owner learns of another user's process inside the job."""

import grp
import os

import pytest

from support.programs import as_user, wait_for

pytestmark = pytest.mark.skipif(os.getuid() != 0, reason="only root can act as other users")
OWNER, STAFF = as_user(1000), as_user(65534)
BELOW_THE_TASK = "101 (mount) D 100 1 1 0 -1 0 0 0 0 0 100 0 0 0 20 0 1 0 100 0 1024" + " 0" * 28


def start_job(node, second_uid):
    node.process(100, 1000, cmdline="work\0--own-token\0")
    files = {
        "stat": BELOW_THE_TASK,
        "cmdline": "mount\0password=hunter2\0",
        "wchan": "rpc_wait",
        "io": "rchar: 7\nwchar: 7\nread_bytes: 0\nwrite_bytes: 0\n",
    }
    node.process(101, second_uid, **files)
    node.cgroup(
        "system.slice/slurmstepd.scope/job_7",
        {"cpu.stat": "usage_usec 9000000", "step_0/user/cgroup.procs": "100\n101"},
    )
    node.start(*node.configure(f'[auth]\nsupport_groups = ["{grp.getgrgid(65534).gr_name}"]\n'))


def processes(node, caller, *options):
    return {each["pid"]: each for each in node.json("ps", 7, *options, prefix=caller)["processes"]}


@pytest.mark.parametrize("uid", [0, 2000])
def test_only_staff_see_its_command_line_or_find_it_by_that(node, uid):
    start_job(node, uid)
    for caller in (STAFF, []):
        whole = str(processes(node, caller)[101])
        assert "hunter2" in whole and "rpc_wait" in whole
        assert list(processes(node, caller, "--filter", "hunter2")) == [101]

    seen = processes(node, OWNER)
    assert "--own-token" in seen[100]["command"]
    assert (seen[101]["name"], seen[101]["cpu_seconds"]) == ("mount", 1)
    assert "hunter2" not in str(seen) and "rpc_wait" not in str(seen)
    assert list(processes(node, OWNER, "--filter", "mount")) == [101]
    assert not processes(node, OWNER, "--filter", "hunter2")
    frame = node.jobtop(7, "-b", "-n", 1, prefix=OWNER).out
    assert "mount" in frame and "hunter2" not in frame


def test_process_that_becomes_roots_is_private_at_once(node):
    start_job(node, 1000)
    assert "hunter2" in processes(node, OWNER)[101]["command"]
    folder = node.proc / "101"
    (folder / "status").write_text("PPid:\t100\nUid:\t0\t0\t0\t0\nVmRSS:\t4096 kB\n")
    (folder / "cmdline").write_text("mount\0roots-secret\0")

    def root_sees_it():
        seen = "roots-secret" in str(processes(node, []))
        assert "roots-secret" not in str(processes(node, OWNER))
        return seen

    wait_for(root_sees_it, "the new command line")
