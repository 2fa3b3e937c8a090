"""Debian's Grid Engine on the lab's hosts, in a cell of its own."""

import re
import shutil

from lab.site import Site
from support.programs import wait_for

CELL = "/var/lib/gridengine"
SPOOL = "/var/spool/gridengine"
SHARE = "/usr/share/gridengine"


PARALLEL_ENVIRONMENT = """pe_name {name}
slots 99
user_lists NONE
xuser_lists NONE
start_proc_args NONE
stop_proc_args NONE
allocation_rule $round_robin
control_slaves {is_tight}
job_is_first_task FALSE
urgency_slots min
accounting_summary FALSE
qsort_args NONE
"""


def has_grid_engine() -> bool:
    return shutil.which("/usr/lib/gridengine/sge_execd") is not None


class GridEngine(Site):
    def _start_controller(self, conf: str) -> None:
        root = self.root
        self.hosts["login"].shell(
            f"cp -a {CELL} {root}/cell; mkdir {root}/spool; cd {root}/spool;"
            "mkdir qmaster execd spooldb; chown -R sgeadmin: .;"
            f"mount --bind {root}/cell {CELL}; mount --bind {root}/spool {SPOOL};"
            f"cd {CELL}/default/common; rm -f accounting; echo login >act_qmaster;"
            "mkdir /run/gridengine; chown sgeadmin /run/gridengine;"
            f"setpriv --reuid=sgeadmin --regid=sgeadmin --clear-groups {SHARE}/scripts/init_cluster"
            f" {CELL} default {SPOOL}/spooldb sgeadmin"
        )
        self._start_daemon("sge_qmaster", "login")
        wait_for(lambda: self.run(["qconf", "-sh"], "root").status == 0, "the qmaster")
        for host in ("login", "n1", "n2"):
            self.check("qconf", "-as", host)
        self.check("qconf", "-ah", "n1,n2")
        self._edit(
            "global",
            ["-sconf"],
            "-Mconf",
            mailer="/bin/true",
            load_report_time="0:0:2",
            reporting_params="accounting=true reporting=false flush_time=0:0:1",
        )
        self._edit(
            "scheduler", ["-ssconf"], "-Msconf", schedule_interval="0:0:1", flush_submit_sec=1
        )
        # The hosts share their processes, so each would kill the other's jobs of the same group.
        self.check("qconf", "-Aconf", self.write("conf/n2", "gid_range 65300-65399\n"))
        for name, is_tight in (("tight", "TRUE"), ("loose", "FALSE")):
            text = PARALLEL_ENVIRONMENT.format(name=name, is_tight=is_tight)
            self.check("qconf", "-Ap", self.write("conf/pe", text))
        self._edit(
            "queue",
            ["-sq"],
            "-Aq",
            qname="all.q",
            hostlist="n1 n2",
            slots=4,
            qtype="BATCH",
            load_thresholds="NONE",
            pe_list="tight loose",
            shell="/bin/sh",
            h_rt="24:00:00",
            epilog=self.programs.hooks / "sge-epilog",
        )

    def _edit(self, name: str, show: list[str], load: str, **values: object) -> None:
        text = re.sub(r"\\\n\s*", "", self.check("qconf", *show))
        for key, value in values.items():
            text, count = re.subn(rf"^{key} .*", f"{key} {value}", text, flags=re.M)
            assert count == 1, key
        self.check("qconf", load, self.write(f"conf/{name}", text + "\n"))

    def _start_daemon(self, program: str, host: str) -> None:
        self.check(
            "env",
            f"SGE_ROOT={CELL}",
            "SGE_CELL=default",
            "sh",
            "-c",
            f"/usr/lib/gridengine/{program} >{self.root}/{program}.log 2>&1",
            on=host,
        )

    def _start_node(self, name: str) -> None:
        self._start_daemon("sge_execd", name)

    def await_idle(self) -> None:
        def is_idle() -> bool:
            queues = self.check("qstat", "-f", "-u", "*", "-xml")
            return queues.count("<Queue-List>") == 2 and "<state>" not in queues

        wait_for(is_idle, "both queues to be idle")

    def submit(self, script: str, *options: object, user: str = "user1") -> str:
        path = self.write("work/job.sh", f"PATH={self.path}\n{script}\n")
        options = ("-terse", "-cwd", "-j", "y", "-N", "job", *options)
        return self.check("qsub", *options, path, user=user).split(".")[0]

    def output_of(self, job: str) -> str:
        path = self.root / "work" / f"job.o{job}"
        return path.read_text() if path.exists() else ""

    def await_end(self, job: str) -> None:
        wait_for(lambda: self.run(["qstat", "-j", job]).status != 0, f"job {job} to end")

    def accounted(self, job: str, records: int) -> list[float]:
        """The CPU time in each of the job's records, once there are that many."""

        def probe() -> list[float]:
            found = re.findall(r"^cpu +([\d.]+)", self.run(["qacct", "-j", job]).out, re.M)
            return [float(seconds) for seconds in found] if len(found) == records else []

        return wait_for(probe, f"the records of job {job}")

    def cancel_all(self) -> None:
        self.run(["qdel", "-u", "*"], "root")
        self.await_idle()
