"""Reads the first GPU through NVML until standard input ends, and prints the means as JSON.

It shares no code with jobtop. It polls utilisation and power many times a second, and takes SM
activity from one pair of samples, at its start and its end.
"""

import ctypes
import json
import random
import select
import statistics
import sys
from ctypes import byref, c_double, c_int, c_uint, c_void_p

SM_ACTIVITY = 2


class Metric(ctypes.Structure):
    _fields_ = (("id", c_uint), ("result", c_int), ("value", c_double), ("names", c_void_p * 3))


class Request(ctypes.Structure):
    _fields_ = (
        ("version", c_uint),
        ("count", c_uint),
        ("samples", c_void_p * 2),
        ("metrics", Metric * 1024),
    )


def main() -> None:
    nvml, card = ctypes.CDLL("libnvidia-ml.so.1"), c_void_p()
    assert nvml.nvmlInit_v2() == 0 and nvml.nvmlDeviceGetHandleByIndex_v2(0, byref(card)) == 0
    request = Request(version=1, count=1)
    request.metrics[0].id = SM_ACTIVITY

    def sample_counters(slot: int) -> bool:
        sample = c_void_p()
        if not hasattr(nvml, "nvmlGpmSampleAlloc") or nvml.nvmlGpmSampleAlloc(byref(sample)):
            return False
        request.samples[slot] = sample
        return bool(nvml.nvmlGpmSampleGet(card, sample) == 0)

    has_counters = sample_counters(0)
    print("ready", flush=True)
    utilisations, watts = [], []
    while not select.select([sys.stdin], [], [], random.uniform(0.01, 0.05))[0]:
        rates, milliwatts = (c_uint * 2)(), c_uint()
        if nvml.nvmlDeviceGetUtilizationRates(card, rates) == 0:
            utilisations.append(rates[0] / 100)
        if nvml.nvmlDeviceGetPowerUsage(card, byref(milliwatts)) == 0:
            watts.append(milliwatts.value / 1000)
    means = {"utilisation": statistics.mean(utilisations), "watts": statistics.mean(watts)}
    if has_counters and sample_counters(1) and nvml.nvmlGpmMetricsGet(byref(request)) == 0:
        means["sm_activity"] = request.metrics[0].value / 100
    print(json.dumps(means))


if __name__ == "__main__":
    main()
