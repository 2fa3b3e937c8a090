#!/usr/bin/python3
"""burn CPU_SECONDS [MIB [hold]]: holds memory, spins, and prints what the kernel says it used."""

import json
import resource
import sys
import time

held = bytearray(b"x") * (int(sys.argv[2]) << 20 if len(sys.argv) > 2 else 0)
while time.process_time() < float(sys.argv[1]):
    sum(range(10_000))
usage = resource.getrusage(resource.RUSAGE_SELF)
report = {"cpu_seconds": usage.ru_utime + usage.ru_stime, "rss_bytes": usage.ru_maxrss * 1024}
sys.stdout.write(json.dumps(report) + "\n")
if "hold" in sys.argv:
    time.sleep(600)
