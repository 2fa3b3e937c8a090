"""The privileges that the shipped systemd units leave to jobtopd."""

import os
import re
from pathlib import Path

from support.programs import BUILD, SOURCE, run


def install_units(root: Path) -> Path:
    """Installs the units for /usr/local below that root, and returns their folder."""
    command = ["cmake", "--install", BUILD / "systemd", "--prefix", "/usr/local"]
    result = run(command, env=os.environ | {"DESTDIR": str(root)})
    assert result.status == 0, result
    return root / "usr/local/lib/systemd/system"


def unit_capabilities(unit: str = "jobtopd") -> list[str]:
    """The capabilities as setpriv names them, such as "net_admin"."""
    text = (SOURCE / f"systemd/{unit}.service.in").read_text()
    lines = re.findall(r"^CapabilityBoundingSet=(.*)", text, re.MULTILINE)
    names = " ".join(lines).split()
    assert lines and all(name.startswith("CAP_") for name in names), lines
    return [name.removeprefix("CAP_").lower() for name in names]


def unit_niceness(unit: str = "jobtopd") -> int:
    text = (SOURCE / f"systemd/{unit}.service.in").read_text()
    found = re.search(r"^Nice=(.*)", text, re.MULTILINE)
    return int(found[1]) if found else 0


def as_the_unit(unit: str = "jobtopd") -> list[str]:
    """A prefix with which root runs a command at the unit's priority, and with its capabilities.

    The command can gain no other capabilities.
    """
    kept = "".join(f",+{name}" for name in unit_capabilities(unit))
    nice = ["nice", f"--adjustment={unit_niceness(unit) - os.nice(0)}"]
    return [*nice, "setpriv", "--no-new-privs", "--inh-caps=-all", f"--bounding-set=-all{kept}"]
