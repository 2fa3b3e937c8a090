"""What the tests of real MPI jobs need to know of how waiting lowers a score."""

import re
from typing import Any


def credited_share(summary: Any) -> float:
    """The share of the job's CPU time that counts for its score. Without a profile, that is all."""
    if "mpi_seconds" not in summary:
        return 1
    seconds = summary["mpi_seconds"] + summary["openmp_wait_seconds"]
    share: float = seconds / summary["profiled_cpu_seconds"]
    return 1 - max(share - 0.2, 0)


def told_score(text: str) -> int:
    """The last figure that a text summary gives for its busy cores, on which the score rests."""
    pattern = r"(?:It kept|its cores count as) (\d+)% (?:of its cores )?busy"
    return int(re.findall(pattern, " ".join(text.split()))[-1])
