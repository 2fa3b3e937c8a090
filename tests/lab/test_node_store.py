"""What a damaged record on a node, or a dead daemon of the archive, does to reports."""

import contextlib
import sqlite3

from lab.summaries import ask, finish, start_archive, summary_of, use_database
from support.programs import wait_for

# Nothing listens on the first and the last of these.
JOBTOP_CONF = '[archive]\naddress = ["login:9398", "login", "login:9399"]\n'


def test_node_with_a_damaged_part_is_missing_and_not_idle(lab):
    job = finish(lab, "srun burn 0.5", "--nodes=2")
    wait_for(lambda: summary_of(lab, job)["complete"], "the job to end on both nodes")
    lab.stop("jobtopd-n2")
    with contextlib.closing(sqlite3.connect(lab.root / "jobtopd-n2/jobtop.db")) as store, store:
        store.execute("UPDATE parts SET record = substr(record, 1, 50)")
    # The first daemon finds the damage, and the second must remember it.
    for _ in range(2):
        lab.start_jobtopd("n2")
        summary = summary_of(lab, job)
        assert [node["status"] for node in summary["nodes"]] == ["measured", "missing"]
        assert not summary["complete"]
        lab.stop("jobtopd-n2")
    lab.start_jobtopd("n2")


def test_nodes_find_the_one_daemon_of_the_archive_that_runs(lab, postgres):
    use_database(lab, postgres.new_database())
    start_archive(lab)
    for node in ("n1", "n2"):
        lab.stop(f"jobtopd-{node}")
        lab.start_jobtopd(node)
    job = finish(lab, "srun burn 0.5", "--nodes=2")

    # The damaged job lacks n2 even while the archive does not know its nodes' names.
    def whole_jobs():
        rows = ask(lab, "jobs", "--since=1h", "--format=json").json()["jobs"]
        return [row["job_id"] for row in rows if row["complete"] and not row["missing_nodes"]]

    wait_for(lambda: job in whole_jobs(), "the job to be in the archive")
    assert whole_jobs() == [job]
