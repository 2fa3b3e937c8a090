"""Slurm's accounting on the lab's login node: MariaDB, slurmdbd, and an account for the users."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from lab.site import USERS, Site
from support.programs import SYSTEM_PATH, run, wait_for

ACCOUNT = "science"

SLURM_CONF = """AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=login
AccountingStorageEnforce=associations,limits,qos
"""

SLURMDBD_CONF = """DbdHost=login
SlurmUser=root
PidFile=/run/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=localhost
StorageUser=root
"""

# The data is in the lab's /run, which is memory, so the files are kept small.
MARIADB_OPTIONS = ["--innodb-log-file-size=8M", "--innodb-buffer-pool-size=64M", "--user=root"]


def why_no_accounting() -> str | None:
    for program in ("mariadbd", "mariadb", "mariadb-install-db", "slurmdbd"):
        if shutil.which(program, path=SYSTEM_PATH) is None:
            return f"{program} is not installed; run scripts/setup"
    return None


def _empty_database() -> Path:
    """A data folder with only MariaDB's own tables. It is cached, since making it is slow."""
    environment = {"PATH": SYSTEM_PATH}
    version = run(["mariadbd", "--version"], env=environment).out.split()[2]
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "jobtop")
    folder = cache / f"mariadb-{version}"
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            options = ["--no-defaults", f"--datadir={scratch}/data", "--skip-test-db"]
            made = run(["mariadb-install-db", *options, *MARIADB_OPTIONS], env=environment)
            assert made.status == 0, made
            # The move fails only if another lab has made the folder meanwhile.
            run(["mv", "--no-target-directory", f"{scratch}/data", folder])
    return folder


def start_slurmdbd(site: Site) -> None:
    """Returns once it answers. A test that has stopped the service "slurmdbd" can call this."""
    site.serve("slurmdbd", "login", ["slurmdbd", "-D"])
    site.await_service("slurmdbd", lambda: site.hosts["login"].is_listening(6819))
    wait_for(lambda: site.run(["sacctmgr", "list", "cluster"], "root").status == 0, "slurmdbd")


def start_accounting(site: Site, slurm_conf: str) -> None:
    """Call this before the controller starts, which refuses to without its associations."""
    # The client library of the newest Slurm looks for the socket in /run/mariadbd.
    site.hosts["login"].shell(
        f"mkdir /run/mysqld; ln -s mysqld /run/mariadbd; cp -r {_empty_database()} /run/mysqld/data"
    )
    options = ["--no-defaults", "--datadir=/run/mysqld/data", "--skip-networking"]
    site.serve("mariadb", "login", ["mariadbd", *options, *MARIADB_OPTIONS])
    ping = ["mariadb", "--no-defaults", "--execute=SELECT 1"]
    site.await_service("mariadb", lambda: site.run(ping, "root").status == 0)

    # slurmdbd hides records from sacct by its own copy of this setting.
    private = "".join(re.findall(r"^PrivateData=.*\n", slurm_conf, re.MULTILINE))
    site.write("slurm/slurmdbd.conf", SLURMDBD_CONF + private, 0o600)
    start_slurmdbd(site)
    add = ["sacctmgr", "--immediate", "add"]
    site.check(*add, "cluster", "lab")
    site.check(*add, "account", ACCOUNT)
    site.check(*add, "user", ",".join(USERS), f"account={ACCOUNT}")
