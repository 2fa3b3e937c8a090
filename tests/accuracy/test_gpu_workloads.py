"""The workloads of `scripts/accuracy gpu`, against the stand-in for NVML."""

import pytest

from accuracy.gpu import measure, row


@pytest.mark.parametrize(
    ("name", "grades", "advice"),
    [
        ("matrix products", "A", []),
        ("one spinning thread", "FG", ["empty-gpu"]),
        ("small-batch LSTM", "G", ["empty-gpu"]),
        ("memory copy", "A", []),
        ("idle context", "G", ["idle-gpu"]),
    ],
)
def test_grade_goes_by_how_much_of_the_card_was_used(programs, name, grades, advice):
    measured = measure(programs, name, 5, is_real=False)
    summary = measured.summary
    assert summary["grade"] in grades and "grade_is_estimate" not in summary
    assert [each["id"] for each in summary["advice"]] == advice
    assert summary["gpus"][0]["sm_activity"] == pytest.approx(
        measured.nvml["sm_activity"], abs=0.05
    )
    assert measured.daemon_peak_kib > 1024 and "?" not in row(name, measured)


def test_work_with_the_period_of_the_ticks_does_not_alias(programs):
    [gpu] = measure(programs, "bursts of 2 s", 10, is_real=False).summary["gpus"]
    assert gpu["mean_utilization"] == pytest.approx(0.5, abs=0.08)
    assert gpu["sm_activity"] == pytest.approx(0.485, abs=0.08)
    assert gpu["energy_joules"] / gpu["measured_seconds"] == pytest.approx(395, abs=60)
