"""Random requests go to a real controller, get jobtop's advice, and are submitted again with it.

The nodes are made up, so a job's usage is too. Its request, allocation and limits are what jobtop
reads from Slurm. JOBTOP_SEED plays other requests.
"""

import base64
import json
import os
import random
import re
from dataclasses import dataclass
from typing import Any

import pytest

from lab.accounting import why_no_accounting
from lab.controller import running_controller
from support.programs import MIB, wait_for

pytestmark = pytest.mark.every_slurm

MORE_CPUS = "# and expect more CPUs, which this partition gives with memory"
SEED = int(os.environ.get("JOBTOP_SEED", 1))
REQUESTS = 160
HARDWARE = "Sockets=2 CoresPerSocket=16 ThreadsPerCore=2 RealMemory=256000 Gres=gpu:4"
# With LLN, each job gets nodes that no other has, and so is laid out as it would be alone.
SLURM_CONF = """EnforcePartLimits=ALL
SchedulerParameters=batch_sched_delay=0,sched_interval=1,default_queue_depth=1000
PartitionName=batch Nodes=ALL LLN=YES Default=YES MaxTime=6:00:00
PartitionName=capped Nodes=ALL LLN=YES MaxMemPerCPU=4000
PartitionName=small Nodes=ALL LLN=YES
PartitionName=defaults Nodes=ALL LLN=YES DefMemPerGPU=20000 DefCpuPerGPU=8
"""
QOS_LIMITS = {
    "tight": "MaxWall=5:00:00 MaxTRESPerJob=mem=100G MinTRESPerJob=cpu=4,mem=6G",
    "budget": "MaxTRESMinsPerJob=cpu=6000 MaxTRESPerUser=mem=1000T",
    "gpus": "MinTRESPerJob=gres/gpu=2",
    "ofsmall": "MaxWall=4:30:00 MaxTRESPerNode=mem=70G",
}

Script = dict[str, str]  # The value of each #SBATCH option, or "" for one that takes none.


@dataclass(frozen=True)
class Share:
    """What Slurm gave a job on one node."""

    host: str
    cpus: int  # Those that the job's tasks may use.
    cores: int
    mib: int
    gpus: int


@dataclass(frozen=True)
class Grant:
    job: str
    shares: list[Share]
    seconds: int

    @property
    def gpus(self) -> int:
        return sum(share.gpus for share in self.shares)

    def most(self, figure: str) -> int:
        return max(int(getattr(share, figure)) for share in self.shares)


@dataclass(frozen=True)
class Advice:
    text: str
    lines: list[str]


@pytest.fixture(scope="module")
def controller(programs, slurm):
    if reason := why_no_accounting():
        pytest.skip(reason)
    with running_controller(programs, 1200, HARDWARE, SLURM_CONF, slurm, accounting=True) as lab:
        manage = ["sacctmgr", "--immediate"]
        for name, limits in QOS_LIMITS.items():
            lab.check(*manage, "add", "qos", name, "Flags=DenyOnLimit", *limits.split())
        lab.check(*manage, "modify", "user", "user1", "set", "qos=normal,tight,budget,gpus")
        update = ["scontrol", "update", "PartitionName=small", "QOS=ofsmall"]
        wait_for(lambda: lab.run(update, "root").status == 0, "the controller to know the QOS")
        trial = ["sbatch", "--test-only", "--qos=budget", "--time=1", "--wrap=true"]
        wait_for(lambda: lab.run(trial).status == 0, "the controller to allow the QOS")
        lab.keep_scripts_running()
        yield lab


def random_gpus(dice: random.Random, nodes: int, tasks_per_node: int) -> Script:
    each = dice.choice([1, 2, 4])
    forms = [{"gres": f"gpu:{each}"}, {"gpus-per-node": f"{each}"}, {"gpus": f"{each * nodes}"}]
    if each % tasks_per_node == 0:
        forms.append({"gpus-per-task": f"{each // tasks_per_node}"})
    return dice.choice(forms)


def random_script(dice: random.Random) -> Script:
    nodes = dice.choice([1, 1, 1, 2, 3])
    has_gpus = dice.random() < 0.5
    tasks = dice.choice([1, 1, 2, 4] if has_gpus else [1, 1, 2, 3, 8])
    script = {"time": dice.choice(["1:00:00", "4:00:00"]), "nodes": f"{nodes}"}
    if has_gpus:
        script |= random_gpus(dice, nodes, tasks)
    if nodes > 1 and (has_gpus or dice.random() < 0.7):
        script["ntasks-per-node"] = f"{tasks}"
    if "ntasks-per-node" not in script or "gpus-per-task" in script:
        script["ntasks"] = f"{tasks * nodes}"
    cpus = [{"cpus-per-task": f"{count}"} for count in (1, 3, 4, 8, 16) if count * tasks <= 32]
    cpus += [{"cpus-per-gpu": "4"}, {"cpus-per-gpu": "8"}, {}] if has_gpus else [{"mincpus": "16"}]
    script |= dice.choice(cpus)
    memory = [{"mem": "8G"}, {"mem": "60G"}, {"mem-per-cpu": "2G"}, {"mem-per-cpu": "5000M"}, {}]
    memory += [{"mem-per-gpu": "8G"}, {"mem-per-gpu": "30G"}] * 2 if has_gpus else []
    script |= dice.choice(memory)
    threads = [{"hint": "nomultithread"}, {"hint": "compute_bound"}, {"threads-per-core": "1"}]
    script |= dice.choice([*threads, {"ntasks-per-core": "1"}, {}, {}, {}])
    script |= dice.choice([{"exclusive": ""}, {}, {}, {}, {}])
    script["qos"] = dice.choice(["normal", "tight", "budget", "gpus" if has_gpus else "tight"])
    script["partition"] = dice.choice(["batch", "batch", "capped", "small", "defaults"])
    return script


def text_of(script: Script) -> str:
    lines = [f"#SBATCH --{name}{value and '='}{value}\n" for name, value in script.items()]
    return f"#!/bin/sh\n{''.join(lines)}true\n"


def pasted(script: Script, advice: list[Advice]) -> Script:
    """The script after a user has followed those pieces of advice to the letter."""
    edited = dict(script)
    for line in (line for piece in advice for line in piece.lines):
        if option := re.fullmatch(r"#SBATCH --([a-z-]+)=(\S+)", line):
            edited[option[1]] = option[2]
        elif re.match(r"# (and )?remove (any )?--", line):
            for name in re.findall(r"--([a-z-]+)", line):
                edited.pop(name, None)
        elif cpus := re.match(r"# and raise --ntasks or --cpus-per-task to keep the (\d+) ", line):
            tasks = int(script.get("ntasks", 0)) or int(script["nodes"]) * int(
                script["ntasks-per-node"]
            )
            edited["cpus-per-task"] = f"{-(-int(cpus[1]) // tasks)}"
            edited.pop("cpus-per-gpu", None)
        elif line == "# and choose a partition and a QOS that do not require a GPU":
            edited["qos"] = "normal"
        else:
            assert line in ("# and make any --nodelist, srun -n or mpirun -np agree", MORE_CPUS)
    return edited


def mib_of(size: str) -> int:
    return int(size[:-1]) * {"M": 1, "G": 1024}[size[-1]]


def seconds_of(clock: str) -> int:
    days, _, rest = clock.rpartition("-")
    hours, minutes, seconds = map(int, rest.split(":"))
    return ((int(days or 0) * 24 + hours) * 60 + minutes) * 60 + seconds


def numbers_in(ranges: str) -> list[int]:
    spans = [span.split("-") for span in re.findall(r"\d+(?:-\d+)?", ranges)]
    return [number for span in spans for number in range(int(span[0]), int(span[-1]) + 1)]


def grant_in(record: str) -> Grant:
    """From one job's record in `scontrol --details show job`."""
    shares = []
    pattern = r"^ +Nodes=(\S+) CPU_IDs=(\S+) Mem=(\d+) GRES=(?:gpu\(CNT:(\d+))?"
    one_thread = re.search(r"ReqB:S:C:T=\S+:1\s", record)
    for hosts, ids, mib, gpus in re.findall(pattern, record, re.MULTILINE):
        cores = len(numbers_in(ids)) // 2
        cpus = cores if one_thread else 2 * cores
        shares += [Share(f"c{n}", cpus, cores, int(mib), int(gpus or 0)) for n in numbers_in(hosts)]
    fields = dict(re.findall(r"\b(JobId|TimeLimit)=(\S+)", record))
    return Grant(fields["JobId"], shares, seconds_of(fields["TimeLimit"]))


def submit_all(lab, scripts: list[Script]) -> list[Grant | str]:
    """What each script is granted, or else why Slurm refuses it or keeps it waiting."""
    for index, script in enumerate(scripts):
        lab.write(f"scripts/{index}", text_of(script))
    submit = f"sbatch --parsable {lab.root}/scripts/$i 2>&1 | tr '\\n' ' '"
    loop = f"for i in $(seq 0 {len(scripts) - 1}); do {submit}; echo; done"
    answers = lab.check("sh", "-c", loop, user="user1").splitlines()

    records: dict[str, str] = {}

    def is_settled() -> bool:
        """A job that waits for resources would hold up all after it, so it is cancelled."""
        for record in lab.slurm("scontrol", "--details", "show", "job").split("\n\n"):
            job = record.split()[0].removeprefix("JobId=")
            if "JobState=CANCELLED" not in record:
                records[job] = record
            if re.search(r"JobState=PENDING Reason=(Resources|Nodes_required)", record):
                lab.slurm("scancel", job)
        waiting = r"JobState=PENDING Reason=(None|Priority)"
        return not any(re.search(waiting, record) for record in records.values())

    wait_for(is_settled, "the controller to start what it can")
    outcomes = [records.get(answer.split()[-1], answer) for answer in answers]
    return [grant_in(each) if "JobState=RUNNING" in each else each for each in outcomes]


def random_use(dice: random.Random, script: Script, grant: Grant) -> dict[str, Any]:
    """A Run in JSON, with what a job with that grant might have used."""
    state = dice.choice(["COMPLETED"] * 6 + ["OUT_OF_MEMORY", "TIMEOUT"])
    wall = grant.seconds * (1 if state == "TIMEOUT" else dice.choice([0.2, 0.7, 0.95]))
    busy_share, memory_share = dice.choice([0.05, 0.3, 1]), dice.choice([0.02, 0.3, 0.7, 0.97])
    asks_for_gpus = any("gpu" in name + value for name, value in script.items() if name != "qos")
    working = dice.choice([0, 1, 1, 4, 4]) if asks_for_gpus else 0
    busy_nodes = dice.choice([1, len(grant.shares)])
    nodes = []
    for index, share in enumerate(grant.shares):
        is_busy = index < busy_nodes
        gpus = [
            {"measured_seconds": wall, "was_opened": True, "node": share.host}
            | {"busy_seconds": 0.9 * wall * (is_busy and number < working)}
            for number in range(share.gpus)
        ]
        usage = {
            "cpu_seconds": is_busy * max(busy_share * share.cores, 0.9) * wall,
            "memory_peak_bytes": is_busy * int(memory_share * share.mib * MIB),
        }
        nodes.append(
            {"name": share.host, "status": "NODE_STATUS_MEASURED", "usage": usage}
            | {"size": {"cpus": 64, "cores": 32, "memory_bytes": 256000 * MIB}}
            | {"allocation": {"cpus": 2 * share.cores, "memory_bytes": share.mib * MIB}}
            | {"equipment": {"watched_gpus": True, "gpus": gpus}}
        )
    facts = {"job_id": grant.job, "state": f"JOB_STATE_{state}"}
    return {"facts": facts, "wall_seconds": wall, "nodes": nodes}


def advice_for(lab, source: str, uses: list[dict[str, Any]]) -> list[list[Advice]]:
    runs = lab.write("runs.jsonl", "".join(json.dumps(use) + "\n" for use in uses))
    return [
        [
            Advice(base64.b64decode(piece["text"]).decode(), piece["directives"])
            for piece in json.loads(line).get("advice", [])
            if "directives" in piece
        ]
        for line in lab.check("advise", source, runs, user="user1").splitlines()
    ]


def check_is_enough(use: dict[str, Any], before: Grant, after: Grant) -> None:
    """Whatever advice was followed, the job still has the memory, GPUs and time that it used."""
    peaks = sorted((node["usage"]["memory_peak_bytes"] for node in use["nodes"]), reverse=True)
    limits = sorted((share.mib * MIB for share in after.shares), reverse=True)
    assert all(limit >= peak for limit, peak in zip(limits, peaks, strict=False))
    assert after.seconds >= use["wall_seconds"]
    gpus = [gpu for node in use["nodes"] for gpu in node["equipment"]["gpus"]]
    assert after.gpus >= sum(gpu["busy_seconds"] > 0 for gpu in gpus)
    if use["facts"]["state"] != "JOB_STATE_COMPLETED":
        assert after.most("mib") >= before.most("mib") and after.most("cpus") >= before.most("cpus")


def check_grants_what_was_said(text: str, before: Grant, after: Grant, is_all: bool) -> None:
    """With all the advice followed, whatever it did not mention also stays as it was."""

    def said(pattern: str) -> str | None:
        found = re.search(pattern, text, re.IGNORECASE)
        return found[1] if found else None

    if nodes := said(r"ask for (\d+) node"):
        assert len(after.shares) == int(nodes)
    elif is_all:
        assert len(after.shares) == len(before.shares)

    is_whole = after.most("cores") == 32 and after.most("gpus") == 4
    cpus = said(r"(?:ask for|with) (\d+) CPU")
    if MORE_CPUS in text:
        assert after.most("cpus") >= int(cpus or before.most("cpus"))
    elif cpus:
        # Slurm gives whole cores.
        assert {share.cpus for share in after.shares} <= {int(cpus), int(cpus) + int(cpus) % 2}
    elif is_all:
        assert after.most("cpus") == before.most("cpus")

    if (gpus := said(r"ask for (\d+|no) GPU")) and not is_whole:
        assert {share.gpus for share in after.shares} == {0 if gpus == "no" else int(gpus)}
    elif is_all and not gpus and "whole nodes" not in text:
        # Slurm spreads --gpus over the nodes as it likes.
        assert after.gpus / len(after.shares) == before.gpus / len(before.shares)

    total = said(r"\((\d+[MG]) (?:in all|on [a-z ]+)\)") or said(r"(\d+[MG]) of memory")
    if total and (is_all or " of memory for each" not in text):
        # An amount for each GPU is rounded down to whole MiB when the number of GPUs changes.
        assert 0 <= mib_of(total) - after.most("mib") < 4
    elif is_all and not cpus:
        assert abs(after.most("mib") - before.most("mib")) < 4

    if limit := said(r"(?:for a time limit of|Try twice the limit:|Try) ([\d-]+:\d\d:\d\d)"):
        assert after.seconds == seconds_of(limit)
    elif is_all:
        assert after.seconds == before.seconds


@dataclass(frozen=True)
class Rerun:
    """A job that ran, and some or all of its advice."""

    script: Script
    grant: Grant
    use: dict[str, Any]
    advice: list[Advice]
    is_all: bool

    def problem_with(self, outcome: Grant | str) -> str | None:
        try:
            assert isinstance(outcome, Grant), "Slurm did not start it"
            check_is_enough(self.use, self.grant, outcome)
            text = " ".join(piece.text for piece in self.advice)
            text += MORE_CPUS * any(MORE_CPUS in piece.lines for piece in self.advice)
            check_grants_what_was_said(text, self.grant, outcome, self.is_all)
        except AssertionError as error:
            reason = str(error).splitlines()[0]
            return "\n".join(map(str, [reason, self.script, self.grant, *self.advice, outcome]))
        return None


def follow(lab, reruns: list[Rerun]) -> None:
    outcomes = submit_all(lab, [pasted(rerun.script, rerun.advice) for rerun in reruns])
    problems = list(filter(None, map(Rerun.problem_with, reruns, outcomes)))
    assert not problems, f"seed {SEED}: {len(problems)} failed\n\n" + "\n\n".join(problems[:10])


@pytest.fixture(scope="module")
def first_runs(controller):
    """The script, the grant and the usage of each random request that Slurm accepts."""
    dice = random.Random(SEED)
    scripts = [random_script(dice) for _ in range(REQUESTS)]
    # Chance alone seldom gives a job whose --cpus-per-gpu can be lowered.
    with_gpus = {"time": "1:00:00", "nodes": "1", "gres": "gpu:2", "ntasks": "1"}
    scripts += [with_gpus | {"cpus-per-gpu": "8", "mem": f"{gib}G"} for gib in range(8, 20)]
    outcomes = zip(scripts, submit_all(controller, scripts), strict=True)
    started = [(script, grant) for script, grant in outcomes if isinstance(grant, Grant)]
    assert len(started) > REQUESTS / 2
    # Which jobs start can depend on timing, and must not change what the others are given.
    return [
        (script, grant, random_use(random.Random(f"{SEED}{script}"), script, grant))
        for script, grant in started
    ]


def test_advice_from_squeue_is_accepted_and_grants_what_it_says(controller, first_runs):
    all_advice = advice_for(controller, "squeue", [use for _, _, use in first_runs])
    reruns = []
    for (script, grant, use), advice in zip(first_runs, all_advice, strict=True):
        if advice:
            reruns.append(Rerun(script, grant, use, advice, is_all=True))
        if len(advice) > 1:
            piece = random.Random(f"{SEED}{script}").choice(advice)
            reruns.append(Rerun(script, grant, use, [piece], is_all=False))
    follow(controller, reruns)

    lines = "\n".join(line for rerun in reruns for piece in rerun.advice for line in piece.lines)
    for option in ("mem", "mem-per-cpu", "mem-per-gpu", "cpus-per-task", "cpus-per-gpu", "time"):
        assert f"#SBATCH --{option}=" in lines
    assert "remove --exclusive" in lines


def test_memory_and_time_from_accounting_are_accepted_and_granted(controller, first_runs):
    """sacct has neither a job's tasks nor its options, so advice on CPUs and GPUs is in words."""
    jobs = {grant.job for _, grant, _ in first_runs}
    listing = ["sacct", "--allusers", "--noheader", "--state=running", "--format=JobIDRaw"]
    wait_for(lambda: jobs <= set(controller.slurm(*listing).split()), "the jobs' records")
    all_advice = advice_for(controller, "sacct", [use for _, _, use in first_runs])
    reruns = [
        Rerun(script, grant, use, [piece], is_all=False)
        for (script, grant, use), advice in zip(first_runs, all_advice, strict=True)
        for piece in advice
        if re.match(r"#SBATCH --(mem|time)=", piece.lines[0]) and "CPU" not in piece.text
        if "GPU" not in piece.text and not any(" lower " in line for line in piece.lines)
    ]
    assert len(reruns) > 30
    follow(controller, reruns)
