"""Any user can take a daemon's port while the daemon is down."""

import http.client
import os
import socket

import grpc
import pytest

from support.network import make_certificates
from support.programs import PATIENCE_SECONDS, start, wait_for

DIRECT = [("grpc.enable_http_proxy", 0)]


def status_of_call(channel, method):
    with channel:
        return channel.unary_unary(f"/{method}").future(b"", timeout=PATIENCE_SECONDS).code()


def munge_port_answers(_node, port):
    channel = grpc.insecure_channel(f"127.0.0.1:{port}", DIRECT)
    return status_of_call(channel, "grpc.health.v1.Health/Check") == grpc.StatusCode.UNAUTHENTICATED


def tls_port_answers(node, port):
    keys = [(node.root / name).read_bytes() for name in ("ca.pem", "tool.key", "tool.pem")]
    channel = grpc.secure_channel(f"localhost:{port}", grpc.ssl_channel_credentials(*keys), DIRECT)
    return status_of_call(channel, "jobtop.v1.NodeService/ListParts") == grpc.StatusCode.OK


def metrics_port_answers(_node, port):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS)
    connection.request("GET", "/metrics", headers={"Authorization": "Bearer word"})
    return connection.getresponse().status == 200


def errors_about_ports(node):
    return [found for severity, found in node.findings("port") if severity == "error"]


@pytest.mark.parametrize("answers", [munge_port_answers, tls_port_answers, metrics_port_answers])
def test_node_samples_without_a_port_and_takes_it_later(node, answers):
    node.job(101, os.getuid())
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        listen = f'listen = "127.0.0.1:{port}"\n'
        config = '[daemon]\ninterval = "100ms"\n'
        if answers is munge_port_answers:
            node.listen = f"127.0.0.1:{port}"
        elif answers is tls_port_answers:
            config += make_certificates(node.root) + listen
        else:
            (node.root / "token").write_text("word")
            config += f'[metrics]\ntoken_file = "{node.root}/token"\n{listen}'
        node.start(*node.configure(config))
        complaint = f"port {port}: Address already in use"
        assert complaint in node.log.read_text()
        assert any(complaint in found for found in errors_about_ports(node))
        node.job(102, os.getuid())
        wait_for(lambda: len(node.json("jobs")["jobs"]) == 2, "a job that began later")
        assert "was reloaded" in node.reload(config)
    wait_for(lambda: "has become free" in node.log.read_text(), "the daemon to take the port")
    assert answers(node, port)
    assert not any(complaint in found for found in errors_about_ports(node))


def test_archive_takes_its_port_later(programs, scratch):
    log = scratch / "log"
    with socket.create_server(("127.0.0.1", 0)) as taken, log.open("w") as output:
        port = taken.getsockname()[1]
        options = ["--socket", scratch / "s", "--state-dir", scratch / "state"]
        listen = f"--listen=127.0.0.1:{port}"
        archive = start([programs.jobtopd, "--archive", listen, *options], stderr=output)
        try:
            wait_for(lambda: "already in use" in log.read_text(), "the complaint")
            taken.close()
            wait_for(lambda: "has become free" in log.read_text(), "the archive to take the port")
            assert munge_port_answers(None, port)
        finally:
            archive.terminate()
            assert archive.wait(PATIENCE_SECONDS) == 0
