"""A real jobtopd on stand-ins for NVIDIA's library and for AMD's sysfs."""

import os

import pytest

from support.amd_tree import MI210, MI250X, MI300X, AmdTree
from support.fake_node import FakeNode
from support.programs import GIB, MIB, run, wait_for
from support.stand_ins import StandIns

H100 = "limit=700 sm=60 occupancy=20 tensor=40 dram=30"


@pytest.fixture
def parts(programs, scratch):
    made = StandIns(programs, scratch)
    made.gpus("-1 0 0 50 80")
    return made


@pytest.fixture
def node(programs, scratch, parts):
    made = FakeNode(programs, scratch)
    made.prefix = parts.prefix
    (made.cgroups / "cgroup.controllers").write_text("cpu memory\n")
    yield made
    parts.gpus("-1 0 0 50 80")
    made.stop()


def start_daemon(node, parts, more=""):
    config = node.configure(f'[scheduler]\nname = "slurm"\nquery_interval = "1h"\n{more}')
    node.start("--sys-root", parts.sys, "--interval=200ms", *config)


def cgroup_of(job):
    return f"system.slice/slurmstepd.scope/job_{job}"


def add_job(node, job, given=None, device=None):
    """Its one process has the job's id. `given` is what Slurm gave it, as in SLURM_JOB_GPUS."""
    variables = {"SLURM_JOB_ID": job, "SLURM_TASKS_PER_NODE": 1}
    if given is not None:
        variables |= {"SLURM_JOB_GPUS": given, "SLURM_GPUS_ON_NODE": len(str(given).split(","))}
    node.process(job, os.getuid(), environ="".join(f"{k}={v}\0" for k, v in variables.items()))
    if device is not None:
        open_device(node, job, device)
    files = {"cpu.stat": "usage_usec 0", "cgroup.procs": "", "step_0/user/task_0/cgroup.procs": job}
    node.cgroup(cgroup_of(job), files)


def open_device(node, pid, device):
    (node.proc / f"{pid}/fd").mkdir()
    (node.proc / f"{pid}/fd/7").symlink_to(device)


def await_summary(node, job, holds):
    def probe():
        result = node.jobtop("summary", job, "--format=json")
        return result.status == 0 and holds(summary := result.json()) and summary

    return wait_for(probe, f"the figures of job {job}")


def await_gpu(node, job, holds, index=0):
    def has_it(summary):
        return len(summary.get("gpus", [])) > index and holds(summary["gpus"][index])

    return await_summary(node, job, has_it)["gpus"][index]


def is_measured(gpu):
    return "efficiency" in gpu


def text_of(node, job, *options):
    return " ".join(node.jobtop("summary", job, *options).out.split())


def await_finding(node, *words):
    def probe():
        found = node.findings("gpu")
        return [each for each in found if all(word in each[1] for word in words)]

    return wait_for(probe, f"the doctor to say {words}")[0]


def test_counters_tell_what_the_card_did(node, parts):
    parts.gpus(f"-1 0 90 500 80 101 {H100} nvlink=1024 mhz=1900")
    start_daemon(node, parts)
    add_job(node, 101, given=0)
    gpu = await_gpu(node, 101, lambda g: is_measured(g) and g.get("counted_seconds", 0) > 3)
    names = ("mean_utilization", "sm_activity", "sm_occupancy", "tensor_activity")
    assert [gpu[name] for name in names] == pytest.approx([0.9, 0.6, 0.2, 0.4], abs=0.03)
    assert gpu["memory_bandwidth"] == pytest.approx(0.3, abs=0.03)
    assert (gpu["used_percent"], gpu["efficiency_from"]) == (pytest.approx(75), "sm_activity")
    assert gpu["nvlink_sent_bytes"] == pytest.approx(GIB * gpu["counted_seconds"], rel=0.1)
    assert (gpu["mean_clock_mhz"], gpu["memory_peak_bytes"]) == (pytest.approx(1900), GIB)
    assert node.json("ps", 101)["processes"][0]["gpu_memory_bytes"] == GIB
    text = text_of(node, 101, "--verbose")
    assert "tensor cores" in text and "sent over NVLink" in text and "USED BUSY SM OCCUP" in text
    assert {severity for severity, _ in node.findings("gpu")} == {"ok"}


def test_power_stands_in_on_a_card_without_counters(node, parts):
    parts.gpus("-1 0 100 190 80 101 limit=400")
    start_daemon(node, parts)
    add_job(node, 101, given=0)
    gpu = await_gpu(node, 101, is_measured)
    assert (gpu["efficiency"], gpu["efficiency_from"]) == (pytest.approx(0.5), "power")
    assert "sm_activity" not in gpu and "use is judged by power" in text_of(node, 101)
    assert await_finding(node, "the hardware does not give", "SM activity")[0] == "ok"


def test_slices_beside_a_whole_card(node, parts):
    slices = ("0 1 -1 -1 40 101 sm=40", "0 1 -1 -1 20 102 sm=80")
    parts.gpus("-1 1 -1 200 80 sm=0", *slices, "-1 0 75 300 80 103")
    start_daemon(node, parts)
    for job, given in ((101, 0), (102, 1), (103, 2)):
        add_job(node, job, given)
    first, second = (await_gpu(node, job, lambda g: "sm_activity" in g) for job in (101, 102))
    whole = await_gpu(node, 103, is_measured)
    assert [gpu["power_watts"] for gpu in (first, second, whole)] == [100, 50, 300]
    assert [(gpu["is_slice"], gpu["sm_activity"]) for gpu in (first, second)] == [
        (True, pytest.approx(0.4)),
        (True, pytest.approx(0.8)),
    ]
    assert (whole["index"], whole["utilization_percent"]) == (2, 75)


def test_slice_without_counters_has_unknown_use(node, parts):
    parts.gpus("-1 0 -1 200 80", "0 0 -1 -1 40 101")
    start_daemon(node, parts)
    add_job(node, 101, given=0)
    gpu = await_gpu(node, 101, lambda g: "memory_peak_bytes" in g)
    assert not {"utilization_percent", "mean_utilization", "efficiency"} & gpu.keys()
    assert "1 GPU slice, use unknown" in text_of(node, 101)


def test_slices_that_are_made_later_are_seen(node, parts):
    parts.gpus("-1 0 75 300 80 101", "-1 1 0 50 80")
    start_daemon(node, parts)
    add_job(node, 101, given=0)
    await_gpu(node, 101, is_measured)
    wait_for(lambda: parts.open_cards() == {0}, "the daemon to keep only the job's card open")
    parts.gpus("-1 0 75 300 80 101", "-1 1 -1 50 80 sm=0", "1 1 -1 -1 10 102 sm=30")
    add_job(node, 102, given=1)
    assert await_gpu(node, 102, lambda g: "sm_activity" in g)["is_slice"]


def test_jobs_on_one_card_get_their_own_shares(node, parts):
    parts.gpus(f"-1 0 80 400 80 101:60 102:20 {H100}")
    start_daemon(node, parts)
    for job in (101, 102):
        add_job(node, job, device="/dev/nvidia0")
    for job, part in ((101, 0.75), (102, 0.25)):
        gpu = await_gpu(node, job, lambda g, p=part: g.get("sm_activity_percent") == 60 * p)
        assert gpu["used_percent"] == pytest.approx(min(100, 150 * part))
        names = ("utilization_percent", "sm_activity_percent", "power_watts")
        assert [gpu[name] for name in names] == pytest.approx([80 * part, 60 * part, 400 * part])
    parts.gpus(f"-1 0 80 400 80 101:60 102:20 {H100} fail=nvmlDeviceGetProcessUtilization")
    assert await_gpu(node, 102, lambda g: "utilization_percent" not in g)["power_watts"] == 200
    await_finding(node, "nvmlDeviceGetProcessUtilization fails on GPU 0", "share of a shared GPU")


def test_driver_is_open_only_for_jobs_with_gpus(node, parts):
    parts.gpus("-1 0 75 300 80 101", "-1 1 75 300 80 102")
    start_daemon(node, parts)
    add_job(node, 100)
    await_summary(node, 100, lambda s: s["wall_seconds"] > 1)
    assert parts.nvml_log() == ""
    await_finding(node, "will open the GPUs' driver for the first job")

    add_job(node, 101, given=0)
    add_job(node, 102, given=1)
    await_gpu(node, 102, is_measured)
    node.remove_cgroup(cgroup_of(101))
    wait_for(lambda: parts.open_cards() == {1}, "the first job's card to be let go")
    before = await_gpu(node, 102, is_measured)["measured_seconds"]
    await_gpu(node, 102, lambda g: g["measured_seconds"] > before)
    node.remove_cgroup(cgroup_of(102))
    wait_for(lambda: parts.nvml_log().endswith("shutdown\n"), "the driver to be let go")
    assert "gpus" not in node.json("summary", 100)


def test_gpu_that_the_scheduler_does_not_know_of_is_found_by_its_device_file(node, parts):
    parts.gpus("-1 0 0 50 80", "-1 1 100 300 80 101")
    start_daemon(node, parts)
    add_job(node, 101)
    await_summary(node, 101, lambda s: s["wall_seconds"] > 2)
    open_device(node, 101, "/dev/nvidia1")
    gpu = await_gpu(node, 101, is_measured)
    assert gpu["index"] == 1 and gpu["measured_seconds"] - gpu["busy_seconds"] > 1


def test_site_can_turn_gpus_off(node, parts):
    start_daemon(node, parts, "[gpu]\nenabled = false")
    add_job(node, 101, given=0)
    assert "gpus" not in await_summary(node, 101, lambda s: s["wall_seconds"] > 1)
    assert node.findings("gpu") == [("ok", "GPUs are turned off by gpu.enabled")]
    options = ["--config", node.root / "jobtop.toml", "--interval=100ms"]
    assert run([*parts.prefix, node.programs.jobtop, "run", *options, "sleep", 0.3]).status == 0
    assert parts.nvml_log() == ""


def test_missing_library_is_reported(node, parts):
    node.prefix = []
    start_daemon(node, parts)
    add_job(node, 101, given=0)
    assert await_finding(node, "libnvidia-ml.so.1 cannot be loaded")[0] == "warning"
    assert "GPU in use, but the driver could not be read" in text_of(node, 101)


def test_old_driver_loses_only_what_it_lacks(node, parts):
    parts.gpus(f"-1 0 100 600 80 101 {H100} reasons=64")
    node.prefix = [*parts.prefix, f"LD_LIBRARY_PATH={node.programs.bin}/old-stand-in"]
    start_daemon(node, parts)
    add_job(node, 101, given=0)
    gpu = await_gpu(node, 101, is_measured)
    assert gpu["efficiency_from"] == "power" and gpu["heat_throttled_seconds"] > 0
    words = ("nvmlGpmQueryDeviceSupport", "SM activity cannot be read", "too old")
    assert await_finding(node, *words)[0] == "warning"


def test_call_that_fails_loses_only_its_figure(node, parts):
    parts.gpus(f"-1 0 90 500 80 101 {H100} fail=nvmlDeviceGetPowerUsage")
    start_daemon(node, parts)
    add_job(node, 101, given=0)
    assert "power_watts" not in await_gpu(node, 101, lambda g: "sm_activity" in g)
    await_finding(node, "nvmlDeviceGetPowerUsage fails on GPU 0", "power", "999, Unknown Error")


def test_call_that_hangs_loses_only_its_figure(node, parts):
    parts.gpus(f"-1 0 90 500 80 101 {H100}")
    start_daemon(node, parts)
    add_job(node, 101, given=0)
    await_gpu(node, 101, lambda g: "sm_activity_percent" in g)
    parts.gpus(f"-1 0 20 500 80 101 {H100} hang=nvmlGpmSampleGet")
    await_finding(node, "nvmlGpmSampleGet fails on GPU 0", "SM activity", "has hung for")
    await_gpu(node, 101, lambda g: "utilization_percent" not in g)
    gpu = await_gpu(node, 101, lambda g: g.get("utilization_percent") == 20)
    assert "sm_activity_percent" not in gpu and gpu["power_watts"] == 500


def test_hung_driver_stalls_nothing_else(node, parts):
    parts.gpus("-1 0 75 300 80 101")
    parts.infiniband(0)
    start_daemon(node, parts)
    add_job(node, 101, given=0)
    await_gpu(node, 101, is_measured)
    parts.gpus()
    await_summary(node, 101, lambda s: s["meters"]["partial"] and "power_watts" not in s["gpus"][0])
    parts.infiniband(1000)
    await_summary(node, 101, lambda s: s["meters"]["infiniband_received_bytes"] == 4000)
    parts.gpus("-1 0 20 300 80 101")
    await_gpu(node, 101, lambda g: g.get("utilization_percent") == 20)


def test_faults_name_the_card_and_whose_fault_they_are(node, parts):
    def cards(*extras):
        parts.gpus(*(f"-1 {i} 95 500 80 101 {H100} mhz=1900 {x}" for i, x in enumerate(extras)))

    cards("reasons=4", "", "mhz=1100 reasons=32", "")
    start_daemon(node, parts)
    add_job(node, 101, given="0,1,2,3")
    await_gpu(node, 101, lambda g: g.get("busy_seconds", 0) > 2)
    cards("reasons=4", "xid=31", "mhz=1100 reasons=32", "xid=79 lost=1")
    summary = await_summary(node, 101, lambda s: len(s["gpu_problems"]) == 6)
    assert [(each["id"], each["gpus"], each["fault_of"]) for each in summary["gpu_problems"]] == [
        ("gpu-lost", ["n1:3"], "hardware"),
        ("gpu-error", ["n1:1"], "program"),
        ("gpu-error", ["n1:3"], "hardware"),
        ("slow-gpu", ["n1:2"], "hardware"),
        ("gpu-hot", ["n1:2"], "hardware"),
        ("gpu-power-limit", ["n1:0"], "nobody"),
    ]
    text = text_of(node, 101)
    assert "GPU n1:1 had the error Xid 31" in text and "GPU n1:2 ran at 1100 MHz" in text
    frame = node.jobtop(101, "-b", "-n1").out
    for words in ("GPU n1:3: Xid 79 (hardware)", "GPU n1:2: slowed by heat", "W capped", "W hot"):
        assert words in frame, frame


def test_error_on_a_slice_is_shown_only_to_its_job(node, parts):
    def slices(extra):
        parts.gpus("-1 0 -1 200 80 sm=0", f"0 0 -1 -1 40 101 sm=9 {extra}", "0 0 -1 -1 40 102 sm=9")

    slices("")
    start_daemon(node, parts)
    add_job(node, 101, given=0)
    add_job(node, 102, given=1)
    for job in (101, 102):
        await_gpu(node, job, is_measured)
    slices("xid=13")
    assert await_gpu(node, 101, lambda g: "errors" in g)["errors"][0]["xid"] == 13
    assert "gpu_problems" not in node.json("summary", 102)


class TestAmd:
    @pytest.fixture
    def tree(self, node, parts):
        node.prefix = []
        return AmdTree(parts)

    def test_each_job_gets_the_card_that_holds_its_memory(self, node, parts, tree):
        for bus in range(10):
            tree.add(MI210, bus + 3, limit=300)
            tree.load(bus, 0, 40)
        tree.load(9, 100, 280)
        tree.put(9, "product_name", "AMD Instinct MI210")
        tree.process(101, 9, 512 * MIB)
        start_daemon(node, parts)
        add_job(node, 101, device="/dev/dri/renderD137")
        add_job(node, 102, given=2)
        busy = await_gpu(node, 101, lambda g: g.get("used_percent") == 100)
        assert (busy["index"], busy["model"], busy["uuid"]) == (
            9,
            "AMD Instinct MI210",
            "GPU-800000000000000c",
        )
        assert (busy["power_watts"], busy["memory_used_bytes"]) == (280, 512 * MIB)
        assert (busy["memory_limit_bytes"], busy["power_limit_watts"]) == (64 * GIB, 300)
        idle = await_gpu(node, 102, is_measured)
        assert (idle["index"], idle["efficiency"], idle["power_watts"]) == (2, 0, 40)
        tree.put(9, "gpu_busy_percent", "garbage")
        await_gpu(node, 101, lambda g: "utilization_percent" not in g)
        await_finding(node, "gpu_busy_percent fails on GPU 9", "holds no number")

    def test_file_that_hangs_loses_only_its_figure(self, node, parts, tree):
        tree.add(MI210, 3, limit=300)
        tree.load(0, 100, 280)
        start_daemon(node, parts)
        add_job(node, 101, given=0)
        await_gpu(node, 101, is_measured)
        os.mkfifo(parts.sys / "class/drm/renderD128/device/mem_busy_percent")
        await_gpu(node, 101, lambda g: "utilization_percent" not in g)
        await_gpu(node, 101, lambda g: g.get("utilization_percent") == 100)
        await_finding(node, "mem_busy_percent fails on GPU 0", "has hung for")

    def test_two_dies_split_their_cards_power(self, node, parts, tree):
        tree.add(MI250X, 0xC1, limit=560)
        tree.add(MI250X, 0xC6, limit=None)
        tree.load(0, 0, 300)
        tree.put(1, "gpu_busy_percent", 90)
        tree.process(101, 1, GIB)
        start_daemon(node, parts)
        add_job(node, 101, given=1)
        gpu = await_gpu(node, 101, is_measured)
        assert (gpu["power_watts"], gpu["efficiency_from"]) == (150, "utilization")
        assert gpu["efficiency"] == pytest.approx(0.9)

    def test_partition_has_its_memory_but_not_the_cards_use(self, node, parts, tree):
        tree.add(MI300X, 5, limit=750, partitions=8)
        tree.load(0, 100, 400, "power1_input")
        tree.process(101, 3, GIB)
        start_daemon(node, parts)
        add_job(node, 101, given=3)
        gpu = await_gpu(node, 101, lambda g: "power_watts" in g)
        assert gpu["is_slice"] and "utilization_percent" not in gpu
        names = ("power_watts", "memory_used_bytes", "memory_limit_bytes")
        assert [gpu[name] for name in names] == [50, GIB, 24 * GIB]
