"""GPUs, energy, the network and Lustre for Slurm's jobs, from stand-in sources."""

import pytest

from lab.slurm_conf import two_nodes
from lab.summaries import ALWAYS_GRADED
from support.programs import GIB, MIB, wait_for
from support.stand_ins import StandIns, job_stats_entry

SLURM_CONF = "PrologFlags=Contain\nTaskEpilog={hooks}/slurm-task-epilog"
SLURM_NODES = two_nodes(n1="Gres=gpu:4")
JOBTOP_CONF = f"""[scheduler]
query_interval = "500ms"
[advice]
min_wall_seconds = 2
{ALWAYS_GRADED}[lustre]
servers = ["login"]
[energy]
co2_grams_per_kwh = 400
"""
IDLE_GPUS = [f"-1 {minor} 0 50 80" for minor in range(4)]


@pytest.fixture(scope="module")
def parts(booted_lab):
    lab = booted_lab
    made = StandIns(lab.programs, lab.root / "stand-ins")
    made.gpus(*IDLE_GPUS)
    made.infiniband(0)
    for target in ("fs-MDT0000", "fs-OST0000"):
        made.job_stats(target)
    # From Lustre 2.16.51, a target without jobs prints nothing.
    made.put("proc/fs/lustre/obdfilter/fs-OST0001/job_stats", "")
    with made.power(100):
        lab.stop("jobtopd-n1")
        lab.start_jobtopd(
            "n1", "--sys-root", made.sys, "--cgroup-root=/sys/fs/cgroup", prefix=made.prefix
        )
        lab.start_jobtopd("login", "--proc-root", made.root / "proc", "--cgroup-root", made.sys)
        yield made


def await_figures(lab, job, holds):
    def probe():
        result = lab.jobtop("summary", job, "--format=json", "--config", lab.root / "jobtop.toml")
        return result.status == 0 and holds(summary := result.json()) and summary

    return wait_for(probe, f"the figures of job {job}")


@pytest.mark.every_slurm
def test_an_allocation_without_a_process_has_idle_gpus(lab, parts):
    lab.slurm("salloc", "--no-shell", "--gres=gpu:2", user="user1")
    job = lab.slurm("squeue", "--noheader", "--format=%i")
    summary = await_figures(
        lab, job, lambda s: sum("uuid" in gpu for gpu in s.get("gpus", [])) == 2
    )
    assert [(gpu["utilization_percent"], gpu["power_watts"]) for gpu in summary["gpus"]] == [
        (0, 50)
    ] * 2
    assert [len(each["gpus"]) for each in lab.json("jobs")["jobs"]] == [2]


def test_a_job_shows_all_four(lab, parts):
    job = lab.submit("export CUDA_VISIBLE_DEVICES=0; burn 600 10; true", "--gres=gpu:4", "--time=5")
    [process] = lab.await_processes(job, "burn", 1)
    parts.gpus(f"-1 0 100 300 80 {process['pid']}", *IDLE_GPUS[1:])
    await_figures(lab, job, lambda s: "infiniband_received_bytes" in s.get("meters", {}))
    parts.infiniband(GIB // 4)

    def ask_server(user):
        call = (
            "import grpc; grpc.insecure_channel('unix:/run/jobtop/jobtopd.sock')"
            ".unary_unary('/jobtop.v1.NodeService/GetLustre')(b'')"
        )
        return lab.run(["/usr/bin/python3", "-c", call], user=user)

    # Lustre drops the first entry while the job runs, and then counts afresh.
    for entries in ([job_stats_entry(job, 100)], [], [job_stats_entry(job, 200)]):
        parts.job_stats("fs-OST0000", job_stats_entry(f"{job}1", 7), *entries)
        assert ask_server("support1").status == 0
    parts.job_stats("fs-MDT0000", job_stats_entry(job, opens=50_000))
    assert "PERMISSION_DENIED" in ask_server("user1").err

    await_figures(
        lab, job, lambda s: s["gpus"][0].get("mean_utilization", 0) > 0.86 and s["wall_seconds"] > 3
    )
    frame = lab.jobtop(job, "-b", "-n1").out
    assert all(
        word in frame for word in ("n1:0", "n1:3", "100% 1.0G/80.0G 300W", "Power", "IB", "GMEM")
    ), frame
    lab.check("kill", process["pid"], on="n1")
    lab.await_state(job, "COMPLETED")

    output = lab.output_of(job)
    for words in (
        "Grade F",
        "1 of 4 GPUs worked",
        "wrote 300 MiB in 300 requests",
        "InfiniBand 1.00 GiB in",
        "kWh (an estimate)",
        "g of CO2",
        "#SBATCH --gres=gpu:1",
        "50000 times",
    ):
        assert words in " ".join(output.split()), output
    summary = await_figures(lab, job, lambda s: "lustre" in s)
    assert (summary["lustre"]["write_bytes"], summary["lustre"]["targets"]) == (300 * MIB, 2)
    assert 0 < summary["meters"]["cpu_energy_joules"] <= 100 * (summary["wall_seconds"] + 1)
    assert not summary["meters"]["node_shared"]
    assert {"gpus_busy", "watts", "network_bytes_per_second"} <= summary["timeline"][0].keys()
