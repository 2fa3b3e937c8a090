"""Accounting files of real sites, where a copy of them is at hand."""

import csv
import json
import re

import pytest

from support.programs import run
from support.samples import SAMPLES, needs_samples

pytestmark = needs_samples

XDMOD = (
    "JobID,JobIDRaw,Cluster,Partition,QOS,Account,Group,GID,User,UID,Submit,Eligible,Start,End,"
    "Elapsed,ExitCode,State,NNodes,NCPUS,ReqCPUS,ReqMem,ReqTRES,AllocTRES,Timelimit,NodeList,JobName"
)
AWSCOST = (
    "State,JobID,ReqCPUS,ReqMem,ReqNodes,Constraints,Submit,Eligible,Start,Elapsed,Suspended,End,"
    "ExitCode,DerivedExitCode,AllocNodes,NCPUS,MaxDiskRead,MaxDiskWrite,MaxPages,MaxRSS,MaxVMSize,"
    "CPUTime,UserCPU,SystemCPU,TotalCPU"
)
JOBINFO = (
    "JobID,JobName,User,Partition,NodeList,NNodes,NCPUs,NTasks,State,Submit,Start,End,Timelimit,"
    "Elapsed,TotalCPU,CPUTime,UserCPU,SystemCPU,ReqMem,MaxRSS,MaxVMSize,ReqTRES,AllocTRES,"
    "TRESUsageInMax,TRESUsageInTot,TRESUsageOutTot" + ",Other" * 10 + ",Comment"
)
REPORTSEFF = "AdminComment,AllocCPUS,Elapsed,JobID,JobIDRaw,MaxRSS,NTasks,NNodes,ReqMem,State,{}Timelimit,TotalCPU"


@pytest.fixture
def report(programs):
    def read(name, *options, warnings=0):
        result = run([programs.jobtop, "acct", SAMPLES / name, "--jobs", "--format=json", *options])
        assert result.err.count("\n") == warnings, result.err
        return result.json()

    return read


def figures(jobs, *keys):
    return [
        tuple(round(job[key]) if isinstance(job.get(key), float) else job.get(key) for key in keys)
        for job in jobs
    ]


def seconds(text):
    days, clock = re.fullmatch(r"(?:(\d+)(?:-| days?, ))?(.*)", text).groups("0")
    parts = enumerate(reversed(clock.split(":")))
    return int(days) * 86400 + sum(float(part) * 60**i for i, part in parts)


def expected_in(name):
    return json.loads((SAMPLES / name).read_text())


def test_pbs(report):
    jobs = report("pbs-accounting/apel-torque-4-5.log")["jobs"]
    assert figures(jobs, "wall_seconds", "cpu_seconds", "memory_peak_bytes", "cpus") == [
        (69784, 65724, 2031040 << 10, 1),
        (0, 0, None, 8),
        (12767, 12722, 2574308 << 10, 1),
        (12144, 46899, 7813056 << 10, 4),
        (17012, 66716, 8212056 << 10, 4),
        (56, 9, 41512 << 10, 1),
    ]
    expected = [
        (e["jobid"], e["act_wall_time"], e["cores"])
        for e in expected_in("pbs-accounting/alogger-torque-2010.expected.json")
        if e
    ]
    assert (
        figures(
            report("pbs-accounting/alogger-torque-2010.log")["jobs"],
            "job_id",
            "wall_seconds",
            "cpus",
        )
        == expected
    )
    jobs = {
        job["job_id"].split(".")[0]: job
        for job in report("pbs-accounting/xdmod-accounting-logs.log")["jobs"]
    }
    for each in expected_in("pbs-accounting/xdmod-accounting-logs.expected.json").values():
        # XDMoD counts two CPUs in one record's "host/0*0", whose job asked for 48.
        if each.get("resources_used_cpus", 0) > 2 and "resources_used_walltime" in each:
            assert figures([jobs[each["job_id"]]], "cpus", "node_count", "wall_seconds") == [
                (
                    each["resources_used_cpus"],
                    each["resources_used_nodes"],
                    each["resources_used_walltime"],
                )
            ]
    assert report("pbs-accounting/vsc-20160613.log")["total"]["jobs"] == 144
    assert [
        job["runs"]
        for job in report("pbs-accounting/qhist-casper-2025.log")["jobs"]
        if job["job_id"].startswith("4215033")
    ] == [2]
    assert report("../captures/openpbs-23.06.06/accounting")["total"]["jobs"] == 15


def test_grid_engine(report):
    jobs = sorted(
        figures(
            report("ge-accounting/apel-mixed.log")["jobs"],
            "job_id",
            "wall_seconds",
            "cpu_seconds",
            "cpus",
        )
    )
    assert jobs == [
        ("1630912", 20366, 1273, 1),
        ("3294013", 359, 51, 1),
        ("3872561", 220, 13, 1),
        ("43", 1, 0, 1),
        ("6972834", 180001, 1026707, 9),
    ]
    for name in ("alogger-parallel-2009.log", "gridengine-accounting-uge-8.2.log"):
        rows = [
            line.split(":")
            for line in (SAMPLES / "ge-accounting" / name).read_text().splitlines()
            if line[:1] not in "#"
        ]
        total = report(f"ge-accounting/{name}")["total"]
        assert total["jobs"] == len({(row[5], row[35]) for row in rows})
        assert total["cpu_seconds"] == pytest.approx(sum(float(row[36]) for row in rows))
    assert report("ge-accounting/xdmod-accounting-logs.log")["jobs"][0]["cpu_seconds"] == 60.13
    assert figures(report("ge-accounting/ocs-9.0.jsonl")["jobs"], "job_id", "end_time") == [
        ("10.1", 1730532914)
    ]
    assert figures(report("ge-qacct/ocs-9.0-array.txt")["jobs"], "job_id", "memory_peak_bytes")[
        0
    ] == ("8.97", 10547200)
    assert figures(
        report("ge-qacct/sgejobs-77672.txt")["jobs"], "job_id", "wall_seconds", "cpu_seconds"
    )[0] == ("77672.1", 526, 748)
    assert (
        report("ge-qacct/sgejobs-92500.txt")["total"]["jobs"]
        == report("ge-qacct/gc3pie-sge-2012.txt")["total"]["jobs"]
        == 1
    )
    whole = report("../captures/gridengine-8.1.9/accounting")
    assert whole["total"]["jobs"] == 11
    again = SAMPLES / "../captures/gridengine-8.1.9/qacct-j-mpi.txt"
    assert report("../captures/gridengine-8.1.9/accounting", again)["total"] == whole["total"]


def test_lsf(report):
    jobs = report("lsf-acct/apel-5.1-7.06-9.11.acct")["jobs"]
    assert figures(
        jobs, "job_id", "wall_seconds", "cpu_seconds", "memory_peak_bytes", "node_count", "cpus"
    ) == [
        ("699195", 544, 294, 310424 << 10, 1, 1),
        ("436491[23]", 16, 2, 2 << 10, 2, 16),
        ("31255091", 25, 24, 1495304 << 10, 1, 1),
    ]
    assert figures(
        report("lsf-acct/xdmod-accounting-logs.acct")["jobs"],
        "job_id",
        "cpus",
        "node_count",
        "wall_seconds",
    )[0] == ("404717", 128, 8, 40368)
    report("lsf-acct/awscost-missing-space.acct", warnings=1)
    assert report("lsf-acct/awscost-issue-gl-26.acct", warnings=1)["jobs"]
    for name in ("awscost-issue-44", "xdmod-utf8-multibyte-chars"):
        assert report(f"lsf-acct/{name}.acct")["jobs"]


@pytest.mark.parametrize(
    "name",
    ["lsf-acct/awscost-issue-" + n for n in ("gl-9", "gl-16", "gl-22", "gh-18", "31")]
    + ["slurm-sacct/awscost-array", "slurm-sacct/awscost-multi-node"],
)
def test_times_that_the_cost_simulator_expects(report, name):
    found = report(f"{name}.acct") if "lsf" in name else report(f"{name}.txt", "--columns", AWSCOST)
    with (SAMPLES / f"{name}.expected.csv").open() as file:
        header, *rows = csv.reader(file)
        for cells in rows:
            # A request can hold unquoted commas.
            at = header.index("resource_request")
            del cells[at : at + len(cells) - len(header)]
            row = dict(zip(header, cells, strict=True))

            job = next(job for job in found["jobs"] if job["job_id"].split("[")[0] == cells[0])
            # The simulator takes a job that never started to have run since its submission.
            assert job["wall_seconds"] == (seconds(row["run_time"]) if "node_count" in job else 0)
            times = (row["ru_stime"], row["ru_utime"])
            used = sum(seconds(text) for text in times if ":" in text and text[0] != "-")
            assert job.get("cpu_seconds", 0) == pytest.approx(used, abs=1)


def test_slurm(report):
    options = ["--delimiter=^|^", "--columns"]
    [job] = report("slurm-sacct/reportseff-multinode-steps.txt", *options, REPORTSEFF.format(""))[
        "jobs"
    ]
    assert (
        round(job["cpu_efficiency"], 3),
        round(job["memory_peak_bytes"] / job["memory_limit_bytes"], 3),
    ) == (0.986, 0.241)
    jobs = report("slurm-sacct/reportseff-array-energy.txt", *options, REPORTSEFF.format("Other,"))[
        "jobs"
    ]
    assert [job["cpu_efficiency"] for job in jobs] == pytest.approx(
        [0.021, 0.016, 0.017, 0.043], abs=0.001
    )
    assert (
        report(
            "slurm-sacct/xdmod-accounting-logs-with-job-arrays.txt", "--columns", XDMOD, warnings=1
        )["total"]["jobs"]
        == 23
    )
    assert figures(
        report("slurm-sacct/xdmod-accounting-logs.txt", "--columns", XDMOD, warnings=1)["jobs"],
        "cpus",
        "node_count",
        "memory_limit_bytes",
    )[2] == (48, 4, 144000 << 20)
    assert (
        report("slurm-sacct/xdmod-phillips-head.txt", "--columns", XDMOD, warnings=1)["total"][
            "jobs"
        ]
        > 280
    )
    assert (
        report("slurm-sacct/awscost-v1.txt", "--columns", AWSCOST)["jobs"][0]["state"]
        == "out_of_memory"
    )

    jobs = {
        job["job_id"]: job
        for job in report("slurm-sacct/jobinfo-sacct.txt", "--delimiter=☃", "--columns", JOBINFO)[
            "jobs"
        ]
    }
    text = (SAMPLES / "slurm-sacct/jobinfo-sacct.expected.txt").read_text()
    compared = 0
    for block in text.split("Job ID ")[1:]:
        efficiency = re.search(r"Used CPU time.*?([\d.]+) ?%", block)
        if efficiency and (job := jobs.get(block.split()[1])):
            # jobinfo divides by the longest step's time, which can pass the job's.
            longest = seconds(re.search(r"Used walltime +: +(\S+)", block)[1])
            assert 0 <= longest - job["wall_seconds"] < 60
            percent = 100 * job["cpu_efficiency"] * job["wall_seconds"] / longest
            assert percent == pytest.approx(float(efficiency[1]), abs=0.011)
            compared += 1
    assert compared > 20
