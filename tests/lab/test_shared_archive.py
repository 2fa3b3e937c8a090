"""Two archive daemons on one PostgreSQL database, with real nodes and clients that fail over."""

import random
import time

from lab.summaries import ask, kill, start_archive, use_database
from support.postgres import query, running_postgres
from support.programs import wait_for

JOBTOP_CONF = """[archive]
address = ["login", "n1:9321"]
[scheduler]
query_interval = "500ms"
"""
HOSTS = {"archive": "login", "second": "n1"}


def completed(lab):
    listed = ask(lab, "jobs", "--since=1h", "--format=json")
    rows = listed.json()["jobs"] if listed.status == 0 else []
    return sorted(r["job_id"] for r in rows if r["state"] == "completed" and not r["missing_nodes"])


def test_every_job_arrives_once_whatever_is_killed(lab):
    chance = random.Random(1)
    jobs = []

    def submit_some():
        jobs.extend([lab.submit("true", "-wn1"), lab.submit("srun true", "--nodes=2")])

    def await_all():
        wait_for(lambda: completed(lab) == sorted(jobs), f"jobs {jobs}, each once")

    with running_postgres() as server:
        use_database(lab, database := server.new_database())
        for service, host in HOSTS.items():
            start_archive(lab, service, host)
        # While either daemon is down, nodes and clients use the other.
        for service, host in HOSTS.items():
            kill(lab, service)
            submit_some()
            await_all()
            start_archive(lab, service, host)
        for victim in chance.sample([*HOSTS, "database"] * 2, 6):
            submit_some()
            time.sleep(chance.uniform(0, 1.5))
            if victim == "database":
                server.kill()
                server.start()
            else:
                kill(lab, victim)
                start_archive(lab, victim, HOSTS[victim])
        await_all()
        assert sorted(
            job for (job,) in query(database, "SELECT job_id FROM jobtop.runs")
        ) == sorted(jobs)
        assert query(database, "SELECT DISTINCT cluster FROM jobtop.nodes") == [["lab"]]
