"""One user wears the daemons down, while another's epilogue stays on time."""

import subprocess

import pytest

from lab.site import ADDRESSES, SOCKET
from support.programs import wait_for
from support.real_node import next_line

SLURM_CONF = "PrologFlags=Contain\nTaskEpilog={hooks}/slurm-task-epilog"
JOBTOP_CONF = "[advice]\nmin_wall_seconds = 0"


@pytest.mark.parametrize(
    ("mode", "news"),
    [
        ("idle", "connected"),
        ("deaf", "at most 32 live views"),
        ("flood", "at most 100 requests a second"),
    ],
)
def test_epilogue_comes_whole(lab, mode, news):
    own = lab.submit("srun sleep 600", "--nodes=2", user="user2")
    lab.await_processes(own, "sleep", 2, user="user2")
    targets = [(f"unix:{SOCKET}", "n1"), (ADDRESSES["n2"] + ":9310", "n2")]
    pests = [
        lab.start(
            ["pest", mode, address, node, own],
            "user2",
            "n1",
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        for address, node in targets
    ]
    try:
        # Over TCP, making credentials keeps a flood below the limit.
        assert all(news in next_line(pest) for pest in pests[: 1 if mode == "flood" else 2])
        if mode == "idle":
            log = lab.log_of("jobtopd-n1")
            wait_for(
                lambda: "512 connections are open already" in log.read_text(),
                "the refusal in the log",
            )
        job = lab.submit("srun sleep 1", "--nodes=2")
        lab.await_state(job, "COMPLETED")
        # The hook gives up after 3 s, so a summary that is there was on time.
        assert "On n[1-2]" in lab.output_of(job) and "Partial" not in lab.output_of(job), (
            lab.output_of(job)
        )
        assert all(pest.poll() is None for pest in pests)
    finally:
        for pest in pests:
            pest.kill()
            pest.communicate()
    wait_for(
        lambda: lab.jobtop("ps", own, user="user2").out.count("sleep 600") >= 2,
        "the limits to lift",
    )
