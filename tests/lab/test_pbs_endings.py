"""How the end of a PBS job is told, by its hooks and afterwards."""

import json
import sys

import pytest

from lab.pbs import Pbs, pbs_variables
from lab.replayed import replayed_site


@pytest.fixture
def pbs(programs):
    with replayed_site(Pbs, programs) as site:
        yield site


FAKE_PBS_MODULE = """
import os, types
LOG_WARNING, hook_config_filename = 1, os.environ["CONFIG"]
def logmsg(level, text): print(text)
def event():
    names = "egroup Job_Name session_id Resource_List resources_used queue Account_Name"
    values = dict.fromkeys(names.split())
    job = types.SimpleNamespace(id="9.head", euser="user1", Exit_status=3, **values)
    job.Join_Path, job.in_ms_mom = os.environ["JOIN"], lambda: True
    job.stdout_file, job.stderr_file = lambda: os.environ["OUTPUT"], lambda: os.environ["ERRORS"]
    return types.SimpleNamespace(job=job, accept=lambda: print("accepted"))
"""


def run_job(pbs, hook=""):
    pbs.add_job("9.head")
    pbs.launch("pbs_mom-n1", "main", "burn 1.2", pbs_variables("9.head"), hook=hook)
    return pbs.finish("main")


def run_python_hook(pbs, output, errors="/absent", join="n", site_script=None):
    config = {"program": f"{pbs.programs.hooks}/pbs-epilogue"}
    if site_script:
        config["site_epilogue"] = str(pbs.write("site", f"#!/bin/sh\n{site_script}\n", 0o755))
    variables = [
        f"PYTHONPATH={pbs.write('python/pbs.py', FAKE_PBS_MODULE).parent}",
        f"CONFIG={pbs.write('hook.json', json.dumps(config))}",
        *(f"OUTPUT={output}", f"ERRORS={errors}", f"JOIN={join}"),
    ]
    command = [sys.executable, "-B", pbs.programs.hooks / "pbs_hook.py"]
    assert pbs.check("env", *variables, *command, on="n1") == "accepted"


def test_python_hook_runs_the_sites_script_and_never_writes_as_root(pbs):
    secret = pbs.write("secret", "root's\n", 0o600)
    run_job(pbs)
    for path in (secret, pbs.root / "work/main"):
        run_python_hook(pbs, path, site_script='echo "site $1 ${10}"')
    output = (pbs.root / "work/main").read_text()
    assert "site 9.head 3\n" in output and "failed with exit status 3" in output
    assert secret.read_text() == "root's\n"


def test_python_hook_writes_to_the_error_file_if_output_is_joined_to_it(pbs):
    run_job(pbs)
    run_python_hook(pbs, "/absent", errors=pbs.root / "work/main", join="eo")
    assert "Job 9.head (sim) of user1" in (pbs.root / "work/main").read_text()


def test_python_hook_writes_one_summary_if_the_sites_script_calls_jobtop_too(pbs):
    run_job(pbs)
    script = f'{pbs.programs.hooks}/pbs-epilogue "$@"; echo "site is done"'
    run_python_hook(pbs, pbs.root / "work/main", site_script=script)
    output = (pbs.root / "work/main").read_text()
    assert "site is done" in output and output.count("Job 9.head") == 1


@pytest.mark.parametrize(("torque", "state"), [(False, "requeued"), (True, "timeout")])
def test_status_of_a_rerun_is_torques_for_the_time_limit(pbs, torque, state):
    pbs.set_server(torque=torque)
    assert f"Job 9.head (sim) of user1: {state}\n" in run_job(pbs, pbs.epilogue("9.head", -11))


def test_script_that_qdel_ended_is_cancelled_in_its_output_and_afterwards(pbs):
    assert "of user1: cancelled\n" in run_job(pbs, pbs.epilogue("9.head", 143))
    pbs.end_job("9.head", status=143, substate=91)
    assert pbs.json("summary", 9)["state"] == "cancelled"
