"""Slurm's jobs on stand-ins for GPUs: their epilogs, their hangs and their history."""

import pytest

from lab.slurm_conf import two_nodes
from lab.summaries import ALWAYS_GRADED, start_archive
from support.programs import wait_for
from support.stand_ins import StandIns

SLURM_CONF = """PrologFlags=Contain
TaskEpilog={hooks}/slurm-task-epilog
Epilog={root}/epilog"""
SLURM_NODES = two_nodes("CPUs=8 Sockets=1 CoresPerSocket=8 RealMemory=8000", n1="Gres=gpu:2")
JOBTOP_CONF = f"""[scheduler]
query_interval = "4s"
[archive]
address = "login"
[advice]
min_wall_seconds = 2
{ALWAYS_GRADED}"""
IDLE = "-1 {} 0 70 80 limit=700 sm=0"

# It stands for a rank in a collective that never returns, beside a thread that keeps busy.
TRAINER = """
import threading
def watch():
    while True:
        sum(range(100_000))
def all_reduce():
    threading.Event().wait()
threading.Thread(target=watch).start()
all_reduce()
"""


def restart_daemon(lab, parts):
    lab.stop("jobtopd-n1")
    options = ("--sys-root", parts.sys, "--cgroup-root=/sys/fs/cgroup")
    lab.start_jobtopd("n1", *options, prefix=parts.prefix)


@pytest.fixture(scope="module")
def parts(booted_lab):
    lab = booted_lab
    made = StandIns(lab.programs, lab.root / "stand-ins")
    made.gpus(IDLE.format(0), IDLE.format(1))
    (made.root / "gpus.log").touch()
    copy = f"cp {made.root}/gpus.log {made.root}/draft.log"
    lab.write("epilog", f"#!/bin/sh\n{copy}\nmv {made.root}/draft.log {made.root}/$SLURM_JOB_ID\n")
    (lab.root / "epilog").chmod(0o755)
    config = lab.root / "jobtop.toml"
    config.write_text(config.read_text().replace("[daemon]", '[daemon]\nhang_after = "4s"'))
    start_archive(lab)
    restart_daemon(lab, made)
    return made


def await_gpus(lab, job, holds):
    def probe():
        result = lab.jobtop("summary", job, "--format=json")
        return result.status == 0 and holds(gpus := result.json().get("gpus", [{}])) and gpus

    return wait_for(probe, f"the GPUs of job {job}")


def is_measured(gpus):
    return gpus[0].get("measured_seconds", 0) > 3


def cards_open_in_epilog(parts, job):
    wait_for((parts.root / job).exists, "the epilog")
    return (parts.root / job).read_text().rpartition("shutdown")[2].split()[1::2]


def test_job_without_gpus_leaves_the_driver_closed(lab, parts):
    before = parts.nvml_log()
    lab.await_state(lab.submit("srun burn 2", "-wn1"), "COMPLETED")
    assert parts.nvml_log() == before


@pytest.mark.every_slurm
def test_epilog_finds_its_jobs_card_closed(lab, parts):
    jobs = [lab.submit("sleep 600; true", "--gres=gpu:1") for _ in range(2)]
    first, second = (await_gpus(lab, job, is_measured)[0]["index"] for job in jobs)
    lab.check("kill", lab.await_processes(jobs[0], "sleep", 1)[0]["pid"], on="n1")
    assert str(first) not in cards_open_in_epilog(parts, jobs[0])
    wait_for(lambda: parts.open_cards() == {second}, "the other job's card to stay open")
    lab.slurm("scancel", jobs[1])
    assert cards_open_in_epilog(parts, jobs[1]) == []


@pytest.mark.parametrize(("line", "uuid"), [("AutoDetect=nvml", "GPU-1"), ("", "GPU-2")])
def test_gpus_are_numbered_as_slurm_numbers_them(lab, parts, line, uuid):
    # slurmd has read the file already, so it never looks for NVML.
    gres_conf = lab.root / "slurm/gres.conf"
    original = gres_conf.read_text()
    gres_conf.write_text(f"{line}\n{original}")
    parts.gpus(IDLE.format(1), IDLE.format(0))
    restart_daemon(lab, parts)
    job = lab.submit("sleep 600", "--gres=gpu:1")
    [gpu] = await_gpus(lab, job, lambda gpus: "uuid" in gpus[0])
    gres_conf.write_text(original)
    assert (gpu["index"], gpu["uuid"]) == (0, uuid)


def test_full_utilisation_at_idle_power_is_a_hang(lab, parts):
    lab.write("work/train.py", TRAINER)
    job = lab.submit("python3 train.py", "--gres=gpu:2", "--time=10")
    pid = lab.await_processes(job, "python3", 1)[0]["pid"]

    def warnings():
        return {each["id"]: each for each in lab.json(job, "-b", "-n1")["warnings"]}

    spinning = f"-1 {{}} 100 120 80 {pid} limit=700 sm=2"
    parts.gpus(spinning.format(0), f"-1 1 100 650 80 {pid} limit=700 sm=90 dram=40")
    await_gpus(lab, job, lambda gpus: gpus[0].get("busy_seconds", 0) > 10)
    assert "stalled" not in warnings()

    parts.gpus(spinning.format(0), spinning.format(1))
    wait_for(lambda: warnings().get("stalled"), "the warning")
    assert lab.jobtop(job, "-b", "-n1").out.count("W spins") == 2
    lab.slurm("scancel", job)
    lab.await_state(job, "CANCELLED")
    parts.gpus(IDLE.format(0), IDLE.format(1))
    summary = lab.json("summary", job)
    assert summary["kept_stacks"]["groups"] and summary["advice"][0]["id"] == "stalled"
    assert "wait for each other in NCCL" in summary["advice"][0]["text"]


def test_time_before_the_schedulers_answer_is_not_idle(lab, parts):
    parts.gpus(*(f"-1 {minor} 100 400 80 limit=700 sm=80" for minor in (0, 1)))
    lab.slurm("salloc", "--no-shell", "--gres=gpu:1", "--job-name=late", user="user1")
    job = lab.slurm("squeue", "--noheader", "--name=late", "--format=%i")
    [gpu] = await_gpus(lab, job, lambda gpus: "efficiency" in gpus[0])
    assert gpu["mean_utilization"] == 1
    assert "GPU-EFF" in lab.jobtop("jobs").out


def test_archive_has_gpu_time_idle_time_and_energy(lab, parts):
    parts.gpus(*(f"-1 {minor} 100 400 80 limit=700 sm=26" for minor in (0, 1)))
    job = lab.submit("sleep 600; true", "--gres=gpu:2", "--time=5")
    await_gpus(lab, job, lambda gpus: gpus[0].get("busy_seconds", 0) > 8)
    lab.check("kill", lab.await_processes(job, "sleep", 1)[0]["pid"], on="n1")
    lab.await_state(job, "COMPLETED")
    output = " ".join(lab.output_of(job).split())
    assert "Grade F" in output and "of the time, but nearly empty" in output

    def report(*options):
        return lab.json("acct", *options, "--config", lab.root / "jobtop.toml")

    def listed():
        jobs = report("--jobs")["jobs"]
        return [each for each in jobs if each["job_id"] == job and "idle_gpu_seconds" in each]

    [row] = wait_for(listed, "the archive to have the job")
    assert row["gpu_seconds"] == pytest.approx(2 * row["wall_seconds"])
    used = lab.json("summary", job)["gpu_efficiency"]
    assert row["idle_gpu_seconds"] / row["gpu_seconds"] == pytest.approx(1 - used, abs=0.01)
    assert row["energy_joules"] == pytest.approx(400 * row["gpu_seconds"], rel=0.35)
    assert report()["total"]["gpu_energy_joules"] >= row["energy_joules"]
