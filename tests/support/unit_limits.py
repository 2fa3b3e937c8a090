"""The privileges that the shipped systemd units leave to jobtopd."""

import re

from support.programs import SOURCE


def unit_capabilities(unit: str = "jobtopd") -> list[str]:
    """The capabilities as setpriv names them, such as "net_admin"."""
    text = (SOURCE / f"systemd/{unit}.service.in").read_text()
    lines = re.findall(r"^CapabilityBoundingSet=(.*)", text, re.MULTILINE)
    names = " ".join(lines).split()
    assert lines and all(name.startswith("CAP_") for name in names), lines
    return [name.removeprefix("CAP_").lower() for name in names]


def as_the_unit(unit: str = "jobtopd") -> list[str]:
    """A prefix with which root runs a command with those capabilities, and can gain no others."""
    kept = "".join(f",+{name}" for name in unit_capabilities(unit))
    return ["setpriv", "--no-new-privs", "--inh-caps=-all", f"--bounding-set=-all{kept}"]
