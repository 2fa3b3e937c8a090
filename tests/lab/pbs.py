"""A site with OpenPBS or Torque, whose server is the state that pbs_commands.py answers from."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lab.replayed import Replayed
from support.programs import Words

# A prefix with which root's command cannot bind a port below 1024.
WITHOUT_RESERVED_PORTS = ["setpriv", "--bounding-set=-net_bind_service"]


def pbs_variables(job: str, node: int = 0, task: int = 1) -> dict[str, object]:
    return {
        "PBS_JOBID": job,
        "PBS_JOBNAME": "sim",
        "PBS_QUEUE": "workq",
        "PBS_NODENUM": node,
        "PBS_TASKNUM": task,
    }


def pbs_cgroups(job: str) -> list[str]:
    """The cgroups that the hook pbs_cgroups makes for a job."""
    return [f"{name}/pbs_jobs.service/jobid/{job}" for name in ("memory", "cpuacct")]


class Pbs(Replayed):
    """The server is on the login node. Each host has a PBS_HOME of its own, at the same path."""

    launchers = ("pbs_mom",)

    def _start_controller(self, conf: str) -> None:
        super()._start_controller(conf)
        program = Path(__file__).with_name("pbs_commands.py").read_text()
        for command in ("qstat", "qselect", "qmgr", "pbsnodes"):
            self.write(f"commands/{command}", program, 0o755)
        self.write("calls", "", 0o666)
        self.server: dict[str, Any] = {}
        self.set_server(
            torque=False,
            is_down=False,
            history=True,
            query_other_jobs=True,
            operators=[],
            hooks={},
            jobs={},
            nodes=dict.fromkeys(self.compute_nodes, "free"),
            queues={"workq": {"resources_max": {"walltime": "48:00:00"}}},
        )
        (self.root / "pbs").mkdir()
        self._mount_home("login")

    def _mount_home(self, host: str) -> None:
        settings = f"PBS_HOME={self.root}/pbs\nPBS_START_MOM={int(host != 'login')}\n"
        home = self.write(f"homes/{host}/pbs.conf", settings).parent
        (home / "mom_priv").mkdir(mode=0o750)
        self.hosts[host].shell(f"mount --bind {home} {self.root}/pbs")

    def _start_node(self, name: str) -> None:
        self._mount_home(name)
        self.write(
            f"homes/{name}/mom_priv/hooks/PBS_power.HK",
            "type=pbs\nenabled=false\nevent=periodic,execjob_epilogue\n",
        )
        (self.launcher_folder(name) / "epilogue").symlink_to(self.programs.hooks / "pbs-epilogue")
        super()._start_node(name)

    def launcher_folder(self, node: str) -> Path:
        return self.root / "homes" / node / "mom_priv"

    def _with_pbs_conf(self, command: Words) -> list[object]:
        return ["env", f"PBS_CONF_FILE={self.root}/pbs/pbs.conf", *command]

    def _as(self, user: str, command: Words) -> list[object]:
        return super()._as(user, self._with_pbs_conf(command))

    def serve(self, service: str, host: str, command: Words, **options: Any) -> None:
        super().serve(service, host, self._with_pbs_conf(command), **options)

    def set_server(self, **settings: object) -> None:
        self.server |= settings
        self.write("server.json", json.dumps(self.server))

    def add_job(self, job: str, hosts: Sequence[str] = ("n1",), **attributes: object) -> None:
        """By default the job is user1's, has just started, and has 4 CPUs and 8 GiB a host."""
        self.server["jobs"][job] = {
            "Job_Name": "sim",
            "Job_Owner": "user1@login",
            "job_state": "R",
            "substate": 42,
            "queue": "workq",
            "stime": time.ctime(),
            "run_count": 1,
            "exec_host": "+".join(f"{host}/0*4" for host in hosts),
            "exec_vnode": "+".join(f"({host}:ncpus=4:mem=8388608kb)" for host in hosts),
            "Resource_List": {
                "mem": f"{8 * len(hosts)}gb",
                "ncpus": 4 * len(hosts),
                "select": f"{len(hosts)}:ncpus=4:mem=8gb:ngpus=0",
                "walltime": "30:00:00",
            },
        }
        self.change_job(job, **attributes)

    def change_job(self, job: str, **attributes: object) -> None:
        self.server["jobs"][job] |= attributes
        self.set_server()

    def end_job(self, job: str, status: int = 0, substate: int = 92) -> None:
        ended = {"Exit_status": status, "substate": substate, "obittime": time.ctime()}
        self.change_job(job, job_state="F", **ended)

    def enable_hook(self, name: str, events: str = "execjob_epilogue") -> None:
        """A node's copy leaves out the defaults, and that a hook is enabled is one of them."""
        self.set_server(hooks=self.server["hooks"] | {name: {"event": events}})
        for node in self.compute_nodes:
            self.write(
                f"homes/{node}/mom_priv/hooks/{name}.HK", f"hook_name={name}\nevent={events}\n"
            )

    def epilogue(self, job: str, status: object = '"$1"') -> str:
        """A hook for `launch`. By default it passes on the script's own exit status."""
        arguments = f"'{job}' user1 user1 sim 1 a=1 b=2 workq null {status}"
        return f"{self.programs.hooks}/pbs-epilogue {arguments}"

    def calls(self) -> list[Any]:
        """Each call of a command so far, with its `host`, its `words` and the `jobs_sent`."""
        return [json.loads(line) for line in (self.root / "calls").read_text().splitlines()]
