"""The sysfs of nodes with AMD's GPUs.

The properties follow the captures of real MI210 and MI300X nodes in ROCm's k8s-device-plugin. No
capture under load is known, so the other files follow the kernel's documentation of amdgpu.
"""

import shutil

from support.programs import GIB
from support.stand_ins import StandIns

MI210, MI250X, MI300X = 0x740F, 0x7408, 0x74A1
KFD = "sys/class/kfd/kfd"


class AmdTree:
    def __init__(self, parts: StandIns) -> None:
        self.parts = parts
        self.count = 0
        shutil.rmtree(parts.sys / "module/nvidia")
        for cpu in (0, 1):
            parts.put(f"{KFD}/topology/nodes/{cpu}/properties", "cpu_cores_count 64\nsimd_count 0")

    def add(self, device_id: int, bus: int, limit: int | None, partitions: int = 1) -> None:
        """Adds a card, or one die. Only its first partition has the files of a PCI device."""
        first = self.count
        for partition in range(partitions):
            node = f"{KFD}/topology/nodes/{self.count + 2}"
            properties = {
                "cpu_cores_count": 0,
                "simd_count": 416,
                "vendor_id": 4098,
                "device_id": device_id,
                "location_id": bus * 256 + partition,
                "domain": 0,
                "drm_render_minor": 128 + self.count,
                "unique_id": 2**63 + bus,
            }
            text = "\n".join(f"{key} {value}" for key, value in properties.items())
            self.parts.put(f"{node}/properties", text)
            self.parts.put(f"{node}/gpu_id", 4000 + self.count)
            self.parts.put(f"{node}/mem_banks/0/properties", f"size_in_bytes {24 * GIB}")
            self.count += 1
        self.put(first, "mem_info_vram_total", 64 * GIB)
        self.put(first, "mem_info_vram_used", GIB)
        if limit is not None:
            self.put(first, "hwmon/hwmon3/power1_cap", limit * 10**6)

    def put(self, index: int, name: str, value: object) -> None:
        self.parts.put(f"sys/class/drm/renderD{128 + index}/device/{name}", value)

    def load(self, index: int, percent: int, watts: int, file: str = "power1_average") -> None:
        self.put(index, "gpu_busy_percent", percent)
        self.put(index, f"hwmon/hwmon3/{file}", watts * 10**6)

    def process(self, pid: int, index: int, size: int) -> None:
        """A process has a file for each GPU, also for those that it does not use."""
        for each in range(self.count):
            self.parts.put(f"{KFD}/proc/{pid}/vram_{4000 + each}", size if each == index else 0)
