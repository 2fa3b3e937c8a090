#!/usr/bin/python3
"""solver: ranks that compute, leak memory and write checkpoints. Rank 2 is a straggler."""

import itertools
import os
import tempfile
import time

rank = int(os.environ["SLURM_PROCID"])
leaked = []
for step in itertools.count(1):
    leaked.append(bytearray(b"x") * (1 << 19))
    until = time.process_time() + (0.02 if rank == 2 else 0.3)
    while time.process_time() < until:
        sum(range(1000))
    time.sleep(0.3 if rank == 2 else 0)
    if rank == 0 and step % 15 == 0:
        with tempfile.TemporaryFile() as checkpoint:
            checkpoint.writelines(leaked)
