"""Starts the lab for a person to try things in. scripts/lab runs it."""

import argparse
import os
import signal
import subprocess
import sys

from lab.accounting import why_no_accounting
from lab.cluster import Setup, running_lab
from lab.site import USERS
from lab.slurm_conf import merged, two_nodes
from lab.slurm_versions import SUITES, find_slurm
from support.programs import built_programs

SLURM_CONF = "PrologFlags=Contain\nTaskEpilog={hooks}/slurm-task-epilog\n"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/lab", description="Runs a command in the Slurm lab.")
    add = parser.add_argument
    add("--slurm", choices=list(SUITES), help="the default is the newest that can be installed")
    add("--accounting", action="store_true", help="start MariaDB and slurmdbd")
    add("--exit-records", action="store_true", help="give the nodes' daemons exit records")
    add("--hardware", default="", help="what each node has, such as 'CPUs=32 RealMemory=64000'")
    add("--set", action="append", default=[], metavar="LINE", help="a line for slurm.conf")
    add("--user", choices=[*USERS, "root"], default="user1")
    add("command", nargs=argparse.REMAINDER, help="the default is a shell")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    slurm = find_slurm(options.slurm)
    if reason := slurm.why_not or (options.accounting and why_no_accounting()):
        sys.exit(f"scripts/lab: {reason}")
    setup = Setup(
        slurm,
        two_nodes(options.hardware),
        accounting=options.accounting,
        exit_records=options.exit_records,
    )
    command = options.command[1:] if options.command[:1] == ["--"] else options.command
    variables = [f"TERM={os.environ.get('TERM', 'dumb')}", "LANG=C.UTF-8", r"PS1=\u@\h\$ "]
    for ending in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))

    conf = merged(SLURM_CONF, "\n".join(options.set))
    with built_programs() as programs, running_lab(programs, conf, setup=setup) as lab:
        print(f"Slurm {slurm.name} runs on n1 and n2, with logs in {lab.root}", file=sys.stderr)
        variables += [f"HOME={lab.root}/work", f"USER={options.user}"]
        line = lab.command_line([*variables, *(command or ["bash", "--norc"])], options.user)
        # Ctrl-C is for the command, and the lab lasts as long as that does.
        signal.signal(signal.SIGINT, lambda *_: None)
        status = subprocess.call([str(word) for word in line])
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main())
