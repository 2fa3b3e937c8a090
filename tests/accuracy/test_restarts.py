"""Real jobs through a `kill -9` of their daemon."""

import os

import pytest

from accuracy.checks import assert_cpu_is_right, command_row
from accuracy.measure import ended_summary, summary_at
from accuracy.sites import WITHOUT_EXIT_RECORDS, running_daemon
from support.programs import MIB, wait_for

WRITE = "dd if=/dev/zero of=/dev/null bs=1M count=50 status=none"


class GatedJob:
    """A job that runs its stages one by one, as the test lets it."""

    def __init__(self, site, *stages):
        self.site = site
        self.gate = site.work / f"gate-{os.urandom(4).hex()}"
        os.mkfifo(self.gate)
        self.writer = os.open(self.gate, os.O_RDWR)
        self.stages_done = 0
        script = "; echo staged; read _; ".join(stages)
        self.id = site.submit(f"exec <{self.gate}; {script}; echo staged; read _")
        self.await_stage()

    def await_stage(self):
        self.stages_done += 1
        wait_for(
            lambda: self.site.output_of(self.id).count("staged") == self.stages_done, "a stage"
        )

    def next_stage(self):
        os.write(self.writer, b"\n")
        self.await_stage()

    def end(self):
        os.write(self.writer, b"\n")
        self.site.await_end(self.id)
        os.close(self.writer)
        self.gate.unlink()


@pytest.mark.parametrize("prefix", [[], WITHOUT_EXIT_RECORDS], ids=["records", "no-records"])
def test_running_job_carries_on(site, prefix):
    with running_daemon(site, prefix) as daemon:
        before = site.kernel_cpu_seconds()
        job = GatedJob(site, f"workload spike; {WRITE}", f"workload brief; {WRITE}", WRITE)
        first = summary_at(site.programs, daemon.socket, job.id)
        daemon.kill()
        job.next_stage()
        daemon.start()
        job.next_stage()
        summary_at(site.programs, daemon.socket, job.id)
        job.end()
        summary = ended_summary(site.programs, daemon.socket, job.id)

    assert (summary["gaps"], summary["complete"]) == (["restarted"], True)
    assert (summary["start_time"], summary["earlier_attempts"]) == (first["start_time"], [])
    assert_cpu_is_right(summary, site.kernel_cpu_seconds() - before)
    assert summary["memory_peak_bytes"] == pytest.approx(600 * MIB, rel=0.05)
    assert 150 * MIB <= summary["write_bytes"] < 151 * MIB
    if not prefix:
        assert command_row(summary, "dd")["count"] == 2


def test_finished_job_is_intact_and_one_that_ended_meanwhile_is_incomplete(site):
    with running_daemon(site) as daemon:
        finished = site.submit("workload brief")
        site.await_end(finished)
        stored = ended_summary(site.programs, daemon.socket, finished)
        job = GatedJob(site, "workload brief")
        seen = summary_at(site.programs, daemon.socket, job.id)
        daemon.kill()
        job.end()
        daemon.start()
        assert summary_at(site.programs, daemon.socket, finished) == stored
        cut = summary_at(site.programs, daemon.socket, job.id)

    assert (cut["state"], cut["gaps"], cut["complete"]) == ("ended", ["interrupted"], False)
    assert cut["cpu_seconds"] == pytest.approx(seen["cpu_seconds"], abs=0.05)
