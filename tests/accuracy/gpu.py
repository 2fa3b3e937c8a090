"""Prints jobtop's figures for known workloads on a GPU, beside NVML's own.

It uses the first GPU if the machine has NVIDIA's driver, and otherwise the stand-in for NVML. On a
real GPU, $JOBTOP_TORCH_PYTHON names a Python that has PyTorch, and python3 is the default.
"""

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from accuracy.gpu_workloads import WORKLOADS
from support.programs import Programs, built_programs, start
from support.stand_ins import StandIns

HERE = Path(__file__).parent
# It has the stand-in list it as a process of the card $1, for $2 seconds.
STAND_IN = """put() { echo "$1" > "$FAKE_NVML.draft"; mv "$FAKE_NVML.draft" "$FAKE_NVML"; }
put "$1 $$"; sleep "$2"; put "$1"
"""


@dataclass
class Measured:
    summary: dict[str, Any]
    nvml: dict[str, float]
    daemon_cpu_seconds: float
    daemon_peak_kib: int


def watch_daemon(jobtop: "subprocess.Popen[str]") -> tuple[float, int]:
    """Waits for `jobtop run`, and returns the last CPU time and memory peak of its daemon."""
    costs = 0.0, 0
    while jobtop.poll() is None:
        with contextlib.suppress(OSError):
            for pid in Path(f"/proc/{jobtop.pid}/task/{jobtop.pid}/children").read_text().split():
                status = Path(f"/proc/{pid}/status").read_text()
                if peak := re.search(r"(?s)^Name:\tjobtopd\n.*VmHWM:\s*(\d+)", status):
                    ticks = Path(f"/proc/{pid}/stat").read_text().split()[13:15]
                    costs = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), int(peak[1])
        time.sleep(0.1)
    return costs


def measure(programs: Programs, name: str, seconds: float, is_real: bool) -> Measured:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        prefix: list[str] = ["env", "CUDA_DEVICE_ORDER=PCI_BUS_ID", "CUDA_VISIBLE_DEVICES=0"]
        python = os.environ.get("JOBTOP_TORCH_PYTHON", "python3")
        workload = [python, HERE / "gpu_workloads.py", name, seconds]
        if not is_real:
            parts = StandIns(programs, root)
            _, utilisation, watts, more = WORKLOADS[name]
            card = f"-1 0 {utilisation} {watts} 80 limit=700 {more}"
            parts.gpus(card)
            prefix, workload = parts.prefix, ["sh", "-c", STAND_IN, "sh", card, seconds]
        (root / "jobtop.toml").write_text("[advice]\nmin_wall_seconds = 2\n")
        pipe = subprocess.PIPE
        poller = start([*prefix, sys.executable, HERE / "nvml_poller.py"], stdin=pipe, stdout=pipe)
        assert poller.stdout is not None and poller.stdout.readline() == "ready\n"
        options = [
            "--interval=2s",
            "--cpus=1",
            "--config",
            root / "jobtop.toml",
            "--format=json",
            "--summary-file",
            root / "summary",
        ]
        jobtop = start([*prefix, programs.jobtop, "run", *options, "--", *workload])
        costs = watch_daemon(jobtop)
        nvml = json.loads(poller.communicate()[0])
        assert jobtop.returncode == 0, f"the workload '{name}' failed"
        return Measured(json.loads((root / "summary").read_text()), nvml, *costs)


def row(name: str, measured: Measured) -> str:
    def pair(ours: float | None, theirs: float | None, scale: int, unit: str) -> str:
        texts = ("?" if each is None else f"{scale * each:.0f}{unit}" for each in (ours, theirs))
        return " / ".join(texts)

    summary, nvml = measured.summary, measured.nvml
    gpu = summary.get("gpus", [{}])[0]
    watts = gpu["energy_joules"] / gpu["measured_seconds"] if "measured_seconds" in gpu else None
    cells = [
        name,
        pair(gpu.get("mean_utilization"), nvml["utilisation"], 100, "%"),
        pair(gpu.get("sm_activity"), nvml.get("sm_activity"), 100, "%"),
        pair(watts, nvml["watts"], 1, " W"),
        summary.get("grade", "none"),
        " ".join(advice["id"] for advice in summary["advice"]),
        f"{100 * measured.daemon_cpu_seconds / summary['wall_seconds']:.2f}%",
        f"{measured.daemon_peak_kib / 1024:.0f} MiB",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    is_real = Path("/dev/nvidiactl").exists()
    print("This is a real GPU." if is_real else "This is the stand-in for NVML, and no GPU.")
    print("Each pair of figures is jobtop's, and then NVML's own.\n")
    titles = "Workload,Utilisation,SM activity,Power,Grade,Advice,Daemon's CPU,Daemon's memory"
    print(f"| {titles.replace(',', ' | ')} |\n{'|---' * 8}|")
    with built_programs() as programs:
        for name in sys.argv[1:] or WORKLOADS:
            print(row(name, measure(programs, name, 90 if is_real else 20, is_real)), flush=True)


if __name__ == "__main__":
    main()
