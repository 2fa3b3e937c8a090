"""The privileges that the shipped systemd unit leaves to jobtopd."""

import re

from support.programs import SOURCE


def unit_capabilities() -> list[str]:
    """The capabilities as setpriv names them, such as "net_admin"."""
    unit = (SOURCE / "systemd/jobtopd.service.in").read_text()
    names = " ".join(re.findall(r"^CapabilityBoundingSet=(.*)", unit, re.MULTILINE)).split()
    assert names and all(name.startswith("CAP_") for name in names), names
    return [name.removeprefix("CAP_").lower() for name in names]


def as_the_unit(*, without: str = "") -> list[str]:
    """A prefix with which root runs a command with those capabilities, and can gain no others."""
    kept = "".join(f",+{name}" for name in unit_capabilities() if name != without)
    return ["setpriv", "--no-new-privs", "--inh-caps=-all", f"--bounding-set=-all{kept}"]
