"""What systemd's own tools say of the units, without running them."""

import re
import shutil

import pytest

from support.programs import run
from support.unit_limits import install_units

pytestmark = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="it needs systemd")


@pytest.mark.parametrize(
    ("service", "worst"),
    [
        ("jobtopd", 3.6),
        ("jobtop-archive", 2.5),
        ("jobtop-probe@", 3.6),
        ("jobtop-digest", 2.5),
        ("jobtop-report", 2.5),
        ("jobtop-web", 2.5),
    ],
)
def test_unit_has_no_mistake_and_little_exposure(programs, scratch, service, worst):
    unit = install_units(scratch) / f"{service}.service"
    text = unit.read_text().replace(
        "ExecStart=jobtop-probe", f"ExecStart={programs.bin}/jobtop-probe"
    )
    text = text.replace("ExecStart=jobtop ", f"ExecStart={programs.jobtop} ")
    unit.write_text(text.replace("=jobtopd", f"={programs.jobtopd}"))
    verified = run(["systemd-analyze", "verify", "--man=no", "--recursive-errors=no", unit])
    assert verified.status == 0 and str(unit) not in verified.err, verified
    rating = run(["systemd-analyze", "security", "--offline=yes", unit]).out.splitlines()[-1]
    print(rating)
    assert float(re.search(r": (\d+\.\d)", rating)[1]) <= worst


def test_daemon_names_the_call_that_rhel_8_leaves_out_of_every_group(scratch):
    unit = (install_units(scratch) / "jobtopd.service").read_text()
    allowed = re.findall(r"^SystemCallFilter=([^~].*)", unit, re.MULTILINE)
    assert "pidfd_open" in " ".join(allowed).split()
