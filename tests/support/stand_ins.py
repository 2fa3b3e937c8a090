"""Files in place of GPUs, RAPL, network ports and Lustre, which test machines do not have."""

import contextlib
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from support.programs import Programs

RAPL_RANGE = 150_000_000_000


def job_stats_entry(
    job: str, writes: int = 0, size: int = 1 << 20, opens: int | None = None
) -> str:
    """A storage target's entry or, with opens, a metadata target's."""
    text = f"- job_id:          {job}\n  snapshot_time:   1700000100\n"
    if opens is not None:
        return text + f"  open:            {{ samples: {opens:11}, unit:  reqs }}\n"
    return (
        f"{text}  write_bytes:     {{ samples: {writes:11}, unit: bytes, min: {size:8}, "
        f"max: {size:8}, sum: {writes * size:16} }}\n"
    )


class StandIns:
    def __init__(self, programs: Programs, root: Path) -> None:
        self.root = root
        self.sys = root / "sys"
        self.sys.mkdir(parents=True)
        (self.sys / "devices").symlink_to("/sys/devices")
        (self.sys / "module/nvidia").mkdir(parents=True)
        self.prefix = ["env", f"LD_LIBRARY_PATH={programs.bin}/stand-in", f"FAKE_NVML={root}/gpus"]

    def put(self, name: str, text: object) -> None:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.root / f"draft-{threading.get_ident()}"
        draft.write_text(f"{text}\n" if text != "" else "")
        draft.replace(path)

    def gpus(self, *lines: str) -> None:
        """As tests/support/fake_nvml.cc reads them."""
        self.put("gpus", "\n".join(lines))

    def open_cards(self) -> set[int]:
        """The cards that the stand-in for NVML has open."""
        since_shutdown = self.nvml_log().rpartition("shutdown")[2]
        return {int(line.split()[1]) for line in since_shutdown.strip().splitlines()}

    def nvml_log(self) -> str:
        log = self.root / "gpus.log"
        return log.read_text() if log.exists() else ""

    def infiniband(self, received: object) -> None:
        port = "sys/class/infiniband/mlx5_0/ports/1/counters/"
        self.put(port + "port_xmit_data", 0)
        self.put(port + "port_rcv_data", received)

    def job_stats(self, target: str, *entries: str) -> None:
        kind = "mdt" if "MDT" in target else "obdfilter"
        self.put(f"proc/fs/lustre/{kind}/{target}/job_stats", "job_stats:\n" + "".join(entries))

    @contextlib.contextmanager
    def power(self, watts: int) -> Iterator[None]:
        """A package whose counter wraps after two seconds, and a core zone within it."""
        began, stop = time.monotonic(), threading.Event()
        zones = {"intel-rapl:0": "package-0", "intel-rapl:0:0": "core"}

        def advance() -> None:
            used = round((time.monotonic() - began - 2) * watts * 1e6) % RAPL_RANGE
            for zone in zones:
                self.put(f"sys/class/powercap/{zone}/energy_uj", used)

        def keep_advancing() -> None:
            while not stop.wait(0.005):
                advance()

        for zone, name in zones.items():
            self.put(f"sys/class/powercap/{zone}/name", name)
            self.put(f"sys/class/powercap/{zone}/max_energy_range_uj", RAPL_RANGE)
        advance()
        thread = threading.Thread(target=keep_advancing)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
