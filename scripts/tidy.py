#!/usr/bin/python3
"""Runs clang-tidy on every source in the build, and remembers what has passed.

Most of clang-tidy's time goes into the headers of the standard library, Protobuf and GoogleTest.
So the sources of one target are checked as one unit, as they are compiled. Clang also checks here
that each field is used only under the lock that its annotation names.
"""

import concurrent.futures
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
BUILD = SOURCE / "build"
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "jobtop/tidy")

# A tenth of the default: deeper paths mostly lie within libraries, and take minutes.
ANALYZER_NODES = 20_000

Units = dict[str, tuple[set[tuple[str, ...]], list[Path]]]


def sources_in(compiled: Path) -> list[Path]:
    """The project's own sources that make up a compiled file. Generated code is left out."""
    included = [compiled]
    if compiled.parent.name == "Unity":
        included = [Path(name) for name in re.findall(r'#include "(.+)"', compiled.read_text())]
    return [source for source in included if BUILD not in source.parents]


def find_units() -> Units:
    """The compiler flags and the sources of each unit, by its name."""
    units: Units = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        included = sources_in(Path(entry["file"]))
        if not included:
            continue
        words = shlex.split(entry["command"])
        target = next(p for p in words[words.index("-o") + 1].split("/") if p.endswith(".dir"))
        flags, sources = units.setdefault(target.removesuffix(".dir"), (set(), []))
        for flag, following in zip(words, words[1:], strict=False):
            if flag.startswith(("-I", "-D", "-std")) and "FORTIFY" not in flag:
                flags.add((flag,))
            elif flag == "-isystem":
                flags.add((flag, following))
        sources += included
    return units


def check(name: str, flag_groups: set[tuple[str, ...]], sources: list[Path]) -> bool:
    flags = [word for group in sorted(flag_groups) for word in group]
    # The analyzer looks into included sources only if the unit has this in its name.
    unit = BUILD / "tidy" / f"UnifiedSource-{name}.cc"
    unit.parent.mkdir(exist_ok=True)
    unit.write_text("".join(f'#include "{s}"  // NOLINT(*-suspicious-include)\n' for s in sources))

    text = subprocess.check_output(["c++", "-E", "-C", "-dD", "-P", *flags, unit])
    version = subprocess.check_output(["clang-tidy", "--version"])
    rules = (SOURCE / ".clang-tidy").read_bytes()
    stamp = PASSED / hashlib.sha256(text.replace(bytes(SOURCE), b"") + version + rules).hexdigest()
    if stamp.exists():
        return True
    command = ["clang-tidy", "--quiet", f"--config-file={SOURCE}/.clang-tidy", str(unit), "--"]
    command += [*flags, "-Wthread-safety"]
    command += ["-Xclang", "-analyzer-config", "-Xclang", f"max-nodes={ANALYZER_NODES}"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    PASSED.mkdir(parents=True, exist_ok=True)
    stamp.touch()
    return True


def main() -> int:
    units = sorted(find_units().items(), key=lambda unit: -len(unit[1][1]))
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda unit: check(unit[0], *unit[1]), units))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} units pass")
    return 0 if passed and all(passed) else 1


sys.exit(main())
