"""Running lab jobs, and reading their summaries as a user would."""

import re
from typing import Any

from lab.cluster import Lab
from support.programs import Result, wait_for

# A line for the section [advice], in tests that need a grade. The lab's nodes share the machine's
# CPUs, so on a busy machine their jobs would otherwise get none.
ALWAYS_GRADED = 'disabled_rules = ["cpus-taken"]\n'

# A job's script waits here until the test calls `release`.
GATE = 'until [ -e "go-$SLURM_JOB_ID" ]; do sleep 0.1; done'


def release(lab: Lab, job: str) -> None:
    (lab.root / f"work/go-{job}").touch()


def finish(lab: Lab, script: str, *options: object, state: str = "COMPLETED") -> str:
    job = lab.submit(script, *options)
    lab.await_state(job, state)
    return job


def flowing(text: str) -> str:
    return " ".join(text.split())


def ask(lab: Lab, *arguments: object, user: str = "user1", on: str = "login") -> Result:
    """Runs jobtop with the configuration that the lab's daemons have."""
    return lab.jobtop(*arguments, "--config", lab.root / "jobtop.toml", user=user, on=on)


def summary_of(lab: Lab, job: str, user: str = "user1") -> Any:
    return ask(lab, "summary", job, "--format=json", user=user).json()


def await_epilogue(lab: Lab, job: str) -> str:
    """The summary in the job's output. This asks Slurm nothing."""
    pattern = re.compile(r"^Job \d.*", re.MULTILINE | re.DOTALL)
    return wait_for(lambda: pattern.search(lab.output_of(job)), f"the summary of job {job}")[0]


def await_forgotten(lab: Lab, job: str) -> None:
    command = ["squeue", "--noheader", "--states=all", "--array", "--format=%i"]
    wait_for(lambda: job not in lab.slurm(*command).split(), f"Slurm to forget job {job}")


def conclusions(text: str) -> list[str]:
    """What a text summary concludes: the outcome, the grade, the time limit and the lines to paste.

    The figures are left out, since the hook's own work comes after those in the job's output.
    """
    outcome = re.search(r"^Job .*: (.*)", text, re.MULTILINE)
    assert outcome, text
    found = re.findall(
        r"^Grade \w|^Grade +There.*|^#.*|(?<= of )\d\d:\d\d:\d\d$", text, re.MULTILINE
    )
    return [outcome[1], *found]


def use_database(lab: Lab, connection: str) -> None:
    """Makes the archives that start from now on use PostgreSQL."""
    config = lab.root / "jobtop.toml"
    config.write_text(
        config.read_text().replace("[archive]", f'[archive]\ndatabase = "{connection}"')
    )


def start_archive(lab: Lab, service: str = "archive", host: str = "login") -> None:
    options = ["--config", lab.root / "jobtop.toml", "--state-dir", lab.root / service]
    if host != "login":
        options += ["--socket", lab.root / f"{service}.sock"]
    lab.serve(service, host, ["jobtopd", "--archive", *options])
    lab.await_service(service, lambda: "listens" in lab.log_of(service).read_text())


def kill(lab: Lab, service: str) -> None:
    process = lab.services.pop(service)
    process.kill()
    process.wait()
