"""MPI jobs that work, wait for one rank or only communicate, and how each is shown and judged."""

import json
import re

import pytest

from lab.summaries import ALWAYS_GRADED, ask, await_epilogue, flowing, summary_of
from support.mpi_programs import build_mpi_program
from support.programs import wait_for

ACCOUNTING = True
SLURM_CONF = "PrologFlags=Contain\nTaskEpilog={hooks}/slurm-task-epilog"
JOBTOP_CONF = "[advice]\nmin_wall_seconds = 5\n" + ALWAYS_GRADED

WAITING_RULES = {"rank-imbalance", "poor-scaling", "openmp-wait"}


@pytest.fixture(scope="module")
def timed(booted_lab):
    return build_mpi_program("timed.c", booted_lab.root / "work", "-Wl,--no-as-needed", "-lm")


def submit_two_ranks(lab, program, cpu_seconds, first_ms, second_ms):
    """Each rank has a node, and works for so many milliseconds on the clock in each round.

    The job ends once rank 0 has used `cpu_seconds`, so a busy machine does not thin its profile.
    """
    command = f"{program} {cpu_seconds} own {1000 * first_ms} {1000 * second_ms}"
    options = ["--nodes=2", "--ntasks-per-node=1", "--time=10"]
    job = lab.submit(f"mpirun --bind-to none {command}", *options)
    lab.await_processes(job, program.name, 2)
    return job


def await_end(lab, job):
    """Returns the summary in the job's output, and the one in JSON."""
    for seconds in (5, 10, 15, 20, 25):
        wait_for(
            lambda least=seconds: (
                "\nGrade " in lab.output_of(job)
                or summary_of(lab, job).get("cpu_seconds", 0) > 2 * least
            ),
            f"{seconds} s of CPU time for each rank",
        )
    text = await_epilogue(lab, job)
    print(text)
    lab.await_state(job, "COMPLETED")
    return flowing(text), summary_of(lab, job)


def waiting_rules_of(summary):
    return {each["id"] for each in summary["advice"]} & WAITING_RULES


@pytest.mark.alone
def test_balanced_job_keeps_its_a(lab, timed):
    with lab.favouring(*lab.compute_nodes):
        job = submit_two_ranks(lab, timed, 25, 1000, 1000)
        text, summary = await_end(lab, job)
    assert summary["profile_samples"] >= 100
    assert summary["profiled_cpu_seconds"] >= 0.8 * summary["cpu_seconds"]
    assert "counts as idle" not in text and not waiting_rules_of(summary)
    # The score is all the CPU time that the job got. Only other work can make that under 90%.
    assert summary["score"] == pytest.approx(100 * summary["cpu_efficiency"], abs=1)
    assert summary["grade"] == "A" or summary["cpu_efficiency"] < 0.9


def test_imbalanced_job_loses_its_a_and_names_its_straggler(lab, timed, browser, tmp_path):
    job = submit_two_ranks(lab, timed, 16, 1000, 100)
    wait_for(lambda: "ranks wait for rank 0 on n1" in lab.jobtop(job, "-b", "-n1").out, "a warning")
    frame = wait_for(
        lambda: re.search(
            r"(?s).*\nn1 +\S+ +0 +\d+ [^\n]*straggler.*", lab.jobtop(job, "-b", "-n1").out
        ),
        "the straggler's row",
    )[0]
    print(frame)
    assert re.search(r"^Wait .* in MPI", frame, re.MULTILINE) and "%WAIT" in frame

    def warnings():
        return json.loads(lab.jobtop(job, "-n1", "--format=json").out)["warnings"]

    wait_for(lambda: "straggler" in [each["id"] for each in warnings()], "the warning in JSON")

    text, summary = await_end(lab, job)
    assert summary["grade"] > "A" and summary["score"] < 90 * summary["cpu_efficiency"]
    assert waiting_rules_of(summary) == {"rank-imbalance"}
    assert re.search(r"Rank 0 on n1 did [789]\d% of the work", text)
    assert "busiest: rank 0 on n1" in text and "idlest: rank 1 on n2" in text
    assert "counts as idle" in text and "#SBATCH" not in text
    assert max(point["cpus_waiting"] for point in summary["timeline"]) > 0.1
    page = ask(lab, "summary", job, "--format=html").out
    browser.open_file(tmp_path / "job.html", page, "CPUs working waiting")


def test_job_that_mostly_communicates_should_try_half_the_nodes(lab, timed):
    job = submit_two_ranks(lab, timed, 10, 0, 0)
    text, summary = await_end(lab, job)
    assert summary["grade"] > "C" and waiting_rules_of(summary) == {"poor-scaling"}
    assert "Try half the nodes (1 instead of 2)" in text and "hung" not in text
