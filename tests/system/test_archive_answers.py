"""What the client makes of an archive's clusters and shortfalls, mostly against a stand-in."""

import json
import os

import grpc
import pytest

from support.api import message_type, stand_in
from support.archive import ArchiveDaemon
from support.many_jobs import ARRAY_ID, Array, push, slurm_with
from support.programs import run, wait_for

SINCE = "--since=2026-01-01"
DROPPED = {"id": "dropped", "text": "<b>n1</b>\x1b[2J had to drop 3 records", "count": 3}
DAMAGED = {"id": "damaged", "text": "it has skipped records of 2 jobs", "count": 2}
NOT_STORING = {"id": "not-storing", "text": "it cannot store new records"}


def as_message(shortfall):
    return shortfall | {"text": shortfall["text"].encode()}


class Archive:
    """Each cluster has jobs 7 and 8, which are named after it."""

    def __init__(self, programs, folder):
        self.programs = programs
        self.socket = folder / "archive"
        self.config = folder / "jobtop.toml"
        self.clusters = ["alpha"]
        self.shortfalls_of_page = [[], []]
        self.call_own_cluster("alpha")

    def call_own_cluster(self, name):
        line = f'cluster = "{name}"' if name else ""
        self.config.write_text(f'[scheduler]\nname = "none"\n[archive]\n{line}\n')

    def jobtop(self, arguments):
        options = ["--socket", self.socket, "--config", self.config]
        return run([self.programs.jobtop, *arguments.split(), *options])

    def cluster_of(self, request, context):
        listed = ", ".join(self.clusters)
        if not request.cluster and len(self.clusters) > 1:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, f"name one of {listed}")
        if request.cluster and request.cluster not in self.clusters:
            context.abort(grpc.StatusCode.NOT_FOUND, f"no {request.cluster} among {listed}")
        return (request.cluster or self.clusters[0]).encode()

    def facts(self, job, name):
        times = {"start_time": 1.79e9, "end_time": 1.79e9 + 100, "state": "JOB_STATE_COMPLETED"}
        return {"job_id": job, "display_id": job, "name": name, "hosts": ["n1"], **times}

    def list_runs(self, request, context):
        page = int(request.page_token or 0)
        return message_type("ListRunsResponse")(
            runs=[{"facts": self.facts(str(7 + page), self.cluster_of(request, context))}],
            next_page_token=b"1" if page + 1 < len(self.shortfalls_of_page) else b"",
            shortfalls=map(as_message, self.shortfalls_of_page[page]),
        )

    def get_records(self, request, context):
        facts = self.facts("7", self.cluster_of(request, context))
        part = {key: facts[key] for key in ("job_id", "start_time", "end_time")} | {"closed": True}
        report = {"node": {"name": "n1"}, "parts": [{"part": part}], "facts": [facts]}
        return message_type("GetRecordsResponse")(
            reports=[report] if "7" in request.job_ids else []
        )

    def get_usage(self, request, context):
        return message_type("GetUsageResponse")(
            report={"rows": [{"name": self.cluster_of(request, context), "jobs": 2}]},
            shortfalls=map(as_message, self.shortfalls_of_page[-1]),
        )


@pytest.fixture
def archive(programs, scratch):
    it = Archive(programs, scratch)
    methods = {"ListRuns": it.list_runs, "GetRecords": it.get_records, "GetUsage": it.get_usage}
    with stand_in(it.socket, "ArchiveService", methods):
        yield it


@pytest.mark.parametrize(
    ("arguments", "formats"),
    [
        ("acct", "text csv json html"),
        ("acct --jobs", "text csv json html"),
        (f"jobs {SINCE}", "text json"),
        (f"summary {SINCE}", "text csv json html seff"),
        (f"summary {SINCE} --by=name", "text csv json"),
    ],
)
def test_each_shortfall_is_shown_once_in_every_format(
    archive, browser, tmp_path, arguments, formats
):
    so_far = {"id": "damaged", "text": "it has skipped records of 1 job", "count": 1}
    for name in formats.split():
        archive.shortfalls_of_page = [[], []]
        whole = archive.jobtop(f"{arguments} --format={name}")
        assert (whole.status, whole.err) == (0, "") and "shortfalls" not in whole.out

        shortfalls = [DROPPED, DAMAGED, NOT_STORING]
        archive.shortfalls_of_page = [[DROPPED, so_far], shortfalls]
        short = archive.jobtop(f"{arguments} --format={name}")
        texts = [each["text"].replace("\x1b", "\\x1b") for each in shortfalls]
        warnings = [f"jobtop: warning: this report may lack jobs: {text}" for text in texts]
        assert (short.status, short.err.splitlines()) == (0, warnings)
        if name == "json":
            assert json.loads(short.out) == json.loads(whole.out) | {"shortfalls": shortfalls}
        elif name == "html":
            shown = browser.open_file(tmp_path / "page.html", short.out, "Warning")
            assert [shown.count(text) for text in texts] == [1, 1, 1]
        else:
            assert short.out == whole.out


def test_summary_of_one_job_has_the_shortfalls(archive):
    archive.shortfalls_of_page = [[DAMAGED]]
    summary = archive.jobtop(f"summary {SINCE} --format=json").json()
    assert (summary["job_id"], summary["shortfalls"]) == ("7", [DAMAGED])


COMMANDS = ["acct", f"jobs {SINCE}", f"summary {SINCE}", f"summary {SINCE} --by=name", "summary 7"]


def clusters_in(result):
    assert result.status == 0, result
    return [name for name in ("alpha", "beta", "default") if f'"{name}"' in result.out]


@pytest.mark.parametrize("arguments", COMMANDS)
def test_report_is_of_the_chosen_cluster_or_else_of_this_hosts(archive, arguments):
    archive.clusters = ["alpha", "beta"]
    arguments += " --format=json"
    assert clusters_in(archive.jobtop(arguments)) == ["alpha"]
    assert clusters_in(archive.jobtop(f"{arguments} -M beta")) == ["beta"]
    archive.jobtop(f"{arguments} --cluster=gamma").assert_refused(1, "no gamma among alpha, beta")
    archive.call_own_cluster("")
    archive.jobtop(arguments).assert_refused(2, "name one of alpha, beta")


@pytest.mark.parametrize("arguments", COMMANDS)
def test_cluster_without_a_name_is_this_hosts_only_if_it_is_alone(archive, arguments):
    arguments += " --format=json"
    archive.clusters = ["default"]
    assert clusters_in(archive.jobtop(arguments)) == ["default"]
    archive.jobtop(f"{arguments} -M beta").assert_refused(1, "no beta among default")
    for clusters in (["beta", "default"], ["beta"]):
        archive.clusters = clusters
        archive.jobtop(arguments).assert_refused(1, "no alpha among beta")


def test_cluster_cannot_be_chosen_where_it_would_be_ignored(archive):
    archive.jobtop("acct -M beta /dev/null").assert_refused(2, "accounting file")
    archive.jobtop("summary -M beta --from=/dev/null").assert_refused(2, "accounting file")
    for arguments in ("jobs", "ps 7", "7", "summary"):
        archive.jobtop(f"{arguments} -M beta").assert_refused(2, "--socket")


def test_real_archive_keeps_arrays_of_one_id_apart_and_names_its_losses(programs, scratch):
    archive = ArchiveDaemon(programs, scratch / "real")
    sizes = {"alpha": 3, "beta": 5}
    loss = {"id": 1, "parts": 4, "first_end_time": 1.79e9, "last_end_time": 1.79e9}
    lossy = message_type("PushRequest")(node={"name": "n9"}, cluster="beta", losses=[loss])
    try:
        archive.start()
        for cluster, size in sizes.items():
            push(archive.socket, Array(size), cluster)
        archive.call("/jobtop.v1.ArchiveService/Push", lossy.SerializeToString())
        wait_for(lambda: all(archive.total("-M", c)["jobs"] == n for c, n in sizes.items()), "runs")
        for cluster, size in sizes.items():
            for command in (["summary", ARRAY_ID], ["summary", SINCE], ["jobs", SINCE]):
                report = archive.jobtop(*command, "-M", cluster, "--format=json").json()
                jobs = report.get("runs") or report["jobs"]
                assert [job["cluster"] for job in jobs] == [cluster] * size
            reasons = [(each["id"], each["count"]) for each in report.get("shortfalls", [])]
            assert reasons == ([("dropped", 4)] if cluster == "beta" else [])
        archive.jobtop("acct", "-M", "gamma").assert_refused(1, "'gamma'", "alpha, beta")
    finally:
        archive.stop()


def test_job_is_not_listed_as_whole_until_each_node_has_pushed(programs, scratch):
    """Only the job's environment says that it has two nodes, and it does not name them."""
    archive = ArchiveDaemon(programs, scratch / "real")

    def listed_after_push(node, role, cpu_seconds):
        part = {
            "scheduler": "slurm",
            "job_id": "7",
            "node": node,
            "sequence": 1_790_000_000_000_000,
            "uid": os.getuid(),
            "role": role,
            "start_time": 1.79e9,
            "end_time": 1.79e9 + 100,
            "closed": True,
            "claims": {"node_count": 2},
            "usage": {"cpu_seconds": 10, "memory_peak_bytes": 1 << 20},
        }
        request = message_type("PushRequest")(node={"name": node}, parts=[part])
        archive.call("/jobtop.v1.ArchiveService/Push", request.SerializeToString())

        def probe():
            rows = archive.jobtop("jobs", SINCE, "--format=json").json()["jobs"]
            return [row for row in rows if row["cpu_seconds"] == cpu_seconds]

        (row,) = wait_for(probe, f"the part from {node}")
        return row, archive.jobtop("jobs", SINCE).out

    try:
        archive.start()
        row, table = listed_after_push("n1", "ROLE_LEADER", 10)
        assert " >1.0M " in table
        assert (row["complete"], row["gaps"]) == (False, ["nodes_unlisted"])
        row, table = listed_after_push("n2", "ROLE_MEMBER", 20)
        assert " 2.0M " in table
        assert (row["complete"], row["gaps"]) == (True, [])
    finally:
        archive.stop()


def test_ps_of_one_node_says_that_the_job_has_others(node):
    for job, count in ((41, 1), (42, 2)):
        node.job(job, os.getuid())
        environ = f"SLURM_JOB_ID={job}\0SLURM_JOB_NUM_NODES={count}\0"
        (node.proc / f"{job}/environ").write_text(environ)
    node.start()
    wait_for(lambda: "more nodes than were asked" in node.jobtop("ps", 42).err, "the warning")
    assert node.jobtop("ps", 41).err == ""


def test_local_job_is_not_shown_for_another_cluster(programs, node, scratch):
    """Both clusters have a node called n1, and a job 1000000."""
    environ = "SLURM_JOB_ID=1000000\0SLURM_CLUSTER_NAME=alpha\0"
    node.job(ARRAY_ID, os.getuid())
    (node.proc / f"{ARRAY_ID}/environ").write_text(environ)
    node.start()
    slurm = slurm_with(scratch / "slurm", Array(1), node.socket)

    def summarize(cluster):
        return run(slurm.command(programs, f"summary {ARRAY_ID} --format=json -M {cluster}"))

    assert summarize("alpha").json()["cpu_seconds"] == 9
    summarize("beta").assert_refused(1, "not one of cluster beta")
    # Without its controller, nothing says where the other cluster's nodes are.
    (scratch / "slurm/squeue").write_text("#!/bin/sh\necho No cluster beta >&2; exit 1\n")
    refused = summarize("beta")
    assert refused.status == 1 and refused.out == "" and "not asked" in refused.err, refused
