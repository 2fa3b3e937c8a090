"""How jobs ended, by the records of PBS's accounting log."""

from support.programs import run
from support.samples import SAMPLES, needs_samples


def line(kind, job, text):
    return f"09/22/2026 10:00:00;{kind};{job}.head;{text}\n"


def end(job, status, kind="E", more=""):
    times = "start=1790000000 exec_host=a/0 Resource_List.select=1 end=1790000100"
    used = "resources_used.cput=00:01:00 resources_used.walltime=00:01:40"
    return line(kind, job, f"user=ann queue=q {times} Exit_status={status} {more} {used}")


def states_in(programs, path):
    jobs = run([programs.jobtop, "acct", path, "--jobs", "--format=json"]).json()["jobs"]
    return {job["job_id"].removesuffix(".head"): job["state"] for job in jobs}


def test_qdel_a_rerun_and_a_memory_cgroup_are_not_the_scripts_failure(programs, scratch):
    records = [
        line("D", 1, "requestor=ann@head"),
        end(1, 143),
        end(2, 143),
        end(3, -11, "R"),
        end(4, 137, more="""resources_used.diag_messages='{"a": "Cgroup mem limit exceeded"}'"""),
        # The first job with this id was deleted while it waited.
        line("D", 5, "requestor=ann@head"),
        line("S", 5, "user=ann"),
        end(5, 0),
    ]
    log = scratch / "log"
    log.write_text("".join(records))
    assert states_in(programs, log) == {
        "1": "cancelled",
        "2": "failed",
        "3": "requeued",
        "4": "out_of_memory",
        "5": "completed",
    }
    summary = run([programs.jobtop, "summary", 1, "--from", log, "--format=json"]).json()
    assert summary["state"] == "cancelled" and "exit_signal" not in summary


@needs_samples
def test_captured_log(programs):
    states = states_in(programs, SAMPLES.parent / "captures/openpbs-2026-04/accounting.log")
    for state, jobs in {
        "cancelled": [6, 15, 16, 17, "18[1]", "18[2]", 21, 46],
        "timeout": [5, 20, 45],
        "out_of_memory": [68, 69],
        "completed": [7, 22, 72],
    }.items():
        assert {states[str(job)] for job in jobs} == {state}
