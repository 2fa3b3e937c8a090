"""The accuracy that jobtop promises."""

from typing import Any

import pytest

from support.programs import MIB


def memory_tolerance(truth: float) -> float:
    return max(truth / 20, 16 * MIB)


def assert_peak_is_right(summary: Any, truth: Any) -> None:
    size = truth["memory_bytes"]
    assert summary["memory_peak_bytes"] == pytest.approx(size, abs=memory_tolerance(size))
    assert_range_holds(summary, truth)


def assert_range_holds(summary: Any, truth: Any) -> None:
    size, least = truth["memory_bytes"], summary["memory_peak_bytes"]
    assert least - memory_tolerance(size) <= size
    assert summary["memory_peak_upper_bytes"] >= max(least, size - 4 * MIB)
    highest = max(point.get("memory_peak_bytes", 0) for point in summary["timeline"])
    # A stored timeline has its peaks rounded up to three digits.
    unit = 10 ** (len(str(least)) - 3)
    assert highest == -(-least // unit) * unit


def assert_cpu_is_right(summary: Any, seconds: float) -> None:
    assert summary["cpu_seconds"] == pytest.approx(seconds, rel=0.01, abs=0.05)
    in_rows = sum(row["cpu_seconds"] for row in summary["commands"])
    in_timeline = sum(point["cpus_busy"] * point["seconds"] for point in summary["timeline"])
    assert (in_rows, in_timeline) == pytest.approx((summary["cpu_seconds"],) * 2, abs=0.005)


def command_row(summary: Any, name: str) -> Any:
    (row,) = (row for row in summary["commands"] if row["name"] == name)
    return row
