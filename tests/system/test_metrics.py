"""/metrics of a real jobtopd."""

import os
import re

import pytest

from support.network import free_port, make_certificates
from support.programs import GIB, MIB, run, wait_for

ME = os.getuid() or 1000
MEMORY = {
    "memory_stat": f"anon {300 * MIB}\nfile {150 * MIB}\nshmem {100 * MIB}",
    "memory_max": GIB,
}


@pytest.fixture
def port():
    return free_port()


def settings(node, port, more="", token=b"s3cret\n"):
    (node.root / "token").write_bytes(token)
    return f'[metrics]\nlisten = "127.0.0.1:{port}"\ntoken_file = "{node.root}/token"\n{more}'


def fetch(url, *options):
    text = run(
        ["curl", "--silent", "--noproxy", "*", "--write-out", "%{http_code}", *options, url]
    ).out
    return int(text[-3:]), text[:-3]


def scrape(port, token="s3cret"):
    return fetch(f"http://127.0.0.1:{port}/metrics", "--header", f"Authorization: Bearer {token}")


def values(text, name):
    return [float(value) for value in re.findall(rf"^{name}(?:{{.*}})? (\S+)$", text, re.MULTILINE)]


def test_job_is_exposed_and_stays_for_four_scrapes(node, port):
    cgroup = node.job(7, ME, **MEMORY)
    node.start(*node.configure(settings(node, port, "jobstats = true")))
    node.json("ps", 7)
    _, text = scrape(port)
    assert run(["promtool", "check", "metrics"], input=text).status == 0
    assert "secret" not in text and 'cgroup_cpu_total_seconds{jobid="7",step="",task=""} 9' in text
    for name, value in {
        "jobtop_job_running": 1,
        "jobtop_job_cpu_seconds_total": 9,
        "jobtop_job_memory_used_bytes": 400 * MIB,
        "jobtop_job_memory_limit_bytes": GIB,
        "cgroup_memory_rss_bytes": 300 * MIB,
        "cgroup_memory_shmem_bytes": 100 * MIB,
        "cgroup_memory_total_bytes": GIB,
    }.items():
        assert values(text, name) == [value], name
    assert values(text, "cgroup_cpus") and not values(text, "jobtop_job_read_bytes_total")
    node.remove_cgroup(cgroup)
    assert node.json("summary", 7)["state"] == "ended"
    finals = [values(scrape(port)[1], "jobtop_job_cpu_seconds_total") for _ in range(5)]
    assert finals == [[9]] * 4 + [[]]


def test_requeued_job_has_one_series(node, port):
    cgroup = node.job(7, ME)
    node.start(*node.configure(settings(node, port)))
    node.remove_cgroup(cgroup)
    assert node.json("summary", 7)["state"] == "ended"
    node.cgroup(cgroup, {"cpu.stat": "usage_usec 1000000", "step_0/user/cgroup.procs": 7})
    wait_for(lambda: node.json("summary", 7)["state"] == "running", "the second attempt")
    text = scrape(port)[1]
    assert values(text, "jobtop_job_cpu_seconds_total") == [1] and "cgroup_cpu" not in text


@pytest.mark.parametrize("saved", [b"s3cret", b"\xef\xbb\xbfs3cret \r\n\r\n"])
def test_only_the_token_is_answered(node, port, saved):
    node.start(*node.configure(settings(node, port, token=saved)))
    assert [scrape(port, token)[0] for token in ("s3cret", "s3cre", "s3crett", "")] == [
        200,
        401,
        401,
        401,
    ]
    assert fetch(f"http://127.0.0.1:{port}/metrics")[0] == 401
    assert 'jobtop_drops_total{kind="call"} 4' in scrape(port)[1]


def test_only_a_certificate_of_the_ca_is_answered(node, port):
    tls = make_certificates(node.root)
    node.start(*node.configure(f'[metrics]\nlisten = "127.0.0.1:{port}"\ntls = true\n{tls}'))

    def status(name):
        own = (
            ["--cert", node.root / f"{name}.pem", "--key", node.root / f"{name}.key"]
            if name
            else []
        )
        return fetch(f"https://localhost:{port}/metrics", "--cacert", node.root / "ca.pem", *own)[0]

    assert [status(name) for name in ("tool", "stranger", None)] == [200, 401, 401]


def test_daemon_does_not_start_with_open_metrics(node, port):
    command = [
        node.programs.jobtopd,
        "--socket",
        node.socket,
        "--listen",
        "none",
        "--state-dir",
        "none",
    ]
    run([*command, "--metrics-listen", f"127.0.0.1:{port}"]).assert_refused(2, "metrics.token_file")
    run([*command, *node.configure(settings(node, port, token=b"\n"))]).assert_refused(
        2, "one word"
    )
    mixed = make_certificates(node.root).replace("node.key", "tool.key")
    options = node.configure(settings(node, port, f"tls = true\n{mixed}"))
    run([*command, *options]).assert_refused(2, "is not the key")


def test_reload_turns_metrics_on_changes_the_token_and_turns_them_off(node, port):
    node.start(*node.configure(""))
    assert scrape(port)[0] == 0
    node.reload(settings(node, port))
    assert scrape(port)[0] == 200
    node.reload(settings(node, port, token=b"new"))
    assert (scrape(port)[0], scrape(port, "new")[0]) == (401, 200)
    assert "old configuration is kept" in node.reload(settings(node, port, token=b""))
    assert 'jobtop_errors_total{kind="reload"} 1' in scrape(port, "new")[1]
    node.reload("")
    assert scrape(port, "new")[0] == 0
