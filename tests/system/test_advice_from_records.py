"""An accounting record gets only the grade and the advice that its figures support."""

import pytest

from support.programs import GIB, run

COLUMNS = "JobID|User|UID|State|Start|End|AllocCPUS|NTasks|Elapsed|Timelimit|TotalCPU|ReqMem|MaxRSS"
COLUMNS += "|AllocTRES|TRESUsageInTot|ConsumedEnergy"
JOB = {"JobID": "40", "User": "kim", "UID": "1207", "State": "COMPLETED", "AllocCPUS": "2"}
JOB |= {"Elapsed": "03:00:00", "Timelimit": "04:00:00", "TotalCPU": "05:54:00", "ReqMem": "20G"}


def step(name, hours=None, **cells):
    """A step's row. `hours` are those of the day at which it started and ended."""
    row = {"JobID": f"40.{name}", "State": "COMPLETED", "NTasks": "1", "Elapsed": "03:00:00"}
    if hours:
        row["Start"], row["End"] = (f"2026-03-02T{hour:02}:00:00" for hour in hours)
    return row | cells


def sacct(*rows):
    lines = ("|".join(row.get(name, "") for name in COLUMNS.split("|")) for row in rows)
    return "\n".join([COLUMNS, *lines]) + "\n"


def pbs(resources, used):
    times = "ctime=1772400000 etime=1772400000 start=1772400000 end=1772407200"
    asked = " ".join(f"Resource_List.{item}" for item in f"{resources} walltime=03:00:00".split())
    used = " ".join(f"resources_used.{item}" for item in f"{used} walltime=02:00:00".split())
    host = "exec_host=n1/0*48" if "ncpus=48" in resources else "exec_host=n1/0"
    return f"03/02/2026 00:00:00;E;40.head;user=kim {times} {host} {asked} Exit_status=0 {used}\n"


@pytest.fixture
def jobtop(programs, scratch):
    def ask(text, *arguments):
        (scratch / "records").write_text(text)
        return run([programs.jobtop, *arguments, scratch / "records"], env={"TZ": "UTC"})

    return ask


@pytest.fixture
def summary(jobtop):
    return lambda text: jobtop(text, "summary", "40", "--format=json", "--from").json()


def lines_in(summary):
    """The lines to paste, for each piece of advice that has any."""
    return {each["id"]: each["directives"] for each in summary["advice"] if each.get("directives")}


def test_steps_that_ran_at_once_may_have_peaked_together(summary):
    def with_steps(*hours):
        return summary(sacct(JOB, *(step(n, each, MaxRSS="6G") for n, each in enumerate(hours))))

    together = with_steps((1, 4), (1, 3), (2, 4))
    assert together["memory_peak_upper_bytes"] == 18 * GIB and lines_in(together) == {}
    assert lines_in(with_steps(None, None, None)) == {}
    assert lines_in(with_steps((1, 2), (2, 3), (3, 4)))["less-memory"][0] == "#SBATCH --mem=8G"


def test_step_that_was_killed_for_memory_is_named_and_nothing_shrinks(summary):
    killed = summary(sacct(JOB, step(0, State="OUT_OF_MEMORY", MaxRSS="3G")))
    assert "grade" not in killed and list(lines_in(killed)) == ["more-memory"]
    assert killed["advice"][0]["text"].startswith("A step of the job was killed")


def test_total_cpu_of_zero_is_not_a_measurement(summary, jobtop):
    job = JOB | {"TotalCPU": "00:00:00"}
    batch = step("batch", TotalCPU="00:00:00", TRESUsageInTot="cpu=05:24:00,mem=15G")
    assert summary(sacct(job, batch))["cpu_seconds"] == 5.4 * 3600
    unknown = summary(sacct(job))
    assert "cpu_seconds" not in unknown and "grade" not in unknown and not unknown["advice"]
    total = jobtop(sacct(job), "acct", "--format=json").json()["total"]
    assert "cpu_efficiency" not in total and "idle_core_seconds" not in total


def test_lines_are_right_whichever_options_the_job_gave(summary):
    lines = lines_in(summary(sacct(JOB | {"AllocCPUS": "12"}, step("batch", MaxRSS="4G"))))
    assert lines["less-memory"] == ["#SBATCH --mem=5G", "# and remove any --mem-per-cpu"]
    assert lines["fewer-cpus"][-1] == "# and remove any --mem-per-cpu"
    assert "--ntasks or --cpus-per-task to get 2 CPUs" in lines["fewer-cpus"][-2]
    assert not any(line.startswith("#SBATCH --cpus") for line in lines["fewer-cpus"])


def test_peak_that_may_be_page_cache_is_no_reason_to_grow(summary):
    assert lines_in(summary(sacct(JOB, step("batch", MaxRSS="20470M")))) == {}
    assert lines_in(summary(pbs("select=1:ncpus=1:mem=9gb", "cput=01:59:00 mem=9gb"))) == {}


def test_gpu_job_is_graded_by_the_utilisation_in_its_record(summary, jobtop):
    def record(usage):
        job = JOB | {"TotalCPU": "01:00:00", "AllocTRES": "cpu=2,gres/gpu=2,mem=20G,node=1"}
        return sacct(job, step("batch", TRESUsageInTot=f"mem=15G,{usage}"))

    busy = record("gres/gpumem=30G,gres/gpuutil=170")
    assert (summary(busy)["grade"], summary(busy)["grade_is_estimate"]) == ("B", True)
    assert "85.0%  2 GPUs" in jobtop(busy, "summary", "40", "--from").out
    unmeasured = jobtop(record("gres/gpumem=0,gres/gpuutil=0"), "summary", "40", "--from").out
    assert "2 GPUs, utilisation unknown" in unmeasured
    assert "no grade, because it is not known how much the job used its GPUs" in " ".join(
        unmeasured.split()
    )


def test_reports_count_gpu_time_and_energy(jobtop):
    def job(number, user, tres, usage, energy=""):
        row = JOB | {
            "JobID": str(number),
            "User": user,
            "AllocTRES": tres,
            "ConsumedEnergy": energy,
        }
        return row, step("batch", TRESUsageInTot=usage) | {"JobID": f"{number}.batch"}

    record = sacct(
        *job(1, "ann", "cpu=2,gres/gpu=2,energy=3600000", "gres/gpumem=3G,gres/gpuutil=50"),
        *job(2, "bob", "cpu=2,gres/gpu:a100=1,gres/gpu:v100=3", "mem=1G", "7.20M"),
        *job(3, "cat", "cpu=2", "mem=1G", "0"),
        *job(4, "dan", "gres/gpu:1g.10gb=1", "gres/gpumem=9G,gres/gpuutil=0"),
    )
    report = jobtop(record, "acct", "--format=json").json()
    keys = ("gpu_seconds", "idle_gpu_seconds", "gpu_efficiency", "energy_joules")
    assert {row["name"]: [row.get(key) for key in keys] for row in report["rows"]} == {
        "ann": [21600, 16200, 0.25, 3.6e6],
        "bob": [43200, None, None, 7.2e6],
        "cat": [0, None, None, None],
        "dan": [10800, None, None, None],
    }
    assert [report["total"][key] for key in keys] == [75600, 16200, 0.25, 10.8e6]
    lines = jobtop(record, "acct", "--waste").out.splitlines()
    assert lines[2].split()[-4:] == ["GPU-HOURS", "IDLE-GPU-HOURS", "KWH", "COMMONEST-FAULT"]
    assert lines[4].split()[0] == "ann" and lines[4].split()[-4:] == [
        "6.0",
        "4.5",
        "1.00",
        "low-gpu",
    ]


def test_pbs_records_give_gpu_time_and_energy(jobtop):
    record = pbs("select=1:ncpus=4:ngpus=2 ngpus=2", "cput=01:00:00 energy=1.5")
    total = jobtop(record, "acct", "--format=json").json()["total"]
    assert (total["gpu_seconds"], total["energy_joules"]) == (14400, 5.4e6)
    assert "idle_gpu_seconds" not in total


def test_ompthreads_follows_the_new_number_of_cpus(summary):
    select = "select=1:ncpus=48:mpiprocs=3:ompthreads=16 mpiprocs=3 ncpus=48"
    lines = lines_in(summary(pbs(select, "cput=17:00:00")))
    assert lines["fewer-cpus"] == ["#PBS -l select=1:ncpus=9:mpiprocs=3:ompthreads=3"]


def test_cray_job_has_its_width_and_no_measured_cpu_time(summary, jobtop):
    record = pbs("mppwidth=96 mppdepth=2 mppnppn=12 ncpus=1 select=1", "cput=00:00:02 mem=9mb")
    cray = summary(record)
    assert cray["cpus"] == 192 and "grade" not in cray and "cpu_seconds" not in cray
    total = jobtop(record, "acct", "--format=json").json()["total"]
    assert total["core_seconds"] == 192 * 7200 and "idle_core_seconds" not in total


def test_grid_engines_memory_shrinks_only_if_it_is_known_to_be_for_each_slot(summary):
    def lines(peak):
        record = {"qname": "all.q", "hostname": "n1", "owner": "kim", "jobnumber": 40, "slots": 4}
        record |= {"start_time": 1772400000, "end_time": 1772407200, "granted_pe": "smp"}
        record |= {"cpu": 28000, "maxvmem": peak, "category": "-l h_vmem=12G -pe smp 4"}
        return lines_in(summary("".join(f"{name} {value}\n" for name, value in record.items())))

    assert lines("10G") == {}
    assert lines("16G") == {"less-memory": ["#$ -l h_vmem=5G"]}
