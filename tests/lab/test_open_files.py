"""The open files of real processes, in `jobtop ps --files` and under the key l."""

import os
import re
import subprocess

import pytest

from lab.cgroups import adopt
from lab.terminal import open_terminal
from support.programs import GIB, MIB, wait_for
from support.real_node import next_line

# It keeps its offset at 1 MiB for each second of its life, however little CPU it gets.
READER = """
import os, sys, time
data, start = os.open(sys.argv[1], os.O_RDONLY), time.monotonic()
print(flush=True)
while True:
    os.lseek(data, int((time.monotonic() - start) * 2**20), os.SEEK_SET)
    time.sleep(0.01)
"""


def sparse_file(path):
    path.touch()
    os.truncate(path, GIB)
    return path


def process_named(real, name, job=1):
    processes = real.json("ps", job, "--files")["processes"]
    return next((each for each in processes if each["name"] == name), {})


def await_file(real, name, holds):
    def find():
        return next(filter(holds, process_named(real, name).get("open_files", [])), None)

    return wait_for(find, f"a file of {name}")


def test_rate_and_progress_are_shown_and_no_path_is_stored(real):
    data = sparse_file(real.root / "patient-4711.bam")
    real.start()
    next_line(real.job(1, ["python3", "-c", READER, data]))
    file = await_file(
        real, "python3", lambda each: 0.8 < each.get("bytes_per_second", 0) / MIB < 1.2
    )
    assert (file["path"], file["mode"], file["size_bytes"]) == (str(data), "r", GIB)
    left = (GIB - file["offset_bytes"]) / file["bytes_per_second"]
    assert file["seconds_left"] == pytest.approx(left)
    text = real.jobtop("ps", 1, "--files").out
    assert re.search(rf"^ +3 r +\S+ +1.0G +\d+% +\S+/s +~\d+ min {data}$", text, re.MULTILINE), text
    assert "mmap do not move an offset" in text
    assert "open_files" not in str(real.json("ps", 1))

    real.daemon.terminate()
    real.daemon.wait()
    kept = [real.log, *(real.root / "state").iterdir()]
    assert not any(b"patient-4711" in path.read_bytes() for path in kept if path.is_file())


@pytest.mark.skipif(not os.path.exists("/dev/fuse"), reason="this needs /dev/fuse")
def test_dead_file_server_leaves_the_list_and_the_awaited_files(real):
    folder = real.root / "scratch"
    folder.mkdir()
    real.start()
    script = f"md5sum {folder}/reads.fq & read go; cd {real.root}; wc scratch/other.fq"
    mount = ["unshare", "--mount", real.programs.bin / "dying_mount", folder]
    task = real.job(1, [*mount, "sh", "-c", script])
    assert next_line(task) == "dead"
    print(file=task.stdin, flush=True)

    file = await_file(real, "md5sum", lambda each: each["awaited"] and "size_bytes" in each)
    assert (file["path"], file["offset_bytes"]) == (f"{folder}/reads.fq", MIB)
    assert file["size_bytes"] == GIB and "seconds_left" not in file
    unopened = await_file(real, "wc", lambda each: each["awaited"])
    assert unopened == {"path": f"{folder}/other.fq", "awaited": True}
    text = real.jobtop("ps", 1, "--files").out
    assert f"Waiting for {folder}/reads.fq" in text
    assert f"Waiting to open or look up {folder}/other.fq" in text


def test_of_very_many_descriptors_the_first_the_last_and_the_awaited_are_listed(real):
    script = """
import os, resource
resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
before = [os.dup(1) for _ in range(2000)]
silent, _ = os.pipe()
after = [os.dup(1) for _ in range(2000)]
print(silent, os.open("/etc/passwd", os.O_RDONLY), flush=True)
os.read(silent, 1)
"""
    real.start()
    silent, last = map(int, next_line(real.job(1, ["python3", "-c", script])).split())
    assert await_file(real, "python3", lambda each: each["awaited"])["fd"] == silent
    assert await_file(real, "python3", lambda each: each["path"] == "/etc/passwd")["fd"] == last
    process = wait_for(
        lambda: found if "open_files" in (found := process_named(real, "python3")) else None,
        "files",
    )
    assert len(process["open_files"]) == 1025
    assert process["open_files_omitted"] == last + 1 - 1025


def test_owner_sees_no_files_of_another_user_or_of_a_protected_process(lab):
    secret = sparse_file(lab.root / "work/secret-name")
    # A setuid program is protected in this way.
    lab.write(
        "work/shy.py",
        "import ctypes, os; ctypes.CDLL(None).prctl(4, 0); os.mkdir('shy')\n"
        "os.read(os.pipe()[0], 1)",
    )
    job = lab.submit(f"python3 shy.py <{secret} & exec sleep 600 </etc/passwd", "-w", "n1")
    lab.await_processes(job, "sleep", 1)
    wait_for((lab.root / "work/shy").exists, "the protected process")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    roots = lab.start(["sh", "-c", f"echo; exec cat 5<{secret}"], "root", "n1", **pipes)
    next_line(roots)
    adopt(lab.hosts["n1"].cgroups.values(), roots.pid)

    def seen_by(user):
        listed = lab.json("ps", job, "--files", user=user)["processes"]
        return {each["name"]: str(each) for each in listed}

    for name in ("cat", "python3"):
        wait_for(lambda name=name: str(secret) in seen_by("root").get(name, ""), "root's view")
        wait_for(lambda name=name: "only to root" in seen_by("user1")[name], "the reason")
    owners = wait_for(
        lambda: seen if "passwd" in (seen := seen_by("user1"))["sleep"] else None, "it"
    )
    assert "secret-name" not in str(owners)
    roots.communicate()


def test_key_l_lists_the_files_of_the_selected_process(lab):
    lab.write("work/reader.py", READER)
    sparse_file(lab.root / "work/in\x1b[2Jput.dat")
    # No other process's command line has the words by which the test finds these two.
    lab.write("work/read.sh", "exec python3 reader.py in*.dat")
    job = lab.submit("mkfifo gate; srun -N1 -n1 -w n2 sh read.sh & cat gate", "--nodes=2")
    with open_terminal(lab, columns=100) as terminal:
        terminal.enter(f"jobtop {job}")
        terminal.await_text("^n2 .*python3 reader.py")
        terminal.press("/", *"reader.py", "Enter", "l")
        terminal.await_text(r"^Open files of python3 \(\d+ on n2\)")
        terminal.await_text(r"1.0G +\d+% +\S+/s +~\d+ min .*in\\x1b\[2Jput.dat$")
        terminal.press("l", "/", "C-u", *"gate", "Enter")
        terminal.await_text("^n1 .*cat gate")
        terminal.press("l")
        terminal.await_text("^Waiting to open or look up .*/work/gate$")
