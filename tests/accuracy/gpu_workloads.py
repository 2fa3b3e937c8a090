"""Programs whose use of a GPU is known: gpu_workloads.py NAME SECONDS.

They need PyTorch and a GPU.
"""

import importlib
import sys
import time
from collections.abc import Callable
from typing import Any

Step = Callable[[], object]


def matrix_products(torch: Any) -> Step:
    matrix = torch.randn(8192, 8192, device="cuda", dtype=torch.half)
    return lambda: [matrix @ matrix for _ in range(20)]


def spinning_thread(torch: Any) -> Step:
    return lambda: torch.cuda._sleep(10**9)


def small_lstm(torch: Any) -> Step:
    model = torch.nn.LSTM(64, 128).cuda()
    batch = torch.randn(200, 4, 64, device="cuda")
    return lambda: model(batch)[0].sum().backward()


def memory_copy(torch: Any) -> Step:
    source = torch.zeros(1 << 30, device="cuda", dtype=torch.uint8)
    target = torch.empty_like(source)
    return lambda: [target.copy_(source) for _ in range(20)]


def idle_context(torch: Any) -> Step:
    torch.zeros(1, device="cuda")
    return lambda: time.sleep(0.1)


def bursts(torch: Any) -> Step:
    """It works in the first half of every two seconds, and so rests at each of jobtopd's ticks."""
    work = matrix_products(torch)
    return lambda: work() if time.time() % 2 < 1 else time.sleep(0.01)


# Each has its program, and its utilisation, watts and further figures for the stand-in.
# Those figures are assumed, and not measured.
WORKLOADS: dict[str, tuple[Callable[[Any], Step], int, int, str]] = {
    "matrix products": (matrix_products, 100, 690, "sm=97 occupancy=14 tensor=90 dram=30"),
    "one spinning thread": (spinning_thread, 100, 130, "sm=0.8 occupancy=0.1"),
    "small-batch LSTM": (small_lstm, 65, 150, "sm=9 occupancy=2 tensor=1 dram=1"),
    "memory copy": (memory_copy, 100, 420, "sm=90 occupancy=70 dram=85"),
    "idle context": (idle_context, 0, 115, "sm=0"),
    "bursts of 2 s": (bursts, 100, 690, "sm=97 occupancy=14 tensor=90 dram=30 period=2"),
}


def main(name: str, seconds: float) -> None:
    prepare = WORKLOADS[name][0]
    torch = importlib.import_module("torch")
    step = prepare(torch)
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        step()
        torch.cuda.synchronize()


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
